"""`blame`, `compare` and `upgrade` claim nothing that brute force denies, and are frugal."""

import random
from dataclasses import replace

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from worlds import FIXED, Planted, World, cell, hold_to_oracle, on_disk

from compatrix.answers import mixes
from compatrix.answers.answer import Undecided
from compatrix.answers.bisect import bisect_releases
from compatrix.answers.blame import blame
from compatrix.answers.compare.comparison import compare
from compatrix.answers.compare.timing import Effort
from compatrix.answers.session import OutOfTime
from compatrix.answers.stacks import Stack
from compatrix.answers.upgrade.answer import Wishes, upgrade
from compatrix.answers.upgrade.candidates import Solution
from compatrix.answers.upgrade.ladders import Ladder, working_releases
from compatrix.cli import compare_report
from compatrix.model.environment import Locked
from compatrix.model.outcome import Outcome
from compatrix.sources.protocol import Refused

ONE, TWO = "test_0.py::test_0", "test_1.py::test_1"
FIRST, SECOND = TESTS = ["a.py::test_first", "a.py::test_second"]


@pytest.fixture(autouse=True)
def stacks_are_solved(monkeypatch):
    """A world has no resolver, and its stacks name every package."""
    monkeypatch.setattr(mixes, "solved", lambda _, stack: stack)


def stack(name, versions):
    return Stack(name, FIXED).holding([Locked(one, str(n)) for one, n in versions.items()])


def numbers(packages):
    return {name: int(version) for name, version in packages.items()}


def solve(world, constraints):
    return replace(world, declared=list(map(Requirement, constraints))).solve(cell())


class WorldTool:
    def __init__(self, world):
        self.world = world

    def solve(self, constraints):
        versions = solve(self.world, constraints)
        if versions is None:
            raise Refused(Outcome.CONFLICT, "no releases fit")
        return Solution(stack("new", versions))

    def commands(self, constraints, solution):
        return []


def ask_upgrade(world, old, session=None, **wishes):
    session = session or world.session()
    return upgrade(session, WorldTool(world), stack("old", old), Wishes(**wishes))[0]


def ask_compare(world, old, new):
    found = compare(world.session(), stack("old", old), stack("new", new), Effort())
    assert compare_report.as_text(found, verbose=False)
    return compare_report.fields(found)


def two_ends(world, chance):
    stacks = [one for one in world.stacks() if world.installs(one)]
    if chance.random() < 0.5:
        return stacks[-1], stacks[0]
    return chance.choice(stacks), chance.choice(stacks)


def is_as_good(world, versions, old):
    has_all = world.installs(versions) and world.passing(versions) >= world.passing(old)
    return has_all and not world.broken(old, versions)


def hold_breaks(world, old, new, breaks):
    """Each broken test is in a break, whose culprits are what its planted faults depend on."""
    broken = world.passing(old) & world.failing(new)
    listed = {check.removeprefix("suite::") for one in breaks for check in one["checks"]}
    assert listed >= broken
    for one in breaks:
        faults = [fault for fault in world.planted if one["cause"].endswith(fault.cause)]
        mix = {**old, **{name: new[name] for name in one["culprits"]}}
        assert one["culprits"] and any(fault.shows(mix) for fault in faults)
        if not world.requires and len(world.planted) == 1:
            where = faults[0].where
            assert set(one["culprits"]) == {name for name in where if old[name] not in where[name]}


def hold_blame(world, old, new, found):
    hold_breaks(world, old, new, found["breaks"])
    guilty = {**old, **{name: new[name] for name in found["culprits"]}}
    broken = world.passing(old) & world.failing(guilty)
    assert found["cause"].endswith(tuple(world.effects(guilty)[test].cause for test in broken))
    if found["undone"] == "good":
        undone = {**new, **{name: old[name] for name in found["culprits"]}}
        assert world.passing(undone) >= world.passing(old) & world.failing(new)


def check_blame(world, chance):
    old, new = two_ends(world, chance)
    try:
        found = blame(world.session(), stack("good", old), stack("bad", new)).fields
    except Undecided:
        is_flaky = any(fault.effect == "flaky" for fault in world.planted)
        assert is_flaky or not world.passing(old) & world.failing(new)
        return "undecided"
    hold_blame(world, old, new, found)
    return "blamed"


def hold_compare(world, old, new, found):
    assert (found["verdict"] == "broken") == bool(world.passing(old) & world.failing(new))
    if found["verdict"] == "same":
        assert is_as_good(world, new, old) and (old == new or world.passing(new))
    if world.passing(old) == world.passing(new) == set(world.tests):
        assert found["verdict"] == "same"
    hold_breaks(world, old, new, found["breaks"])


def check_compare(world, chance):
    old, new = two_ends(world, chance)
    found = ask_compare(world, old, new)
    hold_compare(world, old, new, found)
    return found["verdict"]


def hold_upgrade(world, old, found):
    newest = solve(world, [])
    if found["verdict"] == "undecided":
        if "is flaky" in found["sentence"]:
            assert any(fault.effect == "flaky" for fault in world.planted)
            return
        # A solver may take one package down to take another up, and no limit undoes that.
        assert not world.passing(old) or any(newest[n] < old[n] for n in old) or world.requires
        return
    taken = numbers(found["packages"])
    assert taken == solve(world, found["constraints"]) and is_as_good(world, taken, old)
    assert (found["verdict"] == "held-back") == (not is_as_good(world, newest, old))
    for text in found["constraints"]:
        name, others = Requirement(text).name, [t for t in found["constraints"] if t != text]
        further = solve(world, [*others, f"{name}<={taken[name] + 1}"])
        assert further[name] <= taken[name] or not is_as_good(world, further, old)
        alone = {**taken, name: taken[name] + 1}
        assert alone[name] > newest[name] or not is_as_good(world, alone, old)


def check_upgrade(world, chance):
    old = two_ends(world, chance)[0]
    answer = ask_upgrade(world, old)
    found = {**answer.fields, "sentence": answer.sentence}
    hold_upgrade(world, old, found)
    if found["verdict"] in ("upgraded", "held-back"):
        whole = [world.cells[key[0]] for key in world.runs if not key[2]]
        assert numbers(found["packages"]) in map(world.solve, whole)
    return found["verdict"]


@pytest.mark.parametrize("count", [200, pytest.param(10_000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("check", [check_blame, check_compare, check_upgrade])
def test_no_claim_is_false(check, count):
    hold_to_oracle(check, count, packages=(1, 4))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.soak) for n in range(1, 6))]
)
def test_the_real_command_line_claims_nothing_false(seed, project, index):
    world = two_breaks(seed, 3, 3, hints=False)
    ask = on_disk(world, project, index)
    old, new = dict.fromkeys(world.releases, 1), world.releases
    for name, versions in (("old", old), ("new", new)):
        project.write(f"{name}.txt", "".join(f"{n}=={v}\n" for n, v in versions.items()))
    hold_blame(world, old, new, ask("blame", "--good", "old.txt", "--bad", "new.txt"))
    hold_compare(world, old, new, ask("compare", "--old", "old.txt", "--new", "new.txt"))
    hold_upgrade(world, old, ask("upgrade", "--old", "old.txt"))


def two_breaks(seed, packages, releases, *, hints):
    chance = random.Random(seed)
    names = [f"zq{number}" for number in range(packages)]
    world = World(dict.fromkeys(names, releases), [ONE, TWO, "test_1.py::test_2"])
    for name, test, error in zip(chance.sample(names, 2), (ONE, TWO), "AB", strict=True):
        where = {name: set(range(chance.randint(2, releases), releases + 1))}
        log = f'File "/env/site-packages/{name}/core.py", line 1' if hints else ""
        world.planted.append(Planted(where, [test], cause=f"{error}Error: it broke", log=log))
    return world


@pytest.mark.parametrize(("hints", "most"), [(True, 10), (False, 20)])
@pytest.mark.parametrize("releases", [2, 8])
def test_thirty_changes_and_two_breaks_take_few_environments(hints, most, releases):
    for seed in range(15):
        world = two_breaks(seed, 30, releases, hints=hints)
        found = ask_upgrade(world, dict.fromkeys(world.releases, 1)).fields
        limits = [f"{name}<{min(bad)}" for one in world.planted for name, bad in one.where.items()]
        assert set(found["constraints"]) == set(limits)
        assert len(world.cells) == found["environments"] <= most
        assert sum(1 for key in world.runs if not key[2]) == found["whole_runs"] == 3
        assert not list(world.runs)[-1][2]


def test_a_break_behind_another_does_not_send_the_first_package_down_and_up_again():
    first = Planted({"lib": range(50, 65)}, [ONE], cause="AError: lib broke")
    behind = Planted({"other": {2}, "lib": range(1, 50)}, [ONE], cause="BError: other broke")
    world = World({"lib": 64, "other": 2}, [ONE], [first, behind])
    found = ask_upgrade(world, {"lib": 1, "other": 1}).fields
    assert found["constraints"] == ["lib<50", "other<2"]
    assert found["environments"] <= 13


def test_a_second_break_of_a_culprit_is_looked_for_there_first():
    newest = Planted({"lib": {8, 9}}, [ONE, TWO], cause="AError: lib broke")
    earlier = Planted({"lib": {7}}, [TWO], cause="assert 400 == 200")
    world = World({**{f"zq{n}": 2 for n in range(30)}, "lib": 9}, [ONE, TWO], [newest, earlier])
    found = ask_upgrade(world, dict.fromkeys(world.releases, 1)).fields
    assert found["constraints"] == ["lib<7"]
    assert found["environments"] <= 9


@pytest.mark.parametrize("log", ["", 'File "/env/site-packages/app/core.py", line 1'])
@pytest.mark.parametrize(("broken", "limits"), [((), {"lib<3"}), ({4}, {"lib<3", "app<4"})])
def test_a_release_that_only_lifts_a_cap_is_not_held_back(log, broken, limits):
    planted = [Planted({"app": broken}, [ONE], cause="AError: it broke")]
    planted.append(Planted({"lib": {3}}, [ONE], cause="BError: so did this", log=log))
    world = World({"app": 4, "lib": 3}, [ONE], planted, requires={("app", 1): {"lib": {1}}})
    assert set(ask_upgrade(world, {"app": 1, "lib": 1}).fields["constraints"]) == limits


def test_a_package_that_the_solver_took_down_can_be_held_there():
    planted = [Planted({"app": {3}, "lib": {2}}, [ONE])]
    world = World({"app": 3, "lib": 2}, [ONE], planted, requires={("app", 2): {"lib": {1}}})
    assert ask_upgrade(world, {"app": 1, "lib": 2}).fields["constraints"] == ["lib<2"]


def tied_world(guilty):
    """Each `lib` needs the `core` of its number, and that needs a `base` at least as new."""
    releases = {"lib": 4, "core": 4, "base": 4}
    # The solver of a world counts through every combination, the last package fastest.
    world = World({**{f"zq{n}": 2 for n in range(27)}, **releases}, [ONE, TWO])
    for n in range(1, 5):
        world.requires["lib", n] = {"core": {n}}
        world.requires["core", n] = {"base": range(n, 5)}
    world.planted.append(Planted({guilty: {3, 4}}, [ONE], cause="AError: lib broke"))
    return world


@pytest.mark.parametrize(("guilty", "most"), [("lib", 7), ("base", 7)])
def test_a_package_moves_with_what_its_pins_require(guilty, most):
    world = tied_world(guilty)
    found = ask_upgrade(world, dict.fromkeys(world.releases, 1)).fields
    assert found["constraints"] == [f"{guilty}<3"]
    assert found["environments"] <= most
    # No environment was spent on a mix that its pins forbid.
    assert all(map(world.solve, world.cells.values()))


def test_a_bare_assert_of_another_package_does_not_send_the_first_down():
    first = Planted({"lib": range(50, 65)}, [ONE, TWO], cause="AError: lib broke")
    named = Planted({"other": {2}}, [ONE], cause="BError: other broke")
    bare = Planted({"other": {2}}, [TWO], cause="assert 1 == 2")
    world = World({"lib": 64, "other": 2}, [ONE, TWO], [first, named, bare])
    found = ask_upgrade(world, {"lib": 1, "other": 1}).fields
    assert found["constraints"] == ["lib<50", "other<2"]
    assert found["environments"] <= 13


@pytest.mark.parametrize(("bad", "limit"), [(3, "lib==2"), (4, "lib<4")])
def test_a_yanked_lock_is_not_held_to_an_older_release(bad, limit):
    planted = [Planted({"lib": range(bad, 6)}, [ONE]), Planted({"lib": {1}}, [ONE])]
    answer = ask_upgrade(World({"lib": 5}, [ONE], planted, yanked={("lib", 2)}), {"lib": 2})
    assert f"Hold {limit}: takes {bad - 1}, as {bad} does not work" in answer.lines


def test_a_newcomer_that_is_pinned_costs_one_solve():
    asked = []
    ladder = Ladder("half", [Version(str(n)) for n in range(1, 65)])
    assert working_releases([ladder], fits=asked.append, cures=pytest.fail) == {}
    assert asked == [{"half": Version("64")}]


def test_a_ladder_halves_minor_series_before_their_patches():
    releases = ["2.9.2", *(f"2.10.{n}" for n in range(9)), "2.11.0"]
    ladder, tried = Ladder("lib", list(map(Version, releases))), []
    while ladder.next():
        ladder.high = ladder.next()
        tried.append(releases[ladder.high])
    assert tried == ["2.10.8", "2.10.0"]


def test_each_error_has_its_own_culprits():
    world = two_breaks(1, 30, 2, hints=True)
    old, new = dict.fromkeys(world.releases, 1), world.releases
    expected = {one.cause: list(one.where) for one in world.planted}
    blamed = blame(world.session(), stack("good", old), stack("bad", new)).fields
    for found in (blamed, ask_compare(world, old, new)):
        assert {one["cause"]: one["culprits"] for one in found["breaks"]} == expected
    assert blamed["environments"] <= 6


def test_a_budget_ends_with_the_best_that_ran_whole(monkeypatch):
    world = World({"lib": 30, "other": 2}, [ONE], [Planted({"lib": range(20, 31)}, [ONE])])
    session = world.session()
    run_all = type(session.trials).run_all

    def until_three_whole_runs(self, cells, **keywords):
        if session.whole_runs == 3:
            raise OutOfTime("the time ran out")
        return run_all(self, cells, **keywords)

    monkeypatch.setattr(type(session.trials), "run_all", until_three_whole_runs)
    answer = ask_upgrade(world, {"lib": 1, "other": 1}, session, is_hurried=True)
    assert (answer.status, answer.fields["packages"]) == (0, {"lib": "1", "other": "2"})
    assert any("may be able to go further" in line for line in answer.lines)


def test_a_break_that_the_time_did_not_reach_is_not_called_blameless(monkeypatch):
    world = World({"lib": 2, "other": 2}, [ONE, TWO], [Planted({"lib": {2}}, [ONE])])
    session = world.session()
    run_all = type(session.trials).run_all

    def only_the_ends(self, cells, **keywords):
        if self.matrix.relax:
            raise OutOfTime("the time ran out")
        return run_all(self, cells, **keywords)

    monkeypatch.setattr(type(session.trials), "run_all", only_the_ends)
    answer = ask_upgrade(world, {"lib": 1, "other": 1}, session)
    assert answer.lines[0] == "The search ended before it found the cause of this"


def test_a_flaky_break_holds_nothing_back():
    world = World({"lib": 3}, [ONE, TWO], [Planted({"lib": {3}}, [ONE], "flaky")])
    answer = ask_upgrade(world, {"lib": 1})
    assert answer.fields["verdict"] == "undecided" and "is flaky" in answer.sentence


def test_a_test_file_that_loads_again_is_fixed():
    world = World({"lib": 2}, [ONE, TWO], [Planted({"lib": {1}}, [ONE], "unloadable")])
    found = ask_compare(world, {"lib": 1}, {"lib": 2})
    statuses = {one["case"]: one["status"] for one in found["checks"]}
    assert (found["verdict"], statuses["suite::test_0.py"]) == ("same", "fixed")


@pytest.mark.parametrize("effect", ["skip", "skip-file", "uncollected"])
def test_a_test_that_did_not_run_and_now_fails_is_a_break(effect):
    planted = [Planted({"lib": {1, 2}}, [ONE], effect), Planted({"lib": {3, 4}}, [ONE])]
    world, old = World({"lib": 4, "other": 2}, [ONE, TWO], planted), {"lib": 1, "other": 1}
    assert ask_upgrade(world, old).fields["constraints"] == ["lib<3"]
    found = ask_compare(world, old, world.releases)
    assert "did not run in the old environment, and fails in the new" in found["sentence"]


def test_the_reason_for_a_limit_names_its_release():
    class Picky(WorldTool):
        def solve(self, constraints):
            if "lib<3" in constraints:
                raise Refused(Outcome.CONFLICT, "lib 2 does not build")
            return super().solve(constraints)

    world = World({"lib": 3}, [ONE], [Planted({"lib": {3}}, [ONE])])
    lines = upgrade(world.session(), Picky(world), stack("old", {"lib": 1}), Wishes())[0].lines
    assert "Hold lib<2: takes 1, as 2 does not solve with the rest, and 3 does not work" in lines


@pytest.mark.parametrize(
    "planted",
    [
        [Planted({"lib": {4}}, [SECOND]), Planted({"lib": {2, 3}}, [SECOND], without=FIRST)],
        [Planted({"lib": {4, 5}}, [SECOND], after=FIRST)],
    ],
)
def test_a_test_that_depends_on_an_earlier_one_moves_no_boundary(planted):
    world = World({"lib": 5}, TESTS, [*planted, Planted({"lib": {5}}, [SECOND], after=FIRST)])
    assert bisect_releases(world.session(), cell(), "lib", "1", "5").fields["first_bad"] == "4"
    assert ask_upgrade(world, {"lib": 1}).fields["constraints"] == ["lib<4"]


def test_a_test_that_needs_one_of_another_file_holds_nothing_back_too_far():
    planted = [Planted({"lib": {4}}, [TWO]), Planted({"lib": {2, 3}}, [TWO], without=ONE)]
    world = World({"lib": 4}, [ONE, TWO, "test_2.py::test_2"], planted)
    assert ask_upgrade(world, {"lib": 1}).fields["constraints"] == ["lib<4"]


def test_a_package_that_breaks_a_test_only_when_it_runs_alone_is_innocent():
    planted = [Planted({"b": {2}}, [SECOND]), Planted({"a": {2}}, [SECOND], without=FIRST)]
    world, old = World({"a": 2, "b": 2}, TESTS, planted), {"a": 1, "b": 1}
    blamed = blame(world.session(), stack("good", old), stack("bad", world.releases)).fields
    upgraded = ask_upgrade(world, old).fields
    for found in (blamed, ask_compare(world, old, world.releases), upgraded):
        assert [one["culprits"] for one in found["breaks"]] == [["b"]]
    assert (blamed["undone"], upgraded["constraints"]) == ("good", ["b<2"])
