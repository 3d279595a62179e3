"""Reading a cause: its root, what is the same on every machine, and how wrong a number is."""

import functools
import math
import re
from collections.abc import Collection

from compatrix.model.causes import NUMBER, cause_signature
from compatrix.results.summary import version_order

#: A message needs this many words to say which fault it is without its exception's type.
TELLING_WORDS = 3

#: What libraries and compatrix put before a message. It differs by release and by call.
_WRAPPER = re.compile(
    r"""(?: failed\ \d+\ of\ \d+\ runs: | killed\ by\ SIG\w+: | import\ [\w.]+:
      | (?P<type> [A-Z][a-z]+(?:[A-Z][a-z]*)+:\  | (?:Fail|Exception|[A-Z]{2,}Error):\  )
      | \[ONNXRuntimeError\]\ :\ \d+\ :\ \w+\ :
      | Load\ model\ from\ .*?\ failed: | Failed\ to\ load\ model\ with\ error:
      | Exception\ during\ \w+: | Exception\ from\ \S+ | Check\ '.*?'\ failed\ at\ \S+
      | FrontEnd\ API\ failed\ with\ \w+: | \S+\.(?:cc|cpp|h):\d+:
    )\s*""",
    re.VERBOSE,
)
#: A dump of the graph, or one pair of the values that differ.
_DETAIL = re.compile(r" *\[Caused by the value .*| \([^()]*\d+ of \d+ values[^()]*\)")
#: What the same fault words otherwise in another model or on another machine.
_OWN = re.compile(
    r"""(?<=with\ name\ )'[^']*' | (?<=Name:)'[^']*' | (?<=[Nn]ode\ \()[^()]*(?=\))
      | (?<!\S)\(?"?[\w$~.:-]*/[^\s/]+/\S+ | 0x[0-9a-f]+""",
    re.VERBOSE,
)
_LIBRARY = re.compile(r"/[\w.+-]+\.(?:so(?:\.\d+)*|dylib|dll)\b[^/]*$")
#: Where a traceback has more text than the cause, or has its parts in another order.
_BREAK = re.compile(r"…|(?<=Status Message:)|: (?=A module that was compiled)|\.\.\.$")
_DIFFERENCE = re.compile(r"differs by (?:up to )?(inf|nan|\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
_EXPECTED = re.compile(r"expected -?(\d+(?:\.\d+)?(?:e[-+]?\d+)?);|(\d[\d.e+-]*) from the expected")
#: In place of infinity, this is the nearest that float32 can come.
_LARGEST_FLOAT = "3.40282e+38"
_MAX_LISTED = 3
_MAX_ROOT = 240


def words_in(text: str) -> int:
    return len(re.findall(r"[^\W\d][\w.]+", text))


@functools.lru_cache(maxsize=2**16)
def root_of(cause: str) -> str:
    """The message alone, with `…` for a path, an address or a node's name."""
    root, kind = cause, ""
    while (wrapper := _WRAPPER.match(root)) and wrapper.end() < len(root):
        root, kind = root[wrapper.end() :], wrapper["type"] or kind
    root = _OWN.sub(_elided, _DETAIL.sub("", root))
    if len(root) > _MAX_ROOT and "differs by" not in root:
        # A row's cause is cut short, and where depends on its wrappers.
        sentences, words = root[:_MAX_ROOT].rpartition(". ")[0], root[:_MAX_ROOT].rpartition(" ")[0]
        root = f"{sentences}. …" if len(sentences) > _MAX_ROOT // 2 else f"{words or root} …"
    return root if words_in(root) >= TELLING_WORDS else kind + root


def _elided(match: re.Match[str]) -> str:
    """Which library is missing is the fault, wherever it was looked for."""
    library = _LIBRARY.search(match[0])
    return f"…{library[0]}" if library else "…"


def pieces_of(root: str) -> list[str]:
    """The parts that any traceback with this root has word for word."""
    pieces = [piece.strip(" .:()") for piece in _BREAK.split(root)]
    return [piece for piece in pieces if piece]


def first_number(root: str) -> str:
    found = NUMBER.search(root)
    return found[0] if found else ""


def summed_up(causes: Collection[str], *, decimals: bool = False) -> str:
    """One text for causes whose roots differ only in numbers, as in `up to {0.001 to 0.227}`.

    The numbers are ordered as versions, or as `decimals`.
    """
    texts = set(causes)
    roots = set(map(root_of, texts))
    if len(texts) > 1 and (decimals or len(set(map(cause_signature, texts))) > 1):
        texts = roots
    if len(texts) == 1:
        return texts.pop()
    columns = zip(*(NUMBER.findall(text) for text in texts), strict=False)
    return NUMBER.sub(lambda _: _span(set(next(columns, ["…"])), decimals), min(texts))


def _span(numbers: set[str], decimals: bool) -> str:
    if len(numbers) == 1:
        return numbers.pop()
    if any(number.startswith("0x") for number in numbers):
        return "…"
    ordered = sorted(numbers, key=version_order)
    if decimals and all(number.count(".") < 2 for number in numbers):
        ordered.sort(key=float)
    if len(ordered) > _MAX_LISTED:
        return f"{{{ordered[0]} to {ordered[-1]}}}"
    return f"{{{' or '.join(ordered)}}}"


def wrongness(cause: str) -> float:
    """A mismatch's difference, relative to the expected value where that is above 1.

    NaN for a number is infinitely wrong. Another shape or type counts as 1: wholly wrong.
    """
    difference = _DIFFERENCE.search(cause)
    if difference is None:
        return 1.0
    if _LARGEST_FLOAT in cause and "nan" not in cause:
        return 0.0
    if not math.isfinite(float(difference[1])):
        return math.inf
    expected = _EXPECTED.search(cause)
    try:
        scale = float(expected[1] or expected[2]) if expected else 1.0
    except ValueError:
        scale = 1.0
    return float(difference[1]) / max(1.0, scale)
