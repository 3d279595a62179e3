"""Made-up packages with planted faults, standing behind a search session in one process."""

import datetime
import functools
import importlib.metadata
import itertools
import json
import random
import sys
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from compatrix.answers.session import Session
from compatrix.answers.trials import Trial, Trials
from compatrix.model import axes
from compatrix.model.case import Case
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.markers import holds
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.routes import registry
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.protocol import Refused, Release

FIXED = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
SUITE = Check(Case("suite", "command", Path(), argv=("pytest",)), {}, registry.by_name()["command"])
#: Worst first. `unloadable` is a test file that fails to import, which stops the whole run.
EFFECTS = ("unloadable", "skip-file", "skip", "uncollected", "fail", "flaky")


def cell(**versions):
    """A release is a whole number here. Any other value is an axis value as it stands."""
    return Cell.of({**FIXED, **{name: axes.exact(str(v)) for name, v in versions.items()}})


def day_of(version):
    return datetime.date(2000 + version, 1, 1)


@dataclass
class Planted:
    """What happens to some tests where each of these packages is at one of these releases."""

    where: dict
    tests: list
    effect: str = "fail"
    cause: str = "ValueError: planted"
    log: str = ""
    #: It shows only where this other test has run, or only where that one has not.
    after: str = ""
    without: str = ""

    def shows(self, versions, only=()):
        """`only` are the tests that run, if not all do."""
        if self.after and only and self.after not in only:
            return False
        if self.without and (not only or self.without in only):
            return False
        return all(versions.get(name) in releases for name, releases in self.where.items())


@dataclass
class World:
    #: How many releases each package has. They are 1, 2 and so on, a year apart.
    releases: dict
    tests: list
    planted: list = field(default_factory=list)
    #: Releases, as (name, number), that no solver finds, and those that fail to install.
    unavailable: set = field(default_factory=set)
    unbuildable: set = field(default_factory=set)
    #: Releases that the index no longer lists, and that a solver takes only where they are named.
    yanked: set = field(default_factory=set)
    #: For a release, the releases of other packages that it can be installed beside.
    requires: dict = field(default_factory=dict)
    #: What the project declares, which `relax` lifts.
    declared: list = field(default_factory=list)
    #: Packages that are installed only where the matrix or an axis names them.
    tools: tuple = ()
    #: Each run as (cell id, packages, tests or None, anew), and all that the search said.
    runs: Counter = field(default_factory=Counter, repr=False)
    said: list = field(default_factory=list, repr=False)
    #: The cells that have run, by id.
    cells: dict = field(default_factory=dict, repr=False)

    def session(self, packages=(), budget=None):
        matrix = Matrix(Path(), {}, packages=tuple(packages))
        return Session(WorldTrials(self, matrix), budget)

    def fits(self, versions):
        """Whether a solver could choose these together."""
        for release in versions.items():
            if release in self.unavailable:
                return False
            for other, allowed in self.requires.get(release, {}).items():
                if other in versions and versions[other] not in allowed:
                    return False
        return True

    def clash(self, wanted):
        """As a solver does, it names the first two of a cell's releases that do not fit."""
        pins = {name: value.partition(".")[0] for name, value in wanted.pins.items()}
        for (name, number), needs in self.requires.items():
            for other, allowed in needs.items():
                is_pinned = pins.get(name) == str(number) and pins.get(other, "").isdigit()
                if is_pinned and int(pins[other]) not in allowed:
                    return f"{name}=={number} depends on another {other}"
        return "no releases fit"

    def installs(self, versions):
        return self.fits(versions) and self.unbuildable.isdisjoint(versions.items())

    def stacks(self):
        """Every combination of releases, newest first."""
        ladders = [range(count, 0, -1) for count in self.releases.values()]
        for numbers in itertools.product(*ladders):
            yield dict(zip(self.releases, numbers, strict=True))

    def effects(self, versions, only=()):
        """The truth: the fault that decides each test which does not simply pass."""
        found = {}
        for fault in sorted(self.planted, key=lambda one: EFFECTS.index(one.effect)):
            if fault.shows(versions, only):
                for test in self._reach(fault):
                    found.setdefault(test, fault)
        return found

    def passing(self, versions):
        return set(self.tests) - set(self.effects(versions))

    def failing(self, versions):
        effects = self.effects(versions).items()
        return {test for test, fault in effects if fault.effect in ("fail", "unloadable")}

    def broken(self, old, new):
        """The tests that fail in `new`, and that passed in `old` or were left out by it."""
        return self.failing(new) - self.failing(old) - self.flaky(old)

    def flaky(self, versions):
        return {test for test, fault in self.effects(versions).items() if fault.effect == "flaky"}

    def solve(self, wanted, matrix=None, relax=()):
        """The newest releases that fit a cell, the first package counting most; or None."""
        relax = matrix.relax if matrix else relax
        stated = [one for one in self.declared if one.name not in relax]
        stated += map(Requirement, matrix.packages if matrix else ())
        stated = [one for one in stated if holds(one.marker, FIXED["platform"], FIXED["python"])]
        named = {*wanted.axes, *(one.name for one in stated)}
        ladders = {}
        for name, count in self.releases.items():
            if name in named or name not in self.tools:
                ladders[name] = self._ladder(name, count, wanted, stated)
        for numbers in itertools.product(*ladders.values()):
            versions = dict(zip(ladders, numbers, strict=True))
            if self.fits(versions):
                return versions
        return None

    def _ladder(self, name, count, wanted, stated):
        numbers = list(range(count, 0, -1))
        value = wanted.axes.get(name, "auto")
        if value not in axes.SYMBOLS:
            numbers = [n for n in numbers if n == Version(value).major]
        if "as-of" in wanted.axes:
            numbers = [n for n in numbers if str(day_of(n)) <= wanted.axes["as-of"]]
        if value in axes.SYMBOLS:
            named = set(map(str, stated))
            numbers = [
                n for n in numbers if (name, n) not in self.yanked or f"{name}=={n}" in named
            ]
        for requirement in stated:
            if requirement.name == name:
                numbers = [n for n in numbers if str(n) in requirement.specifier]
        return numbers[::-1] if value == "lowest" else numbers

    def _reach(self, fault):
        if fault.effect == "unloadable":
            return self.tests
        if fault.effect == "skip-file":
            return [test for test in self.tests if file_of(test) == file_of(fault.tests[0])]
        return fault.tests


def file_of(test):
    return test.partition("::")[0]


class _Said(Listener):
    def __init__(self, world):
        self.step = world.said.append


class WorldTrials(Trials):
    """Gives the rows that the runner would, for a pytest suite."""

    def __init__(self, world, matrix):
        super().__init__(matrix, RunOptions(), _Said(world), [SUITE])
        self.world = world

    def releases(self, cell, name):
        found = []
        for number in range(1, self.world.releases.get(name, 0) + 1):
            moment = datetime.datetime.combine(day_of(number), datetime.time(), datetime.UTC)
            if (name, number) not in self.world.yanked:
                found.append(Release(Version(str(number)), moment))
        return found

    def lock(self, cell):
        versions = self.world.solve(cell, self.matrix)
        if versions is None:
            raise Refused(Outcome.CONFLICT, self.world.clash(cell))
        artifacts = []
        for name, number in versions.items():
            artifacts.append(Artifact(name, str(number), (f"sha256:{number:064}",)))
        return Lock("pypi", "linux-64", cell.axes["python"], "default", tuple(artifacts))

    def run_all(self, cells, *, anew=False):
        only = self.checks[0].only_items if self.checks else ("",)
        for one in cells:
            self.world.cells[one.id] = one
            self.world.runs[one.id, (self.matrix.packages, self.matrix.relax), only, anew] += 1
        return [Trial(one, self._rows(one, set(only))) for one in cells]

    def _rows(self, cell, only):
        versions = self.world.solve(cell, self.matrix)
        env = Row(cell=cell.id, axes=cell.axes, route="env", outcome=Outcome.PASS, stage="import")
        if versions is None:
            env = replace(env, outcome=Outcome.CONFLICT, stage="solve", cause="no releases fit")
        else:
            env.packages = {name: str(number) for name, number in versions.items()}
            if not self.world.installs(versions):
                env = replace(env, outcome=Outcome.FAIL, stage="install", cause="no compiler")
        if not self.checks:
            return [env]
        whole = replace(env, case="suite", route="command")
        if env.outcome != Outcome.PASS:
            return [env, replace(whole, outcome=Outcome.BLOCKED, blocked_by="env")]
        return [env, *self._tests(replace(whole, stage="run"), versions, only)]

    def _tests(self, whole, versions, only):
        effects, rows = self.world.effects(versions, only), {}
        for test in self.world.tests:
            fault, item, outcome = effects.get(test), test, Outcome.PASS
            if fault and fault.effect in ("unloadable", "skip-file"):
                item = file_of(fault.tests[0])
            elif (only and test not in only) or (fault and fault.effect == "uncollected"):
                continue
            if fault:
                outcome = _OUTCOMES[fault.effect]
            cause, log = (fault.cause, fault.log) if fault else (None, "")
            rows[item] = replace(
                whole, case=f"suite::{item}", outcome=outcome, cause=cause, log=log
            )
        if all(row.outcome == Outcome.NOT_RUN for row in rows.values()):
            cause = "no test was found, or every test was skipped"
            rows[""] = replace(whole, outcome=Outcome.BLOCKED, cause=cause)
        return rows.values()


_OUTCOMES = {
    "unloadable": Outcome.FAIL,
    "skip-file": Outcome.NOT_RUN,
    "skip": Outcome.NOT_RUN,
    "fail": Outcome.FAIL,
    "flaky": Outcome.FLAKY,
}


def random_world(seed, packages=(1, 3), effects=(*EFFECTS, "fail", "fail", "fail"), ordered=False):
    """Thresholds, holes, pairs and constant failures, any number at once."""
    chance = random.Random(seed)
    names = [f"zq{number}" for number in range(chance.randint(*packages))]
    releases = {name: chance.randint(2, 7) for name in names}
    tests = [f"test_{n % 2}.py::test_{n}" for n in range(chance.randint(2, 5))]
    world = World(releases, tests)

    def some(name):
        every = range(1, releases[name] + 1)
        at = chance.randrange(1, len(every))
        return set(chance.choice([every[at:], every[at:], every[:at], every[at : at + 1]]))

    for number in range(chance.choice([0, 1, 1, 1, 2, 2, 3])):
        involved = chance.sample(names, min(len(names), chance.choice([0, 1, 1, 1, 1, 2, 2])))
        hit = chance.sample(tests, chance.randint(1, 2))
        where = {name: some(name) for name in involved}
        cause = f"ValueError: 'fault{'abc'[number]}' was planted"
        world.planted.append(Planted(where, hit, chance.choice(effects), cause))
    for name in names:
        for number in range(1, releases[name]):
            if chance.random() < 0.1:
                chance.choice([world.unavailable, world.unbuildable]).add((name, number))
            elif len(names) > 1 and chance.random() < 0.1:
                other = chance.choice([one for one in names if one != name])
                world.requires[name, number] = {other: some(other)}
    if ordered and world.planted:
        # One fault has a twin that shows only where its tests run alone, or needs another test.
        fault, name = chance.choice(world.planted), chance.choice(names)
        if chance.random() < 0.5:
            world.planted.append(replace(fault, where={name: some(name)}, without=tests[0]))
        else:
            fault.after = tests[0]
    return world


def hold_to_oracle(check, count, **shape):
    """Call `check` on so many worlds. It asserts that an answer is true, and returns its kind."""
    answers = Counter()
    for seed in range(count):
        world = random_world(seed, ordered=seed % 3 == 0, **shape)
        try:
            answers[check(world, random.Random(seed))] += 1
            assert all(times == 1 for (*_, anew), times in world.runs.items() if not anew)
        except Exception as error:
            error.add_note(f"seed {seed}: {world}")
            raise
    # Saying nothing would be one way never to be wrong.
    assert len(answers) > 1 and answers.total() - answers["undecided"] > count / 10


_CONFTEST = """
import importlib.metadata, pytest

def planted(effects):
    for where, tests, effect, cause in {planted!r}:
        shows = all(int(importlib.metadata.version(name)) in where[name] for name in where)
        if shows and effect in effects:
            yield tests, effect, cause

def pytest_collect_file(file_path):
    for _, _, cause in planted(["unloadable"]):
        raise ValueError(cause)

def pytest_runtest_call(item):
    for effect in ("skip", "fail"):
        for tests, _, cause in planted([effect]):
            if item.nodeid in tests:
                raise pytest.skip.Exception(cause) if effect == "skip" else ValueError(cause)
"""


_LEXERS = ("__init__", "_mapping", "python", "diff")


def publish_pytest(index):
    """The pytest that runs these tests, dated before any other release."""
    needs = ["pluggy", "iniconfig", "packaging", "pygments"]
    for name in ("pytest", *needs):
        files, requires = dict(_modules(name)), ()
        if name == "pytest":
            requires = needs
            files["INFO/entry_points.txt"] = "[console_scripts]\npytest = pytest:console_main\n"
        index.add(name, importlib.metadata.version(name), requires, files, date="1999-01-01")


@functools.cache
def _modules(name):
    """Without the lexers that pytest never loads, which are most of what would be installed."""
    files = {}
    for path in importlib.metadata.files(name):
        is_idle = path.parent.name == "lexers" and path.stem not in _LEXERS
        if path.suffix == ".py" and ".." not in path.parts and not is_idle:
            files[str(path)] = path.read_binary()
    return files


def on_disk(world, project, index):
    """Publish the world, and write its pytest suite. Returns a function that asks a command.

    Its faults may be `fail`, `skip` and `unloadable`.
    """
    publish_pytest(index)
    for name, count in world.releases.items():
        for number in range(1, count + 1):
            requires = []
            for other, allowed in world.requires.get((name, number), {}).items():
                requires.append(f"{other}>={min(allowed)},<={max(allowed)}")
            tag = "py3-none-win32" if (name, number) in world.unavailable else "py3-none-any"
            index.add(name, str(number), requires, date=str(day_of(number)), tag=tag)
    planted = [(one.where, one.tests, one.effect, one.cause) for one in world.planted]
    project.write("conftest.py", _CONFTEST.format(planted=planted))
    for file, tests in itertools.groupby(sorted(world.tests), file_of):
        project.write(file, "".join(f"def {t.partition('::')[2]}(): pass\n" for t in tests))
    project.write("requirements.txt", "\n".join(world.releases))
    keys = {"axes": {"python": f"3.{sys.version_info.minor}"}, "packages": [*world.releases]}
    keys["cases"] = [{"name": "suite", "run": "pytest"}]
    project.write("matrix.yaml", json.dumps(keys))

    def ask(*words):
        done = project.cli(*words, "--json", status=None)
        assert done.returncode in (0, 1), done.stderr
        found = json.loads(done.stdout)
        if found.get("packages"):
            found["packages"] = {name: found["packages"][name] for name in world.releases}
        return found

    return ask
