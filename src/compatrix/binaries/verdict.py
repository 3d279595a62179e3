"""Whether an environment's libraries link. Where that is in doubt, it is only a remark."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from compatrix.binaries import needs
from compatrix.binaries.gaps import KINDS, Gap, gaps_of
from compatrix.binaries.inventory import symbols_of
from compatrix.binaries.loader import File, Loader, Package, loaded_with
from compatrix.binaries.names import is_expected, is_nvidias
from compatrix.model.outcome import Outcome
from compatrix.model.result import Result

STAGE = "link"
_FOR_PYTHON = re.compile(r"\.cpython-(\d+)")
_TEST_DATA = {"test", "tests", "testdata", "test_data"}
_PREFIX_LIBRARIES = "../.."


@dataclass(frozen=True)
class Target:
    """What the libraries are to be loaded on."""

    platform: str
    python: str
    #: As the user names them.
    cards: Sequence[str] = ()
    #: The names of the libraries that the machine is known to have.
    libraries: Collection[str] = ()


def judge(packages: Sequence[Package], target: Target) -> Result:
    loader = Loader(packages)
    gaps = {file: gaps_of(file, loader, target.libraries) for file in loader.files}
    # A torch's symbols take 50 MB, and what was worked out from them is kept.
    symbols_of.cache_clear()
    by_package: dict[Package, list[File]] = defaultdict(list)
    for file in loader.files:
        by_package[file.package].append(file)
    classifier = _Classifier(gaps, target)
    for files in by_package.values():
        classifier.add(files)

    used = set(classifier.used)
    failures = sorted(classifier.failures, key=lambda gap: (gap.file not in used, *_urgency(gap)))
    lines = [f"libraries read: {len(loader.files):,}; none was run"]
    for gap in failures:
        lines += _gap_lines(gap)
    lines += [f"remark: {remark}" for remark in classifier.remarks]
    for package in packages:
        for path, reason in package.inventory.unjudged.items():
            lines.append(f"remark: {path} is not judged: {reason}")
    found = needs.of(packages, classifier.used, target.platform)
    lines += found.lines
    lacking = needs.lacking_cards(classifier.used, target.cards)
    damage = _damage(packages)
    log = "\n".join([*damage, *(one.text for one in lacking), *lines]) + "\n"
    result = Result(Outcome.PASS, STAGE, None, log, executed=True, reads={})
    if damage:
        cause = "; ".join(filter(None, [damage[0], _cause(failures, lacking)]))
        return replace(result, outcome=Outcome.ERROR, cause=cause)
    metrics: Counter[str] = Counter()
    for gap in failures:
        metrics[f"unmet/{gap.file.package.name}"] += len(gap.names)
    for one in lacking:
        metrics[f"no_code/{one.package.name}/{one.capability}"] = 1
    if metrics:
        result = replace(result, outcome=Outcome.FAIL, cause=_cause(failures, lacking))
    return replace(result, metrics=dict(metrics), needs=found.fields)


class _Classifier:
    """Tells the libraries that each package counts on from those that it can do without."""

    def __init__(self, gaps: dict[File, list[Gap]], target: Target) -> None:
        self._gaps, self._target = gaps, target
        self.used: list[File] = []
        self.failures: list[Gap] = []
        self.remarks: list[str] = []

    def add(self, files: Sequence[File]) -> None:
        """All the libraries of one package."""
        inner: set[File] = set()
        for file in files:
            inner |= set(file.dependencies) - {file}
        entries = []
        for file in files:
            if file not in inner and self._may_be_loaded(file):
                entries.append(file)
        # Python prefers a module that is built for its own version.
        preferred = {_FOR_PYTHON.split(file.path)[0] for file in entries}
        entries = [file for file in entries if not _is_shadowed(file, preferred)]
        families: dict[str, list[File]] = defaultdict(list)
        linking: dict[str, File] = {}
        gaps_of_entry = {entry: self._gaps_from(entry) for entry in entries}
        for entry in entries:
            families[entry.family].append(entry)
            if not gaps_of_entry[entry]:
                linking.setdefault(entry.family, entry)
        without_extras = set()
        for file in files:
            if not self._extras(file):
                without_extras.add(file)
        used: dict[File, None] = {}
        failures: dict[tuple[File, int], Gap] = {}
        for entry in entries:
            gaps, other = gaps_of_entry[entry], linking.get(entry.family)
            if gaps and other:
                self.remarks.append(
                    f"{gaps[0].text}, in {entry.path}; another build, {other.name}, links"
                )
                continue
            # Of a build for MPICH and one for Open MPI, the machine needs either.
            others = []
            for one in families[entry.family]:
                if one is not entry:
                    others.append(one)
            extras = self._extras(entry)
            is_a_choice = extras and any(self._extras(one) != extras for one in others)
            if is_a_choice or self._is_plug_in(entry, without_extras):
                self.remarks.append(f"{entry.path} looks optional, and needs {', '.join(extras)}")
                self.remarks += [f"{gap.text}, in {gap.file.path}" for gap in gaps]
                # A package that has a build for each release of FFmpeg is there to use one.
                gaps = [gap for gap in gaps if others and _is_between_packages(gap)]
            else:
                used |= dict.fromkeys(_own_part(entry))
            for gap in gaps:
                failures[gap.file, id(gap)] = gap
        self.used += used
        self.failures += failures.values()

    def _may_be_loaded(self, file: File) -> bool:
        """Not a plug-in of some program in a conda prefix, nor a module for another Python."""
        folder = posixpath.dirname(file.path)
        if folder.startswith("..") and folder != _PREFIX_LIBRARIES:
            return False
        python = _FOR_PYTHON.search(file.name)
        if python and python[1] != self._target.python.replace(".", ""):
            return False
        return not _TEST_DATA.intersection(folder.split("/"))

    def _gaps_from(self, entry: File) -> list[Gap]:
        gaps = []
        for file in _own_part(entry):
            gaps += self._gaps[file]
        return gaps

    def _extras(self, entry: File) -> list[str]:
        """What it needs that no machine can be expected to have, and no package has a part of."""
        extras = []
        for file in _own_part(entry):
            named = [gap.names[0] for gap in self._gaps[file]]
            for needed in file.absent:
                name = posixpath.basename(needed)
                if not (is_expected(needed) or is_nvidias(name) or name in named):
                    extras.append(name)
        return sorted(set(extras))

    def _is_plug_in(self, entry: File, without_extras: Collection[File]) -> bool:
        """Whether it needs a further library, which the rest of its package does without."""
        if entry in without_extras:
            return False
        if entry.header.is_extension:
            return any(file.header.is_extension for file in without_extras)
        return bool(without_extras)


def _is_shadowed(file: File, preferred: Collection[str]) -> bool:
    return file.path.endswith(".abi3.so") and file.path.removesuffix(".abi3.so") in preferred


def _own_part(entry: File) -> list[File]:
    return [file for file in loaded_with([entry]) if file.package is entry.package]


def _is_between_packages(gap: Gap) -> bool:
    return gap.kind == "symbol" and gap.supplier is not gap.file.package


def _urgency(gap: Gap) -> tuple[object, ...]:
    return gap.file.package.name, KINDS.index(gap.kind), gap.file.path, gap.names[0]


def _cause(failures: Sequence[Gap], lacking: Sequence[needs.NoCode]) -> str:
    """A clause for each package that does not link, and for each card."""
    clauses: dict[object, str] = {}
    for gap in failures:
        clauses.setdefault(gap.file.package, f"{gap.text}, so {gap.file.name} cannot load")
    for one in lacking:
        if one.capability in clauses:
            clauses[one.capability] += f"; nor has {one.package}"
        else:
            clauses[one.capability] = one.text
    return "; ".join(clauses.values())


def _gap_lines(gap: Gap) -> list[str]:
    """In the dynamic loader's own words too, so that a search for its message finds them."""
    forms = {
        "library": "{}: cannot open shared object file",
        "version": "version `{}' not found",
        "symbol": "undefined symbol: {}",
    }
    lines = [f"{gap.file.path}: {gap.text}"]
    return lines + ["    " + forms[gap.kind].format(name) for name in gap.names]


def _damage(packages: Sequence[Package]) -> list[str]:
    lines = []
    for package in packages:
        for path, reason in package.inventory.damaged.items():
            if not _TEST_DATA.intersection(path.split("/")):
                lines.append(f"{path} of {package} is damaged: {reason}")
    return lines
