"""The keys of matrix.yaml that say where packages, recipes and patches are."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from compatrix.config.nodes import Node
from compatrix.config.paths import locate, shipped
from compatrix.model.environment import Project
from compatrix.system.credentials import VARIABLE
from compatrix.system.trees import project_digest
from compatrix.system.urls import expand, stored_url


def is_path(node: Node) -> bool:
    text = node.text()
    return "://" not in text and (
        text.startswith((".", "~")) or "/" in text or text.endswith((".whl", ".tar.gz"))
    )


def read_project(node: Node, root: Path) -> Project:
    match = re.fullmatch(r"(.*?)(\[[\w, -]+\])?", node.text(), re.DOTALL)
    assert match is not None
    path = locate(replace(node, value=match[1]), root)
    if path.is_dir() and not any((path / f).exists() for f in ("pyproject.toml", "setup.py")):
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
        node = replace(node, value=unquote(urlsplit(text).path))
    elif "://" in text:
        if not re.match(r"https?://[^\s/]", text):
            raise node.error("expected an http(s) URL or a folder")
        return stored_url(text)
    return str(locate(node, root))


def read_channel(node: Node, root: Path) -> str:
    named = re.fullmatch(r"\w[\w.-]*(/label/[\w.-]+)?", node.text())
    return node.text() if named and not (root / node.text()).is_dir() else read_location(node, root)


def read_recipe(node: Node, root: Path) -> Path:
    if isinstance(node.value, dict):
        node = node.mapping(("path",)).get("path", replace(node, value=None))
    folder = recipe_folder(locate(node, root))
    if not folder:
        raise node.error(f"{node.text()} has no meta.yaml or recipe.yaml")
    return folder


def recipe_folder(path: Path) -> Path | None:
    """The folder that holds a recipe, given that folder, the recipe's file or its feedstock."""
    folders = [path.parent] if path.is_file() else [path, path / "recipe"]
    for folder in folders:
        if (folder / "meta.yaml").exists() or (folder / "recipe.yaml").exists():
            return folder
    return None


def with_builtin_patch(node: Node) -> Node:
    if not node.text().startswith("builtin:"):
        return node
    files = {path.stem: path for path in shipped("patches").glob("*.yaml")}
    name = replace(node, value=node.text().removeprefix("builtin:")).choice("patch", files)
    return replace(node, value=str(files[name]))
