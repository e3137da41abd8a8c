"""Writes a compiled fit as one ONNX graph, without torch."""
