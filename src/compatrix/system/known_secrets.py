"""The secret values that this process has met, and finding them in text."""

from __future__ import annotations

import base64
import json
import os
import re
import threading
from urllib.parse import quote, quote_plus, unquote

MASK = "****"

#: Anything shorter is masked only where its place in a URL shows what it is.
_SHORTEST = 4
#: Anything shorter is masked only as a whole word.
_SHORTEST_INSIDE_A_WORD = 8
#: The start or end of a secret is masked from this length at a cut, and from twice it anywhere.
_PART = 6
_CUT = re.compile(r"$|\n|\.\.\.|…")
#: What may as well be a word or a number of the output, such as the password `postgres`.
_ORDINARY = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[\d.]{1,11}")
#: A part that is only a word tells nothing. It may be read in either direction.
_WORD = re.compile(r"[\W_]*[a-z]{1,15}[\W_]*")

_mutex = threading.Lock()
# Each is replaced and never edited, as other threads read them. A value is what stands in.
_spellings: dict[str, str] = {}
_words: dict[str, str] = {}
#: Every text with a secret, or with a telling part of one, holds one of these.
_signs: frozenset[str] = frozenset()


def remember(secret: str, shown: str = MASK) -> None:
    """From now on `shown`, which is the mask or a `${NAME}`, stands in for this value."""
    global _spellings, _words, _signs
    secret = secret.strip()
    if len(secret) < _SHORTEST or secret in shown or _spellings.get(secret) == shown:
        return
    with _mutex:
        if _ORDINARY.fullmatch(secret):
            if len(secret) >= _PART:
                _words = {**_words, secret: shown}
                _signs = _signs | {secret}
            return
        spellings = dict(_spellings)
        for spelling in _spellings_of(secret):
            if shown != MASK or spelling not in spellings:
                spellings[spelling] = shown
        for piece in _pieces_of(secret):
            spellings.setdefault(piece, MASK)
        signs = set(_signs)
        for spelling in spellings:
            signs.update((spelling[:_PART], spelling[-_PART:]))
        _signs = frozenset(signs)
        # The longest first, as one secret may hold another.
        _spellings = {text: spellings[text] for text in sorted(spellings, key=len, reverse=True)}


def _spellings_of(secret: str) -> list[str]:
    """As a URL, JSON, Python, a shell and a one-line cause write it."""
    secret = secret.encode(errors="replace").decode()
    escaped = repr(secret + "'\"")[1:-4]
    return [
        secret,
        unquote(secret),
        quote(secret),
        quote(secret, safe=""),
        quote(secret, safe="!$&'()*+,"),
        quote_plus(secret),
        json.dumps(secret)[1:-1],
        escaped,
        escaped.replace("\\'", "'"),
        secret.replace("'", "'\"'\"'"),
        " ".join(secret.split()),
    ]


def _pieces_of(secret: str) -> list[str]:
    """The lines of a key file, and what base64 makes of the secret behind any user's name."""
    pieces = []
    for line in secret.splitlines():
        if len(line.strip()) >= 2 * _PART:
            pieces.append(line.strip())
    data = unquote(secret).encode(errors="replace")
    for offset in range(3):
        # Only whole groups of three bytes are spelled the same whatever surrounds them.
        groups = data[offset:]
        groups = groups[: len(groups) - len(groups) % 3]
        if len(groups) >= _PART:
            pieces.append(base64.b64encode(groups).decode())
    return pieces


def signs() -> frozenset[str]:
    return _signs


def may_be_in(text: str) -> bool:
    """A quick test that lets most texts by."""
    return any(map(text.__contains__, _signs))


def is_in(text: str) -> bool:
    """Whether it holds a whole secret that is too long to be there by chance."""
    return any(len(secret) >= _SHORTEST_INSIDE_A_WORD and secret in text for secret in _spellings)


def masked(text: str) -> str:
    """Without the secrets, and without what is left of one that was cut short."""
    if not may_be_in(text):
        return text
    spellings = _spellings
    for spelling, shown in spellings.items():
        if len(spelling) >= _SHORTEST_INSIDE_A_WORD:
            text = text.replace(spelling, shown)
        else:
            text = _without_word(text, spelling, shown)
    for spelling in spellings:
        if len(spelling) > _PART:
            text = _without_parts(text, spelling)
    return text


def masked_words(text: str) -> str:
    """Without the secrets that are ordinary words. In a name, such a word is no secret."""
    for word, shown in _words.items():
        text = _without_word(text, word, shown)
    return text


def _without_word(text: str, word: str, shown: str) -> str:
    if word not in text:
        return text
    return re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", lambda _: shown, text)


def _without_parts(text: str, secret: str) -> str:
    """Logs, causes and pytest's reports keep the start or the end of a long text."""
    text = _without_starts(text, secret)
    if secret[-_PART:] not in text:
        return text
    # Read backwards, an end is a start.
    return _without_starts(text[::-1], secret[::-1])[::-1]


def _without_starts(text: str, secret: str) -> str:
    kept, done = [], 0
    start = text.find(secret[:_PART])
    while start >= 0:
        part = os.path.commonprefix([secret, text[start : start + len(secret)]])  # noqa: RUF071
        end = start + len(part)
        at_a_cut = _CUT.match(text, end)
        if (at_a_cut or len(part) >= 2 * _PART) and not _WORD.fullmatch(part):
            kept += [text[done:start], MASK]
            done = end
        start = text.find(secret[:_PART], max(start + 1, done))
    return "".join([*kept, text[done:]])
