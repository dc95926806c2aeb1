"""What a model holds, and how it learns, forgets and merges."""
