"""No search claims what brute force denies, in made-up worlds with planted faults."""

import random
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from worlds import Planted, World, cell, hold_to_oracle, on_disk, random_world

from compatrix.answers import pin as pin_module
from compatrix.answers.answer import Undecided
from compatrix.answers.bisect import bisect_releases
from compatrix.answers.bounds.answer import bounds
from compatrix.answers.pick import pick
from compatrix.config.projects.description import Description

ONE, TWO = "test_0.py::test_0", "test_1.py::test_1"


@pytest.fixture(autouse=True)
def nothing_is_declared(monkeypatch):
    """What packages declare is read from installed files, which a world does not have."""
    monkeypatch.setattr(pin_module, "_declared", lambda *_: ([], False))


def numbers(packages):
    return {name: int(version) for name, version in packages.items()}


def today(world, name, number):
    """What a user gets who asks for this release; None if that does not install."""
    versions = world.solve(cell(**{name: number}))
    return versions if versions and world.installs(versions) else None


def with_release(world, name, number):
    return [one for one in world.stacks() if one[name] == number and world.installs(one)]


def is_flaky(world):
    return any(fault.effect == "flaky" for fault in world.planted)


def hold_pin(world, name, found):
    ladder = range(1, world.releases[name] + 1)
    stacks = {number: today(world, name, number) for number in ladder}
    most = max(len(world.passing(one)) for one in stacks.values() if one)
    for number, stack in stacks.items():
        text = str(number)
        assert [text in found[word] for word in ("good", "bad", "untested")].count(True) == 1
        if text in found["good"]:
            assert not world.failing(stack) and len(world.passing(stack)) == most > 0
        if text in found["bad"]:
            assert world.failing(stack)
        if stack and world.passing(stack) == set(world.tests):
            assert text in found["good"]
        is_admitted = found["specifier"] is not None and text in SpecifierSet(found["specifier"])
        assert is_admitted == (text in found["good"])


def check_pin(world, chance):
    name = chance.choice(list(world.releases))
    try:
        found = pin_module.pin(world.session(), [cell(**{name: "auto"})], name, "", None).fields
    except Undecided:
        assert is_flaky(world)
        return "undecided"
    hold_pin(world, name, found)
    return "specifier" if found["specifier"] else "nothing"


def hold_bisect(world, name, good, bad, found):
    sides = ("last_good", "first_bad") if good < bad else ("first_good", "last_bad")
    passes, fails = (int(found[side]) for side in sides)
    between = range(min(passes, fails) + 1, max(passes, fails))
    assert {str(number) for number in between} <= set(found["skipped"])
    ran = {side: world.solve(world.cells[found["cells"][side]]) for side in ("good", "bad")}
    assert (ran["good"][name], ran["bad"][name]) == (passes, fails)
    broken = world.passing(ran["good"]) & world.failing(ran["bad"])
    assert found["cause"] in {world.effects(ran["bad"])[test].cause for test in broken}
    moved = {other for other in ran["good"] if ran["good"][other] != ran["bad"][other]}
    assert moved == {name, *found["changed"]}


def check_bisect(world, chance):
    name = chance.choice([n for fault in world.planted for n in fault.where] or [*world.releases])
    good, bad = chance.choice([1, 1, 2]), world.releases[name]
    if good == bad or chance.random() < 0.3:
        good, bad = bad, 1
    ends = today(world, name, good), today(world, name, bad)
    try:
        answer = bisect_releases(world.session(), cell(**{name: "auto"}), name, str(good), str(bad))
    except Undecided:
        differ = all(ends) and world.passing(ends[0]) & world.failing(ends[1])
        assert is_flaky(world) or not differ
        return "undecided"
    hold_bisect(world, name, good, bad, answer.fields)
    return "boundary"


def hold_pick(world, found):
    flawless = []
    for stack in world.stacks():
        if world.installs(stack) and world.passing(stack) == set(world.tests):
            flawless.append(stack)
    if found["packages"] is None:
        assert not flawless
        return
    picked = numbers(found["packages"])
    assert world.installs(picked) and world.passing(picked) and not world.failing(picked)
    newest = world.solve(cell())
    assert world.passing(picked) >= world.passing(newest)
    if world.installs(newest):
        failed = {test for test, fault in world.effects(newest).items() if fault.effect == "fail"}
        assert world.passing(picked) >= failed
    for stack in flawless:
        assert stack == picked or any(stack[name] < picked[name] for name in stack)


def check_pick(world, _):
    try:
        found = pick(world.session(world.releases), [cell()], [], "requirements.txt", 400).fields
    except Undecided:
        assert is_flaky(world)
        return "undecided"
    hold_pick(world, found)
    return "picked" if found["packages"] else "nothing"


def ask_bounds(world, packages=()):
    project = Description(Path(), name="app")
    session = world.session(packages)
    return bounds(session, cell(), project, world.declared, world.declared, other_pythons=False)


def hold_bounds(world, found):
    """A claim is about some stack that the project admits, in all but the release in question."""

    def is_admitted(stack, but=None):
        return all(str(stack[d.name]) in d.specifier for d in world.declared if d.name != but)

    admitted = [one for one in world.stacks() if world.installs(one) and is_admitted(one)]
    assert found["checks"] in {len(world.passing(one)) for one in admitted}
    passes_somewhere = set().union(*map(world.passing, admitted))
    for one in found["requirements"]:
        name, declared = one["name"], SpecifierSet(one["declared"])
        stacks = {}
        for number in range(1, world.releases[name] + 1):
            beside = with_release(world, name, number)
            stacks[str(number)] = [stack for stack in beside if is_admitted(stack, name)]
        for text in one["good"]:
            assert any(len(world.passing(stack)) >= found["checks"] for stack in stacks[text])
        for text in one["bad"]:
            assert any(world.failing(stack) & passes_somewhere for stack in stacks[text])
        for text in one["uninstallable"]:
            fresh = world.solve(cell(**{name: text}), relax=[name])
            assert not (fresh and world.installs(fresh))
        low, high = int(one["good"][0]), int(one["good"][-1])
        unrun_inside = {str(number) for number in range(low, high)} - {
            *one["bad"],
            *one["untested"],
        }
        vouched = {*one["good"], *one["uninstallable"], *unrun_inside}
        if one["holds"]:
            assert set(declared.filter(stacks)) <= vouched
        assert (one["holds"] is False) == bool(list(declared.filter(one["bad"])))
        if one["corrected"]:
            corrected = set(SpecifierSet(one["corrected"]).filter(stacks))
            assert corrected.isdisjoint(one["bad"])
            assert corrected - set(declared.filter(stacks)) <= vouched
            if one["holds"]:
                assert corrected >= set(declared.filter(one["good"]))


def check_bounds(world, chance):
    for name, count in world.releases.items():
        low = chance.randint(1, count)
        clauses = chance.choice(["", f">={low}", f">={low},<={chance.randint(low, count)}"])
        world.declared.append(Requirement(name + clauses))
    try:
        found = ask_bounds(world).fields
    except Undecided:
        newest = world.solve(cell())
        assert not (newest and world.installs(newest) and world.passing(newest))
        return "undecided"
    hold_bounds(world, found)
    return "hold" if all(one["holds"] for one in found["requirements"]) else "do not"


def check_bounds_after_breaks(_, chance):
    """Where only new releases break, by themselves or in pairs, the old stack's score is found."""
    world = random_world(chance.random(), effects=("fail", "unloadable"))
    world.requires, world.unbuildable, world.unavailable = {}, set(), set()
    for fault in world.planted:
        for name in fault.where:
            fault.where[name] = range(chance.randint(2, world.releases[name]), 99)
    world.declared = [Requirement(name) for name in world.releases]
    oldest = world.passing(dict.fromkeys(world.releases, 1))
    if not oldest:
        return "hold"
    answer = ask_bounds(world)
    hold_bounds(world, answer.fields)
    assert answer.fields["checks"] == len(oldest)
    assert answer.status == (world.passing(world.releases) != oldest)
    guilty = {name for fault in world.planted for name in fault.where}
    assert {one["name"] for one in answer.fields["requirements"] if one["bad"]} <= guilty
    return "do not" if answer.status else "hold"


CHECKS = [check_pin, check_bisect, check_pick, check_bounds, check_bounds_after_breaks]


@pytest.mark.parametrize("count", [200, pytest.param(10_000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("check", CHECKS)
def test_no_claim_is_false(check, count):
    hold_to_oracle(check, count)


@pytest.mark.parametrize(
    "seed", [5, *(pytest.param(n, marks=pytest.mark.soak) for n in range(6, 14))]
)
def test_the_real_command_line_claims_nothing_false(seed, project, index):
    world = random_world(seed, packages=(2, 2), effects=("fail", "fail", "skip", "unloadable"))
    world.unbuildable = set()
    ask = on_disk(world, project, index)
    name = [*world.releases, *(name for fault in world.planted for name in fault.where)][-1]
    hold_pin(world, name, ask("pin", name))
    last = world.releases[name]
    ends = today(world, name, 1), today(world, name, last)
    if all(ends) and world.passing(ends[0]) & world.failing(ends[1]):
        found = ask("bisect", name, "--good", "1", "--bad", str(last))
        sides = [today(world, name, int(found[side])) for side in ("last_good", "first_bad")]
        assert world.passing(sides[0]) & world.failing(sides[1])
    hold_pick(world, ask("pick", "--limit", "50"))
    world.declared = [Requirement(one) for one in world.releases]
    if world.passing(world.solve(cell())):
        hold_bounds(world, ask("bounds"))


def needs_old_neighbour():
    """lib 1 and 2 break beside today's numpy, and lib has a fault of its own from 4 on."""
    world = World({"lib": 5, "numpy": 5}, [ONE, TWO])
    clash = Planted({"lib": {1, 2}, "numpy": {5}}, [ONE], "unloadable", "ValueError: dtype size")
    world.planted = [clash, Planted({"lib": {4, 5}}, [ONE, TWO], cause="KeyError: 'node'")]
    return world


def test_bisect_gives_an_old_good_end_the_neighbours_of_its_time():
    answer = bisect_releases(needs_old_neighbour().session(), cell(), "lib", "1", "5")
    assert (answer.fields["last_good"], answer.fields["first_bad"]) == ("3", "4")


def test_bisect_does_not_blame_a_release_for_the_neighbours_of_its_time():
    world = needs_old_neighbour()
    world.planted[1].where = {"numpy": {3, 4, 5}}
    with pytest.raises(Undecided, match=r"lib is not the cause: 2 passes.*numpy 2 → 3"):
        bisect_releases(world.session(), cell(), "lib", "1", "5")


def test_bisect_does_not_clear_a_package_that_breaks_only_beside_a_newer_one():
    assert check_bisect(random_world(556), random.Random(556)) == "boundary"


def test_each_end_is_quoted_with_its_own_error():
    world = needs_old_neighbour()
    world.planted[0].where.pop("numpy")
    with pytest.raises(Undecided, match=r"lib 1: .*dtype size.* lib 5: .*'node'"):
        bisect_releases(world.session(), cell(), "lib", "1", "5")


def test_pin_neither_blames_nor_admits_a_release_that_clashes_with_newer_packages():
    found = pin_module.pin(needs_old_neighbour().session(), [cell()], "lib", "", None).fields
    assert (found["untested"], found["good"], found["bad"]) == (["1", "2"], ["3"], ["4", "5"])
    assert "numpy 5 → 1" in found["causes"]["1"]


@pytest.mark.parametrize(
    ("declared", "old", "rating", "admitted"),
    [("lib", "1", "good", "123"), ("lib>=3", "2", "untested", "3")],
)
def test_bounds_keeps_but_never_adds_a_release_that_needs_old_neighbours(
    declared, old, rating, admitted
):
    world = needs_old_neighbour()
    world.declared = [Requirement(declared)]
    (lib,) = ask_bounds(world).fields["requirements"]
    assert old in lib[rating] and lib["remarks"][old].startswith("only as of")
    assert "".join(SpecifierSet(lib["corrected"]).filter("12345")) == admitted


def test_pick_does_not_step_back_through_a_test_tool():
    world = World({"lib": 3, "pytest": 30}, [ONE], [Planted({"lib": {2, 3}}, [ONE])])
    found = pick(world.session(["lib", "pytest"]), [cell()], [], "requirements.txt", 20).fields
    assert found["packages"] == {"lib": "1", "pytest": "30"} and len(found["rejected"]) == 2


@pytest.mark.parametrize("effect", ["skip", "skip-file", "uncollected"])
def test_pick_takes_no_skip_for_a_cure(effect):
    planted = [Planted({"lib": {3}}, [ONE]), Planted({"lib": {2}}, [ONE], effect)]
    world = World({"lib": 3}, [ONE, TWO], planted)
    found = pick(world.session(["lib"]), [cell()], [], "requirements.txt", 20).fields
    assert found["packages"] == {"lib": "1"}


def test_a_release_that_only_a_test_tool_keeps_out_is_not_uninstallable():
    world = World({"lib": 3, "tool": 1}, [ONE], tools=("tool",), declared=[Requirement("lib")])
    world.requires["tool", 1] = {"lib": {2, 3}}
    (lib,) = ask_bounds(world, ["tool"]).fields["requirements"]
    assert (lib["holds"], lib["untested"], lib["uninstallable"]) == (None, ["1"], [])


def test_bounds_holds_the_newest_release_to_the_best():
    world = World({"lib": 4}, [ONE, TWO], [Planted({"lib": {4}}, [ONE], "skip-file")])
    world.declared = [Requirement("lib")]
    found = ask_bounds(world).fields
    (lib,) = found["requirements"]
    assert (found["checks"], lib["holds"], lib["untested"]) == (2, None, ["4"])


def test_a_test_that_fails_whatever_moves_costs_few_environments():
    def environments(planted):
        world = World({f"lib{n}": 7 for n in range(5)}, [ONE, TWO], planted)
        world.declared = [Requirement(name) for name in world.releases]
        assert ask_bounds(world).status == 0
        return world.runs.total()

    assert environments([Planted({}, [ONE])]) <= environments([]) + 4


def test_two_dependencies_that_each_break_one_test_are_both_too_loose():
    planted = [Planted({name: {2}}, [ONE], cause=f"KeyError: {name!r}") for name in "ab"]
    world = World({"a": 2, "b": 2}, [ONE, TWO], planted, declared=[*map(Requirement, "ab")])
    found = ask_bounds(world).fields["requirements"]
    assert [one["corrected"] for one in found] == ["<2", "<2"]
    assert ["'a'" in found[0]["remarks"]["2"], "'b'" in found[1]["remarks"]["2"]] == [True, True]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pick case.py --axis lib=1,2 --limit 3", "--limit is for one cell"),
        ("pin lib case.py --only lib=1", "--only lib"),
        ("bisect case.py --dates 2024-01-01 2024-01-02 --axis as-of=2024-01-01", "--axis as-of"),
        ("bounds --axis python=3.10,3.11 -- python case.py", "give one value"),
        ("bounds --package lib --axis lib=1 -- python case.py", "--axis lib"),
    ],
)
def test_a_flag_that_cannot_take_effect_is_refused(project, publish, words, message):
    publish(v1="good", v2="good")
    project.write("requirements.txt", "lib\n")
    assert message in project.cli(*words.split(), status=2).stderr


@pytest.mark.parametrize("given_as", ["package", "--require"])
def test_pick_ignores_a_bound_for_another_python(given_as):
    world = World({"lib": 4}, [ONE], [Planted({"lib": {4}}, [ONE])])
    bound = 'lib<3; python_version < "3.9"'
    session = world.session(["lib", bound])
    required = [Requirement(bound)] if given_as == "--require" else []
    found = pick(session, [cell()], required, "requirements.txt", 20).fields
    assert found["packages"] == {"lib": "3"}


def test_pick_steps_back_one_release_from_a_choice_that_the_index_does_not_offer():
    """As when the solver takes a pre-release, or a release that was yanked since."""
    world = World({"lib": 4}, [ONE], [Planted({"lib": {4}}, [ONE])])
    session = world.session(["lib"])
    offered = session.releases(cell(), "lib")[:-1]
    session.trials.releases = lambda *_: offered
    found = pick(session, [cell()], [], "requirements.txt", 20).fields
    assert found["packages"] == {"lib": "3"}
