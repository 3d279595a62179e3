# What the published rows cover. update.sh runs every profile.
axes:
  python: ["3.11"]
cases: [../smoke]

x-torches: &torches [2.2.2, 2.5.1, 2.6.0, 2.8.0, 2.11.0, 2.14.1, 2.16.0]
x-runtimes: &runtimes {range: ">=1.16", each: minor}

profiles:
  # Each torch with what a plain install puts beside it today.
  suite:
    axes: {torch: [2.5.1, 2.6.0, 2.8.0, 2.11.0, 2.14.1, 2.16.0]}
    tags: &suite [core, ops, regression]
  # This torch cannot use numpy 2, as the numpy profile shows.
  suite-numpy1:
    axes: {torch: [2.2.2]}
    packages: [numpy<2]
    tags: *suite
  # The other torch minors from 2.1 get the core cases alone.
  core:
    axes: {torch: [2.3.1, 2.4.1, 2.7.1, 2.9.1, 2.10.0, 2.12.1, 2.13.0, 2.15.0]}
    tags: [core]
  # This one cannot use a new setuptools either, as the setuptools profile shows.
  core-numpy1:
    axes: {torch: [2.1.2]}
    packages: [numpy<2, setuptools<70]
    tags: [core]
  models:
    axes: {torch: [2.16.0], transformers: [latest]}
    tags: [models]
  export:
    axes:
      torch: *torches
      onnxruntime: [1.16.3, 1.17.3, 1.20.1, 1.23.2, 1.27, 1.32.0]
    packages: [numpy<2]
    cases: [builtin:mlp, builtin:attention]
    routes: [onnx-torchscript, onnx-dynamo]
  # Each torch exports once, and every runtime serves that file with no torch beside it.
  served:
    made-with: {torch: *torches}
    axes: {onnxruntime: *runtimes}
    packages: [numpy<2]
    cases: [builtin:mlp, builtin:attention]
    routes: [onnx-torchscript, onnx-dynamo]
  numpy:
    axes:
      torch: *torches
      numpy: [1.26.4, 2.0.2, 2.2.6, 2.4.6]
    cases: [builtin:torch_numpy2_abi]
  setuptools:
    axes:
      torch: [2.1.2, 2.2.2]
      setuptools: [69.5.1, 70.0.0, latest]
    packages: [numpy<2]
    cases: [builtin:mlp]
    routes: [inductor]
  # Run with --relax sympy, so that what the pins forbid is measured too.
  sympy:
    axes:
      torch: *torches
      sympy: [1.12.1, 1.13.1, 1.13.3, 1.14.0]
    packages: [numpy<2]
    cases: [builtin:sympy_zero_guard]
  onnx:
    axes:
      onnx: {range: ">=1.15", each: minor}
      onnxruntime: *runtimes
    packages: [numpy<2]
    cases: [builtin:ort_ir_too_new, builtin:onnx_limits]
  runtime-numpy:
    axes:
      numpy: [1.26.4, 2.4.6]
      onnxruntime: *runtimes
    packages: [onnx==1.17.0]
    cases: [builtin:ort_numpy2_abi]
  runtime:
    axes: {onnxruntime: *runtimes}
    packages: [numpy<2, onnx==1.17.0]
    cases:
      - builtin:div_mul_after_cast
      - builtin:gemm_identity_transpose
      - builtin:ort_avgpool_ceil_divisor
      - builtin:ort_cast_int_bool
      - builtin:ort_min_nan
      - builtin:pad_avgpool
      - builtin:pad_maxpool
      - builtin:relu_clip_double
      - builtin:rms_norm_broadcast_scale
