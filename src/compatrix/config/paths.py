"""The files, folders and URLs that the input names: packages, recipes and patches."""

import functools
import os
import re
from dataclasses import replace
from pathlib import Path

from compatrix.config.nodes import Node
from compatrix.errors import suggest
from compatrix.model.environment import Project
from compatrix.system.credentials import VARIABLE
from compatrix.system.trees import project_digest
from compatrix.system.urls import expand, path_of, stored_url

_SUBDIRECTORY = re.compile(r"(?<!\+)(file:[^#\s]+)#(\S*?)&?subdirectory=([^&;[\s]+)")


@functools.cache
def shipped(name: str) -> Path:
    """A data folder that is inside the wheel, and beside `src` in a checkout."""
    package = Path(__file__).parent.parent
    if (package / name).is_dir():
        return package / name
    return package.parent.parent / name


def locate(node: Node, root: Path) -> Path:
    """The file or folder that a node names, relative to `root`."""
    text = node.text()
    try:
        path = root / Path(text).expanduser()
        if path.exists():
            return path.resolve()
        near = []
        if path.parent.is_dir():
            near = [entry.name for entry in path.parent.iterdir()]
    except (OSError, ValueError, RuntimeError) as error:
        raise node.error(f"{text!r} cannot be read: {error}") from None
    hint = suggest(path.name, near, f"paths are relative to {root}")
    raise node.error(f"no such file or folder: {text}; {hint}")


def is_path(node: Node) -> bool:
    text = node.text()
    return "://" not in text and (
        text.startswith((".", "~")) or "/" in text or text.endswith((".whl", ".tar.gz"))
    )


def into_subdirectory(line: str) -> str:
    """A folder's URL with its `#subdirectory=` in the path: pip follows that, and uv does not."""
    found = _SUBDIRECTORY.search(line)
    if not found or path_of(found[1]).is_file():
        return line
    url = f"{found[1].rstrip('/')}/{found[3]}"
    rest = (found[2] + line[found.end() :]).removeprefix("&")
    if rest.startswith("egg="):
        url += "#"
    return line[: found.start()] + url + rest


def read_project(node: Node, root: Path) -> Project:
    match = re.fullmatch(r"(.*?)(\[[\w, -]+\])?", node.text(), re.DOTALL)
    assert match is not None
    path = locate(replace(node, value=match[1]), root)
    if path.is_dir() and not is_project(path):
        raise node.error(f"{match[1]} has no pyproject.toml or setup.py")
    return Project(path, match[2] or "", project_digest(path))


def read_location(node: Node, root: Path) -> str:
    text = node.text()
    if VARIABLE.match(text):
        # The variable holds the URL itself.
        text = expand(text)
        if VARIABLE.match(text):
            raise node.error(f"{node.text()} names a variable that is not set")
        text = stored_url(text)
        node = replace(node, value=text)
    if text.startswith("file://"):
        node = replace(node, value=str(path_of(text)))
    elif "://" in text:
        if not re.match(r"https?://[^\s/]", text):
            raise node.error("expected an http(s) URL or a folder")
        return stored_url(text)
    return str(locate(node, root))


def read_channel(node: Node, root: Path) -> str:
    named = re.fullmatch(r"\w[\w.-]*(/label/[\w.-]+)?", node.text())
    if named and not (root / node.text()).is_dir():
        return node.text()
    return read_location(node, root)


def read_recipe(node: Node, root: Path) -> Path:
    if isinstance(node.value, dict):
        node = node.mapping(("path",)).get("path", replace(node, value=None))
    folder = recipe_folder(locate(node, root))
    if not folder:
        raise node.error(f"{node.text()} has no meta.yaml or recipe.yaml")
    return folder


def recipe_file(folder: Path) -> Path | None:
    """Given the recipe's folder or its feedstock."""
    for place in (folder, folder / "recipe"):
        for name in ("meta.yaml", "recipe.yaml"):
            if (place / name).is_file():
                return place / name
    return None


def recipe_folder(path: Path) -> Path | None:
    """The folder that holds a recipe, given that folder, the recipe's file or its feedstock."""
    file = recipe_file(path.parent if path.is_file() else path)
    return file.parent if file else None


def with_builtin_patch(node: Node) -> Node:
    if not node.text().startswith("builtin:"):
        return node
    files = {path.stem: path for path in shipped("patches").glob("*.yaml")}
    name = replace(node, value=node.text().removeprefix("builtin:")).choice("patch", files)
    return replace(node, value=str(files[name]))


def is_project(folder: Path) -> bool:
    return os.path.isfile(folder / "pyproject.toml") or os.path.isfile(folder / "setup.py")
