"""One release of one dependent, from its two solves to its status."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from compatrix.answers.downstream.dependents import Dependent
from compatrix.answers.downstream.evidence import Evidence, NoEvidence, TimeLimits, kind_of
from compatrix.answers.downstream.judging import Difference, Judgement, Unconfirmed, judge
from compatrix.answers.downstream.pairing import Pairing, Setup
from compatrix.answers.faults import Fault
from compatrix.answers.session import OutOfTime
from compatrix.answers.tracebacks import culprit_of
from compatrix.answers.trials import changes
from compatrix.errors import InputError, MachineError
from compatrix.model.check import Check
from compatrix.model.keys import CheckKey, item_of
from compatrix.model.words import listed
from compatrix.results.sweeps import Entry, Status
from compatrix.routes.downstream import IMPORT
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused

_MAX_FAILING = 20
#: The last that have pkg_resources.
_SETUPTOOLS = "setuptools<81"


@dataclass(frozen=True)
class Break:
    """A release that has to be kept from the new one, and the runs that show it."""

    #: The package to patch. It is the dependent, unless that breaks only through another.
    name: str
    version: str
    #: The dependent in which it was seen.
    dependent: Dependent
    dependent_version: str
    check: Check
    old: Setup
    new: Setup
    faults: Sequence[Fault]
    tests: frozenset[CheckKey]
    shows_alone: bool
    #: Whether only a failed import points to another package, whose own run may yet clear it.
    is_suspicion: bool = False


@dataclass
class Examined:
    entry: Entry
    breaks: list[Break] = field(default_factory=list)
    #: False for a release that does not solve here with any release of the package.
    is_installable: bool = True
    is_machine_fault: bool = False
    is_cut_short: bool = False


def examine(pairing: Pairing, kinds: Sequence[str], limits: TimeLimits) -> Examined:
    """Runs these kinds of evidence in turn, until one shows a break."""
    entry = Entry(name=pairing.dependent.name, version=pairing.version, status=Status.UNDECIDED)
    examination = _Examination(pairing, limits, Examined(entry))
    try:
        examination.run(kinds)
    except OutOfTime as error:
        examination.result.is_cut_short = True
        if isinstance(error, Unconfirmed) or not entry.evidence:
            entry.status, entry.cause = Status.UNDECIDED, str(error)
    except (MachineError, OSError) as error:
        examination.result.is_machine_fault = True
        entry.status, entry.cause = Status.UNDECIDED, str(error)
    except Refused as refused:
        entry.status, entry.cause = Status.UNDECIDED, f"it does not install: {refused.cause}"
    except InputError as error:
        # What is wrong with one stranger's files must not end the sweep.
        entry.status, entry.cause = Status.UNDECIDED, str(error)
    return examination.result


@dataclass
class _Examination:
    pairing: Pairing
    limits: TimeLimits
    result: Examined

    def run(self, kinds: Sequence[str]) -> None:
        pairing, entry = self.pairing, self.result.entry
        old, new = self._old_side(), pairing.setup(pairing.change.new)
        if old is None:
            return
        entry.old = old.release
        lock = pairing.lock(old)
        package, project = pairing.change.name, pairing.dependent.project
        evidence = Evidence(pairing.trials, entry.name, package, lock, project, self.limits)
        for kind in kinds:
            try:
                check = self._solvable(evidence.check(kind), old, new)
            except NoEvidence as lack:
                self._note_lack(kind, str(lack))
                continue
            new = pairing.closest(old, new, check)
            if kind == IMPORT.name:
                check = self._with_setuptools(check, old, new)
                new = pairing.closest(old, new, check)
            judgement = judge(pairing, check, old, new)
            if judgement.status is None:
                self._note_lack(kind, f"nothing passed on either side: {judgement.cause}")
                continue
            self._record(judgement, check, old, new)
            if kind == IMPORT.name and judgement.passed and not judgement.difference:
                self._read_binaries(evidence, old, new)
            # What does not install or import on the old side has no test that passes there.
            is_hopeless = kind == IMPORT.name and not judgement.passed
            if entry.status is Status.BROKEN or is_hopeless:
                return
        if not entry.evidence:
            entry.cause = "it has nothing to run"

    def _with_setuptools(self, check: Check, old: Setup, new: Setup) -> Check:
        """Old releases count on pkg_resources without saying so, as it was always there."""
        causes = [row.cause or "" for row in self.pairing.run(old, check).failures]
        if not any(cause.endswith("No module named 'pkg_resources'") for cause in causes):
            return check
        case = replace(check.case, needs=(_SETUPTOOLS,))
        helped = replace(check, case=case, options={"with": "setuptools"})
        if self.pairing.refusal(old, helped) or self.pairing.refusal(new, helped):
            return check
        note = f"it imports pkg_resources and does not declare that, so it got {_SETUPTOOLS}."
        self.result.entry.notes.append(note)
        return helped

    def _read_binaries(self, evidence: Evidence, old: Setup, new: Setup) -> None:
        """Many a package only warns when it loses its extension. That it links proves nothing."""
        entry = self.result.entry
        check = evidence.links([self.pairing.change.name, *entry.moved])
        if check:
            judgement = judge(self.pairing, check, old, new)
            if judgement.difference:
                self._record(replace(judgement, passed=entry.passed), check, old, new)

    def _old_side(self) -> Setup | None:
        """None, with the status set, where there are no two sides to compare."""
        pairing, entry, change = self.pairing, self.result.entry, self.pairing.change
        old = pairing.setup(change.old)
        old_refusal = pairing.refusal(old)
        new_refusal = pairing.refusal(pairing.setup(change.new))
        if old_refusal and new_refusal and pairing.refusal(pairing.with_any("auto")):
            self.result.is_installable = False
            entry.cause = f"it does not install here: {pairing.refusal(pairing.with_any('auto'))}"
            return None
        if new_refusal:
            entry.status, entry.cause = Status.EXCLUDED, new_refusal
            return None
        if not old_refusal:
            return old
        later = pairing.later_baseline()
        if later is None:
            entry.cause = f"it admits no earlier {change.name} to compare with: {old_refusal}"
        else:
            entry.notes.append(f"it forbids {old.release}, so its old side has {later.release}.")
        return later

    def _solvable(self, check: Check, old: Setup, new: Setup) -> Check:
        fitting = self.pairing.with_solvable_needs(check, [old, new])
        lacking = [need for need in check.case.needs if need not in fitting.case.needs]
        if "pytest" in lacking:
            raise NoEvidence("pytest cannot be installed beside it")
        if lacking:
            self.result.entry.notes.append(f"its tests ran without {listed(lacking)}.")
        return fitting

    def _note_lack(self, kind: str, reason: str) -> None:
        if reason:
            self.result.entry.notes.append(f"no `{kind}` evidence: {reason}")

    def _record(self, judgement: Judgement, check: Check, old: Setup, new: Setup) -> None:
        entry, pairing = self.result.entry, self.pairing
        assert judgement.status is not None
        # More tests that agree take back no doubt, no fix, and no module that fails on both sides.
        stands = [Status.UNDECIDED]
        if judgement.status is Status.SAME:
            stands += [Status.FIXED, Status.ALREADY_BROKEN]
        if judgement.status is Status.BROKEN or not entry.evidence or entry.status not in stands:
            entry.status, entry.cause = judgement.status, judgement.cause
        entry.evidence, entry.passed = kind_of(check), judgement.passed
        entry.notes += judgement.notes
        self.result.is_machine_fault |= judgement.is_machine_fault
        lock = pairing.lock(new, check)
        entry.moved = changes(pairing.lock(old, check).versions, lock.versions)
        entry.moved.pop(pairing.change.name, None)
        if judgement.difference:
            self._blame(judgement.difference, check, old, new)

    def _blame(self, difference: Difference, check: Check, old: Setup, new: Setup) -> None:
        entry, pairing = self.result.entry, self.pairing
        lock = pairing.lock(new, check)
        owners = self._owners(lock)
        by_package: dict[str, list[Fault]] = {}
        own, through, certain = [], [], {entry.name}
        for fault in difference.faults:
            culprit = culprit_of(fault, pairing.change.name, owners)
            if culprit is None or culprit.name == entry.name:
                own.append(fault)
                by_package.setdefault(entry.name, []).append(fault)
                continue
            through.append(f"{culprit.name} {lock.versions[culprit.name]}")
            # One that had to move was never seen to work, so nothing says where to cap it.
            is_patched = culprit.name not in entry.moved and (
                culprit.uses_lost_name or culprit.is_on_import
            )
            if culprit.uses_lost_name:
                certain.add(culprit.name)
            by_package.setdefault(culprit.name if is_patched else entry.name, []).append(fault)
        if own:
            entry.cause = own[0].cause
        else:
            entry.through = through[0]
        failing = [
            item_of(key.case) or key.route for fault in difference.faults for key in fault.checks
        ]
        entry.failing = failing[:_MAX_FAILING]
        for name, faults in by_package.items():
            tests = difference.tests.intersection(key for one in faults for key in one.checks)
            seen = (pairing.dependent, pairing.version, check, old, new)
            found = Break(name, lock.versions[name], *seen, faults, tests, difference.shows_alone)
            self.result.breaks.append(replace(found, is_suspicion=name not in certain))

    def _owners(self, lock: Lock) -> dict[str, str]:
        """A namespace such as `google` does not tell its packages apart, and is left out."""
        name, trials = self.pairing.change.name, self.pairing.trials
        manifests = trials.manifests(lock)
        shared = Counter(root for manifest in manifests.values() for root in manifest.roots)
        owners = {}
        for package in (name, *trials.requiring(lock, name)):
            for root in manifests[package].roots:
                if shared[root] == 1:
                    owners[root] = package
        return owners
