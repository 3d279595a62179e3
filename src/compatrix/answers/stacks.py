"""A whole environment's versions, from a cell, a lock or a freeze file."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.markers import InvalidMarker, Marker
from packaging.version import InvalidVersion, Version

from compatrix.answers.answer import Undecided
from compatrix.answers.trials import Trials
from compatrix.config.axes import axis_name, axis_value
from compatrix.config.environments.listings import read_entry
from compatrix.config.nodes import wrap
from compatrix.errors import InputError, suggest
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.names import package_name, requirement_name
from compatrix.runner.locks import lock_path, read_lock_file
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused
from compatrix.system.files import read_text

_NOT_A_PACKAGE = re.compile(r"$|#|--|-[ifrc] |-+\s+-+|Package\s+Version|Using Python|\[notice\]")


@dataclass(frozen=True)
class Stack:
    #: Those of source, platform, python and cuda that it states.
    fixed: Mapping[str, str]
    versions: Mapping[str, str]
    #: Lines that name no version which an index could supply.
    left_out: Sequence[str] = ()


def pinnable(lock: Lock) -> dict[str, str]:
    """The packages that an axis can hold: not a local project, nor conda's `_openmp_mutex`."""
    return {
        a.name: a.version
        for a in lock.artifacts
        if not a.url
        and not a.name.startswith(("_", "conda-"))
        and axes.is_package(a.name)
        and _is_version(a.version)
    }


def read_stack(trials: Trials, text: str, cells: Sequence[Cell]) -> Stack:
    """`text` is a file, a cell's id, or values such as `torch=2.5.1,onnx=1.17`."""
    if Path(text).exists():
        return read_stack_file(Path(text), trials, cells[0].axes["python"])
    if cell := next((cell for cell in cells if cell.id == text), None):
        return _of_cell(trials, cell)
    if (
        "/" not in text
        and len(text) < 200
        and (path := lock_path(trials.options.out, text)).exists()
    ):
        return read_stack_file(path, trials, cells[0].axes["python"])
    if "=" in text:
        values = {}
        for name, _, value in (part.partition("=") for part in text.split(",")):
            node = wrap(value.lstrip("="), text)
            axis = axis_name(name.strip(), node)
            values[axis] = axis_value(axis, node)
        common = {k: v for k, v in cells[0].axes.items() if all(c.axes.get(k) == v for c in cells)}
        cell = Cell.of({**{k: cells[0].axes[k] for k in axes.FIXED}, **common, **values})
        trials.runner.require_released([cell])
        return _of_cell(trials, cell)
    hint = suggest(text, [cell.id for cell in cells[:2000]])
    raise InputError(f"{text}: no such file, and no cell of that name; {hint}")


def _of_cell(trials: Trials, cell: Cell) -> Stack:
    try:
        lock = trials.runner.locks(cell).extended(trials.needs(cell))
    except Refused as refused:
        raise Undecided(f"{cell.id} cannot be tested: {refused.outcome}: {refused.cause}") from None
    return Stack({name: cell.axes[name] for name in axes.FIXED}, pinnable(lock))


def read_stack_file(path: Path, trials: Trials, python: str) -> Stack:
    text = read_text(path, 64 * 2**20)
    try:
        if text.lstrip().startswith("{"):
            stack = _of_lock(path, trials)
        elif re.match(r"\s*\[\s*\{", text):
            stack = Stack({}, {package_name(p["name"]): p["version"] for p in json.loads(text)})
        elif re.search(r"(?m)^\[\[packages?\]\]", text):
            data = tomllib.loads(text)
            listing = [
                f"{p['name']}=={p['version']}" + (f"; {p['marker']}" if "marker" in p else "")
                for p in data.get("packages") or data["package"]
                if "version" in p and not {"editable", "virtual"} & set(p.get("source", ()))
            ]
            stack = _of_freeze(path, listing, python)
        else:
            stack = _of_freeze(path, text.split("\n"), python)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a lock or a list of packages: {error}") from None
    if not stack.versions:
        raise InputError(f"{path}: it names no package with a version, as `pip freeze` would")
    return stack


def _of_lock(path: Path, trials: Trials) -> Stack:
    data = read_lock_file(path)
    if not data or "lock" not in data["base"]:
        raise InputError(f"{path}: not a solved lock of compatrix, or changed since it was written")
    base = Lock.from_dict(data["base"]["lock"])
    versions, needed = (
        pinnable(base),
        set(map(requirement_name, trials.needs(Cell.of(data["axes"])))),
    )
    # Each case has its own extension. Only those that the cases in question could have used count.
    for needs, outcome in sorted(data["extensions"].items(), key=lambda item: len(item[0])):
        if "lock" in outcome and needed.issuperset(map(requirement_name, needs.split("\n"))):
            versions |= pinnable(Lock.from_dict(outcome["lock"]))
    return Stack({name: getattr(base, name) for name in axes.FIXED}, versions)


def _of_freeze(path: Path, lines: Sequence[str], python: str) -> Stack:
    versions: dict[str, str] = {}
    left_out = []
    for number, line in enumerate((line.strip() for line in lines), 1):
        entry = read_entry(line)
        if entry is None:
            if re.match(r"[\w.\[\]-]+\s*([<>~!]|$)", line) and not _NOT_A_PACKAGE.match(line):
                raise InputError(f"{path}:{number}: {line!r} is not pinned, as in numpy==2.1.0")
            left_out += [] if _NOT_A_PACKAGE.match(line) else [line]
            continue
        try:
            if entry.marker and not Marker(entry.marker).evaluate({"python_version": python}):
                continue
        except (InvalidMarker, SyntaxError):
            raise InputError(f"{path}:{number}: {entry.marker!r} is not a marker") from None
        if Version(versions.setdefault(entry.name, entry.version)) != Version(entry.version):
            raise InputError(f"{path}:{number}: {entry.name} is also at {versions[entry.name]}")
    stated = versions.pop("python", None)
    fixed = {"python": axis_value("python", wrap(stated, str(path)))} if stated else {}
    return Stack(fixed, {n: v for n, v in versions.items() if axes.is_package(n)}, left_out)


def _is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True
