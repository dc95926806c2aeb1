"""A predictor in forms that run without naively: SQL, ONNX and a scorecard."""
