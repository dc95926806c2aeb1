"""Files: the data that users bring, and the model that they keep."""
