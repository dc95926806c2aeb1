"""The spam filter.

A mail server starts `filter` once a message, so the modules on that path import only what is cheap: no NumPy,
click, dataclasses or typing. Their loops are plain Python over flat buffers, which bulk work compiles.
"""
