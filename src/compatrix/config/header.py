"""A case's PEP 723 header, read without running the case."""

import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from compatrix.config.axes import read_specifier
from compatrix.config.nodes import ABSENT, Node, wrap
from compatrix.config.paths import into_subdirectory, locate
from compatrix.errors import InputError, closest
from compatrix.model.case import Header, Option
from compatrix.model.markers import admits_python
from compatrix.model.names import package_name
from compatrix.routes import registry
from compatrix.system.files import normalise_spaces, read_text
from compatrix.system.redact import masked_data

MAX_OPTION_SETS = 10_000
DTYPES = ("float16", "bfloat16", "float32", "float64")
_SCRIPT_KEYS = ("bug-exit-code", "ok-exit-code", "bug-output")
_KEYS: tuple[str, ...] = ("options", "timeout", "routes", "rtol", "atol", "link", "files", "tags")
_KEYS += ("self-contained", "pickle-items", *_SCRIPT_KEYS)


def read_header(text: str, name: str, kind: str) -> Header:
    block = _block(text, name)
    return _header(_parsed(block, name), block, name, kind)


def header_table(text: str, name: str) -> dict[str, Any]:
    """The whole header, with the tables of other tools."""
    return _parsed(_block(text, name), name)


def read_settings(path: Path, kind: str) -> Header:
    """NAME.toml beside a model file. Its keys need no `[tool.compatrix]` above them."""
    lines = normalise_spaces(read_text(path)).split("\n")
    data = _parsed(lines, str(path))
    if "tool" not in data:
        own = data
        data = {"tool": {"compatrix": own}}
        for key in ("dependencies", "requires-python"):
            if key in own:
                data[key] = own.pop(key)
    return _header(data, lines, str(path), kind)


def _parsed(block: list[str], name: str) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(block))
    except (ValueError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        raise InputError(
            f"{name}:{line[1] if line else len(block)}: the header is not valid TOML: {error}"
        ) from None


def _header(data: dict[str, Any], block: list[str], name: str, kind: str) -> Header:
    def located(table: dict[str, Any], path: str = "") -> Node:
        children = {}
        for key, value in table.items():
            children[key] = wrap(value, f"{name}:{_line_of(key, block)}", path + key)
        return Node(children, name)

    for key in _KEYS:
        if key in data:
            raise located(data).mapping()[key].error("belongs under [tool.compatrix]")
    top = located(data).mapping(("dependencies", "requires-python", "tool"))
    for tool, node in top.get("tool", ABSENT).mapping().items():
        if tool == "compatrix":
            node.mapping()
        elif closest(tool, ["compatrix"]):
            raise node.error("did you mean [tool.compatrix]?")
    table = data.get("tool", {}).get("compatrix", {})
    keys = located(table, "tool.compatrix.").mapping(_KEYS)
    for key in _SCRIPT_KEYS:
        if key in keys and kind != "script":
            raise keys[key].error(f"only a script has this key, and this file is a {kind} case")
    header = Header(**_fields(top | keys, Path(name).parent, kind))
    if "options" in keys:
        header = replace(header, options=_options(keys["options"], table["options"]))
    if math.prod(map(len, header.options.values())) > MAX_OPTION_SETS:
        raise InputError(f"{name}: options: more than the limit of {MAX_OPTION_SETS:,} sets")
    if set(header.bug_exit_codes) & set(header.ok_exit_codes) and not header.bug_output:
        raise keys["ok-exit-code"].error("is also the bug-exit-code, so it cannot tell them apart")
    if header.pickle_items and not header.self_contained:
        # No check would be seen to read the files that items() reads, so none would go stale.
        raise keys["pickle-items"].error("needs self-contained = true")
    return header


def _fields(keys: Mapping[str, Node], folder: Path, kind: str) -> dict[str, Any]:
    """Header's fields for the keys of PEP 723 and of [tool.compatrix], but for the options."""
    fields: dict[str, Any] = {}
    for key, node in keys.items():
        if key == "dependencies":
            fields["dependencies"] = tuple(map(read_requirement, node.items()))
        elif key == "requires-python":
            fields["requires_python"] = read_specifier(node)
            fields["unfit_pythons"] = _unfit_pythons(fields["requires_python"])
        elif key == "timeout":
            fields["timeout"] = node.number(positive=True)
        elif key == "routes":
            names = [route.name for route in registry.of_kind(kind)]
            fields["routes"] = node.choices(f"{kind} route", names)
        elif key in ("rtol", "atol"):
            fields[key] = node.number()
        elif key == "link":
            fields["link"] = node.text()
        elif key == "files":
            for item in node.items():
                locate(item, folder)
            fields["files"] = node.texts()
        elif key == "tags":
            fields["tags"] = node.texts()
        elif key == "self-contained":
            fields["self_contained"] = node.boolean()
        elif key == "pickle-items":
            fields["pickle_items"] = node.boolean()
        elif key == "bug-exit-code":
            fields["bug_exit_codes"] = _exit_codes(node)
        elif key == "ok-exit-code":
            fields["ok_exit_codes"] = _exit_codes(node)
        elif key == "bug-output":
            fields["bug_output"] = node.pattern()
    return fields


def read_requirement(node: Node) -> str:
    try:
        requirement = Requirement(into_subdirectory(node.text()))
    # Before packaging 26.3, a bad escape in a marker is a SyntaxError.
    except (InvalidRequirement, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise node.error(f"{node.text()!r} is not a requirement: {reason}") from None
    requirement.name = package_name(requirement.name)
    return str(requirement)


def _block(text: str, name: str) -> list[str]:
    """The block's TOML, with every line where it stands in the file."""
    lines = [line.rstrip() for line in normalise_spaces(text).split("\n")]
    starts = []
    for number, line in enumerate(lines):
        if re.fullmatch(r"#\s*///\s*script", line):
            starts.append(number)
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
    for number, line in enumerate(block, 1):
        if pattern.search(line):
            return number
    return len(block)


def _options(node: Node, typed: dict[str, Any]) -> dict[str, tuple[Option, ...]]:
    options = {}
    for key, child in node.mapping().items():
        values = typed[key] if isinstance(typed[key], list) else [typed[key]]
        if not values or not all(isinstance(value, str | int | float) for value in values):
            raise child.error("an option needs a list of strings, numbers or booleans")
        if masked_data(values) is not values:
            raise child.error("an option names its rows, so it cannot hold a secret; use `env`")
        if key == "device":
            values = child.choices("device", ("cpu", "cuda"))
        elif key == "dtype":
            values = child.choices("dtype", DTYPES)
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


def _unfit_pythons(requires_python: str) -> tuple[str, ...]:
    """The minor versions of which no release fits."""
    minors = [f"3.{number}" for number in range(8, 25)]
    return tuple(minor for minor in minors if not admits_python(requires_python, minor))
