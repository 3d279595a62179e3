"""All else that the page shows of a row. It loads one such file when a reader opens a check."""

import functools
import itertools
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from compatrix.model.row import Row
from compatrix.publish.site.commands import cell_flags, install_commands
from compatrix.publish.site.numbering import Numbering

ROWS_PER_FILE = 500
MAX_LOG = 100_000
_SECONDS = re.compile(r"(?<=T\d\d:\d\d):[\d.]+")

_FIELDS = (
    *("stage", "cause", "known", "execution", "reused_from", "seconds", "link"),
    *("metrics", "inputs", "witness", "blocked_by", "reuse"),
)
_values_of = operator.attrgetter(*_FIELDS)


def details(rows: Sequence[Row], values: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """The content of each file of a cell whose axes have `values`. Rows keep their order."""
    for start in range(0, len(rows), ROWS_PER_FILE):
        yield _file(rows[start : start + ROWS_PER_FILE], values)


def _file(rows: Sequence[Row], values: Mapping[str, str]) -> dict[str, Any]:
    # Rows of one cell share their packages, and often their log: each is held once.
    texts: dict[str, int] = {}
    settings = Numbering()
    setting_numbers: dict[tuple[object, ...], int] = {}
    packed = []
    for row in rows:
        key: tuple[object, ...] = (id(row.packages), id(row.builds), id(row.other_packages))
        key += (row.machine, row.gpu)
        if row.patches or row.tightened or row.relaxed or row.from_pypi:
            key += tuple(map(tuple, (row.patches, row.tightened, row.relaxed, row.from_pypi)))
        if key not in setting_numbers:
            setting_numbers[key] = settings.number(_setting(row, values))
        fields = _values_of(row)
        own = dict(itertools.compress(zip(_FIELDS, fields, strict=True), fields))
        own["time"] = _in_minutes(row.time)
        own["log"] = texts.setdefault(_shortened(row.log), len(texts))
        own["command"] = texts.setdefault(row.command, len(texts))
        own["setting"] = setting_numbers[key]
        packed.append(own)
    return {"rows": packed, "settings": settings.array, "texts": list(texts)}


@functools.lru_cache(maxsize=256)
def _in_minutes(time: str) -> str:
    """The page shows no seconds, and they would be most of the file."""
    return _SECONDS.sub("", time)


def _setting(row: Row, values: Mapping[str, str]) -> dict[str, Any]:
    packages = []
    for name, version in row.packages.items():
        packages.append(f"{name} {version} {row.builds.get(name, '')}".strip())
    return {
        "packages": packages,
        "otherPackages": [f"{name} {version}" for name, version in row.other_packages.items()],
        "install": install_commands(row),
        "flags": cell_flags(row, values),
        "machine": row.machine,
        "gpu": row.gpu,
        "patches": row.patches,
        "relaxed": row.relaxed,
    }


def _shortened(log: str) -> str:
    if len(log) <= MAX_LOG:
        return log
    note = f"\n[{len(log) - MAX_LOG:,} characters left out; rows.parquet has them]\n"
    return log[: MAX_LOG // 4] + note + log[-3 * MAX_LOG // 4 :]
