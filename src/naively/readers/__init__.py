"""Users' data files as batches of rows."""
