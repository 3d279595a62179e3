# torch 2.5 pins sympy to exactly 1.13.1. This is the range that conda-forge's build declares:
# https://github.com/conda-forge/pytorch-cpu-feedstock/pull/277
# It is here to be tested, not recommended: smoke/sympy_zero_guard.py fails inside it.
if:
  name: pytorch
  version_in: [2.5.0, 2.5.1]
then:
  - replace_depends:
      old: "sympy?( *)"
      new: "sympy >=1.13.1,!=1.13.2"
