"""From matrix.yaml and the command line to a Matrix."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from compatrix.errors import InputError, suggest
from compatrix.matrix import axes as axes_
from compatrix.matrix.axes import Axis
from compatrix.matrix.cases import Case, builtin_cases, locate, read_cases, shipped
from compatrix.matrix.header import read_requirement
from compatrix.matrix.known import read_known
from compatrix.matrix.model import Matrix, Project
from compatrix.matrix.names import brings_torch, package_name, requirement_name
from compatrix.matrix.nodes import Node, wrap
from compatrix.matrix.patches import read_patches
from compatrix.matrix.routes import ROUTES
from compatrix.matrix.selectors import read_selector
from compatrix.matrix.yamlfile import read_documents
from compatrix.system import machine
from compatrix.system.trees import tree_digest

KEYS = (
    *("axes", "zip", "exclude", "include", "packages", "indexes", "channels", "as-of", "env"),
    *("recipe", "patches", "cases", "tags", "routes", "baseline", "known"),
)
DEFAULT_FILE = Path("matrix.yaml")
_ABSENT = Node(None, "")


@dataclass(frozen=True)
class Overrides:
    """What the command line changes. Paths are relative to the working folder."""

    #: Each replaces the axis of its name.
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Files, folders or builtin:NAME; with `command`, they replace the matrix's cases.
    cases: Sequence[str] = ()
    command: Sequence[str] = ()
    tags: Sequence[str] = ()
    relax: Sequence[str] = ()
    packages: Sequence[str] = ()
    #: Cases that are asked for by name, and so need no tag.
    names: Sequence[str] = ()


def load(file: Path | None, profile: str | None = None, given: Overrides | None = None) -> Matrix:
    given = given or Overrides()
    root = file.resolve().parent if file else Path.cwd()
    keys, axes = _read(file, profile)
    axes |= axes_.read_axes(wrap(dict(given.axes), "--axis"))

    def items(key: str) -> list[Node]:
        return keys.get(key, _ABSENT).items()

    packages = [(node, root) for node in items("packages")]
    packages += [(wrap(text, "--with"), Path.cwd()) for text in given.packages]
    defaults = {
        "source": "pypi",
        "platform": machine.subdir(),
        "python": f"3.{sys.version_info.minor}",
        "cuda": "default",
    }
    matrix = Matrix(
        root=root,
        axes={**{name: Axis((value,)) for name, value in defaults.items()}, **axes},
        file=file,
        profile=profile,
        command=tuple(given.command),
        arguments=_arguments(file, profile, given),
        exclude=tuple(read_selector(node) for node in items("exclude")),
        packages=tuple(read_requirement(node) for node, _ in packages if not _is_path(node)),
        projects=tuple(_project(node, base) for node, base in packages if _is_path(node)),
        indexes=tuple(_location(node, root) for node in items("indexes")),
        channels=tuple(_channel(node, root) for node in items("channels")),
        as_of=axes_.read_date(keys["as-of"]) if items("as-of") else None,
        env=_variables(keys.get("env", _ABSENT)),
        recipes=tuple(_recipe(node, root) for node in items("recipe")),
        patches=read_patches([_builtin_patch(node) for node in items("patches")], root),
        relax=tuple(sorted({package_name(name) for name in given.relax})),
        routes=tuple(node.choice("route", ROUTES) for node in items("routes")),
        known=tuple(read_known(node) for node in items("known")),
    )
    matrix = replace(
        matrix,
        zip=_zip(items("zip"), matrix.axes, {package_name(name) for name in given.axes}),
        include=tuple(_included(node, matrix.axes) for node in items("include")),
        baseline=_values(keys.get("baseline", _ABSENT)),
    )
    _check_names(matrix, keys)
    return _with_cases(_without_local_labels(matrix), keys, given)


def _arguments(file: Path | None, profile: str | None, given: Overrides) -> tuple[str, ...]:
    words = list(given.cases)
    words += ["-m", str(file)] if file and file != DEFAULT_FILE else []
    words += ["--profile", profile] if profile else []
    for name, values in given.axes.items():
        words += ["--axis", f"{name}={','.join(values)}"]
    for flag, values in (
        ("--tag", given.tags),
        ("--relax", given.relax),
        ("--with", given.packages),
    ):
        words += [word for value in values for word in (flag, value)]
    return tuple(words)


def _read(file: Path | None, profile: str | None) -> tuple[dict[str, Node], dict[str, Axis]]:
    if file is None:
        if profile:
            raise InputError(f"--profile {profile}: there is no matrix.yaml to take it from")
        return {}, {}
    documents = [node for node in read_documents(file) if node.value is not None]
    if len(documents) > 1:
        raise documents[1].error("a second YAML document; a matrix file holds one")
    top = documents[0] if documents else Node(None, str(file))
    # A key that starts with x- or a dot is a place to keep anchors.
    kept = {k: v for k, v in top.mapping().items() if not k.startswith(("x-", "."))}
    keys = Node(kept, top.place).mapping((*KEYS, "profiles"))
    if "axes" not in keys:
        raise top.error("needs `axes:`, as in `axes: {torch: [2.5.1, latest]}`")
    for name, node in keys["axes"].mapping().items():
        if name in (*KEYS, "profiles") and name != "as-of":
            raise node.error("this key belongs beside `axes:`; indent it less")
    axes = axes_.read_axes(keys["axes"])
    profiles = {k: v.mapping(KEYS) for k, v in keys.get("profiles", _ABSENT).mapping().items()}
    if profile is not None:
        if profile not in profiles:
            raise InputError(
                f"{file}: no profile is named {profile!r}; {suggest(profile, profiles)}"
            )
        changed = profiles[profile].get("axes", _ABSENT)
        # In a profile, `torch: []` takes the axis away.
        for key, child in changed.mapping().items():
            if not child.items():
                axes.pop(axes_.axis_name(key, child), None)
        named = {key: child for key, child in changed.mapping().items() if child.items()}
        axes |= axes_.read_axes(Node(named, changed.place))
        keys = keys | profiles[profile]
    return keys, axes


def _is_path(node: Node) -> bool:
    text = node.text()
    return "://" not in text and (
        text.startswith((".", "~")) or "/" in text or text.endswith((".whl", ".tar.gz"))
    )


def _project(node: Node, root: Path) -> Project:
    match = re.fullmatch(r"(.*?)(\[[\w, -]+\])?", node.text(), re.DOTALL)
    assert match is not None
    path = locate(replace(node, value=match[1]), root)
    if path.is_dir() and not any((path / f).exists() for f in ("pyproject.toml", "setup.py")):
        raise node.error(f"{match[1]} has no pyproject.toml or setup.py")
    return Project(path, match[2] or "", tree_digest(path))


def _location(node: Node, root: Path) -> str:
    text = node.text()
    if text.startswith("file://"):
        node = replace(node, value=unquote(urlsplit(text).path))
    elif "://" in text:
        if not re.match(r"https?://[^\s/]", text):
            raise node.error("expected an http(s) URL or a folder")
        return text
    return str(locate(node, root))


def _channel(node: Node, root: Path) -> str:
    named = re.fullmatch(r"\w[\w.-]*(/label/[\w.-]+)?", node.text())
    return node.text() if named and not (root / node.text()).is_dir() else _location(node, root)


def _variables(node: Node) -> dict[str, str]:
    for name, child in node.mapping().items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in child.text(empty=True):
            raise child.error("not a valid environment variable")
    return {name: child.text(empty=True) for name, child in node.mapping().items()}


def _recipe(node: Node, root: Path) -> Path:
    if isinstance(node.value, dict):
        node = node.mapping(("path",)).get("path", replace(node, value=None))
    path = locate(node, root)
    for folder in (path, path / "recipe") if path.is_dir() else (path.parent,):
        if (folder / "meta.yaml").exists() or (folder / "recipe.yaml").exists():
            return folder
    raise node.error(f"{node.text()} has no meta.yaml or recipe.yaml")


def _builtin_patch(node: Node) -> Node:
    if not node.text().startswith("builtin:"):
        return node
    files = {path.stem: path for path in shipped("patches").glob("*.yaml")}
    name = replace(node, value=node.text().removeprefix("builtin:")).choice("patch", files)
    return replace(node, value=str(files[name]))


def _zip(
    nodes: list[Node], axes: Mapping[str, Axis], replaced: set[str]
) -> tuple[tuple[str, ...], ...]:
    if nodes and all(isinstance(node.value, str) for node in nodes):
        nodes = [replace(nodes[0], value=nodes)]
    groups, seen = [], set()
    for node in nodes:
        names = [axes_.axis_name(item.text(), item) for item in node.items()]
        for name in names:
            if name not in axes:
                raise node.error(f"{name!r} is not an axis; {suggest(name, axes)}")
            if name in seen:
                raise node.error(f"{name!r} is zipped twice")
            seen.add(name)
        if len({len(axes[name].values) for name in names}) > 1:
            # An axis given on the command line leaves a group that it no longer fits.
            names = [name for name in names if name not in replaced]
        lengths = {name: len(axes[name].values) for name in names}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise node.error(f"zipped axes need the same number of values, but {counts}")
        if any(not isinstance(value, str) for name in names for value in axes[name].values):
            raise node.error("a range cannot be zipped; list its versions")
        if names:
            groups.append(tuple(names))
    return tuple(groups)


def _values(node: Node) -> dict[str, str]:
    named = {axes_.axis_name(key, child): child for key, child in node.mapping().items()}
    return {axis: axes_.axis_value(axis, child) for axis, child in named.items()}


def _included(node: Node, axes: Mapping[str, Axis]) -> dict[str, str]:
    """An axis that the entry leaves out has its only value, or else its default."""
    values = _values(node)
    if not values:
        raise node.error("an included cell needs at least one axis")
    for name, axis in axes.items():
        only = axis.values[0]
        if name not in values and len(axis.values) == 1 and isinstance(only, str):
            values[name] = only
        elif name not in values and axes_.is_package(name):
            values[name] = "auto"
        elif name not in values and name in axes_.FIXED:
            values[name] = str(only)
    return values


def _check_names(matrix: Matrix, keys: Mapping[str, Node]) -> None:
    named = list(matrix.axes)
    for selector in matrix.exclude:
        if not selector.wanted:
            raise InputError(f"{selector.where}: an empty selector would exclude every cell")
        for name in selector.wanted:
            # A profile may take away an axis that the shared `exclude` names.
            if name not in named and matrix.profile is None:
                raise InputError(
                    f"{selector.where}: {name!r} is not an axis; {suggest(name, named)}"
                )
    for name in matrix.baseline:
        if name not in matrix.axes:
            raise keys["baseline"].error(f"{name!r} is not an axis; {suggest(name, matrix.axes)}")
    sources = {*matrix.axes["source"].values, *(cell["source"] for cell in matrix.include)}
    if "conda-forge" not in sources:
        places = [axis.where for name, axis in matrix.axes.items() if name.startswith("variant.")]
        for place in [*places, *(keys["recipe"].where for _ in matrix.recipes)]:
            raise InputError(f"{place}: needs `source: [conda-forge]` among the axes")


def _without_local_labels(matrix: Matrix) -> Matrix:
    """2.5.1+cu121 is how torch prints its version, but PyPI has no such release."""
    if matrix.indexes:
        return matrix
    axes, notes = dict(matrix.axes), []
    for name, axis in matrix.axes.items():
        labelled = [v for v in axis.values if isinstance(v, str) and "+" in v]
        if labelled and axes_.is_package(name):
            values = [v.partition("+")[0] if isinstance(v, str) else v for v in axis.values]
            axes[name] = replace(axis, values=tuple(values))
            notes.append(f"{name} {labelled[0]}: the label is dropped; the cuda axis picks a build")
    return replace(matrix, axes=axes, notes=(*matrix.notes, *notes))


def _with_cases(matrix: Matrix, keys: Mapping[str, Node], given: Overrides) -> Matrix:
    arguments = [wrap(text, "argument") for text in given.cases]
    if given.command:
        name = re.sub(r"[^\w.+-]", "-", Path(given.command[0]).name)
        name = "pytest" if "pytest" in given.command[:3] else name
        arguments.append(wrap({"name": name, "run": list(given.command)}, "--"))
    tags = wrap(list(given.tags), "--tag") if given.tags or arguments else keys.get("tags", _ABSENT)
    notes = matrix.notes
    if arguments:
        cases = read_cases(arguments, Path.cwd())
    elif "cases" in keys:
        cases = read_cases(keys["cases"].items(), matrix.root)
    else:
        cases = tuple(builtin_cases())
        tags = tags if tags.items() else wrap("core", "")
    if not arguments and matrix.profile is None:
        _check_known(matrix, cases)
    every = sorted({tag for case in cases for tag in case.header.tags})
    for tag in tags.items():
        if tag.text() not in every:
            raise tag.error(f"no case has the tag {tag.text()!r}; {suggest(tag.text(), every)}")
    if wanted := set(tags.texts()):
        cases = tuple(c for c in cases if wanted & set(c.header.tags) or c.name in given.names)
    if not arguments and "cases" not in keys and not names_torch(matrix):
        cases = tuple(c for c in cases if not c.needs_torch or c.name in given.names)
        notes += ("the matrix does not name torch, so built-in cases that need it are left out",)
    return replace(matrix, cases=cases, notes=notes)


def _check_known(matrix: Matrix, cases: Sequence[Case]) -> None:
    """A name that is nearly a case's is a slip. Another may belong to a profile's cases."""
    names = [case.name for case in cases]
    for entry in matrix.known:
        for name in (name.partition("::")[0] for name in entry.cases):
            if name in names or (shipped("smoke") / f"{name}.py").exists():
                continue
            if (hint := suggest(name, names)).startswith("did"):
                raise InputError(f"{entry.where}: no case is named {name!r}; {hint}")


def names_torch(matrix: Matrix) -> bool:
    names = [*matrix.axes, *map(requirement_name, matrix.packages)]
    return any(map(brings_torch, [*names, *(name for cell in matrix.include for name in cell)]))
