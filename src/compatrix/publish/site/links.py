"""The `link` rows, which ran nothing and so stand apart from all other rows of a site."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from compatrix.model.axes import FIXED, is_package
from compatrix.model.keys import ENV, LINK
from compatrix.model.needs import SYSTEMS, needs_text, spans, unusual_libraries
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.publish.table import Strong, Table, escape
from compatrix.publish.words import LINKS, without_label, word
from compatrix.results.summary import version_order

INTRO = (
    "Read from the packages' binaries. Nothing ran, so “links” does not mean that it works. "
    "A star marks a pair that the packages' own pins forbid, and a dagger one that needs "
    "further libraries from the machine, such as some of CUDA's."
)
#: The lines of a log that are in the dynamic loader's words.
_MISSING = re.compile(
    r"(?m)^    (?:undefined symbol: (\S+)|(\S+): cannot open shared object file"
    r"|version `(\S+)' not found)$"
)
_UNSOLVED = (Outcome.CONFLICT, Outcome.UNAVAILABLE)


@dataclass
class _Square:
    side: str
    head: str
    word: str
    #: The word with its marks.
    label: str
    #: Its cause, or else what it needs.
    text: str
    needs: Mapping[str, Any]
    #: The symbols and libraries that are missing.
    missing: list[str]
    #: Of its package axes, and its platform.
    versions: dict[str, str]


@dataclass
class _Group:
    """Cells that have the same setting and the same package axes."""

    setting: str
    #: The first axis goes down, and the others across.
    down: str
    across: str
    squares: dict[tuple[str, str], _Square] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{' × '.join(filter(None, (self.down, self.across)))} on {self.setting}"

    def values(self, position: int) -> list[str]:
        """Those down the side for 0, and those across for 1, if any of their cells was read."""
        found = {key[position] for key, one in self.squares.items() if one.word not in _UNSOLVED}
        return sorted(found, key=version_order)

    def needs_table(self) -> Table:
        known = {side: one.needs for (side, _), one in self.squares.items() if one.needs}
        names = [name for name in (*SYSTEMS, "gpus") if any(n.get(name) for n in known.values())]
        body = []
        for side in sorted(known, key=version_order):
            needs = {**known[side], "gpus": spans(known[side].get("gpus") or ())}
            body.append([side, *(needs.get(name) or "-" for name in names)])
        titles = [SYSTEMS.get(name, "compute capabilities") for name in names]
        return Table([self.down, *titles], body)

    def pairs_table(self) -> Table:
        heads, body = self.values(1), []
        for side in self.values(0):
            line = [side]
            for head in heads:
                square = self.squares.get((side, head))
                label = square.label if square else ""
                line.append(Strong(label) if square and square.word == Outcome.FAIL else label)
            body.append(line)
        return Table([f"{self.down} \\ {self.across}", *heads], body)


def beside_links(rows: Sequence[Row]) -> list[Row]:
    """A cell's rows, but for its `link` rows and the `env` rows that are there only for those."""
    setups = {row.variant.setup for row in rows if row.route == LINK}
    if not setups:
        return list(rows)
    others = [row for row in rows if row.route != LINK]
    for row in others:
        if row.route != ENV or row.execution or row.outcome == Outcome.PASS:
            setups.discard(row.variant.setup)
    return [row for row in others if row.variant.setup not in setups]


class Links:
    """Takes rows one cell at a time."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, ...], _Group] = {}

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.route == LINK and not row.out_of_date:
                own = [one for one in rows if one.route == ENV and one.variant == row.variant]
                self._add(row, own[0] if own and row.blocked_by else row)

    def _add(self, row: Row, cause: Row) -> None:
        """`cause` is the row that says why this one ended as it did."""
        versions = {}
        for axis in sorted(filter(is_package, row.axes), key=lambda axis: axis != "torch"):
            value = row.axes[axis]
            # An axis with labels has several builds of one release.
            versions[axis] = value if "+" in value else without_label(row.packages.get(axis, value))
        down, *across = versions or {"packages": "as locked"}
        words = [row.axes.get("platform", ""), f"Python {row.axes.get('python', '')}"]
        for axis, value in row.axes.items():
            is_usual = axis in FIXED and value in ("pypi", "default")
            if not (is_usual or axis in ("platform", "python", *versions)):
                words.append(f"{axis} {value}")
        if row.origin and row.origin.packages:
            words.append(f"with {' and '.join(row.origin.packages)}")
        key = (down, " + ".join(across), ", ".join(words))
        group = self._groups.setdefault(key, _Group(key[2], *key[:2]))
        place = versions.get(down, "as locked"), " + ".join(versions[axis] for axis in across)
        missing = dict.fromkeys("".join(found) for found in _MISSING.findall(row.log))
        text = cause.cause or (f"It needs {needs_text(row.needs)}." if row.needs else "")
        # Here a star is for a lifted pin, and not for a known failure.
        needs, said = row.needs or {}, word(cause).rstrip("*")
        is_incomplete = said == LINKS and bool(unusual_libraries(needs))
        label = said + "*" * bool(row.lifted) + "†" * is_incomplete
        versions["platform"] = words[0]
        group.squares[place] = _Square(*place, said, label, text, needs, list(missing), versions)

    def _sorted(self) -> list[_Group]:
        """What each release needs comes first, and then the pairs."""
        groups = [group for _, group in sorted(self._groups.items()) if group.values(0)]
        return sorted(groups, key=lambda group: bool(group.across))

    def markdown(self) -> str:
        parts = ["# What the binaries say", INTRO]
        for group in self._sorted():
            parts.append(f"## {escape(group.title)}")
            if group.across:
                parts.append(group.pairs_table().as_markdown())
                continue
            parts.append(group.needs_table().as_markdown())
            failures = [one.text for one in group.squares.values() if one.word == Outcome.FAIL]
            parts += [f"- {escape(text)}" for text in failures]
        return "\n\n".join(parts) + "\n"

    def data(self) -> dict[str, object]:
        groups = []
        for group in self._sorted():
            squares = sorted(group.squares.values(), key=_square_order)
            shown = {"title": group.title, "sides": group.values(0), "heads": group.values(1)}
            needs = None if group.across else group.needs_table()
            groups.append({**vars(group), **shown, "squares": squares, "needs": needs})
        return {"intro": INTRO, "good": LINKS, "groups": groups}


def _square_order(square: _Square) -> list[object]:
    return [version_order(square.side), version_order(square.head)]
