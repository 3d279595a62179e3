"""A patch's actions keep out what failed, let in what passed, and change nothing else."""

import random

import pytest

from compatrix.answers.advice.actions import Repin
from compatrix.model.patch import Patch, Record
from compatrix.sources.patching import Dependency, edit

RELEASES = ["1.0", "1.1", "1.2", "1.9", "1.10", "2.0", "2.0.1", "3.0"]
FORMS = ["", ">={0}", ">{0}", "<{1}", "<={1}", ">={0},<{1}", "=={0}", ">={0},!={1}", "~={0}"]
CONDA_FORMS = [">={0},<{1}a0", "{0}.*", "{0} h0_0", ">={0} cpu*", "{0}.*|>={1}", "* cpu*"]


def patched(line, actions, is_wheel):
    record = Record("app", "1", "", is_wheel=is_wheel)
    change = edit([Patch("p", {}, tuple(actions))], record, [Dependency(line)])
    return change.after[0].text if change else line


@pytest.mark.parametrize(
    ("line", "good", "bad", "kind", "after"),
    [
        ("lib >=0.5", ["1.2"], ["1.9", "2.0"], "tighten_depends", "lib >=0.5,<1.9.0a0"),
        ("lib", ["1.10"], ["2.0"], "tighten_depends", "lib <2.0a0"),
        ("lib >=1,<3", ["1.10"], ["2.0"], "replace_depends", "lib >=1,<2.0a0"),
        ("lib >=1.0", ["1.2"], ["1.0"], "replace_depends", "lib >=1.1"),
        ("lib >=0.5 cpu*", ["1.0", "1.2"], ["1.1"], "replace_depends", "lib >=0.5,!=1.1 cpu*"),
        ("lib >=1.0,<1.1.0a0", ["1.0", "1.1"], [], "loosen_depends", "lib >=1.0,<1.2.0a0"),
        ("lib 2.0.1 h0_0", ["2.0.1", "3.0"], [], "relax_exact_depends", "lib >=2.0.1"),
        ("lib", ["1.2"], [], None, "lib"),
        ("lib <2", ["1.2"], ["2.0"], None, "lib <2"),
    ],
)
def test_the_usual_action_is_taken_where_it_does_the_job(line, good, bad, kind, after):
    actions = Repin(RELEASES, good, bad, good, is_wheel=False).actions([line], [line])
    assert [action.kind for action in actions] == ([kind] if kind else [])
    assert patched(line, actions, is_wheel=False) == after


def test_a_build_that_did_not_run_is_not_loosened():
    lines = ["lib >=1.0,<1.1.0a0", "lib >=1.1,<1.2.0a0"]
    actions = Repin(RELEASES, ["1.2"], [], ["1.2"], is_wheel=False).actions(lines, lines[1:])
    assert [patched(line, actions, False) for line in lines] == [lines[0], "lib >=1.1,<1.9.0a0"]


def test_only_what_ran_changes_what_is_admitted():
    for seed in range(1500):
        chance = random.Random(seed)
        is_wheel = seed % 2 == 0
        form = chance.choice(FORMS if is_wheel else FORMS + CONDA_FORMS)
        ends = sorted(chance.sample(RELEASES, 2), key=RELEASES.index)
        line = f"lib {form.format(*ends)}".strip()
        ran = chance.sample(RELEASES, chance.randint(1, 6))
        split = chance.randint(1, len(ran))
        good, bad = ran[:split], ran[split:]
        change = Repin(RELEASES, good, bad, good, is_wheel)
        after = patched(line, change.actions([line], [line]), is_wheel)
        for at, release in enumerate(RELEASES):
            was, now = change.admits(line, release), change.admits(after, release)
            if release in ran:
                assert now == (release in good), (seed, line, after)
            elif now != was:
                # An untested release goes only if it lies beyond a bad one and all good ones.
                sides = (set(RELEASES[:at]), set(RELEASES[at:]))
                assert was, (seed, line, after)
                assert any(side >= set(good) and side & set(bad) for side in sides), seed
