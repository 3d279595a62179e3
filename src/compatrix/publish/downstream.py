"""A sweep of dependents in words: for a terminal, a pull request and the site."""

from compatrix.model.words import counted
from compatrix.publish.table import Strong, Table, escape
from compatrix.publish.words import some
from compatrix.results.sweeps import Entry, Reach, Status, Sweep

_HEAD = ("dependent", "status", "evidence", "bound", "cause")
_MAX_CAUSE = 200
_MAX_NAMES = 12
#: GitHub takes 65,536 characters in a comment.
_MAX_MARKDOWN_LINES = 120


def title(sweep: Sweep) -> str:
    source = f" ({sweep.new_from})" if sweep.new_from else ""
    return f"{sweep.package} {sweep.old} → {sweep.new}{source}"


def sentence(sweep: Sweep) -> str:
    counts = []
    for status in Status:
        if sweep.having(status) or status is Status.BROKEN:
            counts.append(f"{len(sweep.having(status))} {status}")
    releases, names = len(sweep.dependents), len({entry.name for entry in sweep.dependents})
    what = f"{counted(releases, 'release')} of {counted(names, 'dependent')}"
    return f"{title(sweep)}, over {what} ({setting(sweep)}): {', '.join(counts)}."


def setting(sweep: Sweep) -> str:
    axes = dict(sweep.axes)
    words = [axes.pop("source"), axes.pop("platform"), f"Python {axes.pop('python')}"]
    words += [f"{axis} {value}" for axis, value in axes.items() if value != "default"]
    return ", ".join(words)


def reach_lines(found: Reach) -> list[str]:
    """What was left out, so that no table is read as the whole ecosystem."""
    lines = []
    if found.of:
        more = f", and {found.named:,} that were named" if found.named else ""
        lines.append(
            f"The channels, as far as they could be reached, list "
            f"{counted(found.listed, 'dependent')} of {found.of} for this platform. "
            f"This sweep took {found.taken:,}, the most depended-on first{more}."
        )
    for reason, names in found.passed_over.items():
        lines.append(f"Passed over, as {reason}: {some(names, most=_MAX_NAMES)}.")
    if found.shard:
        lines.append(f"This is shard {found.shard} of them.")
    if found.out_of_time:
        lines.append("The time ran out before all had run. The same command goes on from there.")
    return lines


def why(entry: Entry) -> str:
    cause = entry.cause or ""
    if len(cause) > _MAX_CAUSE:
        cause = cause[: _MAX_CAUSE - 1] + "…"
    return f"through {entry.through}: {cause}" if entry.through else cause


def as_text(sweep: Sweep) -> str:
    parts = [_table(sweep, _in_order(sweep)).as_text()]
    causes = []
    for cause in sweep.causes:
        causes += [cause.cause, f"  breaks {some(cause.dependents, most=_MAX_NAMES)}"]
    parts.append("\n".join(causes))
    wrote = [f"Wrote {path}." for path in sweep.patches]
    if sweep.proposed and not wrote:
        wrote = [f"--write-patch writes {some(sweep.proposed, most=_MAX_NAMES)}."]
    parts.append("\n".join([*_notes(sweep), *wrote, *reach_lines(sweep.reach)]))
    return "\n\n".join(filter(None, [*parts, sentence(sweep)]))


def as_markdown(sweep: Sweep) -> str:
    parts = [
        f"### {escape(title(sweep))}",
        escape(sentence(sweep)),
        escape(" ".join(reach_lines(sweep.reach))),
    ]
    if sweep.causes:
        body = [(cause.cause, some(cause.dependents, most=_MAX_NAMES)) for cause in sweep.causes]
        parts.append(Table(("root cause", "breaks"), body).as_markdown())
    room = _MAX_MARKDOWN_LINES
    for status in Status:
        entries = sweep.having(status)
        if not entries:
            continue
        shown = entries if status is Status.BROKEN else entries[: max(room, 0)]
        room -= len(shown)
        table = _table(sweep, shown).as_markdown() if shown else ""
        if len(shown) < len(entries):
            table += f"\n\n{len(entries) - len(shown):,} of them are listed only by `--json`."
        is_open = status is Status.BROKEN
        parts.append(table if is_open else _folded(f"{len(entries):,} {status}", table))
    for name, text in sweep.proposed.items():
        # Indented, so that nothing in it can end the block.
        code = "".join(f"    {line}\n" for line in text.splitlines())
        parts.append(_folded(escape(name), code.rstrip()))
    notes = _notes(sweep)[:_MAX_MARKDOWN_LINES]
    if notes:
        parts.append(_folded("Notes", "\n".join(f"- {escape(note)}" for note in notes)))
    return "\n\n".join(filter(None, parts))


def as_data(sweep: Sweep) -> dict[str, object]:
    groups = []
    for status in filter(sweep.having, Status):
        lines = []
        for entry in sweep.having(status):
            remarks = " ".join([why(entry), *entry.notes]).strip()
            lines.append([entry.title, entry.evidence or "", _bound(sweep, entry), remarks])
        groups.append({"status": str(status), "lines": lines})
    return {
        "title": title(sweep),
        "time": sweep.time,
        "sentence": sentence(sweep),
        "notes": [*reach_lines(sweep.reach), *sweep.notes],
        "causes": [[one.cause, ", ".join(one.dependents)] for one in sweep.causes],
        "groups": groups,
        "patches": list(sweep.proposed.items()),
    }


def _bound(sweep: Sweep, entry: Entry) -> str:
    return f"{sweep.package}{entry.bound}" if entry.bound else ""


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _in_order(sweep: Sweep) -> list[Entry]:
    return [entry for status in Status for entry in sweep.having(status)]


def _table(sweep: Sweep, entries: list[Entry]) -> Table:
    body = []
    for entry in entries:
        status = Strong(entry.status) if entry.status is Status.BROKEN else str(entry.status)
        body.append((entry.title, status, entry.evidence or "", _bound(sweep, entry), why(entry)))
    return Table(_HEAD, body)


def _notes(sweep: Sweep) -> list[str]:
    notes = []
    for entry in _in_order(sweep):
        notes += [f"{entry.title}: {note}" for note in entry.notes]
    return [*notes, *sweep.notes]
