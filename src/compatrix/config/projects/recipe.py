"""The run requirements and the tests of a conda recipe, read without a build toolchain."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import yaml
from jinja2.sandbox import SandboxedEnvironment
from packaging.requirements import Requirement

from compatrix.config.environments.conda_packages import add_run_requirement
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.config.nodes import ABSENT, Node
from compatrix.config.projects.description import Description, TestCommand
from compatrix.config.yamlfile import read_documents
from compatrix.errors import InputError
from compatrix.system import machine
from compatrix.system.files import read_text

Table = Mapping[str, Any]
#: Stands where only a build could fill in a value, as for `pin_subpackage()`.
UNKNOWN = "UNKNOWN_UNTIL_BUILT"

_SELECTOR = re.compile(r"(.*?)\s*#\s*\[(.+)\]\s*")


def describe_recipe(root: Path, file: Path, python: str) -> Description:
    try:
        return _describe(root, file, _rendered(file, python))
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


class _Unknown(jinja2.ChainableUndefined):
    """Any name or call that the recipe's builder would provide. In a condition it is false."""

    def __str__(self) -> str:
        return UNKNOWN

    def __call__(self, *_: Any, **__: Any) -> "_Unknown":  # type: ignore[override]
        return self


def _rendered(file: Path, python: str) -> dict[str, Any]:
    """Its YAML, with its templates and selectors applied for this machine. Scalars stay text."""
    variables = _variables(file, python)
    try:
        if file.name == "meta.yaml":
            rendered = _render_v0(file, variables)
        else:
            rendered = _render_v1(file, variables)
    except (jinja2.TemplateError, TypeError, yaml.YAMLError) as error:
        raise InputError(f"{file}: cannot be rendered: {' '.join(str(error).split())}") from None
    if not isinstance(rendered, dict):
        raise InputError(f"{file}: not a recipe")
    return rendered


def _variables(file: Path, python: str) -> dict[str, Any]:
    """The platform's flags, and the first value of each key in the feedstock's variant."""
    platform = machine.subdir()
    system, _, architecture = platform.partition("-")
    variables: dict[str, Any] = {"python_min": python, "cuda_compiler_version": "None"}
    variants = sorted(file.parent.parent.glob(f".ci_support/{platform.replace('-', '_')}_*.yaml"))
    if variants:
        for key, node in read_documents(variants[0])[0].mapping().items():
            if node.items() and isinstance(node.items()[0].value, str):
                variables[key] = node.items()[0].value
    flags = (system, "unix", "py3k", "x86_64" if architecture == "64" else architecture)
    variables |= dict.fromkeys(flags, True)
    variables |= {"target_platform": platform, "build_platform": platform, "python": python}
    variables |= {"py": int(python.replace(".", "")), "linux64": platform == "linux-64"}
    return variables | {"environ": {}, "PYTHON": "python", "match": _matches}


def _matches(version: str, spec: str) -> bool:
    from rattler import Version, VersionSpec

    return bool(VersionSpec(spec).matches(Version(version.split()[0].rstrip(".*"))))


def _render_v0(file: Path, variables: dict[str, Any]) -> object:
    engine = SandboxedEnvironment(undefined=_Unknown)
    lines = []
    for line in read_text(file).split("\n"):
        selected = None if line.lstrip().startswith("#") else _SELECTOR.fullmatch(line)
        if selected is None:
            lines.append(line)
        elif engine.compile_expression(selected[2])(**variables):
            lines.append(selected[1])
    # Not our own YAML reader: conda-build allows a key to stand twice.
    return yaml.load(engine.from_string("\n".join(lines)).render(variables), yaml.BaseLoader)


def _render_v1(file: Path, variables: dict[str, Any]) -> object:
    engine = SandboxedEnvironment(undefined=_Unknown, variable_start_string="${{")
    engine.filters["split"] = str.split

    def rendered(node: Node) -> object:
        if isinstance(node.value, dict):
            # The other sections use more of rattler-build's own filters, and are not needed.
            kept = node.value.keys() - {"source", "build", "about", "extra", "context"}
            return {key: rendered(node.value[key]) for key in kept}
        if isinstance(node.value, list):
            return list(map(rendered, selected(node.value)))
        return engine.from_string(node.value or "").render(variables)

    def selected(items: list[Node]) -> list[Node]:
        chosen = []
        for item in items:
            if not isinstance(item.value, dict) or "if" not in item.value:
                chosen.append(item)
                continue
            holds = engine.compile_expression(item.value["if"].text())(**variables)
            chosen += selected(item.value.get("then" if holds else "else", ABSENT).items())
        return chosen

    documents = read_documents(file)
    if not documents:
        return None
    if "context" in documents[0].mapping():
        for key, node in documents[0].mapping()["context"].mapping().items():
            try:
                variables[key] = rendered(node)
            except jinja2.TemplateError:
                variables[key] = UNKNOWN
    return rendered(documents[0])
