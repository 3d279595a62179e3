"""What `doctor` says of binaries: of an interpreter's own, or of those that link rows record."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from compatrix.answers.answer import Answer
from compatrix.answers.doctor import Match
from compatrix.answers.records import comparable
from compatrix.answers.stacks import Stack
from compatrix.binaries import machine as supplied
from compatrix.binaries.verdict import Target, judge
from compatrix.envs.inspecting import of_interpreter
from compatrix.errors import MachineError
from compatrix.model.axes import is_package
from compatrix.model.cards import CARDS, capability_of, card_text
from compatrix.model.keys import LINK
from compatrix.model.matrix import Matrix
from compatrix.model.needs import SYSTEMS, Needs, needs_text, spans
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.model.words import listed
from compatrix.results.summary import version_order
from compatrix.sources.existing.source import Existing
from compatrix.system import machine


@dataclass
class Diagnosis:
    causes: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    needs: Needs | None = None

    def fail(self, cause: str) -> None:
        self.causes.append(cause)
        self.lines.append(f"fail  {LINK}: {cause}")

    def added_to(self, answer: Answer) -> Answer:
        fields = {**answer.fields, "needs": self.needs}
        answer = replace(answer, fields=fields, lines=[*self.lines, *answer.lines])
        if not self.causes:
            return answer
        failures = []
        for cause in self.causes:
            match = Match(LINK, None, {}, LINK, Outcome.FAIL, cause, "", None, "", {}, None)
            failures.append(asdict(match))
        fields = {**fields, "verdict": "failures", "failures": [*failures, *fields["failures"]]}
        sentence = f"{'; '.join(self.causes)}. {answer.sentence}"
        return replace(answer, fields=fields, sentence=sentence, status=1)


def inspected(python: Path, cards: Sequence[str]) -> Diagnosis:
    """With no `cards`, it is held to this machine's card and driver."""
    existing = Existing(python, Matrix(Path.cwd(), {}), {})
    packages = of_interpreter(existing).packages
    libraries = supplied.libraries(os.environ.get("LD_LIBRARY_PATH", ""))
    target = Target(existing.lock.platform, existing.lock.python, cards, libraries)
    result = judge(packages, target)
    if result.outcome is Outcome.ERROR:
        raise MachineError(f"{result.cause}; install that package again")
    assert result.needs is not None
    capability, driver = ("", "") if cards else machine.capability_and_driver()
    if capability in CARDS and result.needs["gpus"] is not None:
        result = judge(packages, replace(target, cards=[capability]))
    found = Diagnosis(needs=result.needs)
    assert found.needs is not None
    if result.cause:
        found.fail(result.cause)
    for name, own in (("glibc", platform.libc_ver()[1]), ("driver", driver)):
        lowest = found.needs[name]
        if own and lowest and Version(own) < Version(lowest):
            found.fail(f"it needs {SYSTEMS[name]} {lowest}, and this machine has {own}")
    if needs_text(found.needs):
        verdict = "were read" if result.cause else "link"
        found.lines.append(f"The binaries {verdict}, and need {needs_text(found.needs)}.")
    lacking = []
    for name in found.needs["system"] if libraries else ():
        # A machine with no card has no driver, and needs none.
        if name not in libraries and (driver or not name.startswith(("libcuda.", "libnvidia-"))):
            lacking.append(name)
    if lacking:
        found.lines.append(f"Some of them need {listed(lacking, 6)}, which this machine lacks.")
    return found


def looked_up(
    stack: Stack, own: Mapping[str, str], rows: Sequence[Row], cards: Sequence[str]
) -> Diagnosis:
    """`own` has the stack's versions without their labels."""
    found = Diagnosis()
    rows = [row for row in rows if row.route == LINK and row.execution and not row.out_of_date]
    rows = [row for row in rows if row.axes["platform"] == own["platform"]]
    is_covered = False
    for row in rows:
        if not _describes(row, stack, own):
            continue
        if row.failed and row.cause and row.cause not in found.causes:
            found.fail(row.cause)
            found.lines += _ways_out(row, rows)
        if len(_named(row)) == 1 and row.needs and row.needs["gpus"] is not None:
            is_covered = True
            _hold_to_cards(row, cards, found)
    if cards and not is_covered:
        found.lines.append("No recorded row says which cards these versions have code for.")
    if rows:
        command = f"compatrix run --route link --solve-only --env {stack.name}"
        found.lines.append(f"To read all of its binaries: {command}")
    return found


def _named(row: Row) -> dict[str, str]:
    """The version of each of its package axes."""
    return {name: row.packages.get(name, "") for name in row.axes if is_package(name)}


def _describes(row: Row, stack: Stack, own: Mapping[str, str]) -> bool:
    """Whether the stack has the same builds of the row's packages, and no other CUDA beside."""
    if stack.environment.has_conda or row.axes["source"] != "pypi":
        return False
    if row.axes["cuda"] != stack.axes["cuda"] or not _named(row):
        return False
    for name, version in _named(row).items():
        label = stack.versions.get(name, "").partition("+")[2]
        if own.get(name) != comparable(version) or label != version.partition("+")[2]:
            return False
    is_pair = len(_named(row)) > 1
    return not is_pair or all(name in row.packages for name in own if name.startswith("nvidia-"))


def _ways_out(failure: Row, rows: Sequence[Row]) -> list[str]:
    """The releases of one package with which the rest link, and which no pin forbids."""
    versions, lines = _named(failure), []
    for name in versions:
        others = set()
        for row in rows:
            named = _named(row)
            is_allowed = row.outcome == Outcome.PASS and not row.lifted
            if is_allowed and name in named and {**named, name: versions[name]} == versions:
                others.add(named[name])
        if others:
            newest = sorted(others, key=version_order)[-3:]
            lines.append(f"    links with {name} {' or '.join(newest)}")
    return lines


def _hold_to_cards(row: Row, cards: Sequence[str], found: Diagnosis) -> None:
    assert row.needs is not None
    ((name, version),) = _named(row).items()
    found.lines.append(f"{name} {version} needs {needs_text(row.needs)}.")
    for card in cards:
        if capability_of(card) in CARDS and capability_of(card) not in row.needs["gpus"]:
            only = spans(row.needs["gpus"])
            found.fail(f"{name} {version} has no code for {card_text(card)}, only for {only}")
