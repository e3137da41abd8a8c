"""The torch network, checkpoint import and ONNX export."""
