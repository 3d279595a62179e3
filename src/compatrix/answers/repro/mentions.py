"""Each place where a report gives a version, and how much it counts."""

import enum
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatrix.answers.repro.blocks import Block
from compatrix.answers.repro.wording import says_it_works
from compatrix.config.environments.listings import read_entry
from compatrix.model import axes
from compatrix.model.names import WELL_KNOWN, package_name

_VERSION = (
    r"v?(?P<version>\d+\.\d+(?:\.\d+)*(?:\.?(?:a|b|rc|dev|post)\d+)*(?:\+[\w.]*\w)?)(?!\d|\.\d)"
    r"(?P<series>\.[x*])?"
)
_ALIASES = {
    "np": "numpy",
    "ort": "onnxruntime",
    "onnx-runtime": "onnxruntime",
    "onnxruntime-gpu": "onnxruntime",
}
_EXAMPLE = re.compile(r"\(\*?(e\.g|\. ).{0,60}?\)")
#: A version that a report asks for is not the one that it has.
_ASKING = re.compile(
    r"(?i)\b(pin|pinning|hold|cap|restrict|revert\w*|roll\w* back|(go|going) back"
    r"|(please|should|must) (use|require|install|add|set|limit))\b"
)
_CLAUSE_END = re.compile(r"\n|[.,;] | (?:but|and|whereas|while|yet) | now (?!works|passes)")
#: numpy's and scipy's forms ask for printed versions, which come without their names.
_BARE_FIELD = re.compile(r"(?i)((scipy/)?numpy(/| and )python|python and numpy) version.*\n")


class Rank(enum.IntEnum):
    """The first is believed most."""

    LISTING = 0
    FIELD = 1
    PROSE = 2
    PATH = 3


@dataclass(frozen=True)
class Mention:
    name: str
    #: An axis value: `1.14` in prose stands for the newest 1.14.x of the report's day.
    value: str
    rank: Rank
    #: The position of its block.
    position: int
    #: The words around it.
    clause: str = ""


def find_mentions(blocks: Sequence[Block], modules: Collection[str]) -> list[Mention]:
    """Without the versions that are said to work, or are asked for."""
    known = {*WELL_KNOWN.values(), *map(package_name, modules), "python"}
    mentions: list[Mention] = []
    for position, block in enumerate(blocks):
        if _is_another_version(block.caption):
            continue
        mentions += _listed(block, position, known)
        mentions += _written(block, position, known)
        mentions += _in_bare_field(block, position)
        for minor in re.findall(r"[/\\]lib[/\\]python(3\.\d+)[/\\]", block.text)[:1]:
            mentions.append(Mention("python", minor, Rank.PATH, position))
    return mentions


def _is_another_version(clause: str) -> bool:
    return says_it_works(clause) or bool(_ASKING.search(clause))


def _name(spelling: str) -> str:
    name = package_name(spelling)
    return _ALIASES.get(name, name)


def _listed(block: Block, position: int, known: Collection[str]) -> Iterator[Mention]:
    entries = list(filter(None, map(read_entry, block.text.split("\n"))))
    # One line in columns may be prose, such as "Ubuntu 22.04". Several beside a known name are not.
    is_table = len(entries) > 2 and any(entry.name in known for entry in entries)
    for entry in entries:
        if is_table or not entry.tabular:
            yield Mention(_name(entry.name), axes.exact(entry.version), Rank.LISTING, position)
        elif entry.name in known:
            yield Mention(_name(entry.name), entry.version, Rank.FIELD, position)


def _written(block: Block, position: int, known: Collection[str]) -> Iterator[Mention]:
    text = _plain(block.text)
    for match in _pattern(known).finditer(text):
        if "\n" in match["gap"] and not match["label"]:
            continue
        try:
            version = str(Version(match["version"]))
        except ValueError:
            continue
        before = _CLAUSE_END.split(text[max(0, match.start() - 80) : match.start()])[-1]
        after = _CLAUSE_END.split(text[match.end() : match.end() + 40])[0]
        clause = f"{before} {after}"
        if not match["label"] and (says_it_works(clause) or _ASKING.search(before)):
            continue
        if "==" in match["gap"] and not match["series"]:
            version = axes.exact(version)
        rank = Rank.FIELD if match["label"] or ":" in match["gap"] else Rank.PROSE
        yield Mention(_name(match["name"]), version, rank, position, clause)


def _plain(text: str) -> str:
    text = re.sub(r"(?<!\d\.)\*|[`\"']", "", text)
    text = re.sub(r"(?i)onnx runtime", "onnxruntime", text)
    text = re.sub(r"[ \t]+", " ", _EXAMPLE.sub("", text))
    # What `pip show` prints, and what IPython does.
    text = re.sub(r"(?m)^Name: (\S+)\nVersion:", r"\1 version:", text)
    return re.sub(r"(?m)^Out\[\d+\]: ", "", text)


def _pattern(known: Collection[str]) -> re.Pattern[str]:
    spellings = sorted({*known, *_ALIASES, "pytorch"}, key=len, reverse=True)
    names = "|".join(name.replace("-", "[-_]") for name in spellings)
    return re.compile(
        # "CUDA used to build PyTorch: 12.6" is no version of torch.
        rf"(?i)(?<![\w/.-])(?<!used to build )(?P<name>{names})"
        r"(?P<label>\.__version__\)?| (?:version|release)(?: or commit id)?)?"
        rf"(?P<gap>[ \t|]*(?:={{1,2}}|:|-|is)?[ \t|]*|(?<=[nd_)]):?[ \t]*\n\s*){_VERSION}"
    )


def _in_bare_field(block: Block, position: int) -> Iterator[Mention]:
    text = f"{block.caption}\n{block.text}"
    heading = _BARE_FIELD.search(text)
    if not heading:
        return
    field = text[heading.end() :].strip().partition("\n#")[0]
    # The command that printed them, or a remark, may come first.
    start = re.search(r"(?m)^\d+\.\d+\.\d", field)
    field = field[start.start() :] if start else field
    packages = [name for name in ("scipy", "numpy") if name in heading[0].lower()]
    for name, word in zip(packages, field.split(), strict=False):
        version = re.fullmatch(_VERSION, word)
        if not version or word.startswith("3."):
            break
        yield Mention(name, version["version"], Rank.FIELD, position)
    python = re.search(r"(?<![\w.])3\.(\d+)\.\d+|major=3, minor=(\d+)", field)
    if python:
        yield Mention("python", f"3.{python[1] or python[2]}", Rank.FIELD, position)
