"""A case's PEP 723 header, read without running the case."""

import re
import tomllib
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from compatrix.config.axes import read_specifier
from compatrix.config.nodes import Node, wrap
from compatrix.config.paths import locate
from compatrix.errors import InputError, suggest
from compatrix.model.case import DEFAULT_TIMEOUT, Header, Option
from compatrix.model.names import package_name
from compatrix.routes import registry
from compatrix.system.files import unpasted

DTYPES = ("float16", "bfloat16", "float32", "float64")
_SCRIPT_KEYS = ("bug-exit-code", "ok-exit-code", "bug-output")
_KEYS: tuple[str, ...] = ("options", "timeout", "routes", "rtol", "atol", "link", "files", "tags")
_KEYS += ("self-contained", *_SCRIPT_KEYS)


def read_header(text: str, name: str, kind: str) -> Header:
    block = _block(unpasted(text), name)
    try:
        data = tomllib.loads("\n".join(block))
    except (ValueError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        raise InputError(
            f"{name}:{line[1] if line else len(block)}: the header is not valid TOML: {error}"
        ) from None

    def located(table: dict[str, Any], path: str = "") -> Node:
        children = {
            key: wrap(value, f"{name}:{_line_of(key, block)}", path + key)
            for key, value in table.items()
        }
        return Node(children, name)

    for key in _KEYS:
        if key in data:
            raise located(data).mapping()[key].error("belongs under [tool.compatrix]")
    top = located(data).mapping(("dependencies", "requires-python", "tool"))
    for tool, node in top["tool"].mapping().items() if "tool" in top else ():
        if tool != "compatrix" and suggest(tool, ["compatrix"]).startswith("did"):
            raise node.error("did you mean [tool.compatrix]?")
        if tool == "compatrix":
            node.mapping()
    table = data.get("tool", {}).get("compatrix", {})
    keys = located(table, "tool.compatrix.").mapping(_KEYS)
    for key in _SCRIPT_KEYS:
        if key in keys and kind != "script":
            raise keys[key].error(f"only a script has this key, and this file is a {kind} case")
    absent = Node(None, name)
    requires_python = read_specifier(top["requires-python"]) if "requires-python" in top else ""
    header = Header(
        dependencies=(
            tuple(read_requirement(item) for item in top["dependencies"].items())
            if "dependencies" in top
            else None
        ),
        requires_python=requires_python,
        unfit_pythons=_unfit_pythons(requires_python),
        self_contained="self-contained" in keys and keys["self-contained"].boolean(),
        options=_options(keys["options"], table["options"]) if "options" in keys else {},
        timeout=keys["timeout"].number(positive=True) if "timeout" in keys else DEFAULT_TIMEOUT,
        routes=tuple(
            item.choice(f"{kind} route", [route.name for route in registry.of_kind(kind)])
            for item in keys.get("routes", absent).items()
        ),
        rtol=keys["rtol"].number() if "rtol" in keys else None,
        atol=keys["atol"].number() if "atol" in keys else None,
        link=keys["link"].text() if "link" in keys else None,
        files=_files(keys.get("files", absent), Path(name).parent),
        tags=keys.get("tags", absent).texts(),
        bug_exit_codes=_exit_codes(keys.get("bug-exit-code", absent)),
        ok_exit_codes=_exit_codes(keys.get("ok-exit-code", absent)),
        bug_output=keys["bug-output"].pattern() if "bug-output" in keys else None,
    )
    if set(header.bug_exit_codes) & set(header.ok_exit_codes) and not header.bug_output:
        raise keys["ok-exit-code"].error("is also the bug-exit-code, so it cannot tell them apart")
    return header


def read_requirement(node: Node) -> str:
    try:
        requirement = Requirement(node.text())
    # Before packaging 26.3, a bad escape in a marker is a SyntaxError.
    except (InvalidRequirement, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise node.error(f"{node.text()!r} is not a requirement: {reason}") from None
    requirement.name = package_name(requirement.name)
    return str(requirement)


def _block(text: str, name: str) -> list[str]:
    """The block's TOML, with every line where it stands in the file."""
    lines = [line.rstrip() for line in text.split("\n")]
    starts = [n for n, line in enumerate(lines) if re.fullmatch(r"#\s*///\s*script", line)]
    if not starts:
        return []
    if len(starts) > 1:
        raise InputError(f"{name}:{starts[1] + 1}: a second `# /// script` block; keep one")
    block = [""] * (starts[0] + 1)
    for line in lines[starts[0] + 1 :]:
        if re.fullmatch(r"#\s*///", line):
            return block
        if line and not line.startswith("#"):
            break
        block.append(line[1:].removeprefix(" "))
    raise InputError(f"{name}:{starts[0] + 1}: the header is never closed; end it with `# ///`")


def _line_of(key: str, block: list[str]) -> int:
    pattern = re.compile(rf"(?<![\w-]){re.escape(key)}\"?\s*[=\].]")
    return next((n for n, line in enumerate(block, 1) if pattern.search(line)), len(block))


def _options(node: Node, typed: dict[str, Any]) -> dict[str, tuple[Option, ...]]:
    options = {}
    for key, child in node.mapping().items():
        values = typed[key] if isinstance(typed[key], list) else [typed[key]]
        if not values or not all(isinstance(value, str | int | float) for value in values):
            raise child.error("an option needs a list of strings, numbers or booleans")
        if key == "device":
            values = [item.choice("device", ("cpu", "cuda")) for item in child.items()]
        elif key == "dtype":
            values = [item.choice("dtype", DTYPES) for item in child.items()]
        elif key == "opset":
            values = [int(item.number(positive=True)) for item in child.items()]
        # By their text, since 2 and 2.0, or 1 and true, are equal and yet other arguments.
        options[key] = tuple({repr(value): value for value in values}.values())
    return options


def _exit_codes(node: Node) -> tuple[int, ...]:
    for item in node.items():
        if not re.fullmatch(r"-?[0-9]{1,3}", item.text()) or abs(int(item.text())) > 255:
            raise item.error(f"{item.text()!r} is not an exit status")
    return tuple(int(text) for text in node.texts())


def _files(node: Node, folder: Path) -> tuple[str, ...]:
    for item in node.items():
        locate(item, folder)
    return node.texts()


def _unfit_pythons(requires_python: str) -> tuple[str, ...]:
    """The minor versions of which no release fits."""
    if not requires_python:
        return ()
    wanted = SpecifierSet(requires_python)
    minors = [f"3.{number}" for number in range(8, 40)]
    return tuple(
        minor for minor in minors if f"{minor}.0" not in wanted and f"{minor}.99" not in wanted
    )
