"""The cause of an exception is its real root."""

from multiprocessing.pool import RemoteTraceback

from compatrix_sdk import causes


def test_a_workers_exception_is_its_own_cause():
    error = ValueError("wrong shape")
    error.__cause__ = RemoteTraceback("Traceback (most recent call last): ...")
    assert causes.describe(error) == "ValueError: wrong shape"
