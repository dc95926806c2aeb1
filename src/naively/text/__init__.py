"""The one tokenizer: its options, character table and scanning loop. Nothing here loads NumPy or Numba."""
