# 1.16.0 with onnx: passes on 1.17.0; fails on 1.18.0, 1.19.1 and 1.22.0.
# 1.18.0 with onnx: passes on 1.17.0; fails on 1.18.0, 1.19.1 and 1.22.0.
if:
  name: "skl2onnx"
  version_in:
    - "1.16.0"
    - "1.18.0"
  timestamp_lt: 1799061311000
then:
  - tighten_depends:
      name: "onnx"
      upper_bound: "1.18.0"
