"""Outcomes by what they mean, and the stages at which a check can end."""

from compatrix_sdk.outcome import STAGES as STAGES
from compatrix_sdk.outcome import Outcome as Outcome

#: It ran, and showed an incompatibility.
FAILURES = (Outcome.CRASH, Outcome.TIMEOUT, Outcome.MISMATCH, Outcome.FAIL, Outcome.FLAKY)
#: Worst first.
OUTCOMES = tuple(Outcome)
