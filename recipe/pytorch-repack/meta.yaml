# conda-forge's own binaries, under the pin that patches/torch-setuptools.yaml gives them.
# To repack another build, copy its file name, hash and `depends` from the channel's repodata.
{% set version = "2.13.0" %}
{% set original = "cpu_generic_py311_h4968058_1" %}

package:
  name: pytorch
  version: {{ version }}

source:
  url: https://conda.anaconda.org/conda-forge/linux-64/pytorch-{{ version }}-{{ original }}.conda
  sha256: 720a52f01d8c6dac021d93bcc9aaf69869c62a25934121e1086ffd1621035668

build:
  # One above the original, so that conda prefers it.
  number: 2
  # Its libtorch admits only `cpu_generic_*_1`.
  string: cpu_generic_py311_repack_1
  skip: true  # [not linux64 or py != 311]
  # The binaries were relocated and checked when they were compiled.
  binary_relocation: false
  missing_dso_whitelist:
    - "*"
  skip_compile_pyc:
    - "*.py"
  run_exports:
    - {{ pin_subpackage("pytorch", max_pin="x.x") }}
    - libtorch >={{ version }},<2.14.0a0

requirements:
  build:
    - conda-package-handling
  host:
    - python
  run:
    # The original has `setuptools <82`.
    - setuptools
    - __glibc >=2.17,<3.0.a0
    - _openmp_mutex * *_llvm
    - _openmp_mutex >=4.5
    - filelock
    - fmt >=12.1.0,<12.2.0a0
    - fsspec
    - jinja2
    - libabseil * cxx17*
    - libabseil >=20260526.0,<20260527.0a0
    - libcblas >=3.9.0,<4.0a0
    - libgcc >=14
    - liblapack >=3.9.0,<4.0a0
    - libprotobuf >=7.35.1,<7.35.2.0a0
    - libstdcxx >=14
    - libtorch 2.13.0 cpu_generic_h192dfd4_1
    - libuv >=1.52.1,<2.0a0
    - libzlib >=1.3.2,<2.0a0
    - llvm-openmp >=22.1.8
    - networkx
    - nomkl
    - numpy >=1.23,<3
    - onednn >=3.12,<4.0a0
    - optree >=0.13.0
    - pybind11
    - pybind11-abi 11
    - python
    - sleef >=3.9.0,<4.0a0
    - sympy >=1.13.3
    - typing_extensions >=4.10.0
  run_constrained:
    - pytorch-cpu 2.13.0
    - pytorch-gpu <0.0a0

test:
  requires:
    - pip
    - setuptools >=82
  imports:
    - torch
    - torch.utils.cpp_extension
  commands:
    - pip check
    - torchrun --help

about:
  home: https://pytorch.org/
  summary: conda-forge's PyTorch, repacked without its cap on setuptools
  license: BSD-3-Clause
  license_file:
    - original/info/licenses/LICENSE
    - original/info/licenses/NOTICE
    - original/info/licenses/third_party/
