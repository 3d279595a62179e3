"""Rows survive JSONL and the store, those of the last release too, and bad ones are refused."""

import gzip
import json
import lzma
import math
import shutil
import sqlite3
import subprocess

import jsonschema
import pytest
from support import ROOT

import compatrix
from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.publish.site.schema import row_schema
from compatrix.results import jsonl, rowsets
from compatrix.results.database import Database
from compatrix.results.store import Store

STORE_1 = ROOT / "tests/data/formats/store-1"


def row(**more):
    return Row(**{"cell": "c", "axes": {"a": "1"}, "route": "eager", "outcome": "pass"} | more)


def text(**more):
    return json.dumps(row().as_dict() | more) + "\n"


def spooled(path):
    with Database() as db:
        return list(rowsets.opened(db, [path]).rows())


def plain(rows):
    return [json.dumps(one.as_dict()) for one in rows]


ODD = [
    row(case="a", cause="é\u2028中", log="x" * 5000, packages={"a": "1"}, metrics={"n": 3}),
    row(case="b", options={"v": math.inf, "seed": 2**70}, packages={"a": "1"}),
    row(case="c", packages={"a": "2"}, made_with={"t": "1"}, other_packages={"a": "2"}),
    row(case="c", packages={"a": "2"}, made_with={"t": "2"}, other_packages={"a": "2"}),
    row(case="d", cell="other", packages={"a": "2"}),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_rows_come_back_from_jsonl(tmp_path, encoding, suffix, pack):
    file = tmp_path / f"rows.jsonl{suffix}"
    file.write_bytes(pack("".join(jsonl.lines(ODD)).replace("\n", "\r\n").encode(encoding)))
    assert plain(jsonl.read_rows(file)) == plain(spooled(file)) == plain(ODD)


def test_options_that_python_calls_equal_name_different_checks():
    keys = [row(case="a::x", options={"v": value}).check for value in (1, True, 1.0, "1", [1], 1)]
    assert len(set(keys)) == len({key.whole for key in keys}) == 5
    assert row(case="a:b").check.whole.case == "a:b"
    whole = row(case="a::y::z", made_with={"t": "1", "s": "2"}).check.whole
    assert (whole.case, whole.made_with) == ("a", '{"s": "2", "t": "1"}')


def test_lines_keep_their_packages_and_numbers_where_cells_take_turns(tmp_path):
    found = [("c", "1"), ("c", "1"), ("d", "1"), ("c", "2"), ("c", "2"), ("c", "1")]
    lines = [text(cell=c, case=str(n), packages={"a": v}) for n, (c, v) in enumerate(found)]
    (tmp_path / "f").write_text("".join(lines))
    rows = sorted(spooled(tmp_path / "f"), key=lambda one: one.case)
    assert [(one.cell, one.packages["a"]) for one in rows] == found
    (tmp_path / "f").write_text("".join([*lines[:2], "\n", lines[1].replace("pass", "ok")]))
    with pytest.raises(InputError, match="f:4: not a row"):
        spooled(tmp_path / "f")


def test_rows_come_back_from_the_store(tmp_path):
    with Store(tmp_path) as store:
        store.add(ODD)
    assert plain(jsonl.read_rows(tmp_path)) == plain(ODD)


def test_the_api_gives_each_row_mappings_of_its_own(tmp_path):
    with Store(tmp_path) as store:
        store.add(ODD)
    first, second, *_ = compatrix.read_rows(tmp_path)
    first.packages["a"] = first.axes["a"] = "edited"
    assert (second.packages, second.axes) == ({"a": "1"}, {"a": "1"})


def test_a_new_run_replaces_its_own_items_and_no_others(tmp_path):
    with Store(tmp_path) as store:
        store.add([row(case=name) for name in ("a::x", "a::y", "a0", "ab::x", None)])
        store.add([row(case="a::x", route="inductor")])
        store.add([row(case="a", outcome="crash")])
        assert [one.title for one in store.rows()] == [
            *("eager", "a eager", "a0 eager", "a::x inductor", "ab::x eager")
        ]


def test_null_for_an_empty_field_and_unknown_fields_are_read(tmp_path):
    (tmp_path / "f").write_text(text(log=None, packages=None, peak_memory=1.0, later=1) * 2)
    assert [(one.log, one.packages, one.peak_memory) for one in spooled(tmp_path / "f")] == [
        ("", {}, 1)
    ]


@pytest.mark.parametrize(
    "wrong", [{"outcome": "fine"}, {"time": None}, {"axes": {"a": 1}}, {"patches": [1]}]
)
def test_a_wrong_value_is_named_with_its_line(tmp_path, wrong):
    (tmp_path / "f").write_text(f"{text()}\n{text(**wrong)}")
    for read in (spooled, compatrix.read_rows):
        with pytest.raises(InputError, match=f"f:3: not a row: .*{next(iter(wrong))}"):
            read(tmp_path / "f")
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(text(**wrong)), row_schema())


def test_a_line_that_never_ends_is_refused(tmp_path):
    (tmp_path / "f.xz").write_bytes(lzma.compress(b"x" * 2**22, preset=0) * 1000)
    with pytest.raises(InputError, match=r"f\.xz:1: longer than the limit of 16 MiB"):
        spooled(tmp_path / "f.xz")


def test_a_file_that_unpacks_without_end_is_refused(tmp_path):
    (tmp_path / "f.xz").write_bytes(lzma.compress(b" " * 2**22 + b"\n", preset=0) * 300)
    with pytest.raises(InputError, match=r"f\.xz: holds more than its limit of 256 MiB"):
        spooled(tmp_path / "f.xz")


def test_two_facts_of_schema_1_move_from_prose_to_fields(tmp_path):
    causes = ["the environment", "the baseline", "its eager route"]
    lines = [text(schema=1, outcome="blocked", cause=f"{c} ended in fail: x") for c in causes]
    (tmp_path / "f").write_text("".join(lines) + text(schema=1, log="a\nfact: opset=17\n"))
    rows = compatrix.read_rows(tmp_path / "f")
    assert [one.blocked_by for one in rows] == ["env", "baseline", "eager", None]
    assert rows[3].metrics == {"opset": 17}


@pytest.fixture
def released(tmp_path):
    """The sample store, with an earlier run of its first check."""
    shutil.copytree(STORE_1, tmp_path / "out")
    with sqlite3.connect(tmp_path / "out/results.sqlite") as db:
        db.execute("CREATE TEMP TABLE old AS SELECT * FROM rows LIMIT 1")
        db.execute("UPDATE old SET id = 0, latest = 0, outcome = 'crash'")
        db.execute("INSERT INTO rows SELECT * FROM old")
        count = db.execute("SELECT count(*) FROM rows").fetchone()[0]
    db.close()
    return tmp_path / "out", count


def test_reading_a_released_store_leaves_it_as_it_is(released):
    out, _ = released
    before = (out / "results.sqlite").read_bytes()
    assert plain(compatrix.read_rows(out)) == plain(compatrix.read_rows(out / "rows.jsonl"))
    assert (out / "results.sqlite").read_bytes() == before


def test_upgrading_keeps_every_row_and_its_history(released):
    out, count = released
    expected = compatrix.read_rows(out / "rows.jsonl")
    with Store(out) as store:
        history = list(store.history(Database()))
        assert (len(history), history[0].outcome) == (count, "crash")
        assert plain(store.rows()) == plain(expected)
        assert {reads for _, reads in store.of_cell(expected[0].cell)} == {None}
        store.add(expected[:1])
        assert len(list(store.rows())) == len(expected)


def test_a_damaged_released_store_keeps_its_other_rows(released):
    out, count = released
    with sqlite3.connect(out / "results.sqlite") as db:
        db.execute("UPDATE rows SET log = 9999 WHERE id = 0")
    db.close()
    with Store(out) as store:
        assert len(list(store.history(Database()))) == count - 1


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_default_folder_ignores_itself_in_git_and_no_other_does(tmp_path):
    for name in (".compatrix", "mine"):
        with Store(tmp_path / name):
            pass
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["git", "status", "-s"], cwd=tmp_path) == b"?? mine/\n"
