"""Which of the numbers that a script prints count as changed."""

import random

import numpy as np
import pytest

from compatrix.routes.script.differences import Side, Tolerance, pairs
from compatrix.routes.script.printed import numbers_in


def changes(old, new, **tolerance):
    """Each side is what one run printed, or a list of that."""
    sides = []
    for outputs, version in ((old, "1.26.4"), (new, "2.0.0")):
        runs = [outputs] if isinstance(outputs, str) else outputs
        sides.append(Side([numbers_in(text) for text in runs], {"lib": version}))
    found = []
    for pair in pairs(*sides, Tolerance(**tolerance)):
        if not pair.agrees:
            found.append((pair.old and pair.old.text, pair.new and pair.new.text))
    return found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("mean 0.30000001", "mean 0.3"),
        ("mean 90", "mean 90.0"),
        ("loss 0.123", "loss 0.124"),
        ("diff 1.2e-07, nan, -inf", "diff 2.4e-07, nan, -inf"),
        ("[1.5, 2.0]\n3", "[np.float32(1.5), np.float32(2.0)]\nnp.int64(3)"),
        ("x = [1. 2.\n 3.]", "x = [1. 2. 3.]"),
        ("sum 3", "warning: 2 threads\nsum 3"),
        ("Result: 3 and 4", "The answer is 3, then 4"),
        ("lib 1.26.4+cpu v1.2 1.0rc1", "lib 2.0.0.dev3 v1.3 1.1rc2"),
        ("using 1.26", "using 2.0"),
        ("opset version: 17", "opset version: 18"),
        ("sys.version_info(major=3, minor=9)", "sys.version_info(major=3, minor=12)"),
        ("in /tmp/12/a-3.5/b.py:7 runs/4", "in /tmp/13/a-3.6/b.py:9 runs/5"),
        ("<A at 0x7f12> 12ab http://h:80/1", "<A at 0x7f99> 13ab http://h:81/2"),
        ("2024-01-31 23:59:58,120 go", "2024-02-01T00:00:01,450 go"),
        ("in 0.01 s, 3ms, 9 it/s, 1.5x, 40 MiB", "in 0.02 s, 4ms, 7 it/s, 1.1x, 44 MiB"),
        ("run_time: 0.01", "run_time: 0.05"),
        (["draw 0.1", "draw 0.7"], "draw 0.4"),
        ("draw 0.4", ["draw 0.1", "draw 0.7"]),
        (["try 1\ntry 2", "try 1"], "try 1\ntry 2\ntry 3"),
        (["[0 1 1 0 1 0]", "[1 0 0 1 1 0]"], "[0 1 1 0 0 1]"),
    ],
)
def test_what_is_no_change_of_a_result(old, new):
    assert changes(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("mean 90.0", "mean 4.67", ("90.0", "4.67")),
        ("acc 0.91", "acc 0.92", ("0.91", "0.92")),
        ("loss 0.123", "loss 0.125", ("0.123", "0.125")),
        ("n 1000000", "n 1000001", ("1000000", "1000001")),
        ("x=-1.5", "x=1.5", ("-1.5", "1.5")),
        ("[1. 2.]", "[1. 3.]", ("2.", "3.")),
        ("[1.+2.j]", "[1.-2.j]", ("+2.", "-2.")),
        ("1.5e+10", "1.5e+11", ("1.5e+10", "1.5e+11")),
        ("sum 0.5", "sum nan", ("0.5", "nan")),
        ("sum inf", "sum -inf", ("inf", "-inf")),
        ("right 9/10", "right 8/10", ("9", "8")),
        ("loss/train: 0.5.", "loss/train: 0.7.", ("0.5", "0.7")),
        ("psnr 28.5dB", "psnr 12.5dB", ("28.5", "12.5")),
        ("{1:20}", "{1:30}", ("20", "30")),
        ("took 3 s, score 5", "took 4 s, score 6", ("5", "6")),
        ("took 3 s, n 5", "took 4 s, n 6", ("5", "6")),
        ("lib version 1.26.4 gives 5", "lib version 2.0.0 gives 6", ("5", "6")),
        ("acc 0.9", "acc None", ("0.9", None)),
        ("ok 0.0", "WRONG 0.5", ("0.0", "0.5")),
        ("time series mean 3", "time series mean 4", ("3", "4")),
        (["0.1\n0.2\n0.3\n5", "0.4\n0.5\n0.6\n5"], ["0.7\n0.8\n0.9\n6", "1\n2\n3\n6"], ("5", "6")),
        ("[1 2]", "[1 2 3]", (None, "3")),
        (["0.1\n5", "0.7\n5"], ["0.3\n6", "0.4\n6"], ("5", "6")),
    ],
)
def test_what_is_one(old, new, changed):
    assert changes(old, new) == [changed]


def test_a_cases_tolerance_replaces_the_usual_one():
    assert changes("1.0", "1.05", rtol=0.1) == changes("0.0", "0.05", atol=0.1) == []
    assert changes("1e-9", "2e-9", atol=0) == [("1e-9", "2e-9")]


@pytest.mark.parametrize("seed", range(40))
def test_a_planted_change_is_found_however_numpy_prints_it(seed):
    pick, draw = random.Random(seed), np.random.default_rng(seed)
    old = draw.uniform(1, 9, (pick.randint(1, 4), pick.randint(1, 30))) * pick.choice([1, -1, 1e9])
    near = old * (1 + draw.uniform(-1e-6, 1e-6, old.shape))
    far, place = near.copy(), pick.randrange(old.size)
    far.flat[place] *= 1.5

    def run(values):
        with np.printoptions(linewidth=pick.randint(20, 200), precision=pick.randint(4, 9)):
            shown = pick.choice([str(values), repr(values), str([list(row) for row in values])])
        return f"draw {pick.random()} in /tmp/{pick.random()}\nout: {shown}\n"

    def side(values):
        state = pick.getstate()
        first = run(values)
        pick.setstate(state)
        return [first, run(values).replace("draw 0.", "draw 1.")]

    assert changes(side(old), side(near)) == []
    assert changes(side(old), side(far)) != []
