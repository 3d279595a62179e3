import math
import random

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.pin import admitting
from compatrix.answers.search import boundary
from compatrix.config.patches import pep440_specifier
from compatrix_sdk._explain.shrinking import shortest_prefix, shrunk

SEEDS = range(300)


def test_a_specifier_admits_exactly_the_good_releases():
    for seed in SEEDS:
        chance = random.Random(seed)
        texts = (
            ".".join(str(chance.randrange(3)) for _ in range(chance.randint(1, 4)))
            + chance.choice(["", "", "", ".post1"])
            for _ in range(chance.randint(1, 15))
        )
        released = [str(version) for version in sorted({Version(text) for text in texts})]
        good = [version for version in released if chance.random() < 0.6]
        specifier = admitting(good, released)
        if not good:
            assert specifier is None
            continue
        for text in (specifier, pep440_specifier(f"lib {specifier}")):
            assert list(SpecifierSet(text).filter(released)) == good, seed


def test_a_boundary_has_only_untestable_releases_inside_it():
    for seed in SEEDS:
        chance = random.Random(seed)
        middle = [chance.choice([True, False, None]) for _ in range(chance.randrange(40))]
        truth = [True, *middle, False]
        low, high = boundary(len(truth), truth.__getitem__)
        assert truth[low : high + 1] == [True, *[None] * (high - low - 1), False], seed


@pytest.mark.parametrize("count", [2, 3, 17, 1000])
def test_a_bisection_takes_log_n_steps(count):
    for first_bad in range(1, count):
        asked = []
        found = boundary(count, lambda n, at=first_bad, log=asked: log.append(n) or n < at)
        assert found == (first_bad - 1, first_bad)
        assert len(asked) <= math.ceil(math.log2(count))


def test_a_reduction_finds_the_items_that_are_needed_together():
    for seed in SEEDS:
        chance = random.Random(seed)
        items = range(chance.randint(1, 40))
        needed = set(chance.sample(items, min(len(items), chance.randint(1, 4))))
        assert shrunk(items, needed.issubset) == sorted(needed), seed


def test_the_first_node_is_found_even_if_a_later_one_hides_it():
    assert shortest_prefix(20, lambda n: n in (3, 20)) == 3
    assert shortest_prefix(5000, lambda n: n >= 1234) == 1234
