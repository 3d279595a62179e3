axes:
  torch: [2.5.1, 2.11.0]
  sympy: [1.13.1, 1.13.3]
  numpy: [1.26.4, 2.4.6]
  onnx: [1.18.0, 1.24.0]
  onnxruntime: [1.20.1, 1.32.0]
zip:
  - [numpy, onnx, onnxruntime]
patches: [patches]
cases: [smoke]
tags: [core]
