# 1.12.0 with onnx: passes on 1.17.0; fails on 1.18.0, 1.19.1 and 1.22.0.
if:
  name: "onnxmltools"
  version: "1.12.0"
  timestamp_lt: 1799061314000
then:
  - tighten_depends:
      name: "onnx"
      upper_bound: "1.18.0"
