"""Tuning for several labels a row."""
