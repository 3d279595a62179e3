# yaml-language-server: $schema=src/compatrix/matrix.schema.json
axes:
  torch: [2.5.1, 2.11.0]
  sympy: [1.13.1, 1.13.3, 1.14.0]
  numpy: [1.26.4, 2.4.6]
  onnx: [1.18.0, 1.24.0]
  onnxruntime: [1.20.1, 1.32.0]
zip:
  - [numpy, onnx, onnxruntime]
# torch 2.5.1 pins sympy 1.13.1, which the patch lifts. torch 2.11.0 needs 1.13.3 or later.
exclude:
  - {torch: "2.5", sympy: 1.14.0}
  - {torch: "2.11", sympy: 1.13.1}
patches: [patches/torch-2.5-sympy.yaml]
cases: [smoke]
tags: [core]

known:
  - case: sympy_zero_guard
    when: {torch: "<2.7", sympy: ">=1.13.2"}
    cause: "0 != 0.0"
  - case: aspp_reshape
    route: onnx2torch-inductor
    when: {torch: ">=2.7"}
    cause: FakeTensor
  - case: ort_ir_too_new
    when: {onnx: ">=1.18", onnxruntime: "<1.23"}
    cause: Unsupported model IR version
  - case: pad_avgpool
    route: ort-optimized
    when: {onnxruntime: ">=1.19,<1.21"}
    outcome: mismatch
  - case: mask_head_nms
    route: onnx-dynamo
    when: {torch: "2.5"}
    cause: No ONNX function found .*torchvision.nms
  - case: conv_block
    route: onnx-dynamo
    when: {torch: "2.5"}
    cause: "'tuple' object has no attribute 'dtype'"
  - route: onnx-dynamo
    when: {torch: ">=2.13", onnx-ir: "<=0.1.12"}
    cause: "module 'onnx_ir' has no attribute 'schemas'"

profiles:
  # No torch, so it takes seconds.
  quick:
    axes:
      torch: []
      sympy: []
      numpy: [1.26.4]
      onnx: [1.17.0, 1.18.0]
      onnxruntime: [1.20.1, 1.23.2]
    zip: []
    exclude: []
    patches: []
    cases: [builtin:ort_ir_too_new, builtin:pad_avgpool, builtin:gemm_softmax]
  conda:
    axes:
      source: [conda-forge]
      cuda: [cpu]
      torch: [2.5.1, 2.13.0]
      variant.blas_impl: [generic, mkl]
      sympy: [1.13.3]
      numpy: []
      onnx: []
      onnxruntime: []
    zip: []
    exclude: []
    patches: []
  full:
    axes:
      platform: [linux-64, linux-aarch64, osx-64, osx-arm64]
      # 2.2.2 is the last torch with wheels for osx-64.
      torch: [2.2.2, 2.5.1, 2.9.1, 2.11.0]
      sympy: [1.13.1, 1.13.3]
      cuda: [default, "12.4", "13.0"]
      # 1.26.0 is the last whose GPU build is for CUDA 12.
      numpy: [1.26.4, 2.4.6, 2.4.6]
      onnx: [1.18.0, 1.24.0, 1.24.0]
      onnxruntime: [1.20.1, 1.26.0, 1.32.0]
    # Each CUDA version is kept where PyPI's own wheel is that build.
    exclude:
      - {cuda: "12.4", torch: "!=2.5.1"}
      - {cuda: "12.4", platform: linux-aarch64}
      - {cuda: "13.0", torch: "!=2.11.0"}
      - {cuda: ["12.4", "13.0"], platform: [osx-64, osx-arm64]}
