"""Training, predicting and judging over files, on one machine or a cluster."""
