"""The versions and the date that a report states."""

import datetime
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatrix.answers.repro.blocks import Block
from compatrix.config.environments.listings import read_entry
from compatrix.model import axes
from compatrix.model.names import WELL_KNOWN, package_name

_VERSION = r"v?(\d+\.\d+(?:\.\d+)*(?:\.?(?:a|b|rc|dev|post)\d+)*(?:\+[\w.]*\w)?)(?!\d|\.\d)"
_ALIASES = {"ort": "onnxruntime", "onnx-runtime": "onnxruntime", "onnxruntime-gpu": "onnxruntime"}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DATES = (
    re.compile(r"(?<![\w.-])(?P<year>20\d\d)[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?!\d)"),
    re.compile(rf"(?i)\b{_MONTH} (?P<day>\d\d?),? (?P<year>20\d\d)\b"),
    re.compile(rf"(?i)\b(?P<day>\d\d?) {_MONTH},? (?P<year>20\d\d)\b"),
)
_DATED = re.compile(r"(?i)\b(opened|reported|filed|created\w*|date|posted|description|commented)\b")
_EXAMPLE = re.compile(r"\(\*?(e\.g|\. ).{0,60}?\)")
_HEALTHY = re.compile(r"(?i)\b(works?|worked|working|fine|pass(es|ed)|fixed|ok|downgrad\w+)\b")
_NEGATED = re.compile(r"(?i)\b(not|no longer|never|stopped)\b|n't")


@dataclass(frozen=True)
class Stated:
    #: An axis value: `1.14` in prose stands for the newest 1.14.x of the report's day.
    value: str
    #: Why it may not be what the reporter had.
    doubt: str = ""


def stated_versions(blocks: Sequence[Block], modules: Collection[str]) -> dict[str, Stated]:
    """A listing is believed before a form's field, and that before a mention in passing."""
    known = {*WELL_KNOWN.values(), *map(package_name, modules), "python"}
    ranked: dict[str, list[tuple[int, str]]] = {}
    for block in blocks:
        for rank, name, value in (*_listed(block, known), *_mentioned(block, known)):
            ranked.setdefault(_ALIASES.get(name, name), []).append((rank, value))
    found = {}
    for name, mentions in ranked.items():
        best = min(rank for rank, _ in mentions)
        values = list(dict.fromkeys(value for rank, value in mentions if rank == best))
        others = [value for value in values if value.split("+")[0] != values[0].split("+")[0]]
        doubt = f"the report also names {', '.join(others[:3])}" if others else ""
        found[name] = Stated(values[0], doubt)
    return found


def _listed(block: Block, known: Collection[str]) -> Iterator[tuple[int, str, str]]:
    entries = [entry for line in block.text.split("\n") if (entry := read_entry(line))]
    # One line in columns may be prose, such as "Ubuntu 22.04". Several beside a known name are not.
    table = len(entries) > 2 and any(entry.name in known for entry in entries)
    for entry in entries:
        if entry.name in known or table or not entry.tabular:
            loose = entry.tabular and not table
            yield int(loose), entry.name, entry.version if loose else axes.exact(entry.version)


def _mentioned(block: Block, known: Collection[str]) -> Iterator[tuple[int, str, str]]:
    spellings = sorted({*known, *_ALIASES, "pytorch"}, key=len, reverse=True)
    names = "|".join(name.replace("-", "[-_]") for name in spellings)
    pattern = re.compile(
        # "CUDA used to build PyTorch: 12.6" is no version of torch.
        rf"(?i)(?<![\w/.-])(?<!used to build )({names})"
        r"(\.__version__| (?:version|release)(?: or commit id)?)?"
        rf"([ \t|]*(?:={{1,2}}|:|-|is)?[ \t|]*|(?<=[nd]):?[ \t]*\n\s*){_VERSION}"
    )
    text = re.sub(r"(?i)onnx runtime", "onnxruntime", re.sub(r"[*`\"']", "", block.text))
    text = re.sub(r"[ \t]+", " ", _EXAMPLE.sub("", text))
    # What `pip show` prints.
    text = re.sub(r"(?m)^Name: (\S+)\nVersion:", r"\1 version:", text)
    for match in pattern.finditer(text):
        try:
            version = str(Version(match[4]))
        except ValueError:
            continue
        if "\n" in match[3] and not match[2]:
            continue
        before = re.split(r"\n|[.,;] | but ", text[max(0, match.start() - 80) : match.start()])[-1]
        after = re.split(r"\n|[.,;] | but | and ", text[match.end() : match.end() + 40])[0]
        clause = f"{before} {after}"
        if match[2] or not _HEALTHY.search(clause) or _NEGATED.search(clause):
            value = axes.exact(version) if "==" in match[3] else version
            yield 1 if match[2] or ":" in match[3] else 2, package_name(match[1]), value


def stated_date(blocks: Sequence[Block]) -> datetime.date | None:
    """From a line such as "opened on Jun 17, 2024". Python's build date is not the report's."""
    for line in (line for b in blocks if not b.fenced for line in b.text.split("\n")):
        found = [match for pattern in _DATES if (match := pattern.search(line))]
        if found and (_DATED.search(line) or found[0][0] == line.strip()) and "uild" not in line:
            year, month, day = (found[0][part].lower() for part in ("year", "month", "day"))
            number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            try:
                return datetime.date(int(year), number, int(day))
            except ValueError:
                continue
    return None
