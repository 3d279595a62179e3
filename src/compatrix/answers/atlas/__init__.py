"""`doctor MODEL.onnx`: what the operator atlas has recorded about a model's operators."""
