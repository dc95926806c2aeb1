"""Reading a model: explanations, tables of what it learned, and judgements of it."""
