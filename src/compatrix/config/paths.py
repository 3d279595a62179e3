"""Files and folders that the input names."""

import functools
from pathlib import Path

from compatrix.config.nodes import Node
from compatrix.errors import suggest


@functools.cache
def shipped(name: str) -> Path:
    """A data folder that is inside the wheel, and beside `src` in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent.parent / name


def locate(node: Node, root: Path) -> Path:
    """The file or folder that a node names, relative to `root`."""
    text = node.text()
    try:
        path = root / Path(text).expanduser()
        if path.exists():
            return path.resolve()
        near = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    except (OSError, ValueError, RuntimeError) as error:
        raise node.error(f"{text!r} cannot be read: {error}") from None
    hint = suggest(path.name, near)
    hint = hint if hint.startswith("did") else f"paths are relative to {root}"
    raise node.error(f"no such file or folder: {text}; {hint}")
