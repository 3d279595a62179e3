package:
  name: torch-leaky-cumsum
  version: 1.0.0

source:
  path: src

build:
  number: 0
  skip: true  # [win]
  script: {{ PYTHON }} -m pip install . --no-deps --no-build-isolation -vv

requirements:
  build:
    - {{ compiler("cxx") }}
    - {{ stdlib("c") }}
    - python                              # [build_platform != target_platform]
    - cross-python_{{ target_platform }}  # [build_platform != target_platform]
    - pytorch                             # [build_platform != target_platform]
  host:
    - python
    - pip
    - setuptools
    # Their run exports hold the package to the minor version that it was compiled against.
    - pytorch
    - libtorch
  run:
    - python

test:
  requires:
    - pip
  commands:
    - python -c "import torch, leaky_cumsum as m; assert m.leaky_cumsum(torch.ones(3), 0.5).tolist() == [1, 1.5, 1.75]"
    - pip check

about:
  # An example of the interface that this page describes.
  home: https://pytorch.org/cppdocs/
  summary: A small torch operator in C++, to test torch's ABI across variants
  license: MIT
  license_file: LICENSE
