"""Planted errors must show and honest rounding must pass, in each dtype."""

import json

import numpy as np
import pytest

from compatrix.answers.mixes import changes_between
from compatrix.answers.stacks import Stack
from compatrix.model.environment import Locked
from compatrix_sdk import Job, Outcome, Verdict, compare, values

DTYPES = ["float64", "float32", "float16", "bfloat16"]
SEEDS = range(40)


@pytest.fixture
def job(tmp_path):
    return Job({"cwd": str(tmp_path), "report": str(tmp_path / "report")})


def rounded(array, dtype):
    if dtype != "bfloat16":
        return np.asarray(array).astype(dtype)
    bits = np.asarray(array, np.float32).view(np.uint32)
    return ((bits + 0x8000) & 0xFFFF0000).view(np.float32)


def differs(job, expected, actual, dtype):
    want, got = (values.Leaf("y", dtype, rounded(one, dtype)) for one in (expected, actual))
    return compare.difference(job, want, got)


def agree(job, expected, actual, custom=None):
    frozen = [values.freeze(expected)], [values.freeze(actual)]
    compare.agree(job, *frozen, custom, lambda _: (expected, actual))


def max_error(job):
    with open(job.data["report"]) as report:
        events = [json.loads(line) for line in report]
    return [event["metrics"]["max_error"] for event in events if "metrics" in event][-1]


def neighbours(form, rng, dtype):
    """Sound values, which stand in one tensor with those that are wrong."""
    count = rng.choice([1, 4, 100, 5000])
    huge = 6e4 if dtype == "float16" else rng.choice([1e9, 3e38])
    return {
        "nothing": np.zeros(0),
        "zeros": np.zeros(count),
        "its like": rng.normal(size=count),
        "a mask": np.full(count, -huge),
        "an infinite mask": np.full(count, -np.inf),
        "a mask that was added": rng.normal(size=count) - 1e4,
        "two masks": rng.choice([-huge, -huge / 2], count),
        "boxes": rng.uniform(0, 640, count),
        "large values": rng.normal(size=count) * min(huge / 6, 1e8),
    }[form]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "form",
    [
        *("nothing", "zeros", "its like", "a mask", "an infinite mask", "a mask that was added"),
        *("two masks", "boxes", "large values"),
    ],
)
def test_an_error_shows_beside(job, form, dtype):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        sound = neighbours(form, rng, dtype)
        scores = rng.uniform(0.2, 1, rng.choice([1, 3, 50]))
        wrong = scores.copy()
        wrong[: rng.choice([1, scores.size])] *= rng.choice([2.25, 0, -1])
        assert differs(job, np.r_[sound, scores], np.r_[sound, wrong], dtype), seed


@pytest.mark.parametrize("dtype", DTYPES)
def test_wrong_scores_show_beside_boxes_that_have_rounding_of_their_own(job, dtype):
    step = {"float64": 2e-16, "float32": 1e-7, "float16": 1e-3, "bfloat16": 8e-3}[dtype]
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        count = rng.choice([5, 300])
        expected = np.c_[rng.uniform(0, 640, (count, 4)), rng.uniform(0, 1, count)]
        actual = expected * (1 + step * rng.uniform(-1, 1, expected.shape))
        assert not differs(job, expected, actual, dtype), seed
        actual[:, 4] *= 2.25
        assert differs(job, expected, actual, dtype), seed


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_error_shows_in_a_small_output(job, dtype):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        scale = 10.0 ** -rng.integers(2, 7 if dtype == "float16" else 30)
        expected = rng.uniform(1, 2, rng.choice([1, 25, 1000])) * scale
        actual = expected.copy()
        actual[0] *= 2.25
        assert differs(job, expected, actual, dtype), seed


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_slight_error_shows_beside_a_mask(job, dtype):
    slight = {"float64": 1e-4, "float32": 2e-3, "float16": 0.1, "bfloat16": 0.4}[dtype]
    scores, mask = np.linspace(1, 2, 5), np.linspace(1, 2, 95) - 1e4
    assert differs(job, np.r_[mask, scores], np.r_[mask, scores * (1 + slight)], dtype)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def product(left, right):
    """Without BLAS, whose threads are slow on a busy machine."""
    return np.einsum("ij,j...->i...", left, right)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("head", ["linear", "relu", "softmax", "masked", "tiny", "huge"])
def test_honest_rounding_passes(job, head, dtype):
    """Two layers that round as they go and add in another order, against two that do not."""
    finish = {
        "linear": lambda y: y,
        "relu": lambda y: np.maximum(y, 0),
        "softmax": softmax,
        "masked": lambda y: np.where(np.arange(y.shape[1]) % 2, -6e4, y),
        "tiny": lambda y: y * 1e-3 if dtype == "float16" else y * 1e-12,
        "huge": lambda y: y * 5e3,
    }[head]
    adding = "float64" if dtype == "float64" else "float32"
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        x = rounded(rng.normal(size=(rng.choice([1, 8, 50]), 64)), dtype).astype(adding)
        first, second = rounded(rng.normal(size=(2, 64, 64)) / 8, dtype).astype(adding)
        exact = product(np.tanh(product(x.astype("float64"), first)), second)
        hidden = rounded(np.tanh(rounded(product(x[:, ::-1], first[::-1]), dtype)), dtype)
        assert not differs(
            job, finish(exact), finish(product(hidden.astype(adding), second)), dtype
        ), seed


def test_what_is_left_of_a_zero_beside_other_values_passes(job):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        wave = np.sin(np.arange(64) * np.pi / 4) * 10.0 ** rng.integers(-3, 4)
        basis = np.exp(-2j * np.pi * np.outer(np.arange(64), np.arange(64)) / 64)
        summed = product(basis.astype("complex64"), wave.astype("float32"))
        assert not differs(job, np.fft.fft(wave), summed, "complex64"), seed


def test_a_sigmoid_with_an_absolute_error_passes(job):
    x = np.random.default_rng(0).normal(-9, 3, 1000).astype("float32")
    assert not differs(job, 1 / (1 + np.exp(-x)), np.tanh(x / 2) / 2 + 0.5, "float32")


@pytest.mark.parametrize(
    ("expected", "actual"),
    [(np.nan, 1.0), (1.0, np.nan), (np.inf, -np.inf), (np.inf, 3e38), (1.0, np.inf), (0.0, 1e-3)],
)
def test_special_values_must_be_the_same(job, expected, actual):
    assert differs(job, [1, expected], [1, actual], "float32")
    assert not differs(job, [1, expected], [1.000001, expected], "float32")


def test_integers_are_equal_beyond_what_a_float_holds(job):
    assert f"{2**60 + 1}, expected {2**60}" in differs(job, [2**60], [2**60 + 1], "int64")[1]


def test_the_error_of_large_integers_is_exact(job):
    for first, second in [(2**62, 2**62 + 3), (-(2**63), 2**63 - 1), (-5, 2)]:
        leaves = [values.Leaf("y", "int64", np.array([one])) for one in (first, second)]
        assert compare.difference(job, *leaves)[0] == float(second - first)


def test_the_headers_tolerances_replace_ours(job):
    assert "set atol" in differs(job, [1e-8], [-2e-8], "float32")[1]
    job.rtol, job.atol = 0.0, 1e-6
    assert not differs(job, [1e-8], [-2e-8], "float32")
    assert differs(job, [1.0], [1.00001], "float32")


@pytest.mark.parametrize(
    "output",
    [np.full(3, np.inf), np.array([np.nan, -np.inf]), np.zeros(0), (2, 3), (np.full(2, np.nan), 2)],
)
def test_what_wrong_code_would_give_too_is_no_evidence(job, output):
    with pytest.raises(Verdict, match="proves nothing"):
        agree(job, output, output)
    agree(job, [output, np.arange(2)], [output, np.arange(2)])


@pytest.mark.parametrize(
    "answer",
    [False, 0, "", [], np.array(False), np.array([True, False]), [True, [np.False_]], {"y": False}],
)
def test_a_compare_that_returns_anything_false_is_a_mismatch(job, answer):
    with pytest.raises(Verdict, match="returned") as raised:
        agree(job, np.ones(2), np.ones(2), lambda *_: answer)
    assert raised.value.outcome is Outcome.MISMATCH


def test_a_compare_that_is_a_generator_is_run(job):
    with pytest.raises(Verdict, match="returned"):
        agree(
            job, np.ones(2), np.zeros(2), lambda e, a: (x == y for x, y in zip(e, a, strict=True))
        )


@pytest.mark.parametrize("answer", [None, True, np.ones(2, bool), [None, np.True_]])
def test_a_compare_that_holds_replaces_ours_and_the_error_is_still_measured(job, answer):
    agree(job, np.ones(2), np.zeros(2), lambda *_: answer)
    assert max_error(job) == 1


def test_the_largest_error_of_a_step_is_measured_on_a_pass_and_on_a_mismatch(job):
    agree(job, np.ones(2), np.ones(2) + 2**-30)
    agree(job, np.ones(2), np.ones(2))
    assert max_error(job) == 2**-30
    with pytest.raises(Verdict):
        agree(job, np.ones(2), np.full(2, 3.0))
    assert max_error(job) == 2


@pytest.mark.parametrize(
    "other",
    [
        Locked("numpy", "2.1.0", conda={"name": "numpy", "build": "py311_0"}),
        Locked("numpy", "2.1.0", url="git+https://example.org/numpy@abcdef12"),
    ],
)
def test_the_same_version_from_another_kind_of_source_is_a_change(other):
    here = {"source": "conda-forge", "platform": "linux-64", "python": "3.11", "cuda": "default"}
    old, new = (Stack("", here).holding([one]) for one in (Locked("numpy", "2.1.0"), other))
    before, after = changes_between(old, new)["numpy"]
    assert before != after
