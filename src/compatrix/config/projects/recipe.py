"""The run requirements and the tests of a conda recipe, read without a build toolchain."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from compatrix.config.environments.conda_packages import add_run_requirement
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.config.projects.description import Description, TestCommand
from compatrix.config.projects.rendering import UNKNOWN, render_recipe
from compatrix.errors import InputError

Table = Mapping[str, Any]


def describe_recipe(root: Path, file: Path, python: str) -> Description:
    try:
        return _describe(root, file, render_recipe(file, python))
    except (TypeError, AttributeError, KeyError, ValueError) as error:
        raise InputError(f"{file}: not laid out as a recipe: {error}") from None


def _describe(root: Path, file: Path, recipe: Table) -> Description:
    top = recipe.get("package") or recipe.get("recipe") or {}
    outputs = [recipe, *(recipe.get("outputs") or [])]
    with_pins = [output for output in outputs if _run_list(output)] or outputs
    wanted = file.parent.parent.name.removesuffix("-feedstock")
    output = next((one for one in with_pins if _package(one)["name"] == wanted), with_pins[0])
    notes = []
    if len(with_pins) > 1:
        notes.append(f"of the recipe's outputs, only {_package(output)['name']} is read")
    run = _spec(_run_list(output), file)
    tests = _tests(output, root, file, notes)
    return Description(
        root,
        [file],
        run.declared,
        run.requires_python,
        tests=tests,
        recipe=file.parent,
        name=_package(output)["name"],
        version=_package(output).get("version") or top["version"],
        notes=[*notes, *(f"the run requirement {text} is not read" for text in run.absent)],
    )


def _package(output: Table) -> Table:
    """An output of a meta.yaml has its name at the top."""
    table: Table = output.get("package") or output.get("recipe") or output
    return table


def _run_list(output: Table) -> list[str]:
    requirements = output.get("requirements") or {}
    return _items(requirements if isinstance(requirements, list) else requirements.get("run"))


def _items(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item and isinstance(item, str)]


def _spec(texts: Sequence[str], file: Path) -> EnvironmentSpec:
    spec = EnvironmentSpec(str(file))
    for text in texts:
        if UNKNOWN not in text:
            add_run_requirement(spec, text, str(file))
        elif text.split()[0] not in (UNKNOWN, "python"):
            spec.absent.append(text.split()[0])
    return spec


def _tests(output: Table, root: Path, file: Path, notes: list[str]) -> list[TestCommand]:
    modules: list[str] = []
    tests: list[TestCommand] = []
    for test in output.get("tests") or [output.get("test") or {}]:
        modules += _items(test.get("imports") or (test.get("python") or {}).get("imports"))
        required = test.get("requires") or (test.get("requirements") or {}).get("run")
        needs = _spec(_items(required), file).declared
        script = test.get("commands") or test.get("script")
        lines = _items(script.get("content") if isinstance(script, dict) else script)
        # Every cell runs `pip check` anyway.
        lines = [line for line in lines if not re.fullmatch(r"(python -m )?pip check", line)]
        files = test.get("files")
        if test.get("source_files") or (isinstance(files, dict) and files.get("source")):
            if lines:
                notes.append("the recipe's test commands need its source, so they are left out")
            continue
        if (file.parent / "run_test.py").is_file() and "test" in output:
            lines.append(
                shlex.join(["python", str((file.parent / "run_test.py").relative_to(root))])
            )
        if lines:
            name = f"commands {len(tests) + 1}" if tests else "commands"
            tests.append(TestCommand(name, _as_words(lines), _without_pip(needs)))
    if modules:
        tests.insert(0, TestCommand("imports", ["python", "-c", f"import {', '.join(modules)}"]))
    return tests


def _as_words(lines: Sequence[str]) -> list[str]:
    if len(lines) == 1 and not re.search(r"[|&;<>$*\n]|^\w+=", lines[0]):
        return shlex.split(lines[0])
    # conda-build runs a test's commands as one script, and gives it these variables.
    script = "\n".join(['PREFIX="$CONDA_PREFIX" PYTHON=python', *lines])
    return ["bash", "-ec", script]


def _without_pip(needs: Sequence[Requirement]) -> list[str]:
    return [str(need) for need in needs if need.name != "pip"]
