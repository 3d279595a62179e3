"""uv.lock, pylock.toml and poetry.lock."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from uv import find_uv_bin

from compatrix.config.environments.spec import EnvironmentSpec, Origin
from compatrix.config.nodes import wrap
from compatrix.errors import InputError
from compatrix.model.names import package_name
from compatrix.system import cache, processes

#: One `[[package]]` table.
Table = Mapping[str, Any]

_GROUP_TEST = re.compile(r"""["']([^"']+)["']\s+(not\s+)?in\s+(extras|dependency_groups)""")
_ALWAYS, _NEVER = "python_version >= '0'", "python_version < '0'"


def read_lock(spec: EnvironmentSpec, text: str) -> None:
    data = tomllib.loads(text)
    spec.requires_python = str(SpecifierSet(data.get("requires-python", "")))
    if "packages" in data:
        _read_pylock(spec, data)
    elif "version" in data and any(_uv_folder(table) == "." for table in data["package"]):
        _export_uv_lock(spec, text, data["package"])
    else:
        _read_tables(spec, data["package"])
        spec.requires_python = spec.requires_python or _poetry_pythons(data.get("metadata", {}))


def _read_pylock(spec: EnvironmentSpec, data: Table) -> None:
    chosen = {"extras": [], "dependency_groups": data.get("default-groups", [])}

    def decided(test: re.Match[str]) -> str:
        # Only a lock may test for groups and extras, so no other tool could read such a marker.
        is_member = test[1] in chosen[test[3]]
        return _ALWAYS if is_member != bool(test[2]) else _NEVER

    for table in data["packages"]:
        name, marker = table["name"], _GROUP_TEST.sub(decided, table.get("marker", ""))
        if "url" in table.get("vcs", {}):
            vcs = table["vcs"]
            _add(spec, f"{name} @ {vcs['type']}+{vcs['url']}@{vcs['commit-id']}", marker)
        elif "url" in table.get("archive", {}):
            _add(spec, f"{name} @ {table['archive']['url']}", marker)
        elif table.keys() & {"directory", "archive", "vcs"}:
            spec.left_out.append(name)
        else:
            _add(spec, f"{name}=={table['version']}", marker)


def _uv_folder(table: Table) -> str | None:
    source = table.get("source", {})
    return source.get("editable") or source.get("virtual") or source.get("directory") or None


def _export_uv_lock(spec: EnvironmentSpec, text: str, tables: Sequence[Table]) -> None:
    """What `uv sync` would install. The markers are on a graph's edges, which uv follows."""
    root = next(table for table in tables if _uv_folder(table) == ".")
    with cache.scratch() as folder:
        (folder / "uv.lock").write_text(text, encoding="utf-8")
        project = f"[project]\nname = '{package_name(root['name'])}'\nversion = '0'\n"
        (folder / "pyproject.toml").write_text(project, encoding="utf-8")
        flags = ["--frozen", "--offline", "--no-config", "--no-cache", "--quiet", "--color=never"]
        flags += ["--no-hashes", "--no-header", "--no-annotate", "--no-emit-local"]
        finished = processes.run(
            [find_uv_bin(), "export", *flags, "--output-file", "exported.txt"],
            env={"UV_NO_WRAP": "1", "TMPDIR": str(folder)},
            cwd=folder,
        )
        if finished.code != 0:
            reason = " ".join(finished.output.split())[:300]
            raise InputError(f"{spec.name}: uv cannot read it: {reason}")
        for line in (folder / "exported.txt").read_text(encoding="utf-8").splitlines():
            if line.strip():
                spec.add(line, spec.name)
    for table in tables:
        source = table.get("source", {})
        if source.keys() & {"editable", "directory", "path"}:
            spec.left_out.append(table["name"])
        elif "download.pytorch.org" in source.get("registry", ""):
            # A build such as 2.5.1+cpu is nowhere else. Any other registry may be a mirror.
            spec.indexes.append(wrap(source["registry"], spec.name))


def _read_tables(spec: EnvironmentSpec, tables: Sequence[Table]) -> None:
    """poetry.lock, or a uv.lock that has no root project to export."""
    # Before Poetry 2, a marker stood only where a package was asked for.
    asked: dict[str, list[str]] = defaultdict(list)
    for table in tables:
        if isinstance(table.get("dependencies"), dict) and "groups" not in table:
            for name, wanted in table["dependencies"].items():
                for one in wanted if isinstance(wanted, list) else [wanted]:
                    marker = one.get("markers", "") if isinstance(one, dict) else ""
                    asked[package_name(name)].append("" if "extra" in marker else marker)
    for table in tables:
        name, source = table["name"], table.get("source", {})
        if table.get("optional"):
            continue
        marker = _own_marker(table) or _either(asked[package_name(name)])
        if _uv_folder(table) or source.get("type") in ("directory", "file"):
            _add(spec, f"{name}=={table.get('version', '0')}", marker, Origin.LOCAL)
        elif source.get("type") == "git":
            _add(spec, f"{name} @ git+{source['url']}@{source['resolved_reference']}", marker)
        elif source.get("type") == "url":
            _add(spec, f"{name} @ {source['url']}", marker)
        else:
            _add(spec, f"{name}=={table['version']}", marker)


def _own_marker(table: Table) -> str:
    markers = table.get("markers") or table.get("marker") or table.get("resolution-markers") or ""
    if isinstance(markers, dict):
        # One for each of Poetry's groups. A group that has none always needs the package.
        return _either([markers.get(group, "") for group in table.get("groups", markers)])
    return _either(markers) if isinstance(markers, list) else str(markers)


def _either(markers: Sequence[str]) -> str:
    if not all(markers):
        return ""
    return " or ".join(f"({marker})" for marker in markers)


def _poetry_pythons(metadata: Table) -> str:
    """`^3.9` and `~3.9` are Poetry's own spellings. What is stranger still constrains nothing."""
    text = metadata.get("python-versions", "").replace("^", ">=")
    text = re.sub(r"^~?(3\.\d+)(\.\d+|\.\*)?$", r"==\1.*", text)
    try:
        return str(SpecifierSet(text))
    except InvalidSpecifier:
        return ""


def _add(spec: EnvironmentSpec, text: str, marker: str, origin: Origin = Origin.INDEX) -> None:
    spec.add(f"{text} ; {marker}" if marker else text, spec.name, origin)
