"""Text and count matrices as bags: the numbered tokens of each row."""
