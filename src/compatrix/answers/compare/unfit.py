"""Checks that never reach the code that they test, for want of the right environment or folder.

They end alike on both sides, whatever the upgrade does to that code.
"""

import re

from compatrix.answers.compare.entries import OWN_CODE
from compatrix.answers.compare.other_lists import other_lists
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trial
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.model.words import listed

_LACKS_PACKAGE = re.compile(
    r"ModuleNotFoundError|No module named|No package metadata was found|fixture '.+' not found"
    r"|Missing optional dependency|ImportError: .*\binstall|async def functions are not natively"
)
_LACKS_RELATIVE_PATH = re.compile(r"No such file or directory: '[^/$~]")
_LACKS_VARIABLE = re.compile(r"KeyError: '[A-Z][A-Z\d]*_[A-Z\d_]+'")


def why_unfit(new: Stack, before: Trial, after: Trial) -> str:
    """In words, with the way forward. Empty if no check fails for such a reason."""
    if before.refusal and not after.refusal:
        text = f"the old environment cannot be installed: {before.refusal.rstrip('.')}"
        if before.cell.axes["python"] != after.cell.axes["python"]:
            text += f". For one Python on both sides, give --axis python={new.axes['python']}"
        return text
    for key, row in after.by_subject.items():
        old = before.by_subject.get(key)
        if not (old and old.failed and row.failed) or row.known or row.route not in OWN_CODE:
            continue
        remedy = _remedy(new, row.cause or "")
        if remedy:
            return (
                f"{row.label} fails on both sides with `{row.cause}`, which may hide a break; "
                f"{remedy}, or leave that test out"
            )
    for row in skipped_in_both(before, after):
        if "no async plugin" in (row.cause or ""):
            return f"{row.label} skips for want of an async plugin; {_to_install(new)}"
    return ""


def _remedy(new: Stack, cause: str) -> str:
    if _LACKS_RELATIVE_PATH.search(cause):
        return "compare in the folder where you run the tests, with the files that they need"
    if _LACKS_VARIABLE.search(cause):
        return "if that is a variable, name it under the matrix's `env`"
    if _LACKS_PACKAGE.search(cause):
        return _to_install(new)
    return ""


def _to_install(new: Stack) -> str:
    if new.spec and new.spec.takes_choice:
        return "give the --extra or --group that it needs, or compare in its member's folder"
    lists = listed(map(str, other_lists(new)), 3)
    if lists:
        return f"compare the file that has what it needs (there is also {lists})"
    return "add what it needs with --with"


def skipped_in_both(before: Trial, after: Trial) -> list[Row]:
    rows = []
    for key, row in after.by_subject.items():
        old = before.by_subject.get(key)
        if old and old.outcome == row.outcome == Outcome.NOT_RUN:
            rows.append(row)
    return rows
