# The versions on which each case tagged `regression` was seen to fail (bad) and to pass (ok).
# Every run was made on Python 3.11, Linux x86-64, CPU only, outside compatrix, with each exporter's
# default opset. A package that `pins` leaves out was the solver's choice, or was not installed.
# `detail` summarises what was seen; it is not the exact text of a row's cause.
aspp_reshape:
  link: https://github.com/pytorch/pytorch/issues/182651
  route: onnx2torch-inductor
  runs:
    - pins: {torch: "2.5.1", onnx: "1.17.0", onnxruntime: "1.20.1", numpy: "1.26.4", torchvision: "0.20.1", onnx2torch: "1.5.15"}
      result: ok
      detail: "matches the reference"
    - pins: {torch: "2.11.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6", torchvision: "0.26.0", onnx2torch: "1.5.15"}
      result: bad
      detail: "torch.Size() takes an iterable of 'int' (item 0 is 'FakeTensor')"
avgpool_ceil_mode:
  link: https://github.com/pytorch/pytorch/issues/183528
  route: onnx-torchscript
  runs:
    - pins: {torch: "2.5.1", onnx: "1.17.0", onnxruntime: "1.20.1", numpy: "1.26.4"}
      result: bad
      detail: "differs by up to 0.175"
    - pins: {torch: "2.8.0", onnx: "1.19.1", onnxruntime: "1.23.2", numpy: "2.4.6"}
      result: bad
      detail: "differs by up to 0.175"
    - pins: {torch: "2.11.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: ok
      detail: "matches the reference"
avgpool_last_window:
  link: https://github.com/pytorch/pytorch/issues/131272
  route: onnx-torchscript
  runs:
    - pins: {torch: "2.2.2", onnx: "1.16.2", onnxruntime: "1.18.1", numpy: "1.26.4"}
      result: bad
      detail: "shape (1, 2, 4, 4), expected (1, 2, 3, 3)"
    - pins: {torch: "2.5.1", onnx: "1.17.0", onnxruntime: "1.20.1", numpy: "1.26.4"}
      result: bad
      detail: "shape (1, 2, 4, 4), expected (1, 2, 3, 3)"
    - pins: {torch: "2.8.0", onnx: "1.19.1", onnxruntime: "1.23.2", numpy: "2.4.6"}
      result: ok
      detail: "matches the reference"
    - pins: {torch: "2.11.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: ok
      detail: "matches the reference"
conv_norm_shared_input:
  link: https://github.com/pytorch/pytorch/issues/166797
  route: onnx-dynamo
  runs:
    - pins: {torch: "2.8.0", onnx: "1.19.1", onnxruntime: "1.23.2", numpy: "2.4.6", onnxscript: "0.5.6", onnx-ir: "0.1.12"}
      result: bad
      detail: "differs by up to 0.987"
    - pins: {torch: "2.8.0", onnx: "1.19.1", onnxruntime: "1.23.2", numpy: "2.4.6", onnxscript: "0.5.7", onnx-ir: "0.1.12"}
      result: ok
      detail: "matches the reference"
div_mul_after_cast:
  link: https://github.com/microsoft/onnxruntime/issues/32416
  route: ort-optimized
  runs:
    - pins: {onnxruntime: "1.16.3", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Node input 'same' is not a graph input, initializer, or output of a previous node"
    - pins: {onnxruntime: "1.23.2", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Node input 'same' is not a graph input, initializer, or output of a previous node"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Node input 'same' is not a graph input, initializer, or output of a previous node"
encoder_layer_lengths:
  link: https://github.com/pytorch/pytorch/issues/128610
  route: onnx-torchscript
  runs:
    - pins: {torch: "2.2.2", onnx: "1.16.2", onnxruntime: "1.18.1", numpy: "1.26.4"}
      result: bad
      detail: "Non-zero status code returned while running Reshape node"
    - pins: {torch: "2.11.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: bad
      detail: "Non-zero status code returned while running Reshape node"
    - pins: {torch: "2.14.1", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: bad
      detail: "Non-zero status code returned while running Reshape node"
export_default_flip:
  link: https://github.com/pytorch/pytorch/issues/165748
  route: script
  runs:
    - pins: {torch: "2.11.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: bad
      detail: "ModuleNotFoundError: No module named 'onnxscript'"
    - pins: {torch: "2.11.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6", onnxscript: "0.7.2", onnx-ir: "1.2.0"}
      result: ok
      detail: "exit 0"
gemm_identity_transpose:
  link: https://github.com/microsoft/onnxruntime/issues/32228
  route: ort-optimized
  runs:
    - pins: {onnxruntime: "1.16.3", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "differs by up to 2.67"
    - pins: {onnxruntime: "1.20.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "differs by up to 2.67"
    - pins: {onnxruntime: "1.27.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "differs by up to 2.67"
    - pins: {onnxruntime: "1.30.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "matches the reference"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "matches the reference"
max_indices_transposed:
  link: https://github.com/pytorch/pytorch/issues/178964
  route: inductor
  # torch 2.5 to 2.8 are left out: they fail with AVX2, and have passed on another processor.
  runs:
    - pins: {torch: "2.11.0", numpy: "2.4.6"}
      result: bad
      detail: "the indices differ by up to 7"
    - pins: {torch: "2.14.1", numpy: "2.4.6"}
      result: ok
      detail: "matches the reference"
onnx_ml_dtypes:
  link: https://github.com/onnx/onnx/issues/7249
  route: script
  runs:
    - pins: {onnx: "1.19.0", ml-dtypes: "0.4.1", numpy: "2.4.6"}
      result: bad
      detail: "AttributeError: module 'ml_dtypes' has no attribute 'float4_e2m1fn'"
    - pins: {onnx: "1.19.0", ml-dtypes: "0.5.1", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
onnxscript_gemm_beta:
  link: https://github.com/microsoft/onnxscript/pull/3027
  route: script
  runs:
    - pins: {onnxscript: "0.3.0", onnx-ir: "1.2.0", onnx: "1.18.0", onnxruntime: "1.23.2", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
    - pins: {onnxscript: "0.6.2", onnx-ir: "0.2.0", onnx: "1.20.1", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: bad
      detail: "the optimised graph differs from the original by 2.59"
    - pins: {onnxscript: "0.7.2", onnx-ir: "1.2.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
onnxscript_negative_pad:
  link: https://github.com/microsoft/onnxscript/issues/2838
  route: script
  runs:
    - pins: {onnxscript: "0.3.0", onnx-ir: "1.2.0", onnx: "1.18.0", onnxruntime: "1.23.2", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
    - pins: {onnxscript: "0.6.2", onnx-ir: "0.2.0", onnx: "1.20.1", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: bad
      detail: "the optimised Conv has pads [-1, -1]"
    - pins: {onnxscript: "0.7.2", onnx-ir: "1.2.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
onnxscript_resize_hang:
  link: https://github.com/microsoft/onnxscript/issues/2859
  route: script
  runs:
    - pins: {onnx: "1.20.1", onnxscript: "0.6.2", onnx-ir: "0.2.0", numpy: "2.4.6"}
      result: bad
      detail: "still running after 60 s"
    - pins: {onnx: "1.22.0", onnxscript: "0.6.2", onnx-ir: "0.2.0", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
ort_avgpool_ceil_divisor:
  link: https://github.com/microsoft/onnxruntime/issues/16203
  route: ort-unoptimized
  runs:
    - pins: {onnxruntime: "1.16.3", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "the last mean is 1.3333334, not 2"
    - pins: {onnxruntime: "1.20.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "the last mean is 1.3333334, not 2"
    - pins: {onnxruntime: "1.21.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "gives the expected outputs"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "gives the expected outputs"
ort_cast_int_bool:
  link: https://github.com/microsoft/onnxruntime/issues/28089
  route: ort-unoptimized
  runs:
    - pins: {onnxruntime: "1.16.3", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "became [True, True, False, True, True]"
    - pins: {onnxruntime: "1.23.2", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "became [True, True, False, True, True]"
    - pins: {onnxruntime: "1.27.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "gives the expected outputs"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "gives the expected outputs"
ort_ir_too_new:
  link: https://github.com/microsoft/onnxruntime/issues/20559
  route: script
  runs:
    - pins: {onnxruntime: "1.20.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "exit 0"
    - pins: {onnxruntime: "1.19.0", onnx: "1.18.0", numpy: "2.0.0"}
      result: bad
      detail: "Unsupported model IR version: 11, max supported IR version: 10"
    - pins: {onnxruntime: "1.32.0", onnx: "1.24.0", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
ort_min_nan:
  link: https://github.com/microsoft/onnxruntime/issues/21455
  route: ort-unoptimized
  runs:
    - pins: {onnxruntime: "1.16.3", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Min gave [1. 5. 5.]"
    - pins: {onnxruntime: "1.18.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Min gave [1. 5. 5.]"
    - pins: {onnxruntime: "1.19.2", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "gives the expected outputs"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "gives the expected outputs"
ort_numpy2_abi:
  link: https://github.com/microsoft/onnxruntime/issues/21063
  route: script
  runs:
    - pins: {onnxruntime: "1.18.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "exit 0"
    - pins: {onnxruntime: "1.18.0", onnx: "1.17.0", numpy: "2.0.0"}
      result: bad
      detail: "AttributeError: _ARRAY_API not found"
    - pins: {onnxruntime: "1.19.0", onnx: "1.18.0", numpy: "2.0.0"}
      result: ok
      detail: "exit 0"
ort_quantize_dynamic:
  link: https://github.com/microsoft/onnxruntime/issues/22640
  route: script
  runs:
    - pins: {onnxruntime: "1.19.2", onnx: "1.13.1", numpy: "1.26.4"}
      result: bad
      detail: "AttributeError: type object 'TensorProto' has no attribute 'FLOAT8E4M3FN'"
    - pins: {onnxruntime: "1.19.2", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "exit 0"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "ModuleNotFoundError: No module named 'ml_dtypes'"
    - pins: {onnxruntime: "1.32.0", onnx: "1.24.0", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
pad_avgpool:
  link: https://github.com/microsoft/onnxruntime/issues/22177
  route: ort-optimized
  runs:
    - pins: {onnxruntime: "1.18.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "matches the reference"
    - pins: {onnxruntime: "1.19.2", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "differs by up to 0.909"
    - pins: {onnxruntime: "1.20.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "differs by up to 0.909"
    - pins: {onnxruntime: "1.21.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "matches the reference"
pad_maxpool:
  link: https://github.com/microsoft/onnxruntime/issues/24737
  route: ort-optimized
  runs:
    - pins: {onnxruntime: "1.19.2", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "matches the reference"
    - pins: {onnxruntime: "1.20.1", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "differs by up to 1.36"
    - pins: {onnxruntime: "1.30.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "differs by up to 1.36"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: ok
      detail: "matches the reference"
pixel_unshuffle:
  link: https://github.com/microsoft/onnxscript/issues/2891
  route: onnx-dynamo
  runs:
    - pins: {torch: "2.11.0", onnx: "1.19.1", onnxruntime: "1.23.2", numpy: "2.4.6", onnxscript: "0.6.2", onnx-ir: "0.2.0"}
      result: bad
      detail: "differs by up to 3.39"
    - pins: {torch: "2.11.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6", onnxscript: "0.7.2", onnx-ir: "1.2.0"}
      result: ok
      detail: "matches the reference"
relu_clip_double:
  link: https://github.com/microsoft/onnxruntime/issues/11836
  route: ort-optimized
  runs:
    - pins: {onnxruntime: "1.16.3", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Exception during initialization, in FuseReluClip"
    - pins: {onnxruntime: "1.23.2", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Exception during initialization, in FuseReluClip"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Exception during initialization, in FuseReluClip"
resize_to_one_pixel:
  link: https://github.com/pytorch/pytorch/issues/183523
  route: onnx-dynamo
  runs:
    - pins: {torch: "2.11.0", onnx: "1.19.1", onnxruntime: "1.23.2", numpy: "2.4.6", onnxscript: "0.6.2", onnx-ir: "0.2.0"}
      result: bad
      detail: "differs by up to 1.98"
    - pins: {torch: "2.11.0", onnx: "1.24.0", onnxruntime: "1.32.0", numpy: "2.4.6", onnxscript: "0.7.2", onnx-ir: "1.2.0"}
      result: ok
      detail: "matches the reference"
rms_norm_broadcast_scale:
  link: https://github.com/onnx/onnx/issues/8203
  route: ort-optimized
  runs:
    - pins: {onnxruntime: "1.16.3", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Non-zero status code returned while running SimplifiedLayerNormalization node"
    - pins: {onnxruntime: "1.23.2", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Non-zero status code returned while running SimplifiedLayerNormalization node"
    - pins: {onnxruntime: "1.32.0", onnx: "1.17.0", numpy: "1.26.4"}
      result: bad
      detail: "Non-zero status code returned while running SimplifiedLayerNormalization node"
sympy_mpmath_import:
  link: https://github.com/sympy/sympy/issues/26273
  route: script
  runs:
    - pins: {sympy: "1.12", mpmath: "1.3.0"}
      result: ok
      detail: "exit 0"
    - pins: {sympy: "1.12", mpmath: "1.4.0a0"}
      result: bad
      detail: "AttributeError: module 'mpmath' has no attribute 'rational'"
    - pins: {sympy: "1.12", mpmath: "1.4.0"}
      result: ok
      detail: "exit 0"
sympy_nested_mod:
  link: https://github.com/sympy/sympy/issues/28744
  route: script
  runs:
    - pins: {sympy: "1.12.1"}
      result: ok
      detail: "exit 0"
    - pins: {sympy: "1.13.1"}
      result: bad
      detail: "simplified to 4*(Mod((Mod(index, 5))**2, 6))"
    - pins: {sympy: "1.14.0"}
      result: bad
      detail: "simplified to 4*(Mod((Mod(index, 5))**2, 6))"
sympy_zero_guard:
  link: https://github.com/pytorch/pytorch/issues/133235
  route: script
  runs:
    - pins: {torch: "2.5.1", sympy: "1.13.1"}
      result: ok
      detail: "exit 0"
    - pins: {torch: "2.5.1", sympy: "1.13.3"}
      result: bad
      detail: "AssertionError: 0 != 0.0"
    - pins: {torch: "2.11.0", sympy: "1.14.0"}
      result: ok
      detail: "exit 0"
torch_load_numpy_scalar:
  link: https://github.com/MIC-DKFZ/nnUNet/issues/2681
  route: script
  runs:
    - pins: {torch: "2.5.1", numpy: "1.26.4"}
      result: ok
      detail: "exit 0"
    - pins: {torch: "2.11.0", numpy: "2.4.6"}
      result: bad
      detail: "UnpicklingError: Weights only load failed"
torch_numpy2_abi:
  link: https://github.com/pytorch/pytorch/issues/132179
  route: script
  runs:
    - pins: {torch: "2.2.2", numpy: "1.26.4"}
      result: ok
      detail: "exit 0"
    - pins: {torch: "2.2.2", numpy: "2.4.6"}
      result: bad
      detail: "RuntimeError: Numpy is not available"
    - pins: {torch: "2.11.0", numpy: "2.4.6"}
      result: ok
      detail: "exit 0"
