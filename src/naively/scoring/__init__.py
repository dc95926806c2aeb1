"""The fitted model as plain data: a predictor, its terms and their encoders."""
