"""What paired timings allow `compare` to say."""

import random

import pytest

from compatrix.answers.compare.entries import Entry, Status
from compatrix.answers.compare.intervals import Shift, estimate
from compatrix.answers.compare.timing import MEMORY, RUN


@pytest.mark.parametrize(
    ("new", "floor", "shift"),
    [
        ([1.5] * 8, 0, Shift.MORE),
        ([1.05] * 8, 0, Shift.SAME),
        ([0.5] * 8, 0, Shift.LESS),
        ([1.5] * 8, 0.6, Shift.SAME),
        ([1.5] * 7 + [1.0], 0, Shift.NOISY),
        ([1.0] * 7 + [9.0], 0, Shift.NOISY),
        ([1.0] * 11 + [9.0], 0, Shift.SAME),
        ([1.5] * 11 + [0.2], 0, Shift.MORE),
    ],
)
def test_only_a_whole_interval_beyond_the_margin_is_a_change(new, floor, shift):
    assert estimate([1.0] * len(new), new, 0.1, floor).shift is shift


def test_the_interval_holds_the_true_ratio_under_skewed_noise():
    noise = random.Random(0)
    missed = 0
    for _ in range(1000):
        old = [1 + noise.expovariate(1) for _ in range(16)]
        new = [2 * (1 + noise.expovariate(1)) for _ in range(16)]
        found = estimate(old, new, 0.1, 0)
        missed += not found.low <= 2 <= found.high
    assert missed <= 10


def test_too_few_rounds_give_no_interval():
    with pytest.raises(ValueError, match="too few"):
        estimate([1.0] * 7, [2.0] * 7, 0.1, 0)


@pytest.mark.parametrize(
    ("before", "time", "memory", "after"),
    [
        (Status.SAME, 1, 1, Status.SAME),
        (Status.SAME, 1, 2, Status.LARGER),
        (Status.SAME, 2, 2, Status.SLOWER),
        (Status.CHANGED, 2, 2, Status.CHANGED),
    ],
)
def test_more_memory_is_the_verdict_only_where_nothing_else_is_worse(before, time, memory, after):
    entry = Entry(check=None, row=None, old=None, new=None, status=before)
    ratios = {RUN: time, MEMORY: memory}
    entry.take({name: estimate([1] * 8, [ratio] * 8, 0.1, 0) for name, ratio in ratios.items()})
    assert entry.status is after
