"""Pin patch files, in the grammar of conda-forge's repodata patches."""

import re
import string
from collections.abc import Sequence
from pathlib import Path

import yaml

from compatrix.config.nodes import Node
from compatrix.config.paths import locate
from compatrix.config.yamlfile import filled_documents
from compatrix.model.axes import platform_name
from compatrix.model.patch import (
    COMPARISONS,
    NUMBER_FIELDS,
    Action,
    Patch,
    conda_form,
    parse_version,
)

_TEXT_FIELDS = (
    *("name", "subdir", "build", "arch", "platform", "noarch", "license", "license_family"),
    *("md5", "sha256", "legacy_bz2_md5", "legacy_bz2_size"),
)


def _condition_keys() -> tuple[str, ...]:
    keys = ["has_depends", "has_constrains", "has_track_features", "artifact_in"]
    for field in _TEXT_FIELDS:
        keys += [field, f"{field}_in", f"{field}_eq", f"{field}_ne"]
    for field in ("version", *NUMBER_FIELDS):
        keys += [field, f"{field}_in", *(f"{field}_{ending}" for ending in COMPARISONS)]
    return (*keys, *(f"not_{key}" for key in keys))


CONDITIONS = _condition_keys()
_OLD_AND_NEW = ("old", "new")
_BOUNDS = ("name", "max_pin", "upper_bound")
#: Each action's keys; None where it takes a list instead.
ACTIONS: dict[str, tuple[str, ...] | None] = {
    "add_depends": None,
    "add_constrains": None,
    "add_track_features": None,
    "remove_depends": None,
    "remove_constrains": None,
    "remove_track_features": None,
    "reset_depends": None,
    "reset_constrains": None,
    "replace_depends": _OLD_AND_NEW,
    "replace_constrains": _OLD_AND_NEW,
    "rename_depends": _OLD_AND_NEW,
    "rename_constrains": _OLD_AND_NEW,
    "relax_exact_depends": _BOUNDS,
    "relax_exact": ("name", "max_pin"),
    "tighten_depends": _BOUNDS,
    "loosen_depends": _BOUNDS,
}
#: What a template may name, each with a value on which to try it.
_SAMPLES = {
    **dict.fromkeys(("version", "next_version", "build_number"), "1"),
    **dict.fromkeys(("major_version", "minor_version", "patch_version"), "1"),
    **dict.fromkeys(("name", "build", "subdir"), "a"),
    "old": "old >=1",
}
_CLAUSE = r"(?:[<>=!~]=|[<>=])?[\w*][\w.*+!-]*"
#: A name, then perhaps versions, then perhaps a build string.
_DEPENDENCY = re.compile(
    rf"\w[\w.-]*(?:(?: +|(?=[<>=!~])){_CLAUSE}(?:[,|]{_CLAUSE})*(?:(?: +|=)\S+)?)?"
)


def read_patches(nodes: Sequence[Node], root: Path) -> tuple[Patch, ...]:
    files: dict[Path, None] = {}
    for node in nodes:
        path = locate(node, root)
        if not path.is_dir():
            files[path] = None
        for file in sorted(path.glob("[!.]*")):
            if file.suffix in (".yaml", ".yml"):
                files[file] = None
    patches = []
    for file in files:
        documents = filled_documents(file)
        if not documents:
            raise Node(None, str(file)).error("the file is empty; a patch has `if:` and `then:`")
        patches += [read_patch(document, file.stem) for document in documents]
    return tuple(patches)


def read_patch(node: Node, name: str) -> Patch:
    keys = node.mapping(("if", "then"))
    for key in ("if", "then"):
        if key not in keys or not keys[key].value:
            raise node.error(f"a patch needs `{key}:`")
    conditions = {}
    for key, child in keys["if"].mapping(CONDITIONS).items():
        conditions[key] = _condition(key.removeprefix("not_"), child)
    actions = []
    for item in keys["then"].items():
        for kind, child in item.mapping(ACTIONS).items():
            actions.append(_action(kind, child))
    return Patch(name, conditions, tuple(actions), node.place)


def _condition(key: str, node: Node) -> tuple[str, ...]:
    compares = key.rpartition("_")[2] in COMPARISONS
    takes_list = key.startswith("has_") or key.endswith("_in")
    if isinstance(node.value, list) and not takes_list and not compares:
        raise node.error(f"expected a single value; for a list use {key}_in")
    values = node.texts() if takes_list else (node.text(),)
    if not key.startswith(NUMBER_FIELDS):
        _require_text(node)
    if not values:
        raise node.error("a value is missing")
    if key.startswith("subdir"):
        return tuple(platform_name(value) or value for value in values)
    if key.startswith(NUMBER_FIELDS):
        number = "[0-9]{1,20}" if compares else r"[0-9*?\[\]!-]{1,40}"
        if not all(re.fullmatch(number, value) for value in values):
            raise node.error("expected a whole number")
    elif key.startswith("version"):
        values = tuple(value.lstrip("=vV ") for value in values)
        for value in values:
            is_pattern = not compares and re.fullmatch(r"(?=.*[*?\[])[\w.*?\[\]!+-]+", value)
            if not is_pattern and not parse_version(value):
                raise node.error(f"{value!r} is not a version; for a range use version_ge and _lt")
    return values


def _action(kind: str, node: Node) -> Action:
    allowed = ACTIONS[kind]
    if allowed is None:
        if not node.items() and not (kind.startswith("reset") and node.value == []):
            raise node.error("a value is missing")
        if kind.startswith("remove") or kind.endswith("track_features"):
            return Action(kind, node.texts(), {})
        return Action(kind, tuple(_dependency(item) for item in node.items()), {})
    children = node.mapping(allowed)
    for key in allowed if allowed == _OLD_AND_NEW else ("name",):
        if key not in children:
            raise node.error(f"needs `{key}:`")
    keys = {}
    for key, child in children.items():
        if key in ("max_pin", "upper_bound") and child.value in (None, "None", "null"):
            continue
        _require_text(child)
        keys[key] = _dependency(child) if key == "new" else child.text()
        if key == "max_pin" and not re.fullmatch(r"x(\.x)*", keys[key]):
            raise child.error("expected x, x.x or x.x.x")
        if key == "upper_bound" and not parse_version(_sample(keys[key])):
            raise child.error(f"{keys[key]!r} is not a version")
    if kind == "tighten_depends" and not keys.keys() & {"max_pin", "upper_bound"}:
        raise node.error("needs `max_pin:` or `upper_bound:`")
    return Action(kind, (), keys)


def _require_text(node: Node) -> None:
    """conda-forge reads an unquoted 1.20 as the number 1.2, and its schema refuses that."""
    for item in node.items():
        text = item.text()
        tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (item.unquoted, False))
        if tag != yaml.resolver.Resolver.DEFAULT_SCALAR_TAG:
            raise item.error(f'conda-forge does not read {text} as text; write "{text}"')


def _dependency(node: Node) -> str:
    text = node.text()
    # `${old} *_cpython` and `${old},<2` both add to what is there.
    if not _DEPENDENCY.fullmatch(conda_form(_sample(text))):
        raise node.error(f'{text!r} is not a dependency such as "sympy >=1.13"')
    return text


def _sample(template: str) -> str:
    return string.Template(template).safe_substitute(_SAMPLES)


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
