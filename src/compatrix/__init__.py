"""A build and compatibility matrix for PyTorch and ONNX."""

__version__ = "0.1.0"
