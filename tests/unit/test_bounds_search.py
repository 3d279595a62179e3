"""The search for a dependency's good releases, and the corrections that follow from it."""

import random
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compatrix.answers.bounds import tester
from compatrix.answers.bounds.measuring import measure
from compatrix.answers.declared import wheel_bounds

GRADES = {"+": "good", "x": "bad", ".": "uninstallable", "?": "untested"}


def measured(declared, picture, asked=None):
    """Release n is the nth mark of the picture. The search starts on the last that is admitted."""
    requirement = Requirement(declared)
    marks = {str(number): mark for number, mark in enumerate(picture, 1)}
    start = [v for v in requirement.specifier.filter(marks) if marks[v] == "+"][-1]

    def test(version):
        if asked is not None and marks[version] != ".":
            asked.append(version)
        return tester.Tested(tester.Rating(GRADES[marks[version]]))

    return measure(requirement, list(marks), start, test)


@pytest.mark.parametrize(
    ("declared", "picture", "specifier", "holds", "corrected"),
    [
        ("lib>=3", "xx+++", ">=3", True, None),
        ("lib>=2", "xx+++", ">=3", False, ">=3"),
        ("lib>=5", "xx+++", ">=3", True, ">=3"),
        ("lib", "..+++", ">=3", True, None),
        ("lib", "x.+++", ">=3", False, ">=3"),
        ("lib", "??+++", ">=3", None, None),
        ("lib", "+++xx", ">=1,<4", False, "<4"),
        ("lib", "++..+++.", ">=1,<=7", True, None),
        ("lib>=1,<3", "++++x", ">=1,<5", True, ">=1,<5"),
        ("lib", ".+?++", ">=2,!=3", None, None),
        ("lib", ".x....+", ">=7", False, ">=7"),
        ("lib", "...x.....+", ">=10", False, ">=10"),
        ("lib==3", "x++++", ">=2", True, ">=2"),
    ],
)
def test_a_bound_is_judged_by_the_releases_that_it_admits(
    declared, picture, specifier, holds, corrected
):
    found = measured(declared, picture)
    assert (found.specifier, found.holds, found.corrected) == (specifier, holds, corrected)


def test_the_good_range_is_found_in_few_runs():
    for seed in range(300):
        chance = random.Random(seed)
        gone, old, good, new = (chance.randrange(60) for _ in range(4))
        picture = "." * gone + "x" * old + "+" * (good + 1) + "x" * new
        asked = []
        found = measured(f"lib>={chance.randint(1, gone + old + good + 1)}", picture, asked)
        every = [str(number) for number in range(1, len(picture) + 1)]
        admitted = list(SpecifierSet(found.specifier).filter(every))
        assert admitted == every[gone + old : gone + old + good + 1], seed
        assert len(asked) <= 24, seed


def test_a_wheel_that_names_a_dependency_twice_is_held_to_both_lines(tmp_path):
    (tmp_path / "app-1.dist-info").mkdir()
    lines = ["lib>=1.0.*", "lib<2", 'lib<1; python_version < "3"']
    metadata = "".join(f"Requires-Dist: {line}\n" for line in lines)
    (tmp_path / "app-1.dist-info/METADATA").write_text(metadata)
    resolver = SimpleNamespace(install=lambda _: SimpleNamespace(site_packages=tmp_path))
    lock = SimpleNamespace(platform="linux-64", python="3.11")
    trials = SimpleNamespace(lock=lambda _: lock, runner=SimpleNamespace(resolver=resolver))
    assert wheel_bounds(trials, None, "app") == {"lib": ">=1.0,<2"}
