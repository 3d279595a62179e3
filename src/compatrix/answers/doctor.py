"""The recorded failures that an existing environment's versions match."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from compatrix.answers.answer import Answer, counted, listed
from compatrix.answers.trials import BEFORE_RUNNING, change_text, changes, name_of
from compatrix.config.cases import builtin_cases
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.keys import ENV, CheckKey, RowKey
from compatrix.model.names import package_name, requirement_name
from compatrix.model.route import ROUTES
from compatrix.model.row import Row
from compatrix.results.summary import cause_signature, version_order
from compatrix.system import processes
from compatrix.system.output import last_line

#: Package versions, with `python` and `platform`.
Versions = Mapping[str, str]

_SETTING = ("python", "platform")
_HEADLINE = ("torch", "sympy", "numpy", "onnx", "onnxruntime", "onnxscript")
#: Nearly every route needs these. Unless a matrix chose their versions, they hide no failure.
_HELPERS = {"numpy", "setuptools"}
_LIST = """\
import sys
sys.path[:] = [path for path in sys.path if path]
import json, platform
from importlib import metadata
found = [[d.metadata["Name"], d.version] for d in metadata.distributions()]
print("\\n" + json.dumps([sys.version_info[:2], sys.platform, platform.machine(), found]))
"""


def installed(python: Path) -> dict[str, str]:
    """Read from metadata: no package is imported, and no bytecode is written."""
    finished = processes.run([python, "-B", "-E", "-c", _LIST], limits=processes.Limits(120))
    try:
        version, system, machine, found = json.loads(finished.output.strip().rpartition("\n")[2])
    except (ValueError, TypeError):
        reason = last_line(finished.output)
        raise InputError(f"{python}: not a working Python from 3.8 on: {reason}") from None
    arm = {"linux": "aarch64", "darwin": "arm64"}.get(system, machine)
    platform = f"{'osx' if system == 'darwin' else system}-{'64' if machine == 'x86_64' else arm}"
    # Of two copies, the one that comes first on the path is the one that is imported.
    versions = {package_name(name): _plain(text) for name, text in reversed(found) if name and text}
    return {**versions, "python": f"{version[0]}.{version[1]}", "platform": platform}


def doctor(own: Versions, rows: Iterable[Row]) -> Answer:
    latest: dict[RowKey, Row] = {}
    for row in rows:
        if row.outcome == "pass" or (row.failed and row.stage not in BEFORE_RUNNING):
            latest[row.key] = max(latest.get(row.key, row), row, key=lambda one: one.time)
    groups: dict[CheckKey, list[Row]] = defaultdict(list)
    for row in latest.values():
        groups[row.check].append(row)
    needs = {case.name: set(map(requirement_name, case.needs)) for case in builtin_cases()}
    failures, passed, unknown, named = [], list[str](), list[str](), set[str]()
    for _, group in sorted(groups.items()):
        record = _Record(group, needs.get(group[0].case or ""))
        named |= record.names
        if match := record.failure(own):
            failures.append(match)
        elif group[0].route != ENV:
            (passed if record.passes(own) else unknown).append(name_of(group[0]))

    lines = []
    for one in failures:
        lines.append(f"{one['outcome']}  {one['check']}: {one['cause']}")
        if one["differs"]:
            other = listed(f"{n} {pair[1]}" for n, pair in one["differs"].items() if pair[1])
            lines.append(f"    inferred: it was recorded with {other}")
        if nearest := one["nearest"]:
            way = listed(change_text(name, pair) for name, pair in nearest["changes"].items())
            lines.append(f"    passes with {way}" if way else f"    passes in {nearest['cell']}")
        else:
            lines.append("    no recorded combination passes it")
    lines.append("Nothing was run: this compares versions with recorded rows.")
    present = sorted(named.intersection(own).difference(_SETTING))
    # Rows from `blame` or a dated cell name a whole environment.
    familiar = [name for name in _HEADLINE if name in present]
    shown = familiar if familiar and len(present) > len(_HEADLINE) else present
    stack = listed([*(f"{name} {own[name]}" for name in shown), f"Python {own['python']}"])
    if failures or passed:
        sentence = f"With {stack}, {counted(len(failures), 'check')} matched a recorded failure"
        sentence += f" ({listed((one['check'] for one in failures), 3)})" if failures else ""
        sentence += f" and {len(passed)} a recorded pass"
        sentence += (
            f"; there is no data on {len(unknown)}, which is not a pass." if unknown else "."
        )
    else:
        sentence = f"There is no data on {stack}, which does not mean that it is safe."
    fields = {
        "python": own["python"],
        "packages": {name: version for name, version in own.items() if name not in _SETTING},
        "verdict": "failures" if failures else "no recorded failure" if passed else "no data",
        "failures": failures,
        "passed": passed,
        "no_data": unknown,
    }
    return Answer(fields, lines, sentence, 1 if failures else 0)


def _plain(version: str) -> str:
    return axes.exact(version.partition("+")[0])


class _Record:
    """Every row of one check, seen through the packages that its matrix chose or varied."""

    def __init__(self, rows: Sequence[Row], needs: set[str] | None) -> None:
        self.names = {name for row in rows for name in row.axes if axes.is_package(name)}
        route = ROUTES.get(rows[0].route)
        own = needs or (set() if route and route.needs else None)
        #: None where the rows do not say what the check needs.
        self._needs = None if own is None else own | set(route.needs if route else ())
        if not self.names or any("as-of" in row.axes for row in rows):
            self.names = {name for row in rows for name in row.packages}
        self._incidental = _HELPERS - self.names
        self.names |= self._needs or set()
        self._good = self._distinct(row for row in rows if not row.failed)
        self._bad = self._distinct(row for row in rows if row.failed)

    def _distinct(self, rows: Iterable[Row]) -> list[tuple[Versions, Row]]:
        found = {}
        for row in rows:
            view = {n: _plain(row.packages[n]) for n in sorted(self.names) if n in row.packages}
            view |= {name: row.axes.get(name, "") for name in _SETTING}
            found[tuple(view.items())] = view, row
        return list(found.values())

    def passes(self, own: Versions) -> bool:
        return any(self._is_exact(view, own) for view, _ in self._good)

    def _is_exact(self, view: Versions, own: Versions) -> bool:
        return all(
            own.get(name) == version or (name not in own and self._is_spare(name))
            for name, version in view.items()
        )

    def _is_spare(self, name: str) -> bool:
        return self._needs is not None and name not in self._needs

    def failure(self, own: Versions) -> dict[str, Any] | None:
        """The closest failure that the rows give reason to expect here."""
        passes = self.passes(own)
        for view, row in sorted(self._bad, key=lambda pair: len(_gaps(pair[0], own))):
            gaps = _gaps(view, own)
            if gaps and passes:
                return None
            if any(own.get(n) == view[n] for n in view if n not in _SETTING) and (
                not gaps or self._holds_despite(gaps, view, row, own)
            ):
                versions = {name: _plain(text) for name, text in row.packages.items()} | dict(view)
                return {
                    "check": name_of(row),
                    **{key: getattr(row, key) for key in ("case", "options", "route", "outcome")},
                    **{key: getattr(row, key) for key in ("cause", "cell", "link", "command")},
                    "differs": {n: [own[n], versions[n]] for n in _gaps(versions, own) if n in own},
                    "nearest": self._nearest(own),
                }
        return None

    def _holds_despite(self, gaps: Sequence[str], view: Versions, row: Row, own: Versions) -> bool:
        """Only a package that was seen not to matter may differ."""
        cures = {frozenset(changes(view, good)) for good, _ in self._good}
        least = [cure for cure in cures if not any(other < cure for other in cures)]
        deciding = {name for cure in least for name in cure}
        alike = [
            other
            for other, failure in self._bad
            if cause_signature(failure.cause) == cause_signature(row.cause)
            and all(other.get(name) == view.get(name) for name in deciding)
        ]
        for name in gaps:
            varied = len({other.get(name) for other in alike}) > 1
            if name not in own:
                excused = self._is_spare(name) or (varied and self._needs is None)
            else:
                excused = varied or name in _SETTING
            if name in deciding or not (excused or name in self._incidental):
                return False
        return True

    def _nearest(self, own: Versions) -> dict[str, Any] | None:
        # A helper is part of the way out only where no failure shares its version.
        chosen = {
            name
            for name in self._incidental
            if not {v.get(name) for v, _ in self._good} & {v.get(name) for v, _ in self._bad}
        }

        def needed(view: Versions) -> list[str]:
            names = (name for name in _gaps(view, own) if name in own or not self._is_spare(name))
            return [name for name in names if name not in self._incidental or name in chosen]

        def steps(view: Versions, name: str) -> int:
            seen = {own.get(name, ""), *(v.get(name, "") for v, _ in (*self._good, *self._bad))}
            order = sorted(seen, key=version_order)
            return abs(order.index(view[name]) - order.index(own.get(name, "")))

        def distance(pair: tuple[Versions, Row]) -> tuple[int, ...]:
            view, row = pair
            names = needed(view)
            forced = bool(row.lifted)
            far = sum(steps(view, name) for name in names)
            # Another torch is gigabytes, and takes everything that was built for it along.
            return "platform" in names, len(names), forced, "torch" in names, far

        # Of two that are as near, the newer wins.
        newest = sorted(
            self._good, key=lambda p: [*map(version_order, p[0].values())], reverse=True
        )
        if not newest:
            return None
        view, row = min(newest, key=distance)
        moves = {n: [own.get(n), row.packages.get(n, view[n])] for n in needed(view)}
        return {"cell": row.cell, "changes": moves}


def _gaps(view: Versions, own: Versions) -> list[str]:
    return [name for name, version in view.items() if own.get(name) != version]
