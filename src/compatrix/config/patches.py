"""Pin patch files, in the grammar of conda-forge's repodata patches."""

import re
import string
from collections.abc import Sequence
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from compatrix.config.nodes import Node
from compatrix.config.paths import locate
from compatrix.config.yamlfile import read_documents
from compatrix.model.axes import platform_name
from compatrix.model.names import package_name
from compatrix.model.patch import ORDERINGS, Action, Patch, public_version

_TEXT_FIELDS = ("name", "version", "subdir", "build")
_ORDERED_FIELDS = ("version", "timestamp", "build_number")
_PLAIN_CONDITIONS = (
    *_TEXT_FIELDS,
    *(f"{field}_in" for field in _TEXT_FIELDS),
    *(f"{field}_{ordering}" for field in _ORDERED_FIELDS for ordering in ORDERINGS),
    "build_number",
    "has_depends",
)
CONDITIONS = (*_PLAIN_CONDITIONS, *(f"not_{key}" for key in _PLAIN_CONDITIONS))
#: Each action's keys, the required ones first; None where it takes dependencies instead.
ACTIONS: dict[str, tuple[str, ...] | None] = {
    "add_depends": None,
    "remove_depends": None,
    "replace_depends": ("old", "new"),
    "rename_depends": ("old", "new"),
    "relax_exact": ("name", "max_pin"),
    "tighten_depends": ("name", "max_pin", "upper_bound"),
    "loosen_depends": ("name", "max_pin", "upper_bound"),
}
_TEMPLATE = dict.fromkeys(("version", "next_version", "major_version", "minor_version"), "1")


def read_patches(nodes: Sequence[Node], root: Path) -> tuple[Patch, ...]:
    files: dict[Path, None] = {}
    for node in nodes:
        path = locate(node, root)
        inside = [p for p in sorted(path.glob("[!.]*")) if p.suffix in (".yaml", ".yml")]
        files |= dict.fromkeys(inside if path.is_dir() else [path])
    patches = []
    for file in files:
        documents = [node for node in read_documents(file) if node.value is not None]
        if not documents:
            raise Node(None, str(file)).error("the file is empty; a patch has `if:` and `then:`")
        patches += [read_patch(document, file.stem) for document in documents]
    return tuple(patches)


def read_patch(node: Node, name: str) -> Patch:
    keys = node.mapping(("if", "then"))
    for key in ("if", "then"):
        if key not in keys or not keys[key].value:
            raise node.error(f"a patch needs `{key}:`")
    conditions = {k: _condition(k, v) for k, v in keys["if"].mapping(CONDITIONS).items()}
    if not conditions.keys() & {"name", "name_in"}:
        raise keys["if"].error("needs `name:`, the package whose pins change")
    actions = [
        _action(kind, child)
        for item in keys["then"].items()
        for kind, child in item.mapping(ACTIONS).items()
    ]
    return Patch(name, conditions, tuple(actions))


def _condition(key: str, node: Node) -> tuple[str, ...]:
    field = key.removeprefix("not_")
    values = (node.text(),) if field.rpartition("_")[2] in ORDERINGS else node.texts()
    if not values:
        raise node.error("a value is missing")
    if field.startswith("name"):
        return tuple(package_name(value) for value in values)
    if field.startswith("subdir"):
        return tuple(platform_name(value) or value for value in values)
    if field == "has_depends":
        return tuple(conda_form(value) for value in values)
    if field.startswith(("timestamp", "build_number")):
        if not all(re.fullmatch("[0-9]{1,20}", value) for value in values):
            raise node.error("expected a whole number")
    elif field.startswith("version"):
        values = tuple(value.lstrip("=vV ").partition("+")[0] for value in values)
        for value in values:
            glob = field in ("version", "version_in") and re.fullmatch(r"[\w.*?\[\]-]+", value)
            if not (public_version(value) or (glob and set(value) & set("*?["))):
                raise node.error(f"{value!r} is not a version; for a range use version_ge and _lt")
    return values


def _action(kind: str, node: Node) -> Action:
    allowed = ACTIONS[kind]
    if allowed is None:
        if not node.items():
            raise node.error("a value is missing")
        read = _dependency if kind == "add_depends" else lambda item: conda_form(item.text())
        return Action(kind, tuple(read(item) for item in node.items()), {})
    children = node.mapping(allowed)
    for key in allowed if "old" in allowed else ("name",):
        if key not in children:
            raise node.error(f"needs `{key}:`")
    if kind == "tighten_depends" and not children.keys() & {"max_pin", "upper_bound"}:
        raise node.error("needs `max_pin:` or `upper_bound:`")
    keys = {}
    for key, child in children.items():
        text = child.text()
        if key == "max_pin" and not re.fullmatch(r"x(\.x)*", text):
            raise child.error("expected x, x.x or x.x.x")
        if key == "upper_bound" and not public_version(text):
            raise child.error(f"{text!r} is not a version")
        if key == "new":
            text = _dependency(child)
        keys[key] = conda_form(text) if key in ("old", "name") else text
    return Action(kind, (), keys)


def _dependency(node: Node) -> str:
    text = conda_form(node.text())
    try:
        sample = string.Template(text).substitute(_TEMPLATE, old="old >=1")
        if not re.match(r"\w[\w.-]*( |$)", sample):
            raise ValueError(sample)
        SpecifierSet(pep440_specifier(sample))
    except (KeyError, ValueError, InvalidSpecifier):
        raise node.error(f'{node.text()!r} is not a dependency such as "sympy >=1.13"') from None
    return text


def conda_form(dependency: str) -> str:
    """`Sympy>=1, <2` as `sympy >=1,<2`."""
    match = re.fullmatch(r"([A-Za-z0-9][\w.-]*)(.*)", dependency.strip(), re.DOTALL)
    if not match:
        return dependency.strip()
    rest = re.sub(r"\s*,\s*", ",", re.sub(r"(?<=[<>=])\s+", "", match[2]))
    if rest.lstrip().startswith(tuple("<>=!~")):
        rest = " " + rest.lstrip()
    return package_name(match[1]) + rest


def pep440_specifier(dependency: str) -> str:
    """The version part of a conda dependency, as PyPI writes it. A build string is dropped."""
    clauses = []
    for clause in "".join(dependency.split()[1:2]).split(","):
        if clause[:1].isdigit():
            clause = "==" + re.sub(r"\.?\*$", ".*", clause)
        elif re.match(r"=\d", clause):
            clause = f"={clause.removesuffix('*').removesuffix('.')}.*"
        if clause not in ("", "*"):
            clauses.append(clause)
    return ",".join(clauses)
