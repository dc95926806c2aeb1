"""What a tuned model adds to its sum over single columns: joins, correlated numbers, and a correction for text."""
