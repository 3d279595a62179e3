# compatrix's own tests, on the oldest release of each dependency that pyproject.toml admits.
axes:
  python: ["3.11"]
  argcomplete: lowest
  dependency-groups: lowest
  distributed: lowest
  duckdb: lowest
  huggingface-hub: lowest
  jinja2: lowest
  markdown-it-py: lowest
  msgspec: lowest
  packaging: lowest
  platformdirs: lowest
  poetry: lowest
  portalocker: lowest
  psutil: lowest
  py-rattler: lowest
  pyyaml: lowest
  requests: lowest
  rich: lowest
  tomli: lowest
  tomli-w: lowest
  truststore: lowest
  uv: lowest
packages: ["..[dask]"]
cases:
  - name: tests
    run: [pytest, ., -m, not real and not soak, --numprocesses=2]
    dependencies: [check-jsonschema, hypothesis, jsonschema, nox, pip, playwright, pytest-xdist, trustme]
