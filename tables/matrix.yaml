# What the published rows cover, besides the default matrix. README.md here has the commands.
axes:
  python: ["3.11"]
cases: [../smoke]

profiles:
  # Each torch with the sympy that it pins or allows, and the ONNX releases of its time.
  torch:
    axes:
      torch: [2.2.2, 2.6.0, 2.8.0, 2.14.1, 2.16.0]
      sympy: [1.12.1, 1.13.1, 1.13.3, 1.14.0, 1.14.0]
      numpy: [1.26.4, 2.2.6, 2.2.6, 2.4.6, 2.4.6]
      onnx: [1.15.0, 1.17.0, 1.19.1, 1.24.0, 1.24.0]
      onnxruntime: [1.17.3, 1.20.1, 1.23.2, 1.32.0, 1.32.0]
    zip: [[torch, sympy, numpy, onnx, onnxruntime]]
    tags: [core]
  numpy:
    axes:
      torch: [2.2.2, 2.5.1, 2.6.0, 2.8.0, 2.11.0, 2.14.1, 2.16.0]
      numpy: [1.26.4, 2.0.2, 2.4.6]
    cases: [builtin:torch_numpy2_abi]
  sympy:
    axes:
      torch: [2.2.2, 2.5.1, 2.6.0, 2.8.0, 2.11.0, 2.14.1, 2.16.0]
      sympy: [1.13.1, 1.13.3, 1.14.0]
    patches: [builtin:torch-2.5-sympy]
    cases: [builtin:sympy_zero_guard]
  onnx:
    axes:
      numpy: [1.26.4]
      onnx: {range: ">=1.15", each: minor}
      onnxruntime: {range: ">=1.16", each: minor}
    cases: [builtin:ort_ir_too_new, builtin:onnx_limits]
  onnxruntime:
    axes:
      numpy: [1.26.4]
      onnx: [1.17.0]
      onnxruntime: {range: ">=1.16", each: minor}
    cases:
      - builtin:pad_avgpool
      - builtin:pad_maxpool
      - builtin:gemm_identity_transpose
      - builtin:ort_avgpool_ceil_divisor
      - builtin:ort_cast_int_bool
      - builtin:ort_min_nan
