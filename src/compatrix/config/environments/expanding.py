"""A file among `packages`, or given to `--with`, stands for the packages that it lists."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compatrix.config.environments.spec import Origin
from compatrix.config.nodes import Node, wrap
from compatrix.config.paths import locate
from compatrix.system import machine

_INCLUDE = re.compile(r"(?:-r|--requirement)[=\s]*(.+)")
_LIST_SUFFIXES = (".txt", ".in", ".lock", ".toml", ".yml", ".yaml", ".json")


@dataclass
class Expanded:
    #: Requirements and projects, each with the folder that its path is relative to.
    packages: list[tuple[Node, Path]] = field(default_factory=list)
    indexes: list[Node] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def expand_files(entries: Sequence[tuple[Node, Path]]) -> Expanded:
    """Markers are kept, as each cell applies them for itself."""
    expanded = Expanded()
    for node, folder in entries:
        name = _file_name(node.text(), folder)
        if name is None:
            expanded.packages.append((node, folder))
            continue
        # Most matrices name no file, and the readers take a while to import.
        from compatrix.config.environments.read import read_environment_file

        path = Path(os.path.relpath(locate(wrap(name, node.where), folder)))
        spec = read_environment_file(path, machine.subdir())
        left_out = list(spec.left_out)
        for package in spec.packages:
            if package.origin is Origin.LOCAL:
                left_out.append(package.requirement.name)
            elif package.origin is not Origin.NATIVE:
                expanded.packages.append((wrap(str(package.requirement), package.place), folder))
        expanded.packages += [(project, folder) for project in spec.projects]
        expanded.indexes += spec.indexes
        if left_out:
            expanded.notes.append(f"left out of {name}: {', '.join(left_out)}")
    return expanded


def _file_name(text: str, folder: Path) -> str | None:
    include = _INCLUDE.fullmatch(text)
    if include:
        return include[1]
    if "://" in text or text.endswith((".whl", ".tar.gz", ".zip")):
        return None
    if text.endswith(_LIST_SUFFIXES) and not text.startswith("ruamel."):
        return text
    # A bare word is a package, even beside a script of that name.
    return text if "/" in text and os.path.isfile(folder / text) else None
