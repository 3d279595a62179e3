"""A cause says why, on real packages."""

import pytest

pytestmark = pytest.mark.real


def test_numpy_2s_abi_break_is_named(real_project):
    axes = ("--axis", "onnxruntime=1.17.3", "--axis", "numpy=2.4.6")
    row = real_project.run(*axes, "--route", "env", status=1).one(route="env")
    assert "compiled using NumPy 1.x cannot be run in NumPy 2.4.6" in row["cause"]
