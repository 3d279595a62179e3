"""The project beside a virtual environment, which knows the indexes that the environment forgot."""

from dataclasses import replace
from pathlib import Path

from compatrix.config.environments.spec import EnvironmentSpec

#: The first of these that the folder has counts.
FILES = ("uv.lock", "poetry.lock", "pylock.toml", "requirements.txt")


def file_beside(prefix: Path) -> Path | None:
    for name in FILES:
        if (prefix / "pyvenv.cfg").is_file() and (prefix.parent / name).is_file():
            return prefix.parent / name
    return None


def take_indexes(spec: EnvironmentSpec, project: EnvironmentSpec) -> None:
    """Send each installed package to the index that the project's file sends it to."""
    spec.root, spec.indexes = project.root, project.indexes
    homes = {locked.name: locked.index for locked in (*project.spare, *project.locked)}
    for number, locked in enumerate(spec.locked):
        if not locked.url:
            spec.locked[number] = replace(locked, index=homes.get(locked.name, ""))
