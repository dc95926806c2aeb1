"""Choosing options, weights and calibration from leave-one-out scores, with no refits."""
