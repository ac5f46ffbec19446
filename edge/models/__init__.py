"""Fitted models: fit, keep as plain arrays or .tflite, predict."""
