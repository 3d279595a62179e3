"""What DuckDB makes of a file is what Python makes of its rows, and Parquet keeps them whole."""

import gzip
import json
import math
import random
import subprocess
import sys
import tempfile
from dataclasses import replace

import duckdb
import pytest

from compatrix.errors import InputError
from compatrix.model.origin import Origin
from compatrix.model.outcome import OUTCOMES
from compatrix.model.row import Outdated, Row
from compatrix.model.selection import Selection
from compatrix.results import jsonl, parquet, rowsets, sides, table
from compatrix.results.codec import decode_line, encode
from compatrix.results.database import Database
from compatrix.results.diff import changes_between
from compatrix.results.merge import merge, merge_into
from compatrix.results.rowset import RowList, times_of
from compatrix.results.staleness import Staleness
from compatrix.results.store import FILE, Store
from compatrix.system import known_secrets

FORMS = ["jsonl", "parquet"]


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(rowsets, "SMALL_BYTES", -1)
    monkeypatch.setattr(table, "FEW_ROWS", 0)


def row(**more):
    values = {"time": "2025-06-01T00:00:00.000000Z", "cell": "c", "axes": {"lib": "1"}}
    return Row(**values | {"route": "eager", "outcome": "pass", "case": "mlp"} | more)


def write(path, rows):
    if path.suffix == ".parquet":
        with Database() as db:
            path.write_bytes(parquet.write_rows(rows, db).read_bytes())
    else:
        path.write_text("".join(jsonl.lines(rows)))
    return path


def every_row(*paths):
    with Database() as db:
        return list(rowsets.opened(db, paths).rows())


def plain(rows):
    return [json.dumps(one.as_dict()) for one in rows]


#: For each field, values that an edit may give it.
EDITS = {
    "outcome": OUTCOMES,
    "cause": [None, "no such op", "off by 1", "off by 2"],
    "stage": ["solve", "run"],
    "blocked_by": [None, "maker", "env"],
    "time": ["2025-05-01T00:00:00.000000Z", "2025-07-01T00:00:00.000000Z"],
    "lock": ["x", "y"],
    "case_hash": ["old", "new"],
    "case": ["unit", "unit::f.py", "unit::f.py::a", "mlp"],
    "route": ["command", "eager"],
    "options": [{"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1.0, "b": 2}],
    "made_with": [None, {}, {"t": "1", "s": "1"}, {"s": "1", "t": "1"}, {"t": "2", "s": "1"}],
    "origin": [None, Origin(packages=("dep<2",)), Origin(command=("pytest", "b"))],
    "out_of_date": [None, Outdated.CELL_REMOVED, Outdated.MAKER_REMOVED],
    "known": [True],
    "packages": [{"dep": "2"}],
    "seconds": [1.5],
    "metrics": [{"tests_passed": 2}, {"a": 1, "b": 1}],
}
CHECKS = [
    row(options={"a": 1, "b": 2}, outcome="fail", cause="off by 1"),
    row(made_with={"t": "1", "s": "1"}, outcome="blocked", blocked_by="maker"),
    row(case=None, route="link", outcome="fail", metrics={"a": 1}),
    row(case="make", route="command", metrics={"tests_passed": 3}),
    row(case="unit::f.py::a", route="command"),
    row(case="unit::f.py::b", route="command"),
]


def cells_on_two_nights(chance):
    """For each edit of each check, its cell's rows before and after."""
    for position, one in enumerate(CHECKS):
        others = CHECKS[:position] + CHECKS[position + 1 :]
        for name, values in EDITS.items():
            for value in values:
                edited = replace(one, **{name: value})
                yield CHECKS, [*others, edited]
                # Both nights have the same two runs, and only which of them counts differs.
                rerun = replace(edited, outcome="crash")
                yield tuple([*CHECKS, replace(rerun, time=time)] for time in EDITS["time"])
        tied = replace(one, cause="another")
        yield [*CHECKS, tied], [*others, replace(one, builds={"a": "z"}), tied]
    for _ in range(20):
        yield tuple(chance.sample(CHECKS, chance.randrange(6)) for _ in range(2))


def two_nights(chance):
    nights = [], []
    for number, both in enumerate(cells_on_two_nights(chance)):
        for night, rows in zip(nights, both, strict=True):
            night += [replace(one, cell=f"c{number}", axes={"lib": str(number)}) for one in rows]
    for night in nights:
        chance.shuffle(night)
    return nights


def changes(before, after, whole_after):
    found = changes_between(before, after, lambda: Staleness(whole_after))
    return [json.dumps(change.as_dict()) for change in found]


def expected_changes(before, after):
    return changes(RowList(before), RowList(after), RowList(after))


def sifted_changes(before, after):
    """Of two files, and the number of rows that were read of the second."""
    with Database() as db:
        first, second = sides.Side(db, before), sides.Side(db, after)
        old, new = sides.what_may_differ(first, second, (), lambda: Staleness(second.rows))
        return changes(old, new, second.rows), new.count()


@pytest.mark.parametrize(("form", "most"), [("jsonl", 10**6), ("parquet", 10**6), ("jsonl", 0)])
def test_diff_sets_aside_only_cells_in_which_python_finds_no_change(
    form, most, tmp_path, monkeypatch
):
    monkeypatch.setattr(sides, "_MOST_IN_MEMORY", most)
    before, after = two_nights(random.Random(0))
    found, read = sifted_changes(
        write(tmp_path / "a.jsonl", before), write(tmp_path / f"b.{form}", after)
    )
    assert found == expected_changes(before, after)
    assert len(found) > 50 and read < len(merge(after)) - 300
    assert any("falls from 3 to 2" in change for change in found)


def even_nights(chance):
    """Each cell has the same checks twice, so that the passes of both nights can be left out."""
    checks = [row(case=None, route="env"), row(), row(route="inductor")]
    checks += [row(case=f"ops::{n}", made_with={"t": t}) for n in range(4) for t in "12"]
    checks += [row(case=f"unit::{n}", route="command") for n in ("f.py", "f.py::a", "g.py::a", "h")]
    ends = [{"outcome": outcome} for outcome in OUTCOMES]
    ends += [{"outcome": "blocked", "blocked_by": route} for route in ("env", "eager", "maker")]
    ends += [{"origin": origin} for origin in EDITS["origin"]]
    nights = [], []
    for number in range(150):
        for night in nights:
            cell = {"cell": f"c{number}", "case_hash": chance.choice("ab")}
            for one in checks:
                end = chance.choice(ends) if chance.random() < 0.2 else {}
                night.append(replace(one, **cell, **end))
    return nights


@pytest.mark.parametrize(("seed", "form"), list(enumerate(FORMS)))
def test_diff_leaves_out_only_passes_that_bear_on_no_change(form, seed, tmp_path):
    before, after = even_nights(random.Random(seed))
    found, read = sifted_changes(
        write(tmp_path / "a.jsonl", before), write(tmp_path / f"b.{form}", after)
    )
    assert found == expected_changes(before, after)
    assert read < len(after) - 400


def test_files_merge_as_their_rows_do(tmp_path):
    before, after = two_nights(random.Random(0))
    files = [write(tmp_path / "a.parquet", before), write(tmp_path / "b.jsonl", after)]
    assert plain(every_row(*files)) == plain(merge(before + after))


def reruns(chance):
    """Few cells, checks and times, so that SQL's short cut is often near its limits."""
    rows = []
    for _ in range(900):
        shared = {"cell": f"c{chance.randrange(150)}", "route": "command"}
        shared["time"] = chance.choice([*EDITS["time"], row().time, row().time, "2025-06-15"])
        shared |= {"lock": chance.choice("xxy"), "case_hash": chance.choice("aab")}
        shared["origin"] = chance.choice([None] * 9 + [Origin(out="o"), Origin(packages=("p",))])
        name = chance.choice(["a", "b"])
        for item in chance.choice(
            [[""], ["::f::x", "::f::y"], ["::f::x"], ["::f"], ["", "::f::x"]]
        ):
            outcome = chance.choice(["pass", "pass", "fail", "fail", "error", "not-run"])
            rows.append(row(case=name + item, outcome=outcome, **shared))
    return rows + chance.sample(rows, 100)


@pytest.mark.parametrize("seed", range(3))
def test_sql_replaces_only_the_runs_that_python_replaces(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_RUNS_AT_ONCE", 600)
    monkeypatch.setattr(table, "_KEYS_AT_ONCE", 600)
    rows = reruns(random.Random(seed))
    assert plain(every_row(write(tmp_path / "a.jsonl", rows))) == plain(merge(rows))


def test_sql_alone_merges_two_whole_nights(tmp_path, monkeypatch):
    monkeypatch.delattr(table, "rows_that_count")
    later = [replace(one, time=EDITS["time"][1]) for one in CHECKS if one.outcome != "error"]
    file = write(tmp_path / "a.jsonl", [*later, *CHECKS, *later])
    assert plain(every_row(file)) == plain(merge(later))


def merged_into(out, file):
    with Database() as db, Store(out) as store:
        merge_into(store, rowsets.opened(db, [file]), db)


def history(out):
    with Database() as db, Store(out, create=False) as store:
        return plain(store.history(db))


def test_a_store_with_parquet_in_it_behaves_as_one_without(tmp_path, monkeypatch):
    rows = reruns(random.Random(0))[:600]
    files = [write(tmp_path / f"{n}.jsonl", rows[n::2]) for n in range(2)]
    ran = [row(cell="c1", case="mine")]
    for out, few in ((tmp_path / "large", 0), (tmp_path / "small", 10**6)):
        monkeypatch.setattr(table, "FEW_ROWS", few)
        with Store(out) as store:
            store.add(ran, {"a.txt": "hash"})
        for file in files:
            merged_into(out, file)
    expected = plain(jsonl.read_rows(tmp_path / "small"))
    out = tmp_path / "large"
    assert plain(jsonl.read_rows(out)) == expected
    # Row by row, a check that changes in part is stored anew as a whole.
    assert set(history(out)) == set(history(tmp_path / "small"))
    before = history(out)
    with Store(out) as store:
        assert store.cell_ids() == ["c1"]
        assert (ran[0].key, {"a.txt": "hash"}) in [
            (r.key, reads) for r, reads in store.of_cell("c1")
        ]
        assert plain(store.rows()) == expected
    assert sorted(history(out)) == sorted(before)


def test_merging_a_file_again_adds_no_history_and_a_run_replaces_its_rows(tmp_path):
    file, out = write(tmp_path / "a.jsonl", CHECKS), tmp_path / "out"
    merged_into(out, file)
    merged_into(out, file)
    assert history(out) == plain(CHECKS)
    rerun = replace(CHECKS[0], outcome="error")
    with Store(out) as store:
        store.add([rerun])
    assert plain(jsonl.read_rows(out)) == plain(merge([rerun, *CHECKS[1:]]))


def test_a_damaged_store_keeps_its_merged_rows(tmp_path):
    merged_into(tmp_path / "out", write(tmp_path / "a.jsonl", CHECKS))
    data = bytearray((tmp_path / "out" / FILE).read_bytes())
    # The page of an index of another table.
    data[2 * 2**14] = 99
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / FILE).write_bytes(data)
    with Store(tmp_path / "copy"):
        assert list((tmp_path / "copy").glob("damaged-*"))
    assert plain(jsonl.read_rows(tmp_path / "copy")) == plain(merge(CHECKS))


def test_rows_of_the_second_schema_each_get_the_origin_of_their_own_command(tmp_path):
    rows = []
    for cell, flags in (("a", ""), ("b", ""), ("b", " --with dep"), ("c", " --with dep")):
        for case in "xy":
            command = f"compatrix run{flags} --case {case} --route eager --fresh --no-reuse"
            rows.append(row(schema=2, cell=cell, case=case, command=command))
    rows.append(row(cell="c", case="x"))
    expected = merge(map(decode_line, map(encode, rows)))
    assert plain(every_row(write(tmp_path / "a.jsonl", rows))) == plain(expected)
    assert len(expected) == len(rows)


@pytest.mark.parametrize("form", FORMS)
def test_narrowing_in_sql_loses_no_selected_row(form, tmp_path):
    rows = [one for night in two_nights(random.Random(0)) for one in night]
    selections = [
        Selection(cases=("un*::f.py::a",)),
        Selection(routes=("eager",), cells=("c1", "c7", "it's")),
        Selection(cases=("mlp",), routes=("command",)),
    ]
    with Database() as db:
        opened = rowsets.opened(db, [write(tmp_path / f"a.{form}", rows)])
        assert opened.case_times() == times_of(rows)
        for selection in selections:
            assert opened.narrowed(selection).count() < opened.count()
            selected = plain(rowsets.selected_rows(opened, selection))
            assert selected == plain(selection.rows(merge(rows))) != []


ODD = [
    row(case="a", cause="é\u2028中\0", log="x" * 5000, packages={"b": "1", "a": "1"}),
    row(case="b", options={"v": math.inf, "seed": 2**70, "w": 1.0, "x": [None, 1e-9]}),
    row(case="c", metrics={"n": 3, "e": 0.1 + 0.2}, patches=["p"], peak_memory=2**40, time=""),
    row(case="d", axes={"lib": "1", 'a"; --': "2", "LIB": "3"}, origin=Origin(tags=("t",))),
    row(case="e", out_of_date=Outdated.CASE_EDITED),
]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet", "x=1/it's [a]*.parquet"])
def test_odd_values_and_odd_names_come_back(name, tmp_path):
    (tmp_path / "x=1").mkdir()
    file = write(tmp_path / name, ODD)
    assert plain(every_row(file)) == plain(jsonl.read_rows(file)) == plain(ODD)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\r\n", "\n \n", "\r"])
def test_a_large_file_may_have_any_encoding_and_blank_lines(encoding, end, tmp_path):
    data = "".join(jsonl.lines(ODD)).replace("\n", end).encode(encoding)
    (tmp_path / "f").write_bytes(data)
    (tmp_path / "f.gz").write_bytes(gzip.compress(data))
    assert plain(every_row(tmp_path / "f")) == plain(every_row(tmp_path / "f.gz")) == plain(ODD)


@pytest.mark.parametrize(
    "wrong",
    [
        *({"outcome": "fine"}, {"time": None}, {"axes": {"a": 1}}, {"case": 5}, {"schema": 9}),
        *({"log": {"a": 1}}, {"cause": 5}, {"metrics": {"a": "b"}}, {"needs": 1}, {"seconds": "x"}),
    ],
)
def test_a_wrong_value_in_a_large_file_is_named_with_its_line(wrong, tmp_path):
    lines = [*jsonl.lines([row()]), "\n", json.dumps(row().as_dict() | wrong), "\n"]
    (tmp_path / "f").write_text("".join(lines))
    with pytest.raises(InputError, match=f"f:3: .*{next(iter(wrong))}"):
        every_row(tmp_path / "f")


def test_sql_reads_the_columns_that_the_manual_names(tmp_path):
    file = write(tmp_path / "rows.parquet", ODD)
    columns = "axis_lib, packages ->> 'a', metrics ->> 'n', patches, outcome, outcome_was"
    found = duckdb.connect().execute(f"SELECT {columns} FROM '{file}'").fetchall()
    assert found[0] == ("1", "1", None, [], "pass", None)
    assert found[2] == ("1", None, "3", ["p"], "pass", None)
    assert found[4] == ("1", None, None, [], "not-run", "pass")


def rewritten(file, columns):
    duckdb.connect().execute(f"COPY (SELECT {columns} FROM '{file}') TO '{file}.2.parquet'")
    return file.with_name(f"{file.name}.2.parquet")


def test_a_file_that_another_tool_wrote_is_read(tmp_path):
    file = write(tmp_path / "rows.parquet", ODD[:3])
    other = "* EXCLUDE (builds) REPLACE (axes::VARCHAR AS axes, peak_memory::DOUBLE AS peak_memory)"
    assert plain(every_row(rewritten(file, other))) == plain(ODD[:3])


def test_a_mapping_that_pandas_made_a_struct_of_gains_no_keys(tmp_path):
    rows = [replace(ODD[0], packages={"a": "1"}), replace(ODD[1], packages={"b": "2"})]
    struct = "* REPLACE ({a: packages ->> 'a', b: packages ->> 'b'} AS packages)"
    file = rewritten(write(tmp_path / "rows.parquet", rows), struct)
    assert plain(every_row(file)) == plain(rows)


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ("* EXCLUDE (route)", "no column `route`"),
        ('* EXCLUDE ("case")', "no column `case`"),
        ("* REPLACE ('fine' AS outcome)", "fine"),
        ("* REPLACE (9 AS schema)", "schema 9 is newer"),
        ("* REPLACE ('[1]' AS packages)", "packages"),
        ("* REPLACE ('long' AS seconds)", "long"),
    ],
)
def test_parquet_that_holds_no_rows_is_refused_by_name(columns, said, tmp_path):
    file = rewritten(write(tmp_path / "rows.parquet", ODD), columns)
    for read in (every_row, jsonl.read_rows):
        with pytest.raises(InputError, match=f"{file.name}: .*{said}"):
            list(read(file))


def test_parquet_that_is_cut_short_is_refused_by_name(tmp_path):
    file = write(tmp_path / "rows.parquet", ODD)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"rows\.parquet: cannot be read as rows"):
        every_row(file)


@pytest.mark.parametrize("form", FORMS)
def test_secrets_are_masked_on_the_way_out(form, tmp_path, monkeypatch):
    for name in ("_spellings", "_words", "_signs"):
        monkeypatch.setattr(known_secrets, name, getattr(known_secrets, name))
    known_secrets.remember('é"9f3kq0z7')
    rows = [
        row(case="a", log="https://ann:hunter2x@example.org/"),
        row(case="b", options={"key": 'é"9f3kq0z7'}),
        row(case="c", origin=Origin(packages=("https://ann:hunter2x@example.org/a.whl",))),
    ]
    for number, secret in enumerate(rows):
        # It is not the first of its kind, nor of its cell.
        others = [replace(row(case=secret.case), cell="b"), row(case="0")]
        file = write(tmp_path / f"a.{form}", [*others, secret])
        merged_into(tmp_path / str(number), file)
        with Database() as db, Store(tmp_path / str(number)) as store:
            stored = str(
                db.all(f"FROM '{store.merged(db).as_file().rename(tmp_path / 's.parquet')}'")
            )
        for text in ("".join(plain(every_row(file))), stored):
            assert text.count("****") == 1
            assert "hunter2x" not in text and "9f3kq0z7" not in text


@pytest.mark.parametrize("form", FORMS)
def test_a_cell_that_is_the_same_but_has_left_the_matrix_is_compared_with_its_successor(
    form, tmp_path
):
    def run(digest, day, outcome):
        values = {"cell": digest, "axes": {"env": digest}, "origin": Origin(env="uv.lock")}
        values["time"] = f"2025-06-0{day}T00:00:00Z"
        return [row(case=None, route="env", **values), row(outcome=outcome, **values)]

    nights = run("a", 1, "pass"), run("a", 1, "pass") + run("b", 2, "fail")
    files = write(tmp_path / f"a.{form}", nights[0]), write(tmp_path / f"b.{form}", nights[1])
    (change,) = map(json.loads, sifted_changes(*files)[0])
    assert (change["kind"], change["before_cell"], change["cell"]) == ("regression", "a", "b")


def test_duckdb_may_fetch_no_extension_and_has_a_memory_limit():
    with Database() as db:
        settings = dict(db.all("SELECT name, value FROM duckdb_settings()"))
    assert settings["autoinstall_known_extensions"] == "false"
    assert settings["autoload_known_extensions"] == "false"
    assert settings["memory_limit"] == "384.0 MiB"


def test_the_folder_of_a_killed_process_goes_and_that_of_a_live_one_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    code = f"""if True:
        import os, tempfile
        from compatrix.system.temporary import temporary_folder
        tempfile.tempdir = {str(tmp_path)!r}
        with temporary_folder() as folder:
            (folder / "rows").touch()
            os.kill(os.getpid(), 9)
    """
    with Database() as live:
        kept = live.new_folder()
        subprocess.run([sys.executable, "-c", code], check=False)
        assert len(list(tmp_path.iterdir())) == 2
        with Database() as db:
            db.new_file()
        assert list(tmp_path.iterdir()) == [kept.parent]
    assert not list(tmp_path.iterdir())
