# What the operator atlas covers. update.py runs every profile.
axes:
  python: ["3.11"]

x-runtimes: &runtimes {range: ">=1.16", each: minor}

profiles:
  # Every runtime gets the same tests. Each test has the newest opset that its onnx has for the
  # operator, so those of onnx 1.14.1 are the ones that the oldest runtimes can load.
  onnx:
    made-with: {onnx: [1.14.1, 1.24.0]}
    axes: {onnxruntime: *runtimes}
    packages: [numpy<2]
    cases: [builtin:onnx_operators]
    routes: [ort-optimized]
  openvino:
    made-with: {onnx: [1.14.1, 1.24.0]}
    axes: {openvino: [2024.6.0, 2025.4.1, 2026.5.1]}
    packages: [numpy<2]
    cases: [builtin:onnx_operators]
    routes: [openvino]
  runtime:
    axes: {onnxruntime: *runtimes}
    packages: [numpy<2, onnx==1.24.0]
    cases: [builtin:onnx_signatures, builtin:onnx_patterns]
  torch:
    axes: {torch: [2.2.2, 2.5.1, 2.8.0, 2.11.0, 2.16.0]}
    # torch 2.2.2 cannot use numpy 2.
    packages: [numpy<2]
    cases: [builtin:torch_operators]
