"""A tolerance that is measured on the model, held to models whose rounding is known."""

import numpy as np
import pytest

from compatrix_sdk import Job, compare, rounding, values

SEEDS = range(12)


@pytest.fixture
def job(tmp_path):
    return Job({"cwd": str(tmp_path), "report": str(tmp_path / "report")})


class Network:
    """Deep enough that rounding grows beyond the usual tolerance."""

    def __init__(self, seed, *, quantised):
        self.random = np.random.RandomState(seed)
        self.quantised = quantised
        self.gain = 1 if quantised else 2.5
        depth = 6 if quantised else 24
        self.weights = (self.random.standard_normal((depth, 128, 128)) / 128**0.5).astype("f4")
        self.x = self.random.standard_normal((256, 128)).astype("f4")

    def run(self, *, exactly=False, nudged=0, fault=1.0):
        x = self.x
        for number, weight in enumerate(self.weights):
            if nudged:
                x = x * rounding.nudge_factors(self.random, x.shape, "float32", nudged).astype("f4")
            if self.quantised:
                step = np.abs(x).max() / np.float32(127)
                x = np.round(x / step) * step
            x = (x.astype("f8") @ weight).astype("f4") if exactly else x @ weight
            x = np.tanh(x * np.float32(self.gain * (fault if number == 2 else 1)))
        return [values.freeze(x)]

    def measure(self):
        return rounding.measured(self.run, lambda times: self.run(nudged=times), self.quantised)


@pytest.mark.parametrize(("quantised", "fault"), [(False, 1.01), (True, 1.2)])
def test_another_way_to_round_is_no_change_and_a_wrong_layer_is(job, quantised, fault):
    alarms = 0
    for seed in SEEDS:
        network = Network(seed, quantised=quantised)
        first, other = network.run(), network.run(exactly=True)
        alarms += bool(compare.compared(job, first, other).worst)
        assert not compare.compared(job, first, other, measure=network.measure).worst, seed
        assert compare.compared(job, first, network.run(fault=fault), measure=network.measure).worst
    assert alarms, "the usual tolerance would have done"


def test_residue_is_rounding_and_chaos_is_not(job):
    random = np.random.RandomState(0)
    x = random.standard_normal((32, 64)).astype("f4")
    x = 1000 * (x - x.mean(1, keepdims=True))

    def found(function, other):
        def run(times=0):
            factors = rounding.nudge_factors(random, x.shape, "float32", times).astype("f4")
            return [values.freeze(function(x * factors))]

        actual = [values.freeze(other)]
        return compare.compared(job, run(), actual, measure=lambda: rounding.measured(run, run))

    backwards = x[:, ::-1].cumsum(1)[:, -1]
    summed = found(lambda x: x.sum(1), backwards)
    assert summed.max_error > 1e-4 and not summed.worst
    assert "rounding leaves less" in found(lambda x: x.sum(1), backwards + np.float32(0.1)).worst[1]
    assert "unstable" in found(lambda x: np.sin(1e6 * x.sum(1)), np.sin(1e6 * backwards)).worst[1]


def worst(job, expected, actual, moved, *, quantised=False):
    def measure():
        return rounding.Rounding([{"output": np.asarray(moved, "f4")}], quantised)

    want, got = [values.freeze(expected)], [values.freeze(actual)]
    return compare.compared(job, want, got, measure=measure).worst


def test_what_rounding_does_to_large_values_excuses_nothing_in_small_ones(job):
    expected = np.concatenate([np.full(50, 600.0), np.full(50, 1e-2)]).astype("f4")
    moved = np.abs(expected) * 1e-3
    assert not worst(job, expected, expected * np.float32(1.002), moved)
    assert worst(job, expected, expected + np.float32(5e-3), moved)


def test_a_case_with_a_tolerance_of_its_own_is_held_to_that(job):
    expected, job.rtol = np.ones(8, "f4"), 1e-4
    assert worst(job, expected, expected * np.float32(1.001), np.full(8, 1e-2))


def test_in_float32_no_rounding_excuses_a_tenth(job):
    expected = np.ones(8, "f4")
    assert worst(job, expected, expected * np.float32(1.1), np.full(8, 0.2))


def test_an_unstable_model_excuses_nothing_and_is_called_that(job):
    expected = np.ones(8, "f4")
    assert "unstable" in worst(job, expected, expected * np.float32(1.1), np.ones(8))[1]


def test_a_label_may_change_only_where_rounding_changes_it(job):
    labels, moved = np.array([3, 1, 4]), [0, 2, 0]
    assert not worst(job, labels, np.array([3, 5, 4]), moved)
    assert worst(job, labels, np.array([3, 1, 5]), moved)


def test_a_quantised_model_keeps_the_labels_that_are_no_close_call(job):
    scores = np.tile(np.array([5, 4.7, 1, 0], "f4"), (40, 1))
    moved, swapped = np.full(scores.shape, 0.1), scores.copy()
    swapped[7, :2] = 4.7, 5
    assert worst(job, scores, swapped, moved, quantised=True)
    assert not worst(job, scores, swapped, 2 * moved, quantised=True)
