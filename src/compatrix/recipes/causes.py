"""The one line of a build's log that broke it."""

import itertools
import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compatrix.system.limits import Finished
from compatrix.system.redact import printable, without_credentials


@dataclass(frozen=True)
class Cause:
    """Why a build failed: where it was, and the line that shows it."""

    #: render, source, patch, solve, compile, link, package, test or pip check.
    phase: str
    line: str
    hint: str = ""
    #: Whether it is this machine's fault, and so says nothing of the recipe.
    machine: bool = False

    def __str__(self) -> str:
        return f"{self.phase}: {self.line}" + (f" ({self.hint})" if self.hint else "")


class BuildFailed(Exception):
    def __init__(self, cause: Cause, log: str) -> None:
        super().__init__(str(cause))
        self.cause = cause
        self.log = log


_MEMORY = "probably out of memory: lower CPU_COUNT, or use a larger machine"
_TRACE = "`set -x` in the script shows the command"
#: Starts the line that names the command at which a build script stopped.
FAILED_COMMAND = "this command failed: "
_FAULTS = (
    (r"No space left on device|Disk quota exceeded", "the disk is full"),
    (
        r"Killed signal terminated program|internal compiler error: Killed|command: Killed"
        r"|terminated with signal 9|virtual memory exhausted|out of memory allocating"
        r"|line \d+: +\d+ Killed|^Killed$|\*\*\* .* Killed$|died with <Signals.SIGKILL",
        _MEMORY,
    ),
    (
        r"(?i:exec format error)|Bad CPU type in executable",
        "a program of another architecture was run: install qemu-user-static, or build natively",
    ),
)
_NETWORK = (
    r"Conda(HTTP|SSL)Error|UnavailableInvalidChannel|Could not download |Download error \(\d+\)"
    r"|Connection(Reset)?Error|IncompleteRead|Could not resolve host|error sending request"
    r"|(?i:failed to (download|fetch)) (?!(or patch )?source)"
)
_WARNING = re.compile(r"(?i)^\W*warn|\w*warning:|: note: |^\d+ \| |^warnings\.warn|^deprecation")
# What Perl, R and Ruby print after an error.
_TRAILER = re.compile(
    r"BEGIN failed|Compilation failed in|Execution halted|Calls: |from \S+:\d+:in "
)
# What CI services and rattler-build put before a line.
_MARGIN = re.compile(r"^(\d{4}-\d\d-\d\dT[\d:.]+Z )?\s*(│ )*")
_SECTION = re.compile(r"^(BUILD START|TEST START|Starting build of|Collecting tests from)")
# rattler-build wraps its last words.
_WRAPPED = re.compile(r"(?m)^Error: +× .*(\n +│ +\S.*)+")
_COMPILER = r"^(?!conftest|.*(CMakeTmp|TryCompile))\S+(:\d+:|\(\d+\):)(\d+:)? (fatal )?error\b"
_DRIVER = (
    r"^\S*(cc|\+\+|cc1|cc1plus|clang|nvcc) ?: (fatal )?error: (?!linker command)|^error\[E\d+\]"
)
_LINKER = (
    r"undefined reference to|multiple definition of|\bld\S*: cannot find"
    r"|\bld\S*: (error: (?!ld returned)|library .*not found)|^Undefined symbols for"
)
_STOPPED = r"^g?make\S*: \*\*\*|^ninja: build stopped|^error: [Cc]ommand .* failed"
_EXCEPTION = r"^(E +)?[\w.]*(Error|Exception)(: |$)"
#: These only pass on a failure that was reported further up.
_RELAYED = re.compile(
    r"CalledProcessError|BuildScriptException|TESTS FAILED|Error compiling objects|pip\._internal"
    r"|^Error: +×|subprocess-exited-with-error|[Ff]ailed (to build|building)|returned non-zero"
)
_UNMET = r"^\S+ \S+ (has requirement |requires .*, which is not installed|is not supported on this)"


def failure(finished: Finished, phase: str) -> BuildFailed:
    """`phase` is where the tool was, should the log not say."""
    log = without_credentials(finished.output)
    if finished.code < 0:
        killed = f"the build tool was killed by signal {-finished.code}"
        hint = _MEMORY if finished.code == -9 else ""
        return BuildFailed(Cause(phase, killed, hint, machine=True), log)
    return BuildFailed(find_cause(log, phase), log)


def cause_of_test(finished: Finished) -> Cause:
    """Of a package's test that ran on its own, with no builder round it."""
    if finished.code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return Cause("test", "it was killed", _MEMORY, machine=True)
    if finished.code < 0:
        return Cause("test", f"it ended with {signal.Signals(-finished.code).name}")
    lines = []
    for line in printable(finished.output).splitlines():
        line = line[:2000].strip()
        if line and not _WARNING.search(line) and not _TRAILER.match(line):
            lines.append(line)
    # Commands are traced, and the script has survived all but the last.
    traced = _find(lines, r"^\+ ")
    command = _traced_command(lines[traced[-1]]) if traced else ""
    if traced:
        lines = lines[traced[-1] + 1 :]
    for cause in itertools.chain(_of_machine(lines, "test"), _unmet(lines)):
        return cause
    for cause in _in_the_script(lines, "test"):
        is_bare = re.fullmatch(r"[\w.]+", cause.line)
        line = f"{cause.line}, from {command}" if is_bare and command else cause.line
        return Cause("test", line[:500], cause.hint)
    last = lines[-1] if lines else f"exit status {finished.code}"
    return Cause("test", f"{command[:250]}: {last[:250]}".removeprefix(": "))


def _traced_command(line: str) -> str:
    return line.removeprefix("+ ").replace("'\\''", "'")


def find_cause(log: str, phase: str = "compile") -> Cause:
    text = _WRAPPED.sub(lambda match: re.sub(r"\n[ │├└─]+", " ", match[0]), printable(log))
    lines = [_MARGIN.sub("", line[:2000]).rstrip() for line in text.split("\n")]
    # What an earlier part printed, it survived.
    start = max((n for n, line in enumerate(lines) if _SECTION.search(line)), default=0)
    if lines[start].startswith(("TEST", "Collecting tests")):
        phase = "test"
    tree = lines[start:]
    lines = [line.strip() for line in tree if line.strip() and not _WARNING.search(line.strip())]
    cause = next(_causes(lines, tree, phase))
    # conda-build pads its prefixes to 255 characters.
    line = re.sub(r"/[\w/.-]*/_(h|test)_env_placeh\w*", "$PREFIX", cause.line)
    line = re.sub(r"^Error: +× ", "", line)
    line = re.sub(r"/[\w/.-]*/_build_env\b", "$BUILD_PREFIX", " ".join(line.split()))
    line = re.sub(r"/[\w/.-]*/(?=conda_build\.sh)", "", line)
    return Cause(cause.phase, line[:500], cause.hint, cause.machine)


def _causes(lines: Sequence[str], tree: Sequence[str], phase: str) -> Iterator[Cause]:
    """The likeliest first."""
    yield from _of_machine(lines, phase)
    yield from _before_the_script(lines, tree, phase)
    yield from _unmet(lines)
    for n in _find(lines, r"Over(Linking|Depending)Error|[Oo]verlinking against"):
        yield Cause("package", lines[n], "the libraries that it links to are not its requirements")
    yield from _in_the_script(lines, phase)
    yield from _without_an_error(lines, phase)


def _without_an_error(lines: Sequence[str], phase: str) -> Iterator[Cause]:
    """No line reads as an error, so the command that failed says most."""
    own = _find(lines, r"^Traceback \(most recent|^Error: +×|^ERROR .*Script failed|^ERROR Running")
    script = lines[: own[0]] if own else lines
    for n in reversed(_find(lines, f"^{FAILED_COMMAND}(?!exit\\b)")):
        yield Cause(phase, lines[n])
    script = [line for line in script if not line.startswith(FAILED_COMMAND)]
    # Test commands are traced, so a silent one is the last to be shown.
    traced = []
    for line in script:
        if phase == "test" and line.startswith("+ "):
            traced.append(line)
    started = _find(script, "^✔ Successfully updated the host environment")
    status = re.search(r"Script failed with status (-?\d+)", "\n".join(lines))
    if phase != "test" and started and status:
        printed = script[started[-1] + 1 :]
        commands = _find(printed, r"^\+ ")
        if commands:
            yield Cause(phase, FAILED_COMMAND + _traced_command(printed[commands[-1]]))
        last = f"after printing: {printed[-1]}" if printed else "and printed nothing"
        yield Cause(phase, f"the script ended with status {status[1]}, {last}", _TRACE)
    if not traced and (phase == "test" or not script):
        traced = [lines[n] for n in _find(lines, "^Error: +×")]
    yield Cause(phase, (traced or script or ["the log is empty"])[-1].removeprefix("+ "))


def _of_machine(lines: Sequence[str], phase: str) -> Iterator[Cause]:
    for pattern, hint in _FAULTS:
        for n in _find(lines, pattern):
            yield Cause(phase, lines[n], hint, machine=True)


def _unmet(lines: Sequence[str]) -> Iterator[Cause]:
    for n in _find(lines, _UNMET):
        hint = "the package's own metadata disagrees with the recipe's run requirements"
        yield Cause("pip check", lines[n], hint)


def _before_the_script(lines: Sequence[str], tree: Sequence[str], phase: str) -> Iterator[Cause]:
    """The build tool's own errors, which end its log."""
    end = lines[-200:]
    for n in _find(end, r"(?i)(sha256|sha1|md5) mismatch|checksum (validation|mismatch)"):
        yield Cause("source", end[n], "the download is not the file that the recipe's sha256 names")
    for n in reversed(_find(end, _NETWORK)):
        if phase != "test" or "Conda" in end[n] or "×" in end[n]:
            yield Cause("source", end[n], "a download failed", machine=True)
    if _find(end, r"Failed to download or patch|--dry-run.* non-zero|× Patch application error"):
        names = [lines[n].split()[2] for n in _find(lines, r"^Applying patch: \S")]
        pattern = r"Hunk #\d+ FAILED|can't find file to patch|previously applied|malformed patch"
        for n in _find(lines, pattern) or _find(lines, "error applying hunk"):
            name = f"{names[-1].rpartition('/')[2]}: " if names else ""
            hint = "the patch no longer applies: rebase it, or drop it if upstream has the change"
            yield Cause("patch", name + lines[n].rpartition("application error: ")[2], hint)
    for n in _find(end, "× failed package content tests"):
        yield Cause("test", end[n].partition("× failed ")[2])
    solves = _find(tree, "Could not solve for environment|Cannot solve the request")
    if solves and _find(end, r"Unsatisfiable|Could not solve|Cannot solve|^[│├└]"):
        yield _unsolvable(tree[solves[-1] :])
    for n in _find(end[-1:], r"^(OS|FileNotFound|Permission|Memory)Error"):
        yield Cause(phase, end[-1:][n], "the build tool itself failed", machine=True)
    for n in _find(end, r"^[\w.]+: (Failed to render jinja|Unable to parse)"):
        yield Cause("render", " ".join(end[n : n + 2]).partition(": ")[2])


def _unsolvable(tree: Sequence[str]) -> Cause:
    """The solver's headline often blames a CUDA build that nobody asked for; its tree does not."""
    branches = [tree[0].partition("because of:")[2]]
    for line in tree[1:60]:
        if not line.strip() and len(branches) > 1:
            break
        branches.append(re.sub(r" \S+( \| \S+)+ ", " ", line.strip("│├└─ ")))
    if any("conflicts with" in branch for branch in branches):
        cuda: set[int] = set()
        for n in _find(branches, "^__cuda"):
            cuda |= {n - 1, n}
        branches = [branch for n, branch in enumerate(branches) if n not in cuda]
    text = " ".join(b for b in branches if not re.search("^The following|potential options", b))
    text = re.sub(r"(?<=[\d*]) \*(?=[ ,])|, which can be installed", "", text)
    if "conflicts with" in text:
        return Cause("solve", text, "pins clash: relax one, or exclude this variant")
    return Cause("solve", text, "the channels have no build that fits this variant")


def _in_the_script(lines: Sequence[str], phase: str) -> Iterator[Cause]:
    raised = []
    for n in _find(lines, _EXCEPTION):
        if not _RELAYED.search(lines[n]):
            raised.append(n)
    cmake, missing = _find(lines, "^CMake Error"), _find(lines, ": command not found$")
    stopped = _find(lines, _STOPPED)
    errors = _find(lines, f"{_COMPILER}|{_DRIVER}|{_LINKER}")
    # A feature test may fail to compile. The build then goes on, to fail otherwise.
    if errors and (max([*raised, *cmake, *missing, -1]) < errors[-1] or stopped[-1:] > errors[:1]):
        # ninja prints a command's output under its FAILED line.
        since = [n for n in _find(lines, "^FAILED: ") if n < errors[-1]][:1] or [0]
        line = next(lines[n] for n in errors if n >= since[0])
        if phase == "test":
            yield Cause(phase, line)
        else:
            yield Cause("link" if re.search(_LINKER, line) else "compile", line)
    for n in cmake:
        yield Cause(phase, " ".join(lines[n : n + 3]))
    for n in _find(lines, r"^(FAILED|ERROR) \S+\.py\b"):
        yield Cause(phase, lines[n])
    for n in reversed(raised):
        # An exception that ends the log is conda-build's own.
        packing = n == len(lines) - 1 and _find(lines, r"^Packaging \S+$")
        yield Cause("package" if packing else phase, lines[n])
    for n in _find(lines, "^configure: error: "):
        yield Cause(phase, lines[n])
    for n in reversed(missing):
        yield Cause(phase, lines[n], "add it to the recipe's requirements")
    for n in reversed(_find(lines, r"^(ERROR|error|fatal): ")):
        if not _RELAYED.search(lines[n]):
            yield Cause(phase, lines[n])


def _find(lines: Sequence[str], pattern: str) -> list[int]:
    search = re.compile(pattern).search
    return [n for n, line in enumerate(lines) if search(line)]
