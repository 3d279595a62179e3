"""Imports point one way, and the probe stands alone."""

import ast
import re
import subprocess
import sys
import tomllib

from support import ROOT

from compatrix.remote.bundle import PORTABLE
from compatrix.routes import registry

PACKAGE = ROOT / "src/compatrix"
LAYERS = [
    {"errors", "probe"},
    {"system"},
    {"model"},
    {"routes", "binaries"},
    {"config"},
    {"results"},
    {"recipes"},
    {"sources"},
    {"envs"},
    {"runner"},
    {"remote"},
    {"publish", "answers"},
    {"cli", "api"},
    {"__init__", "__main__"},
]
UNDER_TEST = {"torch", "numpy", "onnx", "onnxruntime", "onnx2torch", "onnxscript", "openvino"}
SDK = ROOT / "src/compatrix_sdk"
STEPS = [path for path in PACKAGE.glob("routes/*/**/*.py") if path.name != "__init__.py"]
IN_ENVIRONMENT = [*PACKAGE.glob("probe/**/*.py"), *SDK.rglob("*.py"), *STEPS]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    level = {name: number for number, names in enumerate(LAYERS) for name in names}
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).with_suffix("").parts[0]
        for parts in imports(path):
            inner = parts[0] == "compatrix" and parts[1:2] not in ([], [own], ["__version__"])
            if inner and level[parts[1]] >= level[own]:
                wrong.append((path.name, ".".join(parts)))
            if parts[:3] == ["compatrix", "cli", "commands"]:
                wrong.append((path.name, ".".join(parts)))
            if parts[0] in UNDER_TEST and path not in IN_ENVIRONMENT:
                wrong.append((path.name, parts[0]))
    assert wrong == []


def test_what_runs_in_an_environment_is_python_3_8_and_imports_only_what_is_under_test():
    allowed = {*sys.stdlib_module_names, *UNDER_TEST, "pytest", "joblib", "pandas", "compatrix_sdk"}
    for path in IN_ENVIRONMENT:
        ast.parse(path.read_text(), feature_version=(3, 8))
        assert {parts[0] for parts in imports(path)} <= allowed, path


def test_what_a_bundle_carries_is_python_3_8_and_linted_as_that():
    targets = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["ruff"]
    patterns = " ".join(targets["per-file-target-version"])
    for pattern in PORTABLE:
        for path in PACKAGE.glob(pattern):
            ast.parse(path.read_text(), feature_version=(3, 8))
            assert path.stem in patterns or f"{path.parent.name}/**" in patterns, path


def test_the_runner_knows_no_route_by_name():
    names = "|".join(["baseline", "command", *(set(registry.by_name()) - {"call", "load"})])
    for path in PACKAGE.glob("runner/**/*.py"):
        text = path.read_text()
        assert not re.findall(f"[\"']({names})[\"']|(?i:baseline)", text), path


def test_the_manual_has_every_route():
    manual = (ROOT / "docs/routes.md").read_text()
    assert [name for name in registry.by_name() if f"| `{name}` |" not in manual] == []


def test_help_imports_no_dependency(project):
    command = [sys.executable, "-X", "importtime", "-m", "compatrix", "--help"]
    done = subprocess.run(command, env=project.environment(), capture_output=True, text=True)
    assert "results" in done.stdout
    assert not [name for name in ("yaml", "rich", "packaging", "psutil") if name in done.stderr]


def test_a_run_whose_locks_are_stored_imports_no_http_client_and_no_search(project):
    project.write("plain.py", "assert True")
    project.run("plain.py")
    again = project.cli("run", "plain.py", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "compatrix.runner.run" in again.stderr
    assert not [name for name in ("requests", "compatrix.answers") if name in again.stderr]
