"""Explaining, judging and showing a model of several labels a row."""
