{% set version = "1.5.15" %}

package:
  name: onnx2torch
  version: {{ version }}

source:
  url: https://files.pythonhosted.org/packages/06/51/bb56a5dfee431aa61f13a297e33f6ae0654e55d3ba93d62b88b673182af3/onnx2torch-{{ version }}.tar.gz
  sha256: d2a239cf0871cbbeec13d43e2a72ac2f8b3c8dcf80695e4d1040c3deed2b14a2
  patches:
    - 0001-reshape-by-plain-integers.patch

build:
  # One above conda-forge's, so that conda prefers it.
  number: 1
  noarch: python
  script: {{ PYTHON }} -m pip install . --no-deps --no-build-isolation -vv

requirements:
  host:
    - python {{ python_min }}
    - pip
    - setuptools
  run:
    - python >={{ python_min }}
    - numpy >=1.16.4
    - onnx >=1.9.0
    - pytorch >=1.8.0
    - torchvision >=0.9.0

test:
  requires:
    - pip
    - python {{ python_min }}
  imports:
    - onnx2torch
  commands:
    - pip check

about:
  home: https://github.com/ENOT-AutoDL/onnx2torch
  summary: ONNX to PyTorch converter, with a Reshape that torch.compile accepts
  license: Apache-2.0
  license_file: LICENSE
