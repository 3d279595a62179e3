# 9.2.2 with numpy: passes on 1.26.4, 2.2.5, 2.3.4 and 2.3.5; fails on 2.4.0, 2.4.1 and 2.4.6.
# 9.2.6 with numpy: passes on 1.26.4, 2.2.5, 2.3.4 and 2.3.5; fails on 2.4.0, 2.4.1 and 2.4.6.
if:
  name: "vtk"
  version_in:
    - "9.2.2"
    - "9.2.6"
  timestamp_lt: 1799061772000
then:
  - add_constrains:
      - "numpy <2.4.0a0"
---
# 9.2.5 with numpy: passes on 1.26.4, 2.2.5, 2.3.4 and 2.3.5; fails on 2.4.0, 2.4.1 and 2.4.6.
if:
  name: "vtk"
  version: "9.2.5"
  timestamp_lt: 1799061772000
then:
  - tighten_depends:
      name: "numpy"
      upper_bound: "2.4.0"
