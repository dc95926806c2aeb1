"""What the filter has learned, on disk."""
