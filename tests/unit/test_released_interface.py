"""What the manual of 0.1.0 let users write is still taken.

Nothing here may be removed unless CHANGELOG.md gives the step and the gain.
"""

import inspect
import json
import re
import shlex

import pytest
from manual import is_accepted
from support import ROOT

import compatrix
import compatrix_sdk
from compatrix import Process, Role, Route, Step
from compatrix.cli.main import main

MATRIX = "-m m.yaml --profile p --axis a=1,2 --with b --made-with c=1 --baseline a=1 --tag t"
SELECTION = "--only a=1 --cell id --case c::i --route r --option o=1"
OUTPUT = "--out folder --json -v"
RUNNING = "-j 2 --fresh --refresh --repeat 3 --no-reuse --memory 8G --disk 12G"
SEARCH = f"{MATRIX} {SELECTION} {OUTPUT} {RUNNING}"
COMMAND_LINES = [
    f"run one.py two.onnx {SEARCH} --maker m --relax a --failures --strict --keep folder",
    "run --env uv.lock --solve-only --audit 2 --sample pairwise -- pytest -x",
    "run --shard 1/2 --costs rows.jsonl --emulate --scheduler address",
    "run --python python",
    f"list {MATRIX} {SELECTION} {OUTPUT} --cases",
    f"results one.jsonl two.jsonl.gz {SELECTION} {OUTPUT} --history --failures",
    *(f"results --format {name}" for name in ("table", "markdown", "jsonl", "csv", "junit")),
    f"show case route {SELECTION} {OUTPUT}",
    f"env {MATRIX} {SELECTION} {OUTPUT} --relax a -- python -V",
    "clean --results",
    "init --from-feedstock folder",
    f"bounds folder --package a {SEARCH} -- pytest",
    f"compare case.py --old a=1 --new b.lock --margin 5 --rounds 0 --format markdown {SEARCH}",
    f"pin a case.py --range '>=1' --relax --write-patch --slower-than 1 {SEARCH} -- pytest",
    f"bisect a case.py --good 1 --bad 2 --slower-than 1 {SEARCH}",
    "bisect case.py --dates 2025-01-01 2025-02-01",
    f"blame case.py --good old.txt --bad new.txt {SEARCH}",
    f"explain case.py --to folder {SEARCH}",
    f"pick case.py --require 'a<2' --limit 3 -o requirements.txt {SEARCH}",
    *(f"pick --format {name}" for name in ("requirements.txt", "pylock.toml", "environment.yml")),
    "doctor model.onnx --results rows.jsonl --json",
    "doctor --python python",
    "repro report.md --run --script 2 --date 2025-01-01 --axis a=1 --json",
    "repro report.md --bug-output text --bug-exit-code 3 --ok-exit-code 1",
    "build one two -m m.yaml --profile p",
    "build --log build.txt",
    "feedstock folder --recipe recipe --maintainer someone",
    "bundle case.py -o checks.pyz -m m.yaml --tag t --case c --route r --option o=1",
    f"merge one.jsonl folder {MATRIX} {SELECTION} {OUTPUT} --strict",
    "diff one two --format markdown --json",
    "ci azure -m m.yaml --profile p --nightly-profile n --install ./here --runner osx-64=none",
    "ci github --emulate --shards 2 --job-minutes 90 --branch b --python 3.12 --no-pages",
    "ci github --compare model.onnx --lock uv.lock --check --force",
    f"publish site rows.jsonl --title t --url u --project p --sources {SELECTION} --profile p",
]

FILES = {
    "matrix.yaml": """
        x-shared: &both [1.0.0, "2.10"]
        axes:
          source: [pypi, conda-forge]
          platform: [linux-64, aarch64, linux-arm64, osx-64, osx-arm64]
          python: "3.8"
          cuda: [default, cpu, "12.6"]
          variant.blas_impl: [generic]
          PyTorch: [v2.5.1, ==2.6.0, latest, lowest, auto]
          onnxruntime: {range: ">=1.17", each: minor}
          ml_dtypes: *both
          sympy: *both
        zip: [[ml_dtypes, sympy]]
        exclude: [{torch: "<2.3", sympy: [1.0.0]}]
        include: [{torch: 2.4.0}]
        packages: [numpy<2, requirements.txt]
        indexes: [wheels]
        channels: [bioconda]
        as-of: 2025-01-01
        env: {THREADS: 2, PASSED_ON: "${PATH}"}
        patches: [patch.yaml, builtin:torch-2.5-sympy]
        made-with: {torch: [2.11.0], opset: [17, 20]}
        cases:
          - model.py
          - builtin:mlp
          - name: unit
            run: pytest tests
            dependencies: [six]
            timeout: 60
            parallel: true
            self-contained: true
        known:
          - case: model
            route: eager
            options: {dtype: float16}
            when: {torch: "==2.5.*"}
            outcome: mismatch
            cause: "differs .*"
            link: https://example.org/1
        profiles:
          narrow: {axes: {onnxruntime: []}, tags: [mine], routes: [inductor]}
          baseline: {made-with: {}, baseline: {torch: 2.5.1}}
          script: {made-with: {}, cases: [script.py, items.py]}
          recipe:
            axes: {source: conda-forge, variant.recipe: [published, built]}
            recipe: {path: r}
    """,
    "patch.yaml": """
        if: {name: pytorch, version: 2.5.1, timestamp_lt: 1, not_subdir_in: [osx-64]}
        then:
          - replace_depends: {old: "sympy?( *)", new: "${old},<2"}
          - rename_constrains: {old: a, new: b}
          - tighten_depends: {name: numpy, max_pin: x.x}
          - loosen_depends: {name: numpy}
          - relax_exact_depends: {name: triton}
          - relax_exact: {name: triton, max_pin: x}
          - add_depends: six
          - remove_track_features: old
          - reset_constrains: [six]
    """,
    "model.py": """
        # /// script
        # dependencies = ["torch"]
        # [tool.compatrix]
        # options = { dtype = ["float32", "float16"], device = ["cpu", "cuda"] }
        # routes = ["eager", "inductor", "onnx-dynamo"]
        # timeout = 30
        # rtol = 0.1
        # atol = 0.1
        # files = ["requirements.txt"]
        # self-contained = true
        # tags = ["mine"]
        # link = "https://example.org/2"
        # ///
        def model(): ...
        def inputs(): ...
    """,
    "script.py": """
        # /// script
        # [tool.compatrix]
        # bug-exit-code = [3, 4]
        # bug-output = "wrong"
        # ok-exit-code = 1
        # ///
        print("right")
    """,
    "items.py": """
        # /// script
        # [tool.compatrix]
        # self-contained = true
        # pickle-items = true
        # ///
        def items(): ...
    """,
    "requirements.txt": "six==1.16.0",
    "wheels/index.html": "",
    "r/meta.yaml": "package: {name: r, version: '1'}",
}

ROUTES = """
    eager inductor torch-export onnx-torchscript onnx-dynamo state-dict torchscript pt2 aot-inductor
    inductor-backward openvino ort-unoptimized ort-optimized onnx-reference onnx2torch
    onnx2torch-inductor baseline script call load command
"""
ROW_FIELDS = """
    schema time cell axes packages builds from_pypi patches tightened relaxed case options route
    made_with other_packages stage outcome cause blocked_by witness inputs metrics known link
    out_of_date execution gpu reused_from reuse lock case_hash machine probe seconds peak_memory log
    command
"""
OUTCOMES = """
    pass fail mismatch crash timeout flaky blocked conflict unavailable unsupported not-run error
"""
PARAMETERS = {
    "load": {"file", "profile", "axes", "cases"},
    "run": {"matrix", "out", "jobs", "fresh"},
    "read_rows": {"path"},
    "nox_sessions": {"file", "install"},
}
#: The modules import onnx and torch, so their text is searched.
SDK = {
    "graphs.py": "GraphCase path proto feeds reference run_file match",
    "models.py": "ModelCase model inputs outputs match",
}


@pytest.mark.parametrize("line", COMMAND_LINES, ids=lambda line: line.split()[0])
def test_a_command_takes_its_flags(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert is_accepted(shlex.split(line))


@pytest.mark.parametrize("profile", [None, "narrow", "baseline", "script", "recipe"])
def test_every_key_of_a_matrix_a_patch_and_a_header_loads(tmp_path, profile):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(inspect.cleandoc(text) + "\n")
    assert isinstance(compatrix.load(tmp_path / "matrix.yaml", profile=profile), compatrix.Matrix)


def test_the_routes_keep_their_names(capsys):
    assert main(["list", "--routes", "--json"]) == 0
    listed = {entry["route"] for entry in json.loads(capsys.readouterr().out)}
    assert set(ROUTES.split()) <= listed


def test_the_api_keeps_its_functions_and_errors():
    for name, parameters in PARAMETERS.items():
        assert parameters <= set(inspect.signature(getattr(compatrix, name)).parameters), name
    assert (compatrix.InputError("").status, compatrix.MachineError("").status) == (2, 3)
    assert issubclass(compatrix.InputError, compatrix.CompatrixError)


def test_a_row_keeps_its_fields_and_outcomes():
    row = compatrix.read_rows(ROOT / "tests/data/formats/store-2/rows.jsonl")[0]
    for name in ROW_FIELDS.split():
        assert hasattr(row, name) and name in row.as_dict(), name
    assert row.failed in (True, False)
    assert [compatrix.Outcome(text) for text in OUTCOMES.split()] == OUTCOMES.split()


def test_a_route_is_declared_with_every_field(tmp_path):
    file = tmp_path / "step.py"
    file.write_text("def run(job): ...")
    steps = [
        Step(file, needs=["onnx"], role=Role.MAKER, process=Process.FORKED),
        Step(file, role=Role.CELL, process=Process.ALONE, loads_case=False, reusable=False),
    ]
    tolerances = {"rtol": 0.1, "atol": 0.1, "trusts_expected": True}
    route = Route(
        name="mine", kind="graph", steps=steps, question="export", default=False, **tolerances
    )
    assert list(route.steps) == steps
    assert Step(file, role=Role.BASELINE).process == Process.NEW


def test_the_sdk_keeps_its_names():
    assert issubclass(compatrix_sdk.Verdict, BaseException) and compatrix_sdk.Outcome.UNSUPPORTED
    job = "path options device item cwd handover received stage measure compared_with"
    sources = [(inspect.getsource(compatrix_sdk.Job), job)]
    for file, names in SDK.items():
        sources.append(((ROOT / "src/compatrix_sdk" / file).read_text(), names))
    for source, names in sources:
        for name in names.split():
            assert re.search(rf"(?m)(class |def |self\.|^    ){name}\b", source), name
