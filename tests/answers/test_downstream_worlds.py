"""`downstream`, held to brute force in made-up worlds. zq0 is the package, zq1 its dependent."""

import contextlib
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.specifiers import SpecifierSet
from worlds import Planted, World, WorldTrials, cell, random_world

from compatrix.answers import session
from compatrix.answers.downstream import examining
from compatrix.answers.downstream import sweep as sweep_module
from compatrix.answers.downstream.change import Change, Side
from compatrix.answers.downstream.dependents import Dependent
from compatrix.answers.downstream.evidence import Evidence, NoEvidence
from compatrix.answers.downstream.modules import Modules
from compatrix.answers.downstream.sweep import Depth, sweep
from compatrix.answers.trials import Trial
from compatrix.model.check import Check
from compatrix.model.keys import item_name, item_of
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.routes.downstream import IMPORT, TEST_SUITE
from compatrix.runner.options import RunOptions


class WorldEvidence(Evidence):
    def _package_tests(self):
        raise NoEvidence

    def _suite(self):
        return Check(self._case(["pytest"], 60), {}, TEST_SUITE)


@pytest.fixture(autouse=True)
def made_up_suites(monkeypatch):
    monkeypatch.setattr(examining, "Evidence", WorldEvidence)


class SweptWorld(WorldTrials):
    """An `unloadable` fault shows on import. A `flaky` test fails in three runs of four."""

    def __init__(self, world):
        super().__init__(world, Matrix(Path(), {}))
        self.options, self.checks = RunOptions(jobs=1), []
        self.flaky_runs = Counter()

    def apart(self, share):
        return contextlib.nullcontext(self)

    def manifests(self, lock):
        return {name: SimpleNamespace(roots=[name], modules=[name]) for name in lock.versions}

    def links_to(self, lock, name, others):
        return False

    def forced_to_move(self, before, cell):
        return ()

    def modules(self, lock, name, package):
        return Modules([name], [])

    def requiring(self, lock, name):
        return [other for other in lock.versions if other != name]

    def run_all(self, cells, *, anew=False):
        (check,) = self.checks
        return [Trial(one, self._rows_of(check, one)) for one in cells]

    def _rows_of(self, check, one):
        env, *rows = self._rows(one, set(check.only_items))
        if check.route == IMPORT and env.outcome == Outcome.PASS:
            rows = [self._import(env, check.case.name, one)]
        found = [env]
        for row in rows:
            name = item_name(check.case.name, item_of(row.case))
            row = replace(row, case=name, route=check.route.name, options=check.options)
            if row.outcome == Outcome.FLAKY:
                self.flaky_runs[one.id, name] += 1
                passes = self.flaky_runs[one.id, name] % 4 == 0
                row = replace(row, outcome=Outcome.PASS if passes else Outcome.FAIL)
            found.append(row)
        return found

    def _import(self, env, name, one):
        row = replace(env, case=f"{name}::{name}", stage="run")
        for fault in self.world.effects(self.world.solve(one)).values():
            if fault.effect == "unloadable":
                return replace(row, outcome=Outcome.FAIL, cause=fault.cause, log=fault.log)
        return row


def ask(world, old, new, names=("zq1",), **depth):
    trials = SweptWorld(world)
    releases = [str(number) for number in range(1, world.releases["zq0"] + 1)]
    sides = Side(str(old), trials.matrix), Side(str(new), trials.matrix)
    change = Change("zq0", *sides, cell(), releases)
    return sweep(trials, change, list(map(Dependent, names)), Depth(**depth))


def check_entry(world, entry, new):
    def stack(release):
        return world.solve(cell(zq0=release, zq1=entry.version))

    if entry.status == "excluded":
        assert stack(new) is None
    if not entry.evidence or entry.status == "undecided":
        return
    before = stack(entry.old)
    after = {**before, "zq0": new, **{name: int(pair[1]) for name, pair in entry.moved.items()}}
    assert world.installs(before) and world.installs(after)
    for name in entry.moved:
        assert not world.fits({**after, name: before[name]}), f"{name} need not have moved"

    def imports(versions):
        return all(one.effect != "unloadable" for one in world.effects(versions).values())

    def breaks(one, other):
        return bool(world.passing(one) & world.failing(other)) or imports(one) > imports(other)

    if entry.status == "broken":
        assert breaks(before, after)
        bound = SpecifierSet(entry.bound)
        assert entry.old in bound and entry.last_good in bound
        assert str(new) not in bound and entry.first_bad not in bound
    elif entry.status == "already-broken":
        assert not world.passing(before) and not world.passing(after)
    else:
        assert imports(after)
        if entry.evidence == "test-suite":
            assert world.passing(before) <= world.passing(after) | world.flaky(after)
        if entry.status == "fixed":
            assert breaks(after, before)
        elif entry.evidence == "test-suite":
            assert not breaks(after, before)


def check_boundary(world, boundary):
    """Each release that was run is on the right side of the bound, for the right reason."""
    tests = {item_of(key.case) for key in boundary.found.tests}
    for setups, is_good in ((boundary.good, True), (boundary.bad, False)):
        for release, setup in setups.items():
            assert (release in SpecifierSet(boundary.bound)) == is_good
            versions = world.solve(setup.cell)
            if boundary.found.check.route == IMPORT:
                tests = set()
            effects = [one.effect for one in world.effects(versions).values()]
            if is_good:
                assert "unloadable" not in effects and not tests & world.failing(versions)
            else:
                before = world.passing(world.solve(boundary.found.old.cell))
                # A release that makes a steady test fail now and then may be kept out too.
                worse = world.failing(versions) | world.flaky(versions)
                assert "unloadable" in effects or before & worse


@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.soak)])
def test_no_status_or_bound_is_false(count):
    statuses = Counter()
    for seed in range(count):
        world = random_world(seed, packages=(2, 4), ordered=seed % 3 == 0)
        old, new = random.Random(seed).sample(range(1, world.releases["zq0"] + 1), 2)
        if seed % 5:
            old, new = sorted([old, new])
        if {("zq0", old), ("zq0", new)} & world.unavailable:
            continue
        try:
            found = ask(world, old, new)
            for entry in found.entries:
                check_entry(world, entry, new)
                statuses[str(entry.status)] += 1
            for boundary in found.boundaries:
                check_boundary(world, boundary)
        except Exception as error:
            error.add_note(f"seed {seed}, from {old} to {new}: {world}")
            raise
    # Saying nothing would be one way never to be wrong.
    assert len(statuses) == 6 and statuses["undecided"] < statuses.total() / 4


def world_with(*planted, **releases):
    return World({"zq0": 6, "zq1": 1, **releases}, ["test_a.py::a", "test_a.py::b"], [*planted])


def test_a_release_that_mends_it_stays_in():
    world = world_with(Planted({"zq0": {3, 4}}, ["test_a.py::a"]))
    assert ask(world, 1, 3).entries[0].bound == "!=3,!=4"


def test_a_break_that_needs_the_test_before_it_is_found():
    world = world_with(Planted({"zq0": {4, 5, 6}}, ["test_a.py::b"], after="test_a.py::a"))
    (entry,) = ask(world, 1, 6).entries
    assert (entry.status, entry.bound) == ("broken", "<4")


def test_an_error_that_hides_an_earlier_one_does_not_set_the_bound():
    late = Planted({"zq0": {6}}, ["test_a.py::a"], "unloadable")
    world = world_with(late, Planted({"zq0": {3, 4, 5, 6}}, ["test_a.py::b"]))
    assert ask(world, 1, 6).entries[0].bound == "<3"


def test_the_release_behind_those_that_are_excluded_is_tested():
    world = world_with(Planted({"zq0": {6}}, ["test_a.py::a"]), zq1=3)
    world.requires |= {("zq1", 2): {"zq0": {1}}, ("zq1", 3): {"zq0": {1}}}
    statuses = [entry.status for entry in ask(world, 1, 6, releases=1).entries]
    assert statuses == ["excluded", "excluded", "broken"]


def test_older_releases_are_followed_for_as_long_as_they_break():
    world = world_with(Planted({"zq0": {6}, "zq1": {3, 4, 5}}, ["test_a.py::a"]), zq1=5)
    statuses = [entry.status for entry in ask(world, 1, 6, releases=1).entries]
    assert statuses == ["broken", "broken", "broken", "same"]


def test_a_dependent_that_forbids_the_old_release_starts_from_the_first_that_it_admits():
    world = world_with(Planted({"zq0": {5, 6}}, ["test_a.py::a"]))
    world.requires["zq1", 1] = {"zq0": {3, 4, 5, 6}}
    (entry,) = ask(world, 1, 6).entries
    assert (entry.status, entry.old, entry.bound) == ("broken", "3", "<5")


@pytest.fixture
def runs(monkeypatch):
    """The route and the release of each run so far. Each takes one second."""
    ran, run_all = [], SweptWorld.run_all

    def counting(self, cells, *, anew=False):
        ran.append((self.checks[0].route, cells[0].axes["zq0"]))
        return run_all(self, cells, anew=anew)

    monkeypatch.setattr(SweptWorld, "run_all", counting)
    for module in (session, sweep_module):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: len(ran)))
    return ran


def test_a_failure_that_there_was_no_time_to_confirm_is_not_same(runs):
    world = world_with(Planted({"zq0": {6}}, ["test_a.py::a"]))
    statuses = set()
    for budget in range(1, 20):
        runs.clear()
        (entry,) = ask(world, 1, 6, budget=budget).entries
        if (TEST_SUITE, "6.0.0") in runs:
            statuses.add(entry.status)
    assert statuses == {"undecided", "broken"}


def test_a_bound_that_there_was_no_time_to_finish_says_so(runs):
    late = Planted({"zq0": {6}}, ["test_a.py::a"], "unloadable")
    world = world_with(late, Planted({"zq0": {3, 4, 5, 6}}, ["test_a.py::b"]))
    bounds = set()
    for budget in range(1, 50):
        runs.clear()
        found = ask(world, 1, 6, budget=budget)
        bounds.add(found.entries[0].bound)
        assert found.is_cut_short or found.entries[0].bound == "<3"
    assert bounds >= {"<6", "<3"}
