"""The recorded failures that an environment's versions match."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

from compatrix.answers.answer import Answer
from compatrix.answers.records import SETTING, Record, Seen, comparable
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import change_text, name_of, ran_and_failed
from compatrix.config.cases import builtin_cases
from compatrix.model import axes
from compatrix.model.causes import cause_signature
from compatrix.model.keys import ENV, LINK, CheckKey, RowKey
from compatrix.model.names import HEADLINE, requirement_name
from compatrix.model.outcome import Outcome
from compatrix.model.row import Outdated, Row
from compatrix.model.words import counted, listed
from compatrix.results.dependence import Versions
from compatrix.results.facts import FACT_CASES, Facts, facts_of
from compatrix.results.staleness import REASONS
from compatrix.results.summary import version_order
from compatrix.routes import registry


@dataclass(frozen=True)
class NearestPass:
    cell: str
    #: For each package that has to change, the environment's version and the recorded one.
    changes: Mapping[str, Sequence[str | None]]


@dataclass(frozen=True)
class Match:
    """A recorded failure that is to be expected here, as `--json` prints it."""

    check: str
    case: str | None
    options: Mapping[str, object]
    route: str
    outcome: Outcome
    cause: str | None
    cell: str
    link: str | None
    command: str
    #: Where the match is inferred: the environment's version and the recorded one.
    differs: Mapping[str, Sequence[str]]
    nearest: NearestPass | None


def versions_of(stack: Stack, rows: Sequence[Row]) -> dict[str, str]:
    """A value such as 1.17 stands for the newest 1.17.x that the rows have."""
    own = {name: comparable(version) for name, version in stack.versions.items()}
    for name, locked in stack.packages.items():
        if locked.version:
            own[name] = comparable(locked.version)
    for name, value in stack.axes.items():
        if not axes.is_package(name) or value in axes.SYMBOLS:
            continue
        own[name] = comparable(value)
        if axes.is_series(value):
            recorded = {comparable(row.packages.get(name, "")) for row in rows}
            fitting = [version for version in recorded if version.startswith(f"{value}.")]
            own[name] = max(fitting, key=version_order, default=own[name])
    return own | {name: stack.axes[name] for name in SETTING}


def is_made_by(row: Row, own: Versions) -> bool:
    """Whether the environment has the very packages that the row's maker names."""
    names = (row.made_with or {}).keys() & row.other_packages.keys()
    return all(own.get(name) == comparable(row.other_packages[name]) for name in names)


def doctor(own: Versions, rows: Iterable[Row], notes: Sequence[str] = ()) -> Answer:
    groups, outdated = _by_check(rows)
    imports = [row for key, group in groups.items() if key.route == ENV for row in group]
    measured = [row for key, group in groups.items() if key.case in FACT_CASES for row in group]
    facts = facts_of(measured)
    named: set[str] = set()
    matches: dict[object, Match] = {}
    for record in _import_records(imports):
        named |= record.names
        failure = record.failure(own)
        if failure:
            matches.setdefault(
                cause_signature(failure.row.cause), _match(record, failure, own, facts)
            )
    builtin = {case.name: case.needs for case in builtin_cases()}
    passed, unknown = [], []
    for key, group in sorted(groups.items()):
        if key.route == ENV:
            continue
        record = Record(group, _needs(key, builtin))
        named |= record.names
        failure = record.failure(own)
        if failure:
            matches[key] = _match(record, failure, own, facts)
        elif record.passes(own):
            passed.append(name_of(group[0]))
        else:
            unknown.append(name_of(group[0]))

    failures = list(matches.values())
    lines = [line for match in failures for line in _match_lines(match)]
    for reason, checks in outdated.items():
        lines.append(f"Out of date, and not used, as {REASONS[reason]}: {listed(checks, 4)}.")
    lines += [*notes, "Nothing was run: this compares versions with recorded rows."]
    verdict = "no recorded failure" if passed else "no data"
    if failures:
        verdict = "failures"
    fields = {
        "python": own["python"],
        "packages": {name: version for name, version in own.items() if name not in SETTING},
        "verdict": verdict,
        "failures": [asdict(match) for match in failures],
        "passed": passed,
        "no_data": unknown,
        "out_of_date": sorted({check for checks in outdated.values() for check in checks}),
    }
    sentence = _sentence(_stack_text(own, named), failures, passed, unknown)
    return Answer(fields, lines, sentence, 1 if failures else 0)


def _by_check(rows: Iterable[Row]) -> tuple[dict[CheckKey, list[Row]], dict[Outdated, list[str]]]:
    """The latest row that ran in each cell, and the checks whose latest is out of date."""
    latest: dict[RowKey, Row] = {}
    for row in rows:
        has_run = row.route != LINK and (row.outcome == Outcome.PASS or ran_and_failed(row))
        if has_run and (row.key not in latest or row.time > latest[row.key].time):
            latest[row.key] = row
    groups: dict[CheckKey, list[Row]] = defaultdict(list)
    outdated: dict[Outdated, set[str]] = defaultdict(set)
    for row in latest.values():
        if row.out_of_date:
            outdated[row.out_of_date].add(name_of(row))
        else:
            groups[row.check].append(row)
    return groups, {reason: sorted(checks) for reason, checks in outdated.items()}


def _import_records(rows: Sequence[Row]) -> list[Record]:
    """A cell imports its own axes, so only a cell with those axes too speaks of that import."""
    failed = {frozenset(filter(axes.is_package, row.axes)) for row in rows if row.failed}
    records = []
    for names in sorted(failed, key=sorted):
        alike = []
        for row in rows:
            own = frozenset(filter(axes.is_package, row.axes))
            if own == names or (own > names and not row.failed):
                alike.append(row)
        records.append(Record(alike, None, names))
    return records


def _needs(key: CheckKey, builtin: Mapping[str, Sequence[str]]) -> set[str] | None:
    """None where neither the case nor the route is known to need anything."""
    route = registry.by_name().get(key.route)
    requirements = [*builtin.get(key.case, ()), *(route.needs if route else ())]
    return {requirement_name(text) for text in requirements} or None


def _match(record: Record, failure: Seen, own: Versions, facts: Facts) -> Match:
    row = failure.row
    recorded = {name: comparable(version) for name, version in row.packages.items()}
    differs = {}
    for name, version in (recorded | dict(failure.versions)).items():
        if own.get(name, version) != version:
            differs[name] = [own[name], version]
    nearest, way = None, record.nearest_pass(own, facts)
    if way:
        moves = {}
        for name, version in way.changes.items():
            moves[name] = [own.get(name), way.target.row.packages.get(name, version)]
        nearest = NearestPass(way.target.row.cell, moves)
    return Match(
        check=name_of(row),
        case=row.case,
        options=row.options,
        route=row.route,
        outcome=row.outcome,
        cause=row.cause,
        cell=row.cell,
        link=row.link,
        command=row.command,
        differs=differs,
        nearest=nearest,
    )


def _match_lines(match: Match) -> list[str]:
    lines = [f"{match.outcome}  {match.check}: {match.cause}"]
    if match.differs:
        other = listed(f"{name} {pair[1]}" for name, pair in match.differs.items() if pair[1])
        lines.append(f"    inferred: it was recorded with {other}")
    if match.nearest is None:
        lines.append("    no recorded combination passes it")
    elif match.nearest.changes:
        way = listed(change_text(name, pair) for name, pair in match.nearest.changes.items())
        lines.append(f"    passes with {way}")
    else:
        lines.append(f"    passes in {match.nearest.cell}")
    return lines


def _stack_text(own: Versions, named: Collection[str]) -> str:
    shown = sorted(name for name in own if name in named and name not in SETTING)
    familiar = [name for name in HEADLINE if name in shown]
    # Rows from `blame` or a dated cell name a whole environment.
    if familiar and len(shown) > len(HEADLINE):
        shown = familiar
    return listed([*(f"{name} {own[name]}" for name in shown), f"Python {own['python']}"])


def _sentence(
    stack: str, failures: Sequence[Match], passed: Sequence[str], unknown: Sequence[str]
) -> str:
    if not failures and not passed:
        return f"There is no data on {stack}, which does not mean that it is safe."
    sentence = f"With {stack}, {counted(len(failures), 'check')} matched a recorded failure"
    if failures:
        sentence += f" ({listed([match.check for match in failures], 3)})"
    sentence += f" and {len(passed)} a recorded pass"
    if unknown:
        sentence += f"; there is no data on {len(unknown)}, which is not a pass"
    return sentence + "."
