"""The versions and the date that a report states."""

import datetime
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatrix.answers.repro import prose
from compatrix.answers.repro.blocks import Block
from compatrix.answers.repro.code import Script
from compatrix.config.environments.listings import read_entry
from compatrix.model import axes
from compatrix.model.names import WELL_KNOWN, package_name

_VERSION = (
    r"v?(?P<version>\d{1,9}(?:\.\d{1,9})+(?:\.?(?:a|b|rc|dev|post)\d{1,20})?"
    r"(?:\+[a-z\d]{1,50}(?:\.[a-z\d]{1,50})*)?)(?!\d|\.\d)(?P<series>\.[x*])?"
)
_ALIASES = {"np": "numpy", "pd": "pandas", "ort": "onnxruntime", "onnxruntime-gpu": "onnxruntime"}
#: numpy's and scipy's forms ask for printed versions, which come without their names.
_BARE_FIELD = re.compile(
    r"(?i)(((scipy/)?numpy(/| and )python|python and numpy) version|# runtime information).*\n"
)
_DATED = re.compile(
    r"(?im)(?:^|\b(?:opened|reported|filed|created|date|posted|description)\b[^\d\n]{0,40}?)"
    r"(20\d\d-\d\d-\d\d|\b[a-z]{3,9} \d\d?,? 20\d\d|\d\d? [a-z]{3,9},? 20\d\d)"
)
#: Where a version is given. The first is believed most.
_LISTING, _FIELD, _PROSE = range(3)


@dataclass(frozen=True)
class _Mention:
    name: str
    value: str
    rank: int


@dataclass(frozen=True)
class Stated:
    #: An axis value: `1.14` in prose stands for the newest 1.14.x of the report's day.
    value: str
    #: Why it may not be what the reporter had.
    doubt: str = ""


Versions = Mapping[str, Stated]
Day = datetime.date | None


def stated_versions(blocks: Sequence[Block], modules: Collection[str]) -> dict[str, Stated]:
    """Without those that are said to work, or are asked for."""
    stated: dict[str, Stated] = {}
    best: dict[str, _Mention] = {}
    mentions = _mentions(blocks, modules)
    newest_first = sorted(mentions, key=lambda one: Version(one.value), reverse=True)
    for mention in sorted(newest_first, key=lambda one: one.rank):
        first = best.setdefault(mention.name, mention)
        stated.setdefault(first.name, Stated(first.value))
        if mention.rank == first.rank and mention.value.split("+")[0] != first.value.split("+")[0]:
            stated[first.name] = Stated(first.value, f"the report also names {mention.value}")
    return stated


def two_environments(
    blocks: Sequence[Block], writer: Script, reader: Script
) -> tuple[Versions, Versions] | None:
    """The writer's versions and the reader's, if the report gives a package one for each."""
    modules = [*writer.modules, *reader.modules]
    start, end = max(writer.blocks[0] - 1, 0), writer.blocks[-1] + 1
    written = stated_versions(blocks[start:end], modules)
    read = stated_versions([*blocks[:start], *blocks[end:]], modules)
    if all(written[name].value == read[name].value for name in written.keys() & read.keys()):
        return None
    return read | written, written | read


def _mentions(blocks: Sequence[Block], modules: Collection[str]) -> Iterator[_Mention]:
    known = {*WELL_KNOWN.values(), *map(package_name, modules), "python"}
    for position, block in enumerate(blocks):
        if block.wanted:
            continue
        text = block.text
        for following in blocks[position + 1 : position + 2]:
            if following.wanted:
                text = text.rstrip().removesuffix(following.caption)
        yield from (*_listed(text, known), *_written(text, known), *_in_bare_field(block))


def _name(spelling: str) -> str:
    return _ALIASES.get(package_name(spelling), package_name(spelling))


def _listed(text: str, known: Collection[str]) -> Iterator[_Mention]:
    entries = list(filter(None, map(read_entry, text.split("\n"))))
    # One line in columns may be prose, such as "Ubuntu 22.04". Several beside a known name are not.
    is_table = len(entries) > 2 and any(entry.name in known for entry in entries)
    for entry in entries:
        if is_table or not entry.tabular:
            yield _Mention(_name(entry.name), axes.exact(entry.version), _LISTING)


def _written(text: str, known: Collection[str]) -> Iterator[_Mention]:
    # Markup, a form's example, and IPython's prompt.
    text = re.sub(r"(?m)(?<!\d\.)\*|[`\"']|\(\*?e\.g.{0,60}?\)|^Out\[\d+\]: ", "", text)
    text = re.sub(r"(?i)onnx runtime", "onnxruntime", re.sub(r"[ \t]+", " ", text))
    # "lib 1.1 to 1.2" and "lib 1.1/1.2" name two releases of it.
    text = re.sub(r"\b([\w-]{1,40}) (\d+\.[\d.]+)(?: to |/| -> )(?=\d+\.)", r"\1 \2 or \1 ", text)
    spellings = sorted({*known, *_ALIASES, "pytorch"}, key=len, reverse=True)
    names = "|".join(spellings).replace("-", "[-_]")
    # "CUDA used to build PyTorch: 12.6" is no version of torch.
    pattern = re.compile(
        rf"(?i)(?<![\w/.-])(?<!used to build )(?P<name>{names})"
        r"(?P<label>(?:\.__version__\)?| \(?version(?: or commit id)?):?\s*)?"
        rf"(?P<gap>[ |]*(?:={{1,2}}|:|-|is)?[ |]*){_VERSION}"
    )
    for match in pattern.finditer(text):
        before = text[max(0, match.start() - 100) : match.start()].rpartition("\n")[2]
        after = text[match.end() : match.end() + 60].partition("\n")[0]
        # The mark finds the clause that holds the version.
        clause = next(one for one in prose.clauses(f"{before}\0{after}") if "\0" in one.text)
        version = str(Version(match["version"]))
        if "==" in match["gap"] and not match["series"]:
            version = axes.exact(version)
        if re.search(r"[:|]", match[0]) or (match["label"] and not clause.wanted):
            yield _Mention(_name(match["name"]), version, _FIELD)
        elif not clause.wanted:
            yield _Mention(_name(match["name"]), version, _PROSE)


def _in_bare_field(block: Block) -> Iterator[_Mention]:
    text = f"{block.caption}\n{block.text}"
    heading = _BARE_FIELD.search(text)
    if not heading:
        return
    field = text[heading.end() :].strip().partition("\n#")[0]
    # The command that printed them, or a remark, may come first.
    words = re.search(r"(?ms)^\d+\.\d+\.\d.*", field)
    packages = ["scipy", "numpy"] if "scipy" in heading[0].lower() else ["numpy"]
    for name, word in zip(packages, words[0].split() if words else [], strict=False):
        version = re.fullmatch(_VERSION, word)
        if not version or word.startswith("3."):
            break
        yield _Mention(name, version["version"], _FIELD)
    python = re.search(r"(?<![\w.])3\.(\d\d?)\.\d+|major=3, minor=(\d\d?)", field)
    if python:
        yield _Mention("python", f"3.{python[1] or python[2]}", _FIELD)


def stated_date(blocks: Sequence[Block]) -> datetime.date | None:
    """From a line such as "opened on Jun 17, 2024"."""
    for written in _DATED.findall("\n".join(block.text for block in blocks if not block.fenced)):
        for form in ("%Y-%m-%d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y"):
            try:
                return datetime.datetime.strptime(written.replace(",", ""), form).date()
            except ValueError:
                continue
    return None
