# 6.1.4 with numpy: passes on 1.26.4, 2.2.5, 2.3.4 and 2.3.5; fails on 2.4.0, 2.4.1 and 2.4.6.
if:
  name: "astropy"
  version: "6.1.4"
  timestamp_lt: 1799061769000
then:
  - replace_depends:
      old: "numpy >=1.19,<3"
      new: "numpy >=1.19,<2.4.0a0"
  - replace_depends:
      old: "numpy >=1.23"
      new: "numpy >=1.23,<2.4.0a0"
---
# 6.1.7 with numpy: passes on 1.26.4, 2.2.5, 2.3.4 and 2.3.5; fails on 2.4.0, 2.4.1 and 2.4.6.
if:
  name: "astropy"
  version: "6.1.7"
  timestamp_lt: 1799061769000
then:
  - replace_depends:
      old: "numpy >=1.19,<3"
      new: "numpy >=1.19,<2.4.0a0"
  - replace_depends:
      old: "numpy >=1.21,<3"
      new: "numpy >=1.21,<2.4.0a0"
  - replace_depends:
      old: "numpy >=1.23"
      new: "numpy >=1.23,<2.4.0a0"
