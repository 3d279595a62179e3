"""What the runner and the probe write for each other, as JSON."""

from __future__ import annotations

from typing import Any, TypedDict

#: The metric of a check whose tests or subtests have no rows of their own.
TESTS_PASSED = "tests_passed"


class TraceSettings(TypedDict):
    site: str
    #: Folders of compatrix's own, whose files are no input of a step.
    ours: list[str]
    #: Whether /proc lists the libraries that are loaded.
    maps: bool
    #: The root of a command's view, or empty.
    view: str


class CompilerCacheSettings(TypedDict):
    folder: str
    #: A hash of the compiler, the machine, and torch's headers and libraries.
    salt: str
    site: str
    scratch: str
    #: False shares only Inductor's tests of the instruction sets.
    kernels: bool


class GuardSettings(TypedDict):
    #: What was copied into the view.
    top: str
    #: The link that a command makes before it reaches outside.
    claim: str
    #: The files in which the guard says that the command reached outside, that it needs the
    #: folder itself, and that it was ended.
    outside_note: str
    folder_note: str
    ended_note: str


class ViewSettings(TypedDict):
    """A private copy of the folder in which a command runs."""

    #: A path under it stands for the same path without it.
    root: str
    folder: str
    guard: GuardSettings | None


class JobFile(TypedDict, total=False):
    """One process's work. A fork server gets only the first group of keys."""

    step: str
    sdk: str
    report: str
    cwd: str
    bytecode: str
    trace: TraceSettings
    compiler_cache: CompilerCacheSettings
    #: The modules that a base server imports. It loads no step.
    preloads: list[str]
    #: For a fork of a base server: the variables that name its scratch folder.
    own_folders: dict[str, str]

    judged_by_exit: bool
    loads_case: bool
    self_contained: bool
    pickle_items: bool
    path: str
    source: str
    #: The file of inputs that a processor made for a model file.
    real_inputs: str
    kind: str
    argv: list[str]
    view: ViewSettings
    ok_exit_codes: list[int]
    options: dict[str, Any]
    rtol: float | None
    atol: float | None
    received: str
    handover: str
    #: Run only these items. None for a case that has none, and for all of a command's tests.
    items: list[str] | None
    #: For a listing: it may leave out every item but these.
    wanted_items: list[str]
    #: The folder in which the listing left the items' values. Without it, the case is asked.
    pickled_items: str
    #: Seconds for each item.
    timeout: float
    #: The file that holds what the current item has printed.
    item_log: str


class Trace(TypedDict):
    """What a step used. A package is named by the first part of its path in site-packages."""

    #: Packages whose files it read, and those that it only looked for.
    read: list[str]
    looked: list[str]
    #: Entry point groups that it asked for.
    groups: list[str]
    #: Paths outside the environment that it opened, listed, or asked about.
    opened: list[str]
    listed: list[str]
    statted: list[str]
    #: Why it may have used any package at all.
    everything: str | None
    #: Why it may have read things that are not listed here.
    doubt: str | None
    #: Whether loaded libraries could be seen.
    libraries: bool


class Raised(TypedDict):
    outcome: str
    cause: str


class Event(TypedDict, total=False):
    """One line of a report. Later lines replace the keys of earlier ones, and add to `metrics`."""

    #: The item that the line is about. Without it, the line is about the process.
    item: str
    started: bool
    stage: str
    outcome: str | None
    cause: str | None
    metrics: dict[str, float]
    inputs: str
    witness: str
    fingerprint: str
    #: The row's `sketch`.
    sketch: str
    #: The names of the items that there are.
    listed: list[str]
    #: The exception that ended a script, or why a test runner's status is not its tests' doing.
    raised: Raised
    #: Whether a test runner has reported each of its tests, so that its output need not be read.
    tests_reported: bool
    #: Whether it stopped between two items, and the rest are to run in a new process.
    wants_new_process: bool
    #: The status with which the test runner meant to end.
    exit_status: int
    #: The signal that killed the process in which a test runner ran this item.
    signal: int
    log: str
    seconds: float
    peak_memory: int
    trace: Trace | None
