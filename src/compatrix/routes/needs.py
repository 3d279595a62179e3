"""The requirements and the preloads that several routes' steps share."""

TORCH = ("torch", "numpy")
ONNX = ("onnx", "onnxruntime", "numpy")
# torch's compiler imports setuptools, and older releases do not declare it.
COMPILER = (*TORCH, "setuptools")

TORCH_FIRST = ("torch",)
ONNX_FIRST = ("numpy", "onnx", "onnxruntime")
