"""The keys of matrix.yaml, once a profile has been applied."""

from pathlib import Path

from compatrix.config.axes import axis_name, read_axes
from compatrix.config.nodes import ABSENT, Node
from compatrix.config.yamlfile import filled_documents
from compatrix.errors import InputError, suggest
from compatrix.model.axes import Axis
from compatrix.system.credentials import remember_declared
from compatrix.system.urls import notice_urls

KEYS = (
    *("axes", "zip", "exclude", "include", "packages", "indexes", "channels", "as-of", "env"),
    *("recipe", "patches", "cases", "tags", "routes", "baseline", "made-with", "known", "gpus"),
)
#: These change what a cell holds or how its checks run, and not the cell's id.
_ENVIRONMENT_KEYS = ("packages", "indexes", "channels", "as-of", "env", "recipe", "patches")


def read_keys(file: Path | None, profile: str | None) -> tuple[dict[str, Node], dict[str, Axis]]:
    """The keys, and the axes, which a profile replaces one by one."""
    if file is None:
        if profile:
            raise InputError(f"--profile {profile}: there is no matrix.yaml to take it from")
        return {}, {}
    keys = _top_keys(file)
    axes = read_axes(keys["axes"])
    profiles = {}
    for name, node in keys.get("profiles", ABSENT).mapping().items():
        profiles[name] = node.mapping(KEYS)
    for section in (keys, *profiles.values()):
        _remember_secrets(section)
    if profile is None:
        return keys, axes
    if profile not in profiles:
        raise InputError(f"{file}: no profile is named {profile!r}; {suggest(profile, profiles)}")
    changed = profiles[profile].get("axes", ABSENT)
    replaced = {}
    for key, child in changed.mapping().items():
        if child.items():
            replaced[key] = child
        else:
            # `torch: []` takes the axis away.
            axes.pop(axis_name(key, child), None)
    return keys | profiles[profile], axes | read_axes(Node(replaced, changed.place))


def changes_environment(keys: dict[str, Node], profile: str) -> bool:
    """Whether a profile that `read_keys` has accepted gives a cell another environment."""
    return any(key in _ENVIRONMENT_KEYS for key in keys["profiles"].mapping()[profile].mapping())


def _remember_secrets(keys: dict[str, Node]) -> None:
    """Of every profile, since the stored rows of any may be printed."""
    for key in ("packages", "indexes", "channels"):
        for node in keys.get(key, ABSENT).items():
            if isinstance(node.value, str):
                notice_urls(node.value)
    env = keys.get("env", ABSENT)
    if isinstance(env.value, dict):
        for name, node in env.value.items():
            if isinstance(node.value, str):
                remember_declared({name: node.value})
                notice_urls(node.value)


def _top_keys(file: Path) -> dict[str, Node]:
    documents = filled_documents(file)
    if len(documents) > 1:
        raise documents[1].error("a second YAML document; a matrix file holds one")
    top = documents[0] if documents else Node(None, str(file))
    # A key that starts with x- or a dot is a place to keep anchors.
    kept = {}
    for key, node in top.mapping().items():
        if not key.startswith(("x-", ".")):
            kept[key] = node
    keys = Node(kept, top.place).mapping((*KEYS, "profiles"))
    if "axes" not in keys:
        raise top.error("needs `axes:`, as in `axes: {torch: [2.5.1, latest]}`")
    for name, node in keys["axes"].mapping().items():
        if name in (*KEYS, "profiles") and name != "as-of":
            raise node.error("this key belongs beside `axes:`; indent it less")
    return keys
