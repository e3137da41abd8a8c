"""Converts checkpoints into model folders: weights, and ONNX graphs traced from torch."""
