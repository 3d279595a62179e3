# 1.13.0 with onnx: passes on 1.17.0 and 1.18.0; fails on 1.19.1 and 1.22.0.
if:
  name: "onnxconverter-common"
  version: "1.13.0"
  timestamp_lt: 1799061310000
then:
  - tighten_depends:
      name: "onnx"
      upper_bound: "1.19.1"
