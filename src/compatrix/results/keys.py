"""What tells rows apart, in SQL. DuckDB groups and compares rows by these hashes."""

from collections.abc import Iterable

from compatrix.model.keys import LINK, MARK_LENGTH
from compatrix.model.result import TESTS_PASSED
from compatrix.model.row import SCHEMA
from compatrix.results.database import column_types

#: The case, without its item.
NAME = """coalesce(split_part("case", '::', 1), '')"""
#: By a site. Its row may be a second one of a test that is there under its own name.
_IS_RENAMED = f"""substr("case", -{MARK_LENGTH}, 1) = '~'"""
#: `key` is the row's check and `whole` that of its case. Rows with one `flags` have one variant.
#: `verdict` covers all that names a check, and all that `meaning_of_rows` reads.
KEYS = f"""
    coalesce(contains("case", '::'), false) AS is_item,
    hash(origin, CASE WHEN schema < {SCHEMA} AND origin IS NULL THEN command END) AS flags,
    hash(
        {NAME}, route,
        CASE WHEN options::VARCHAR <> '{{}}' THEN json_normalize(options) END,
        CASE WHEN made_with::VARCHAR <> '{{}}' THEN json_normalize(made_with) END
    ) AS whole,
    hash(whole, coalesce("case", '')) AS key,
    hash(whole, time, lock, case_hash, is_item, {_IS_RENAMED}) AS run,
    hash(
        cell, key, flags, outcome, cause, stage, blocked_by,
        CASE WHEN route = '{LINK}' OR contains(metrics::VARCHAR, '{TESTS_PASSED}') THEN metrics END
    ) AS verdict
"""

#: Of the rows of one cell. If each of its checks ran once, every row counts.
RAN_ONCE = """
    list_unique(list(key)) = count(*) AND CASE WHEN bool_or(is_item)
        THEN list_unique(list(run)) = list_unique(list(whole)) ELSE true END
"""


def hash_of(names: Iterable[str]) -> str:
    values = []
    for name in names:
        # DuckDB gives ['a'], [] and [], ['a'] one hash.
        is_list = column_types()[name].endswith("[]")
        values.append(f'to_json("{name}")' if is_list else f'"{name}"')
    return f"hash({', '.join(values)})"
