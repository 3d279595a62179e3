"""Reads a selector."""

from compatrix.config.axes import axis_name, axis_value, read_specifier
from compatrix.config.nodes import Node
from compatrix.model import axes
from compatrix.model.selector import Selector


def read_selector(node: Node) -> Selector:
    wanted = {}
    for key, child in node.mapping().items():
        axis = axis_name(key, child)
        if not child.items():
            raise child.error("a value is missing")
        wanted[axis] = tuple(_wanted(axis, item) for item in child.items())
    return Selector(wanted, node.where)


def _wanted(axis: str, node: Node) -> str:
    if axes.is_specifier(node.text()):
        return read_specifier(node)
    # Rows from an existing interpreter have a source that no matrix can name.
    if axis == "source" and node.text() == "existing":
        return "existing"
    return axis_value(axis, node)
