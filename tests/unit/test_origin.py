"""A command is printed from an origin, and an earlier row's origin is read from its command."""

import argparse
import random
import shlex
from dataclasses import replace

import pytest

from compatrix.cli import flags
from compatrix.cli.commands import run
from compatrix.config.load import load
from compatrix.config.overrides import origin_of
from compatrix.model.cell import Cell
from compatrix.model.origin import Origin
from compatrix.model.row import Row
from compatrix.results.building import repeat_command
from compatrix.results.migration import upgraded

FIXED = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
CHOICES = {
    "file": "my dir/other.yaml",
    "profile": "nightly",
    "cases": ("a b.py", "builtin:mlp"),
    "command": ("pytest", "-k", "it's", "--", "--route", "x", "--with", "y"),
    "axes": {"torch": ("2.4.1", "2.5"), "numpy": (">=1,<2", "2.0")},
    "made_with": {"onnx": ("1.16",)},
    "baseline": {"torch": ("2.4.1",)},
    "tags": ("core",),
    "relax": ("sympy", "numpy"),
    "packages": ("dep<2; python_version > '3'", "./local"),
    "env": "prod.txt",
    "python": "/opt/my python",
    "out": "else where",
    "emulate": True,
    "item_alone": True,
}


def some_row(seed):
    chance = random.Random(seed)
    origin = Origin(**{name: value for name, value in CHOICES.items() if chance.random() < 0.4})
    cell = Cell.of(FIXED)
    row = Row(cell=cell.id, axes=cell.axes, route="eager", outcome="fail", origin=origin)
    row = replace(row, case="a b::it's -- odd", options={"size": "1, 2"})
    return replace(row, command=repeat_command(row))


def test_the_command_line_reads_a_printed_command_as_its_origin():
    parser = argparse.ArgumentParser()
    run.configure(parser)
    for row in map(some_row, range(100)):
        words = shlex.split(row.command)[2:]
        end = words.index("--") if "--" in words else len(words)
        given = parser.parse_intermixed_args(words[:end])
        given.command = words[end + 1 :]
        origin = origin_of(given.matrix, given.profile, flags.overrides(given))
        origin = flags.run_options(given).added_to(origin)
        assert replace(origin, env=given.env, item_alone=given.case == [row.case]) == row.origin


def test_an_earlier_row_gets_its_origin_from_its_command():
    for row in map(some_row, range(100)):
        assert upgraded(replace(row, schema=2, origin=None)).origin == row.origin


@pytest.mark.parametrize("command", ["", "python checks.pyz --route env", "compatrix run 'a"])
def test_a_command_that_no_run_gave_has_no_origin(command):
    assert upgraded(replace(some_row(0), schema=2, origin=None, command=command)).origin is None


def test_only_what_changes_a_check_makes_a_variant():
    plain = Origin().variant_of("eager")
    same = Origin(file="/ci/matrix.yaml", cases=("a.py",), axes={"a": ("1",)}, out="x")
    assert replace(same, baseline={"a": ("1",)}, command=("ls",)).variant_of("eager") == plain
    assert Origin(packages=("a", "b")).variant_of("env") == Origin(
        packages=("b", "a", "b")
    ).variant_of("env")
    others = [Origin(**{name: CHOICES[name]}) for name in ("file", "relax", "packages", "env")]
    others += [Origin(python="p"), Origin(extras=("a",)), Origin(groups=("a",))]
    others += [Origin(all_extras=True), Origin(no_default_groups=True)]
    variants = {plain, *(origin.variant_of("eager") for origin in others)}
    variants.add(Origin(baseline={"a": ("1",)}).variant_of("baseline"))
    assert len(variants) == len(others) + 2


def test_only_a_profile_with_another_environment_makes_a_variant(tmp_path):
    file = tmp_path / "matrix.yaml"
    profiles = "{wide: {axes: {a: [2.0.0]}}, capped: {packages: [dep<2]}}"
    file.write_text(f"axes: {{a: [1.0.0]}}\ncases: []\nprofiles: {profiles}")
    setups = [load(file, name).origin.variant_of("env").setup for name in (None, "wide", "capped")]
    assert setups == ["", "", "--profile capped"]
