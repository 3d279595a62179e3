"""Imports point one way, and the probe stands alone."""

import ast
import subprocess
import sys
import zipfile

from support import ROOT

PACKAGE = ROOT / "src/compatrix"
LAYERS = [
    {"errors", "probe"},
    {"system"},
    {"model"},
    {"config"},
    {"results"},
    {"recipes"},
    {"sources"},
    {"runner"},
    {"publish", "answers"},
    {"cli", "api"},
    {"__init__", "__main__"},
]
UNDER_TEST = {"torch", "numpy", "onnx", "onnxruntime", "onnx2torch", "onnxscript"}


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
            if parts[0] in UNDER_TEST and own != "probe":
                wrong.append((path.name, parts[0]))
    assert wrong == []


def test_the_probe_is_python_3_8_and_imports_only_what_is_under_test():
    for path in (PACKAGE / "probe").rglob("*.py"):
        ast.parse(path.read_text(), feature_version=(3, 8))
        assert {parts[0] for parts in imports(path)} <= sys.stdlib_module_names | UNDER_TEST, path


def test_a_bundle_is_python_3_8_and_needs_nothing_that_it_lacks(project):
    project.cli("bundle", project.write("case.py", "pass"), "-o", "b.pyz")
    files = zipfile.Path(project.path / "b.pyz")
    for name in files.root.namelist():
        if name.endswith(".py") and not name.startswith(("vendor/", "compatrix/probe/")):
            ast.parse((files / name).read_text(), feature_version=(3, 8))
            assert {parts[0] for parts in imports(files / name)} <= {
                *sys.stdlib_module_names,
                "compatrix",
            }


def test_help_imports_no_dependency(project):
    command = [sys.executable, "-X", "importtime", "-m", "compatrix", "--help"]
    done = subprocess.run(command, env=project.environment(), capture_output=True, text=True)
    assert "results" in done.stdout
    assert not [name for name in ("yaml", "rich", "packaging", "psutil") if name in done.stderr]
