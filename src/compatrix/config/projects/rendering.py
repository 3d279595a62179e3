"""A conda recipe's templates and selectors, applied without a build toolchain."""

import re
from pathlib import Path
from typing import Any

import jinja2
import yaml
from jinja2.sandbox import SandboxedEnvironment

from compatrix.config.nodes import ABSENT, Node
from compatrix.config.yamlfile import read_documents
from compatrix.errors import InputError
from compatrix.system import machine
from compatrix.system.files import read_text

#: Stands where only a build could fill in a value, as for `pin_subpackage()`.
UNKNOWN = "UNKNOWN_UNTIL_BUILT"
_SELECTOR = re.compile(r"(.*?)\s*#\s*\[(.+)\]\s*")


class _Unknown(jinja2.ChainableUndefined):
    """Any name or call that the recipe's builder would provide. In a condition it is false."""

    def __str__(self) -> str:
        return UNKNOWN

    def __call__(self, *_: Any, **__: Any) -> "_Unknown":  # type: ignore[override]
        return self


def render_recipe(file: Path, python: str) -> dict[str, Any]:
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
