# What the atlas of architectures covers. update.py runs it.
axes:
  python: ["3.11"]
  torch: [2.8.0, 2.12.1, 2.16.0]

profiles:
  transformers:
    axes: {transformers: [4.57.6, 5.27.1]}
    exclude:
      - {transformers: 4.57.6, torch: "<2.16"}
    cases: [builtin:transformers_architectures]
  timm:
    axes: {timm: [1.0.32]}
    cases: [builtin:timm_architectures]
