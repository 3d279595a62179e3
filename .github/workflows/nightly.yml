name: nightly tests

on:
  schedule:
    - cron: '17 2 * * *'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: long tests
            runner: ubuntu-24.04
            session: tests
            arguments: -m soak --ignore tests/real/test_truth.py
          - name: recorded runs
            runner: ubuntu-24.04
            session: tests
            arguments: -m soak tests/real/test_truth.py --numprocesses=0
          - name: lowest dependencies
            runner: ubuntu-24.04
            session: lowest
          - name: Arm
            runner: ubuntu-24.04-arm
            session: tests
            arguments: -m arm
          - name: macOS
            runner: macos-15
            session: tests
            arguments: -m macos
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: '3.11'
      - if: runner.os == 'macOS'
        run: |
          brew install libomp
          echo "OMP_PREFIX=$(brew --prefix libomp)" >> "$GITHUB_ENV"
      - run: pip install nox
      - run: nox -s ${{ matrix.session }} -- ${{ matrix.arguments }}
