"""Reads `zip`: the groups of axes that advance together."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from compatrix.config.axes import axis_name
from compatrix.config.nodes import Node
from compatrix.errors import suggest
from compatrix.model.axes import Axis, Range


def read_zip(
    nodes: list[Node], axes: Mapping[str, Axis], replaced: Collection[str]
) -> tuple[tuple[str, ...], ...]:
    """`replaced` holds the axes that the command line gave."""
    if nodes and all(isinstance(node.value, str) for node in nodes):
        # One group, written without its brackets.
        nodes = [replace(nodes[0], value=nodes)]
    groups, seen = [], set()
    for node in nodes:
        lengths = {}
        for item in node.items():
            name = axis_name(item.text(), item)
            if name not in axes:
                raise node.error(f"{name!r} is not an axis; {suggest(name, axes)}")
            if name in seen:
                raise node.error(f"{name!r} is zipped twice")
            seen.add(name)
            lengths[name] = len(axes[name].values)
        if len(set(lengths.values())) > 1:
            # An axis given on the command line leaves a group that it no longer fits.
            for name in replaced:
                lengths.pop(name, None)
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise node.error(f"zipped axes need the same number of values, but {counts}")
        for name in lengths:
            if any(isinstance(value, Range) for value in axes[name].values):
                raise node.error("a range cannot be zipped; list its versions")
        if lengths:
            groups.append(tuple(lengths))
    return tuple(groups)
