"""The reporter's stack, from what the report states and what the index had on its date.

Only index pages and metadata are read. Solving could build a package that a stranger named.
"""

import datetime
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from compatrix.answers.repro import prose
from compatrix.answers.repro.code import Script
from compatrix.answers.repro.prose import Block
from compatrix.answers.repro.report import Report
from compatrix.answers.repro.scripts import joined
from compatrix.config.environments.listings import read_entry
from compatrix.envs.versions import in_range
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.names import WELL_KNOWN, package_name
from compatrix.sources import distinfo
from compatrix.sources.pypi.index import File, Index
from compatrix.sources.pypi.settings import read_settings
from compatrix.sources.pypi.tags import installable, wheel_for
from compatrix.system import machine

_VERSION = (
    r"v?(?P<version>\d{1,9}(?:\.\d{1,9})+(?:\.?(?:a|b|rc|dev|post)\d{1,20})?"
    r"(?:\+[a-z\d]{1,50}(?:\.[a-z\d]{1,50})*)?)(?!\d|\.\d)(?P<series>\.[x*])?"
)
_ALIASES = {"np": "numpy", "pd": "pandas", "ort": "onnxruntime", "onnxruntime-gpu": "onnxruntime"}
#: numpy's and scipy's forms ask for printed versions, which come without their names.
_BARE_FIELD = re.compile(r"(?i)((scipy/)?numpy(/| and )python|python and numpy) version.*\n")
_DATED = re.compile(
    r"(?im)(?:^|\b(?:opened|reported|filed|created|date|posted|description)\b[^\d\n]{0,40}?)"
    r"(20\d\d-\d\d-\d\d|\b[a-z]{3,9} \d\d?,? 20\d\d|\d\d? [a-z]{3,9},? 20\d\d)"
)
#: Where a version is given. The first is believed most.
_LISTING, _FIELD, _PROSE = range(3)
#: Used by a package that does not declare them, and never imported by the script.
_IMPLIED = {
    # Before Python 3.12 every environment had setuptools, and torch 1.10 cannot import without it.
    r"\btorch\b": ("numpy", "setuptools"),
    r"torch\.onnx|from torch import .*onnx": ("onnx",),
    r"@(onnxscript\.)?script\b": ("onnxruntime",),
    r"dynamo\s*=\s*True|dynamo_export": ("onnxscript",),
    r"onnxruntime(\.| import .*)(quantization|tools|transformers)": ("onnx",),
    r"\b(lambdify|networkx)\b": ("numpy",),
    r"pyarrow[]'\"]|_parquet\(": ("pyarrow",),
}
#: A release's wheels and its companions' releases arrive over some days.
_SETTLING = datetime.timedelta(days=7)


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
    return _believed(mention for _, mention in _mentions(blocks, modules))


def two_environments(
    blocks: Sequence[Block], writer: Script, reader: Script
) -> tuple[Versions, Versions] | None:
    """The writer's versions and the reader's, if the report gives a package one for each."""
    for_writer, for_reader = [], []
    for position, mention in _mentions(blocks, [*writer.modules, *reader.modules]):
        if position in (writer.blocks[0] - 1, *writer.blocks):
            for_writer.append(mention)
        else:
            for_reader.append(mention)
    written, read = _believed(for_writer), _believed(for_reader)
    if all(written[name].value == read[name].value for name in written.keys() & read.keys()):
        return None
    return read | written, written | read


def _believed(mentions: Iterable[_Mention]) -> dict[str, Stated]:
    stated: dict[str, Stated] = {}
    best: dict[str, _Mention] = {}
    newest_first = sorted(mentions, key=lambda one: Version(one.value), reverse=True)
    for mention in sorted(newest_first, key=lambda one: one.rank):
        first = best.setdefault(mention.name, mention)
        stated.setdefault(first.name, Stated(first.value))
        if mention.rank == first.rank and mention.value.split("+")[0] != first.value.split("+")[0]:
            stated[first.name] = Stated(first.value, f"the report also names {mention.value}")
    return stated


def _mentions(blocks: Sequence[Block], modules: Collection[str]) -> Iterator[tuple[int, _Mention]]:
    """Each with the position of its block."""
    known = {*WELL_KNOWN.values(), *map(package_name, modules), "python"}
    for position, block in enumerate(blocks):
        if block.wanted:
            continue
        text = block.text
        for following in blocks[position + 1 : position + 2]:
            if following.wanted:
                text = text.rstrip().removesuffix(following.caption)
        for mention in (*_listed(text, known), *_written(text, known), *_in_bare_field(block)):
            yield position, mention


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
        if match["label"] or ":" in match["gap"] or "|" in match["gap"]:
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
    packages = [name for name in ("scipy", "numpy") if name in heading[0].lower()]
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


@dataclass(frozen=True)
class Corrections:
    """What the user knows better than the report."""

    script: int | None
    date: datetime.date | None
    versions: Mapping[str, str]
    #: `bug-output`, `bug-exit-code` and `ok-exit-code`.
    header: Mapping[str, object]


@dataclass
class Stack:
    """The reporter's cell and today's, as axis values."""

    reported: dict[str, str] = field(default_factory=dict)
    today: dict[str, str] = field(default_factory=dict)
    #: The packages that the script imports, with the newest release of each.
    imported: dict[str, str] = field(default_factory=dict)
    #: Why a value of the reporter's cell is a guess.
    guessed: dict[str, str] = field(default_factory=dict)
    #: Releases of onnx to fall back on, newest first, if ONNX Runtime refuses a later one's models.
    earlier_onnx: list[str] = field(default_factory=list)
    #: For a subject with no stated version, the last release of the series before the guessed one.
    second_guess: dict[str, str] = field(default_factory=dict)

    @property
    def subjects(self) -> list[str]:
        """The packages that the report may be about. Beside another, numpy is only a tool."""
        return [name for name in self.imported if name != "numpy"] or list(self.imported)

    @property
    def is_sure(self) -> bool:
        """Whether the report leaves no doubt of the version of one of those."""
        return any(name not in self.guessed for name in self.subjects)


def stacks_of(report: Report, given: Corrections) -> tuple[Script, Stack, Stack | None]:
    """The script, its stack, and its writer's stack if that is another."""
    index = Index(read_settings(Path.cwd(), (), own_cache=False))
    script, writer = report.script, report.script.writer
    given = replace(given, date=given.date or stated_date(report.blocks))
    if writer:
        both = two_environments(report.blocks, writer, script)
        if both:
            # --axis corrects the reader's versions.
            maker = _rebuild(index, writer, both[0], replace(given, versions={}), report.seen)
            return script, _rebuild(index, script, both[1], given, report.seen), maker
        script = joined(writer, script)
    stated = stated_versions(report.blocks, script.modules)
    return script, _rebuild(index, script, stated, given, report.seen), None


def _rebuild(
    index: Index, script: Script, stated: Versions, given: Corrections, seen: str
) -> Stack:
    versions = dict(stated)
    for name, value in given.versions.items():
        versions[name] = Stated(value)
        if value in axes.SYMBOLS:
            del versions[name]
    stack, today = Stack(), datetime.datetime.now(datetime.UTC).date()
    for name in _imported(script, [*versions, *given.versions]):
        stack.imported[name] = _newest(index, name, "latest", None) or "0"
    added = filter(axes.is_package, given.versions)
    names = list(dict.fromkeys([*stack.imported, *added, *_implied(script, seen)]))
    for name in names:
        if not index.releases(name):
            raise InputError(f"the script needs {name}, and the index has no such package")
    names += _stated_dependencies(index, names, versions, given.date)
    day = min(_day(index, stack, names, versions, given.date) or today, today)
    stack.reported = {"python": _python(index, stack, versions, day), "as-of": str(day)}
    running = sys.version_info.minor
    if "python" not in stack.guessed:
        # On an earlier Python than the reporter's, a bug that needs theirs would seem fixed.
        running = max(running, Version(stack.reported["python"]).minor)
    stack.today = {"python": _python_for(index, stack.imported, running), "as-of": str(today)}
    for name in names:
        stack.reported[name] = _value(index, stack, name, versions.get(name), day)
        # The newest numpy would conflict with a package that caps it.
        stack.today[name] = "latest" if name in stack.imported and name != "numpy" else "auto"
        series = in_range(index.releases(name), axes.Range("", "minor"), str(day))
        if name in stack.subjects and name not in versions and len(series) > 1:
            stack.second_guess[name] = series[-2]
    if "onnx" in names and "torch" in names:
        # The default exporter has come to need it.
        stack.today.setdefault("onnxscript", "auto")
    if "onnx" in names and "onnxruntime" in names:
        stack.earlier_onnx = in_range(index.releases("onnx"), axes.Range("", "minor"), None)[::-1]
    return stack


def _imported(script: Script, named: Collection[str]) -> Iterator[str]:
    for module in script.modules:
        name = WELL_KNOWN.get(module, package_name(module))
        # Any other may be the reporter's own file, and a package of that name anybody's.
        if module in (*WELL_KNOWN, "matplotlib", "pyarrow") or name in named:
            yield name


def _implied(script: Script, seen: str) -> Iterator[str]:
    lacked = re.findall(r"No module named '?(\w+)(?![\w.])", seen)
    for pattern, needs in _IMPLIED.items():
        if re.search(pattern, script.source):
            yield from (name for name in needs if name not in lacked)


def _stated_dependencies(
    index: Index, names: list[str], versions: Versions, date: Day
) -> list[str]:
    """The stated packages that the script's own depend on. A long listing holds many others."""
    pending, seen = list(names), {*names, "python"}
    while pending and versions.keys() - seen:
        name = pending.pop()
        version = _newest(index, name, versions.get(name, Stated("auto")).value, date)
        version = version or _newest(index, name, "auto", date) or "0"
        python = _python_for(index, {name: version}, sys.version_info.minor)
        wheel = wheel_for(_files(index, name, version), machine.subdir(), python)
        for needed in distinfo.dependencies(index.metadata(wheel)) if wheel else ():
            # torch pins its GPU libraries exactly, and they depend on the reporter's build.
            gpu = needed.name.startswith(("nvidia-", "cuda-", "triton"))
            if needed.name not in seen and "extra" not in needed.marker and not gpu:
                seen.add(needed.name)
                pending.append(needed.name)
    return sorted(seen.intersection(versions) - {*names, "python"})


def _day(index: Index, stack: Stack, names: list[str], versions: Versions, date: Day) -> Day:
    """The report's date, unless a version that it states came out later."""
    days = []
    for name in versions.keys() & names:
        for first in _fitting(index, name, versions[name].value, None)[:1]:
            dates = filter(None, (file.published for file in _files(index, name, first)))
            days += [time.date() for time in sorted(dates)[:1]]
    if date and all(day <= date for day in days):
        return date
    if not days:
        stack.guessed["as-of"] = "the report has no date"
        return None
    stack.guessed["as-of"] = "a week after the newest release that the report names"
    return max(days) + _SETTLING


def _python(index: Index, stack: Stack, versions: Versions, day: datetime.date) -> str:
    stated = versions.get("python")
    if stated and stated.value.startswith("3.") and Version(stated.value).minor >= 8:
        return f"3.{Version(stated.value).minor}"
    if stated:
        stack.guessed["python"] = f"the report's {stated.value} is too old for compatrix"
        return "3.8"
    stack.guessed["python"] = "not stated"
    releases = {}
    for name in stack.imported:
        version = _newest(index, name, versions.get(name, Stated("latest")).value, day)
        if version and (name in versions or name in stack.subjects):
            releases[name] = version
    # 3.N came out in October of 2011 + N, and wheels for it take up to a year to follow.
    likeliest = (day - datetime.timedelta(days=304)).year - 2012
    return _python_for(index, releases, max(8, min(likeliest, sys.version_info.minor)))


def _python_for(index: Index, versions: Mapping[str, str], likeliest: int) -> str:
    """That Python, or the first later or else earlier one for which the releases have wheels."""
    releases = [_files(index, name, version) for name, version in versions.items()]
    for minor in (*range(likeliest, likeliest + 5), *range(likeliest - 1, 7, -1)):
        if all(installable(files, machine.subdir(), f"3.{minor}") for files in releases):
            return f"3.{minor}"
    return f"3.{likeliest}"


def _value(index: Index, stack: Stack, name: str, stated: Stated | None, day: datetime.date) -> str:
    if stated is None:
        stack.guessed[name] = f"not stated, so as on {day}"
        return "auto"
    versions = _fitting(index, name, stated.value, day)
    if not versions:
        stack.guessed[name] = f"the index has no {stated.value}, so the newest on {day}"
        return "latest"
    if stated.doubt or len(versions) > 1:
        stack.guessed[name] = stated.doubt or f"the newest {stated.value}.x on {day}"
    return versions[-1]


def _fitting(index: Index, name: str, value: str, day: Day) -> list[str]:
    """The releases that a value can mean. An exact one may be yanked, or later than the day."""
    value = value.partition("+")[0]
    if value not in axes.SYMBOLS and not axes.is_series(value):
        exists = any(release.version == Version(value) for release in index.releases(name))
        return [value] if exists else []
    wanted = axes.Range(axes.as_specifier(value), "release")
    return in_range(index.releases(name), wanted, str(day) if day else None)


def _files(index: Index, name: str, version: str) -> list[File]:
    return [file for file in index.files(name) if file.version == Version(version)]


def _newest(index: Index, name: str, value: str, day: Day) -> str | None:
    return max(_fitting(index, name, value, day), key=Version, default=None)
