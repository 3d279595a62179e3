"""What a project's `[tool.uv]` says about where its dependencies come from.

uv shows this only in a lock, and making one would solve every extra for every platform.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from compatrix.config.environments.places import index_of, place_of
from compatrix.config.nodes import ABSENT, Node, wrap
from compatrix.config.projects.declared import requirement_at, requirement_in
from compatrix.model.environment import Environment, Indexes, PackageSource
from compatrix.model.names import package_name
from compatrix.system.files import read_pyproject, read_toml
from compatrix.system.urls import remember_login, stored_url, with_subdirectory

_NEVER = 'python_version < "0"'
#: These also decide which files its own uv would install.
_OTHER_KEYS = (
    *("workspace", "prerelease", "no-binary", "no-binary-package", "no-build-isolation-package"),
    *("config-settings", "config-settings-package"),
    *("extra-build-dependencies", "extra-build-variables"),
)
_INDEX_KEYS = ("index", "index-url", "extra-index-url", "find-links", "no-index")


@dataclass(frozen=True)
class _Folder:
    path: Path
    pyproject: Node

    @classmethod
    def read(cls, path: Path) -> "_Folder":
        return cls(path, wrap(read_pyproject(path), str(path / "pyproject.toml")))

    def at(self, *keys: str) -> Node:
        node = self.pyproject
        for key in keys:
            node = node.mapping().get(key, ABSENT)
        return node

    def setting(self, key: str) -> Node:
        return self.at("tool", "uv", key)

    @property
    def name(self) -> str:
        node = self.at("project", "name")
        if node is ABSENT:
            return ""
        return package_name(node.text())


@dataclass(frozen=True)
class _Workspace:
    """A project that is in no workspace is the root of its own."""

    root: _Folder
    members: Mapping[str, _Folder]


def uv_environment(path: Path, extras: Collection[str], matrix_root: Path) -> Environment:
    project = _Folder.read(path)
    return _environment(project, _workspace_of(project), extras, matrix_root)


def script_environment(path: Path, header: Mapping[str, Any]) -> Environment:
    """What the `[tool.uv]` of a script's header says."""
    table = {"project": {"dependencies": header.get("dependencies", [])}, "tool": header["tool"]}
    script = _Folder(path.parent, wrap(table, str(path)))
    environment = _environment(script, _Workspace(script, {}), (), Path("/"))
    return replace(environment, indexes=_indexes(script), root=None)


def _environment(
    project: _Folder, workspace: _Workspace, extras: Collection[str], matrix_root: Path
) -> Environment:
    root = workspace.root
    settings = _with_uv_toml(root)
    has_settings = any(settings.setting(key) is not ABSENT for key in (*_INDEX_KEYS, *_OTHER_KEYS))
    # There the settings are read as uv reads them, in their place among the user's own.
    is_at_home = has_settings and matrix_root.is_relative_to(root.path)
    is_at_home = is_at_home and not os.environ.get("UV_CONFIG_FILE")
    indexes = Indexes() if is_at_home else _indexes(settings)
    if project.path != root.path:
        indexes = indexes.joined(_indexes(project))

    overrides = _requirements(root.setting("override-dependencies"))
    for requirement in _requirements(root.setting("exclude-dependencies")):
        overrides.append(Requirement(f"{requirement.name} ; {_NEVER}"))
    sources = _all_sources(project, workspace, extras)
    overridden = {one.name for one in overrides} | {one.name for one in sources if one.is_virtual}
    return Environment(
        sources=tuple(sources),
        constraints=tuple(map(str, _requirements(root.setting("constraint-dependencies")))),
        overrides=tuple(map(str, overrides)),
        overridden=tuple(sorted(overridden)),
        indexes=indexes,
        root=root.path if is_at_home else None,
    )


def _with_uv_toml(root: _Folder) -> _Folder:
    """A uv.toml takes the place of the index settings in the pyproject.toml beside it."""
    path = root.path / "uv.toml"
    if not path.is_file():
        return root
    uv = wrap(read_toml(path), str(path))
    return _Folder(root.path, Node({"tool": Node({"uv": uv}, str(path))}, str(path)))


def _workspace_of(project: _Folder) -> _Workspace:
    for path in (project.path, *project.path.parents):
        if not (path / "pyproject.toml").is_file():
            continue
        root = _Folder.read(path)
        if root.setting("workspace") is not ABSENT:
            members = _members(root)
            if path == project.path or project.path in (one.path for one in members.values()):
                return _Workspace(root, members)
        if path != project.path:
            # uv looks no further than the first project above.
            break
    return _Workspace(project, {})


def _members(root: _Folder) -> dict[str, _Folder]:
    def matches(key: str) -> set[Path]:
        found: set[Path] = set()
        for node in root.at("tool", "uv", "workspace", key).items():
            pattern = os.path.relpath(root.path / node.text(), root.path)
            if pattern != ".":
                found.update(Path(os.path.abspath(path)) for path in root.path.glob(pattern))
        return found

    members = {}
    for path in (root.path, *sorted(matches("members") - matches("exclude"))):
        member = _Folder.read(path)
        if member.name:
            members[member.name] = member
    return members


def _all_sources(
    project: _Folder, workspace: _Workspace, extras: Collection[str]
) -> list[PackageSource]:
    """The project's own come first, and then those of its workspace and its path dependencies."""
    sources = []
    for name, member in workspace.members.items():
        if member.path != project.path:
            sources.append(_at_path(name, member.path, ""))
    waiting = [project, workspace.root, *workspace.members.values()]
    seen = set()
    for folder in waiting:
        if folder.path in seen:
            continue
        seen.add(folder.path)
        is_member = folder.name in workspace.members
        own = workspace if is_member or folder is workspace.root else _workspace_of(folder)
        for source in _sources(folder, own, extras if folder is project else ()):
            if source.name == project.name:
                continue
            sources.append(source)
            if source.path and source.path.is_dir():
                waiting.append(_Folder.read(source.path))
    return list(dict.fromkeys(sources))


def _sources(
    folder: _Folder, workspace: _Workspace, extras: Collection[str]
) -> Iterator[PackageSource]:
    """Of several for one name, those that are not for another extra or a group come first."""
    entries = {}
    for owner in (workspace.root, folder):
        for name, node in owner.setting("sources").mapping().items():
            entries[package_name(name)] = (owner, node)
    needed, declared = _declared(folder, extras)
    is_dynamic = "dependencies" in " ".join(folder.at("project", "dynamic").texts())
    has_conflicts = workspace.root.setting("conflicts") is not ABSENT
    for name, (owner, node) in entries.items():
        if name not in declared and not is_dynamic:
            continue
        later = []
        for entry in node.items():
            keys = entry.mapping()
            source = _source(name, entry, owner, workspace)
            is_chosen = "extra" in keys and package_name(keys["extra"].text()) in extras
            if is_chosen or not keys.keys() & {"extra", "group"}:
                yield source
            elif not (has_conflicts and name in needed):
                later.append(source)
        yield from later


def _declared(folder: _Folder, extras: Collection[str]) -> tuple[set[str], set[str]]:
    """The names that the project needs with these extras, and all that it names anywhere."""
    lists = [folder.at("project", "dependencies")]
    others = [*folder.at("dependency-groups").mapping().values()]
    for extra, node in folder.at("project", "optional-dependencies").mapping().items():
        (lists if package_name(extra) in extras else others).append(node)
    for kind in ("dev", "override", "constraint"):
        others.append(folder.setting(f"{kind}-dependencies"))
    needed: set[str] = set()
    declared = set()
    for node in (*lists, *others):
        for requirement in _requirements(node):
            declared.add(requirement.name)
            if node in lists:
                needed.add(requirement.name)
    return needed, declared


def _requirements(node: Node) -> list[Requirement]:
    """Without the tables among them, such as `{include-group = "test"}`."""
    return [requirement_in(item) for item in node.items() if not isinstance(item.value, dict)]


def _source(name: str, entry: Node, owner: _Folder, workspace: _Workspace) -> PackageSource:
    keys = entry.mapping()
    marker = ""
    if "marker" in keys:
        node = keys["marker"]
        marker = str(requirement_at(f"{name} ; {node.text()}", node.where).marker)
    inside = keys["subdirectory"].text() if "subdirectory" in keys else None
    if "index" in keys:
        return PackageSource(name, marker, index=_named_index(keys["index"], owner, workspace))
    if "git" in keys:
        url = "git+" + stored_url(keys["git"].text().removeprefix("git+"))
        for key in keys.keys() & {"rev", "tag", "branch"}:
            url += f"@{keys[key].text()}"
        return PackageSource(name, marker, url=with_subdirectory(url, inside))
    if "url" in keys:
        return PackageSource(
            name, marker, url=with_subdirectory(stored_url(keys["url"].text()), inside)
        )
    if "path" in keys:
        return _at_path(name, owner.path / keys["path"].text(), marker, keys.get("package", ABSENT))
    if "workspace" in keys:
        if keys["workspace"].text() not in ("true", "false"):
            other = Path(os.path.abspath(owner.path / keys["workspace"].text()))
            workspace = _workspace_of(_Folder.read(other))
        if name not in workspace.members:
            raise entry.error(f"the workspace has no member named {name}")
        return _at_path(name, workspace.members[name].path, marker)
    raise entry.error("expected one of index, path, workspace, git and url")


def _at_path(name: str, path: Path, marker: str, package: Node = ABSENT) -> PackageSource:
    path = Path(os.path.abspath(path))
    if package is ABSENT:
        package = _Folder.read(path).setting("package")
    is_virtual = package is not ABSENT and not package.boolean()
    return PackageSource(name, marker, url=path.resolve().as_uri(), is_virtual=is_virtual)


def _is_on(node: Node) -> bool:
    return node is not ABSENT and node.boolean()


def _named_index(node: Node, owner: _Folder, workspace: _Workspace) -> str:
    for folder in (owner, *workspace.members.values(), workspace.root):
        for index in folder.setting("index").items():
            if index.mapping().get("name", ABSENT).value == node.text():
                return _place(index, folder)
    raise node.error(f"no [[tool.uv.index]] is named {node.text()}")


def _place(index: Node, folder: _Folder) -> str:
    keys = index.mapping()
    if "url" not in keys:
        raise index.error("an index needs a url")
    place = index_of(keys["url"].text(), folder.path)
    if "name" in keys and "://" in place:
        prefix = "UV_INDEX_" + package_name(keys["name"].text()).upper().replace("-", "_")
        user = os.environ.get(f"{prefix}_USERNAME", "")
        password = os.environ.get(f"{prefix}_PASSWORD", "")
        if user or password:
            remember_login(place, user, password)
    return place


def _indexes(folder: _Folder) -> Indexes:
    extra, defaults = [], []
    for index in folder.setting("index").items():
        keys = index.mapping()
        if _is_on(keys.get("default", ABSENT)):
            defaults.append(_place(index, folder))
        elif not _is_on(keys.get("explicit", ABSENT)):
            extra.append(_place(index, folder))
    for node in folder.setting("extra-index-url").items():
        extra.append(index_of(node.text(), folder.path))
    for node in folder.setting("index-url").items():
        defaults.append(index_of(node.text(), folder.path))
    links = [place_of(node.text(), folder.path) for node in folder.setting("find-links").items()]
    return Indexes(
        default=defaults[0] if defaults else "",
        extra=tuple(extra),
        links=tuple(links),
        no_index=_is_on(folder.setting("no-index")),
    )
