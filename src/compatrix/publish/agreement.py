"""In words: which cells agree with which, and how far apart the groups are."""

import math
from collections import defaultdict
from collections.abc import Sequence

from compatrix.model.axes import SYMBOLS
from compatrix.model.row import Row
from compatrix.publish.words import some
from compatrix.results import summary
from compatrix.results.agreement import Agreement, Gap, Group, Split

_MOST_GROUPS = 6
#: Cells that agree, and are further apart than this share of an output, get a sentence for that.
_WORTH_SAYING = 1e-3
#: The SDK's `UNSTABLE_SHARE`, which cannot be imported without numpy.
_UNSTABLE = 0.5


def splits_apart(agreement: Agreement) -> list[list[Split]]:
    """The routes of a case that split the same way and as far, which share a paragraph."""
    alike = defaultdict(list)
    for split in agreement.splits():
        if len(split.groups) > 1:
            cells = tuple(tuple(row.cell for row in group.rows) for group in split.groups)
            gaps = tuple(_apart(group.gap) for group in split.groups if group.gap)
            alike[_name(split.row), cells, gaps, split.known].append(split)
    return list(alike.values())


def disagreements(agreement: Agreement) -> list[str]:
    return list(map(disagreement, splits_apart(agreement)))


def agreements(agreement: Agreement) -> list[str]:
    spreads: dict[str, Gap] = {}
    splits = agreement.splits()
    apart = {_name(split.row) for split in splits if len(split.groups) > 1}
    for split in splits:
        name = _name(split.row)
        if name not in apart:
            spreads[name] = max(split.spread, spreads.get(name, split.spread))
    texts = []
    close = [name for name, gap in spreads.items() if gap.share < _WORTH_SAYING]
    if close:
        texts.append(f"The cells that pass agree with each other on {some(close)}.")
    for name, gap in spreads.items():
        if name not in close:
            text = f"The cells that pass agree on {name} to {_percent(gap.share)} of {gap.output}"
            if gap.rounding:
                texts.append(f"{text}; rounding alone moves that by {_percent(gap.rounding)}.")
            else:
                texts.append(f"{text}, which is within its tolerance.")
    for name, outputs in {_name(one.row): agreement.left_out(one.row) for one in splits}.items():
        if outputs:
            texts.append(f"Output {some(outputs)} of {name} is random, and was not compared.")
    others = dict.fromkeys(map(_name, agreement.not_compared()))
    if others:
        texts.append(
            f"Not every cell has the same graph and inputs for {some(others)}, so only those "
            "that do were compared. --baseline gives them all the same."
        )
    return texts


def _name(row: Row) -> str:
    return f"{row.label} made with {row.maker}" if row.maker else row.label


def disagreement(splits: Sequence[Split]) -> str:
    split = splits[0]
    routes = ", ".join(one.row.route for one in splits)
    varying = summary.varying_axes([row.axes for group in split.groups for row in group.rows])
    word = "mismatch*" if split.is_failure and split.known else "mismatch"
    first, *others = split.groups
    sentences = [f"{word}: cells disagree on {_name(split.row)} ({routes})."]
    sentences.append(f"Group 1 is {_cells(first, varying)}.")
    for number, group in enumerate(others[: _MOST_GROUPS - 1], 2):
        assert group.gap
        sentences.append(f"Group {number} is {_cells(group, varying)}: {_apart(group.gap)}.")
    if len(split.groups) > _MOST_GROUPS:
        sentences.append(f"There are {len(split.groups) - _MOST_GROUPS} more groups.")
    if any(group.gap and group.gap.rounding > _UNSTABLE for group in others):
        sentences.append("The model is unstable: rounding alone changes that output too.")
    if split.outvoted:
        numbers = some([str(split.groups.index(group) + 1) for group in split.outvoted])
        sentences.append(f"onnx's reference implementation decides against group {numbers}.")
    else:
        sentences.append("Nothing here says which is right.")
    return " ".join(sentences)


def _cells(group: Group, varying: Sequence[str]) -> str:
    cells = []
    for row in group.rows:
        values = [row.axes.get(axis, "") for axis in varying]
        for position, axis in enumerate(varying):
            if values[position] in SYMBOLS:
                values[position] = row.packages.get(axis, values[position])
        cells.append(values)
    cells.sort(key=lambda values: list(map(summary.version_order, values)))
    if len(varying) == 1:
        return f"{varying[0]} {some([value for (value,) in cells], most=20)}"
    texts = []
    for values in cells:
        pairs = zip(varying, values, strict=True)
        texts.append(", ".join(f"{axis} {value}" for axis, value in pairs if value))
    return some(texts, "; ")


def _apart(gap: Gap) -> str:
    if gap.shapes:
        return f"{gap.output} has shape {gap.shapes[1]}, and {gap.shapes[0]} in group 1"
    if math.isinf(gap.share):
        return f"{gap.output} has another shape, type or text than in group 1"
    if gap.is_in_small_values:
        return f"{gap.output} differs from that of group 1 in its small values"
    if gap.share < 1e-9:
        return f"{gap.output} differs from that of group 1 in its last digits"
    if gap.share > 1000:
        return f"{gap.output} is far from that of group 1, or is not finite in one of them"
    return f"{gap.output} is {_percent(gap.share)} from that of group 1"


def _percent(share: float) -> str:
    return f"about {float(f'{100 * share:.2g}'):g}%"
