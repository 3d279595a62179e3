"""For each error in the new environment, the changes that cause it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from compatrix.answers.faults import Fault, recurring
from compatrix.answers.grading import Grade, Standard, complaints
from compatrix.answers.hints import named_in
from compatrix.answers.mixes import Mixes
from compatrix.model.words import counted
from compatrix_sdk._explain.shrinking import shrunk

#: So many of the packages that an error names are tried alone, before all are halved.
_MAX_HINTS = 3
_MAX_ERRORS = 3


@dataclass(eq=False)
class Break:
    """One error, and what causes it."""

    fault: Fault
    #: The two environments between which it shows.
    mixes: Mixes
    #: Sets of changes that each cause it in the old environment.
    sets: list[list[str]] = field(default_factory=list)
    #: Of those, the ones that only let the others in, and were seen not to cause it without them.
    bystanders: set[str] = field(default_factory=set)

    @property
    def culprits(self) -> list[str]:
        return sorted(set[str]().union(*self.sets))

    @property
    def title(self) -> str:
        return ", or ".join(map(self.mixes.described, self.sets))

    def fields(self) -> dict[str, Any]:
        checks = dict.fromkeys(key.case or key.route for key in self.fault.checks)
        return {"checks": list(checks), "cause": self.fault.cause, "culprits": self.culprits}


class Sighting:
    """What one run says of some breaks."""

    def __init__(self, grade: Grade, breaks: Sequence[Break]) -> None:
        self.grade = grade
        self._shown = set(recurring([one.fault for one in breaks], grade.errors))
        self._spoilt = grade.spoilt

    def shows(self, one: Break) -> bool:
        return one.fault in self._shown

    def hides(self, one: Break) -> bool:
        """Whether its checks end in another error, which is no evidence either way."""
        return not self.shows(one) and not self._spoilt.isdisjoint(one.fault.checks)


class Search:
    """Every mix is read for every break, so that separate breaks share their environments."""

    def __init__(
        self,
        mixes: Mixes,
        standard: Standard,
        faults: Sequence[Fault],
        suspects: Sequence[str] = (),
    ) -> None:
        """`suspects` are tried after the packages that an error names."""
        self._suspects = suspects
        self.breaks = [Break(fault, mixes) for fault in faults]
        self._mixes, self._standard = mixes, standard
        self._seen: dict[frozenset[str], Sighting] = {}
        self._told: list[list[str]] = []
        #: The changes that are being searched. All of them together cause each break in question.
        self._among = list(mixes.changed)
        self._lifts_pins = False

    def find_one_cause(self) -> None:
        """Give each break its first set: the changes to blame, then those that their pins need."""
        count = counted(len(self._mixes.changed), "change")
        self._mixes.session.say(f"Looking among {count} for {counted(len(self.breaks), 'break')}")
        searched = []
        for one in self.breaks:
            unmet: set[str] = set()
            for complaint in complaints(one.fault.rows[0]):
                unmet |= complaint.packages & self._mixes.changed.keys()
            if unmet:
                # A broken pin says whose it is, and no mix would show it.
                one.sets.append(sorted(unmet))
            else:
                searched.append(one)
        self._find(searched, list(self._mixes.changed))

    def find_every_cause(self) -> None:
        """Go on until no break shows in the new environment with its culprits undone.

        Each set is split against declared pins, until no change can leave it, and is confirmed.
        """
        self._lifts_pins = True
        self.find_one_cause()
        unfinished = self.breaks
        while unfinished:
            by_rest: dict[tuple[str, ...], list[Break]] = defaultdict(list)
            for one in unfinished:
                blamed = one.culprits
                by_rest[tuple(n for n in self._mixes.changed if n not in blamed)].append(one)
            unfinished = []
            for sighting, (rest, breaks) in zip(self.look(by_rest), by_rest.items(), strict=True):
                still = []
                for one in breaks:
                    if rest and sighting.shows(one):
                        still.append(one)
                self._find(still, list(rest))
                unfinished += still
        for one in self.breaks:
            one.sets.sort(key=len)
        self._confirm()

    def _confirm(self) -> None:
        """Run the old environment with each set of culprits again. Raises if one is flaky."""
        sets = []
        for one in self.breaks:
            for names in one.sets:
                if len(names) < len(self._mixes.changed):
                    sets.append(names)
        self._mixes.relaxed.confirm([seen.grade for seen in self.look(set(map(tuple, sets)))])
        # That there is no other culprit, and that none can be left out, rests on these.
        others = []
        for one in self.breaks:
            others.append(self._mixes.changed.keys() - one.culprits)
            for names in one.sets:
                others += [set(names) - {name} for name in names]
        ran = [self._seen[key].grade for key in map(frozenset, others) if key in self._seen]
        self._mixes.relaxed.vouch(ran)

    def look(self, sets: Collection[Collection[str]]) -> list[Sighting]:
        """The old environment with each of these sets of changes."""
        keys = [frozenset(names) for names in sets]
        missing = []
        for key in dict.fromkeys(keys):
            if key not in self._seen:
                missing.append(key)
        for key, grade in zip(missing, self._mixes.grade(missing, self._standard), strict=True):
            self._seen[key] = Sighting(grade, self.breaks)
        return [self._seen[key] for key in keys]

    def _look_within_pins(self, sets: Iterable[Collection[str]]) -> list[Sighting]:
        """A package may not even import without the changes that its pins ask for."""
        return self.look([self._with_companions(names) for names in sets])

    def _with_companions(self, names: Collection[str]) -> frozenset[str]:
        return self._mixes.with_companions(names, self._among)

    def _find(self, breaks: list[Break], among: list[str]) -> None:
        """Add a set to each break. All of `among` together are known to cause each."""
        self._among = among
        hints = {one: self._hints(one, among) for one in breaks}
        for place in range(_MAX_HINTS):
            suspects = []
            for one in breaks:
                if place < len(hints[one]):
                    suspects.append(hints[one][place])
            breaks = self._try_alone(breaks, suspects)
        unexplained = []
        for one in breaks:
            if len(hints[one]) > 1 and self._look_within_pins([hints[one]])[0].shows(one):
                self._shrink(one, sorted(hints[one]))
            else:
                unexplained.append(one)
        for one in self._try_alone(unexplained, self._halve(unexplained, among)):
            self._shrink(one, among)

    def _hints(self, one: Break, among: list[str]) -> list[str]:
        hints = named_in(one.fault, among)
        hints += [name for name in self._suspects if name in among and name not in hints]
        return hints[:_MAX_HINTS]

    def _try_alone(self, breaks: list[Break], suspects: Iterable[str]) -> list[Break]:
        """Returns the breaks that none of the suspects causes with just its companions."""
        names = list(dict.fromkeys(suspects))
        sightings = self._look_within_pins([name] for name in names)
        for name, sighting in zip(names, sightings, strict=True):
            for one in filter(sighting.shows, breaks):
                self._blame(one, [name])
            breaks = [one for one in breaks if not sighting.shows(one)]
        return breaks

    def _halve(self, breaks: list[Break], among: list[str]) -> list[str]:
        """The one suspect of each break, supposing that a single change causes it."""
        # Those that have run alone are not it.
        untried = tuple(name for name in among if frozenset([name]) not in self._seen)
        groups = {untried: breaks} if breaks and untried else {}
        last: list[str] = []
        while True:
            for suspects in groups:
                if len(suspects) == 1:
                    last.append(suspects[0])
            groups = {suspects: group for suspects, group in groups.items() if len(suspects) > 1}
            if not groups:
                return last
            groups = self._split(groups)

    def _split(
        self, groups: dict[tuple[str, ...], list[Break]]
    ) -> dict[tuple[str, ...], list[Break]]:
        """No two groups share a suspect, so one mix halves them all."""
        firsts: list[str] = []
        seconds: list[str] = []
        for names in groups:
            firsts += names[: len(names) // 2]
            seconds += names[len(names) // 2 :]
        (sighting,) = self._look_within_pins([firsts])
        halved: dict[tuple[str, ...], list[Break]] = defaultdict(list)
        for names, breaks in groups.items():
            first, second = names[: len(names) // 2], names[len(names) // 2 :]
            for one in breaks:
                if not sighting.hides(one):
                    halved[first if sighting.shows(one) else second].append(one)
                    continue
                (other,) = self._look_within_pins([seconds])
                if not other.hides(one):
                    halved[second if other.shows(one) else first].append(one)
        return halved

    def _shrink(self, one: Break, among: list[str]) -> None:
        """For changes that break only together, or that work only together."""

        def shows(names: Collection[str]) -> bool:
            return self._look_within_pins([names])[0].shows(one)

        start = among
        for tried, sighting in list(self._seen.items()):
            if tried and tried < set(start) and sighting.shows(one) and shows(tried):
                start = sorted(tried)
        self._blame(one, shrunk(start, shows, coupled=True))

    def _blame(self, one: Break, suspects: list[str]) -> None:
        """With their companions they cause it, and so it may be a companion's doing."""
        companions = sorted(self._with_companions(suspects).difference(suspects))
        names = [*suspects, *companions]
        free = []
        for name in companions:
            if self._with_companions([name]) < set(names):
                free.append(name)
        without = self._with_companions(free)
        if free and without < set(names):
            if self.look([without])[0].shows(one):
                self._shrink(one, free)
                return
            one.bystanders |= without
        if self._lifts_pins:
            names = shrunk(
                sorted(names), lambda part: self.look([part])[0].shows(one), coupled=True
            )
        one.sets.append(names)
        self._tell(names, one)

    def _tell(self, names: list[str], one: Break) -> None:
        if names not in self._told:
            self._told.append(names)
            self._mixes.session.say(f"Found: {self._mixes.described(names)}: {one.fault.text}")


def break_lines(breaks: Sequence[Break], unblamed: str = "No package could be blamed") -> list[str]:
    """Each set of culprits, and beneath it the first of its errors."""
    errors: dict[str, list[str]] = defaultdict(list)
    for one in breaks:
        errors[one.title or unblamed].append(one.fault.text)
    lines = []
    for title, texts in errors.items():
        lines.append(title)
        lines += [f"  {text}" for text in texts[:_MAX_ERRORS]]
        if len(texts) > _MAX_ERRORS:
            lines.append(f"  and {counted(len(texts) - _MAX_ERRORS, 'more error')}; see --json")
    return lines
