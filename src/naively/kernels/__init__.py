"""The only code that imports Numba: flat arrays in, flat arrays out, with no bounds checks."""
