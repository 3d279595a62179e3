"""What the steps of a route import, inside the environment under test.

It is never installed there: the probe makes it importable. It runs on Python 3.8 and later, and
this file needs only the standard library. docs/routes.md lists what is public.
"""

from .job import Job, Verdict
from .outcome import Outcome

__all__ = ["Job", "Outcome", "Verdict"]
