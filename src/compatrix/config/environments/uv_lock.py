"""uv.lock, which uv itself turns into a pylock.toml."""

import functools
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from packaging.markers import Marker
from packaging.pylock import Pylock
from uv import find_uv_bin

from compatrix.config.environments import pylock
from compatrix.config.environments.places import add_local, folders_near
from compatrix.config.environments.spec import EnvironmentSpec, Target, nearest_python
from compatrix.errors import InputError
from compatrix.model.environment import Locked
from compatrix.model.markers import holds
from compatrix.model.names import package_name
from compatrix.system import cache, processes
from compatrix.system.files import read_pyproject, read_text
from compatrix.system.redact import each_text, without_credentials
from compatrix.system.urls import found_url

_Table = Mapping[str, Any]

#: From this revision on, a lock says which groups are the default.
_HAS_DEFAULT_GROUPS = 5
_SCRIPT = "# /// script\n# ///\n"


class _ExportError(Exception):
    """uv's own words."""


def read_uv_lock(
    spec: EnvironmentSpec, text: str, lock: _Table, path: Path, target: Target
) -> None:
    """What `uv sync --frozen` would install."""
    spec.requires_python = lock.get("requires-python", "")
    spec.takes_choice = True
    project = _project(lock)
    spec.root = _folder(lock, project, path)
    folder = spec.root or path.parent.resolve()
    if spec.root:
        _read_python_version(spec, spec.root, target.python)
        _remember_logins(lock, spec.root)
    python = spec.python_for(target)
    supported = [Marker(marker) for marker in lock.get("supported-markers", ())]
    if supported and not any(holds(marker, target.platform, python) for marker in supported):
        raise InputError(f"{spec.name}: it is not for {target.platform} with Python {python}")

    spec.overridden = _overridden(lock.get("manifest", {}))
    project = _member_here(lock, folder) or project
    spec.extras = list((project or {}).get("optional-dependencies", ()))
    spec.groups = _groups(lock, project)
    spec.requires = _requires(lock)
    if project:
        spec.members = [member["name"] for member in _members(lock) if member is not project]
    stub = _stub(lock, project, _default_groups(spec, lock, project, path, target))
    text = _with_hashes(_with_whole_paths(text, folder))

    def export(*flags: str) -> list[Locked]:
        return pylock.select(_export(text, stub, flags), folder, target.platform, python)

    try:
        chosen = export(*_chosen(target))
    except _ExportError as error:
        raise InputError(f"{spec.name}: {error}") from None
    spare: list[Locked] = []
    if stub:
        for flags in _every_part(lock):
            try:
                spare += export(*flags)
            except _ExportError:
                # This part needs another that it excludes, or is not for this Python.
                continue
    add_local(spec, chosen, spare, folder)


def _members(lock: _Table) -> list[_Table]:
    names = lock.get("manifest", {}).get("members", ())
    members = []
    for package in lock.get("package", ()):
        if package["name"] in names or _path(package) == ".":
            members.append(package)
    return members


def _requires(lock: _Table) -> dict[str, set[str]]:
    requires: dict[str, set[str]] = {}
    for package in lock.get("package", ()):
        names = requires.setdefault(package["name"], set())
        extras = package.get("optional-dependencies", {}).values()
        for dependencies in (package.get("dependencies", ()), *extras):
            names.update(dependency["name"] for dependency in dependencies)
    return requires


def _path(package: _Table) -> str:
    source = package.get("source", {})
    return str(source.get("editable") or source.get("virtual") or "")


def _project(lock: _Table) -> _Table | None:
    """None for a script, or a workspace whose root is no project."""
    for member in _members(lock):
        if _path(member) == ".":
            return member
    return None


def _folder(lock: _Table, project: _Table | None, path: Path) -> Path | None:
    """The project's folder, if it is here. The lock may be a copy, such as `git show` makes."""
    members = [project] if project else _members(lock)
    if not members:
        return path.parent.resolve()
    for folder in folders_near(path):
        table = read_pyproject(folder / _path(members[0])).get("project", {})
        if package_name(str(table.get("name", ""))) == members[0]["name"]:
            return folder
    return None


def _member_here(lock: _Table, root: Path) -> _Table | None:
    """In a workspace, uv installs the member in whose folder it is run.

    The lock may be of another checkout, which has that member under the same name.
    """
    by_folder = {(root / _path(member)).resolve(): member for member in _members(lock)}
    by_name = {member["name"]: member for member in _members(lock)}
    for folder in (Path.cwd(), *Path.cwd().parents):
        if folder in by_folder:
            return by_folder[folder]
        name = package_name(str(read_pyproject(folder).get("project", {}).get("name", "")))
        if name in by_name:
            return by_name[name]
    return None


def _read_python_version(spec: EnvironmentSpec, root: Path, python: str) -> None:
    if not (root / ".python-version").is_file():
        return
    lines = read_text(root / ".python-version").split("\n")
    request = next((line.strip() for line in lines if line.strip()[:1] not in ("", "#")), "")
    wanted = re.sub(r"^(cpython|python)[-@]?", "", request)
    minor = re.match(r"3\.\d+", wanted)
    if minor:
        # An older copy of the lock may not allow it.
        if nearest_python(spec.requires_python, minor[0], spec.name) == minor[0]:
            spec.axes["python"] = minor[0]
    elif wanted.startswith(("<", ">", "=", "~", "!")):
        allowed = f"{spec.requires_python},{wanted}"
        spec.axes["python"] = nearest_python(allowed, python, str(root / ".python-version"))
    elif re.match("pypy|graalpy", wanted):
        spec.obstacles.append(f"{root / '.python-version'}: compatrix tests CPython, not {request}")


def _chosen(target: Target) -> list[str]:
    """The flags for the extras and groups, with those that uv's variables leave out."""
    flags = target.choice.flags()
    for name in ("no-dev", "no-default-groups"):
        value = os.environ.get(f"UV_{name.upper().replace('-', '_')}", "")
        if value.lower() in ("1", "true") and f"--{name}" not in flags:
            flags.append(f"--{name}")
    for group in os.environ.get("UV_NO_GROUP", "").split():
        flags += ["--no-group", group]
    return flags


def _remember_logins(lock: _Table, root: Path) -> None:
    """uv leaves the logins of git's URLs out of a lock, and reads them in the project again."""
    for path in dict.fromkeys([".", *map(_path, _members(lock))]):
        each_text(_notice_logins, read_pyproject(root / path))


def _notice_logins(text: str) -> str:
    for url in re.findall(r"[\w+]+://\S+@\S+", text):
        found_url(url)
    return text


def _with_whole_paths(text: str, root: Path) -> str:
    """uv would look for a folder of wheels beside our copy of the lock."""

    def whole(match: re.Match[str]) -> str:
        return f"registry = {json.dumps(os.path.abspath(root / match[1]), ensure_ascii=False)}"

    return re.sub(r'registry = "(?![\w+]+://)([^"]*)"', whole, text)


def _with_hashes(text: str) -> str:
    """uv would download each file that has no hash, to take one."""
    filled, is_changed = pylock.read_large_toml(text), False
    for package in filled.get("package", ()):
        for file in (*package.get("wheels", ()), package.get("sdist")):
            if file is not None and "hash" not in file:
                file["hash"], is_changed = f"sha256:{pylock.NO_HASH}", True
    return tomli_w.dumps(filled) if is_changed else text


def _groups(lock: _Table, project: _Table | None) -> list[str]:
    if project is None:
        return list(lock.get("manifest", {}).get("dependency-groups", ()))
    declared = project.get("metadata", {}).get("requires-dev", ())
    return list(dict.fromkeys([*project.get("dev-dependencies", ()), *declared]))


def _default_groups(
    spec: EnvironmentSpec, lock: _Table, project: _Table | None, path: Path, target: Target
) -> str | list[str] | None:
    """None for uv's own default, which is `dev`."""
    groups = _groups(lock, project)
    is_copy = spec.root is None or path.resolve() != spec.root / "uv.lock"
    if project and is_copy and lock.get("revision", 0) >= _HAS_DEFAULT_GROUPS:
        named = project.get("default-groups")
    elif spec.root:
        folder = spec.root / _path(project or {})
        named = read_pyproject(folder).get("tool", {}).get("uv", {}).get("default-groups")
    elif set(groups) <= {"dev"} or target.choice.no_default_groups:
        named = None
    else:
        raise InputError(
            f"{spec.name}: only its pyproject.toml says which of its groups are installed; put "
            "that file beside it, or choose with --no-default-groups and --group"
        )
    if isinstance(named, list):
        # The project may have gained a group since this lock.
        return [name for name in map(package_name, named) if name in groups]
    return str(named) if named else None


def _stub(lock: _Table, project: _Table | None, default_groups: str | list[str] | None) -> str:
    """The least pyproject.toml beside which uv exports this lock. Empty for a script's lock."""
    groups = _groups(lock, project)
    if not _members(lock) and not groups:
        return ""
    settings: dict[str, Any] = {}
    if default_groups is not None:
        settings["default-groups"] = default_groups
    tables = {"dependency-groups": {name: [] for name in groups}, "tool": {"uv": settings}}
    if project:
        return tomli_w.dumps({"project": {"name": project["name"], "version": "0"}, **tables})
    settings["workspace"] = {"members": []}
    return tomli_w.dumps(tables)


def _every_part(lock: _Table) -> list[list[str]]:
    """Flags for exports that together hold all of the lock.

    Extras and groups that exclude others, as `cpu` does `gpu`, take one export each.
    """
    rest = ["--all-packages", "--all-extras", "--all-groups"]
    alone = []
    for conflict in lock.get("conflicts", ()):
        for part in conflict:
            flags = ["--no-default-groups", "--package", part["package"]]
            for kind in part.keys() & {"extra", "group"}:
                rest += [f"--no-{kind}", part[kind]]
                flags += [f"--{kind}", part[kind]]
            if flags not in alone:
                alone.append(flags)
    return [rest, *alone]


def _overridden(manifest: _Table) -> list[str]:
    names = []
    for key in ("overrides", "excludes", "dependency-metadata"):
        for entry in manifest.get(key, ()):
            if isinstance(entry, str):
                names.append(entry)
            elif "dependencies" in entry:
                # It is scoped to what one package requires.
                names += _overridden({key: entry["dependencies"]})
            else:
                names.append(entry["name"])
    return sorted(set(names))


@functools.lru_cache(maxsize=64)
def _export(text: str, stub: str, flags: tuple[str, ...]) -> Pylock:
    """In a folder of our own, so that the lock's name and place do not matter."""
    argv = [find_uv_bin(), "export", "--frozen", "--offline", "--no-config", "--no-cache"]
    argv += ["--quiet", "--color=never", "--output-file", "pylock.toml", *flags]
    with cache.scratch() as folder:
        if stub:
            (folder / "uv.lock").write_text(text, encoding="utf-8")
            (folder / "pyproject.toml").write_text(stub, encoding="utf-8")
        else:
            (folder / "script.py.lock").write_text(text, encoding="utf-8")
            (folder / "script.py").write_text(_SCRIPT, encoding="utf-8")
            argv += ["--script", "script.py"]
        variables = {"UV_NO_WRAP": "1", "TMPDIR": str(folder), "PATH": os.environ.get("PATH", "")}
        finished = processes.run(argv, env=variables, cwd=folder)
        if finished.code != 0:
            reason = " ".join(finished.output.split()).removeprefix("error: ")
            raise _ExportError(without_credentials(reason)[:300])
        return pylock.parse((folder / "pylock.toml").read_text(encoding="utf-8"))
