import json
import random
from dataclasses import replace

import pytest

from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.model.cell import Cell
from compatrix.model.origin import Origin
from compatrix.model.outcome import OUTCOMES
from compatrix.model.row import Row
from compatrix.results.codec import decode_line
from compatrix.results.database import Database
from compatrix.results.merge import Gaps, merge, merge_into, wanted_checks
from compatrix.results.rowset import RowList
from compatrix.results.store import Store

FIXED = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
VERDICTS = [outcome for outcome in OUTCOMES if outcome not in ("not-run", "error")]
SEEDS = range(40)


def row(outcome="pass", day=1, lib="1", case="mlp", route="eager", **more):
    cell = Cell.of({**FIXED, "lib": lib})
    values = {"time": f"2025-06-{day:02}T00:00:00Z", "cell": cell.id, "axes": cell.axes} | more
    return Row(case=case, route=route, outcome=outcome, **values)


def by_cell(rows):
    cells = {}
    for one in rows:
        cells.setdefault(one.cell, []).append(one)
    return cells


def verdicts(rows):
    return [one for one in rows if one.outcome in VERDICTS]


def some_rows(chance):
    """Few keys and few times, so that most rows collide and many tie."""
    checks = [("mlp", "eager"), (None, "env"), ("unit", "command"), ("unit::a", "command")]
    return [
        row(
            chance.choice(OUTCOMES),
            chance.randint(1, 3),
            chance.choice("12"),
            *chance.choice(checks),
            options=chance.choice([{}, {"a": 1, "b": 2}, {"b": 2, "a": 1}]),
            log=chance.choice("xy"),
        )
        for _ in range(60)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_order_repetition_and_grouping_make_no_difference(seed):
    chance = random.Random(seed)
    rows = some_rows(chance)
    merged = merge(rows)
    mixed = rows + chance.sample(rows, 20)
    chance.shuffle(mixed)
    cut = chance.randrange(len(mixed))
    assert merge(mixed) == merged
    assert merge(merged) == merged
    assert verdicts(merge(merge(mixed[:cut]) + merge(mixed[cut:]))) == verdicts(merged)


#: The ways in which one run of a suite can end: the rows that it leaves.
ENDINGS = [
    {"unit": "crash"},
    {"unit": "error"},
    {"unit": "not-run"},
    {"unit::f.py": "fail", "unit::g.py::c": "pass"},
    {"unit::f.py::a": "pass", "unit::f.py::b": "pass", "unit::g.py::c": "pass"},
    {"unit::f.py::a": "fail", "unit::f.py::b": "pass", "unit::g.py::c": "timeout"},
    {"unit::f.py::a": "pass", "unit::f.py::b": "pass", "unit::g.py::c": "pass", "unit": "crash"},
]
ORIGINS = [
    Origin(),
    Origin(command=("pytest", "a")),
    Origin(command=("pytest", "b")),
    Origin(packages=("dep<2",)),
    Origin(env="prod.txt"),
    Origin(env="prod.txt", extras=("gpu",)),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_of_each_check_the_last_run_that_gave_a_verdict_counts(seed, tmp_path):
    """The oracle knows the runs, which are a second apart. `merge` sees only shuffled rows."""
    chance, rows, last = random.Random(seed), [], {}
    for second in range(50):
        lib, origin = chance.choice("12"), chance.randrange(len(ORIGINS))
        shared = {"lib": lib, "route": "command", "origin": ORIGINS[origin]}
        shared |= {"time": f"2025-06-01T00:00:{second:02}Z", "lock": chance.choice("xy")}
        run = [row(end, case=name, **shared) for name, end in chance.choice(ENDINGS).items()]
        rows += run
        standing = {"not-run": 0, "error": 1}.get(run[0].outcome, 2)
        if standing >= last.get((lib, origin), (0, []))[0]:
            last[lib, origin] = standing, run
    expected = sorted((one for _, run in last.values() for one in run), key=lambda one: one.key)
    chance.shuffle(rows)
    assert merge(rows) == expected

    with Store(tmp_path) as store:
        for part in (rows[::2], rows[1::2], rows):
            save(store, part)
        stored = {one.key: (one.outcome, one.time) for one in store.rows()}
    assert stored == {one.key: (one.outcome, one.time) for one in expected}


@pytest.mark.parametrize("later", ["not-run", "error"])
@pytest.mark.parametrize("verdict", VERDICTS)
def test_a_row_that_did_not_run_never_replaces_a_verdict(verdict, later):
    assert merge([row(verdict, 1), row(later, 2)]) == [row(verdict, 1)]


def test_another_platforms_not_run_does_not_hide_an_error():
    assert merge([row("error", 1), row("not-run", 2)]) == [row("error", 1)]


def test_of_two_verdicts_with_one_time_the_worse_counts():
    assert merge([row("pass"), row("mismatch"), row("pass")]) == [row("mismatch")]


def test_times_are_compared_as_times():
    early = row("fail", time="2025-06-01T11:00:00+02:00")
    late = row("pass", time="2025-06-01T10:00:00.5Z")
    assert merge([late, early, row("crash", time="yesterday")]) == [late]


def test_a_commands_tests_replace_its_stand_in():
    test = row("pass", 1, case="unit::a", route="command")
    assert merge([test, row("not-run", 2, case="unit", route="command")]) == [test]


def test_tests_of_an_earlier_state_do_not_outlive_their_command():
    old = row("pass", 1, case="unit::a", route="command", lock="old")
    dead = row("crash", 2, case="unit", route="command", lock="new")
    assert merge([old, dead]) == [dead]
    mended = replace(old, time="2025-06-03T00:00:00Z")
    assert merge([dead, mended]) == [mended]


def test_a_command_that_died_after_its_tests_stays_dead_until_it_is_run_again():
    test = row("pass", case="unit::a", route="command")
    dead = row("crash", case="unit", route="command")
    again = replace(test, time="2025-06-01T00:00:01Z")
    assert merge([test, dead]) == [dead, test]
    assert merge([test, dead, again]) == [again]


def test_the_rows_of_one_run_in_schema_1_are_seconds_apart():
    test = row("pass", case="unit::a", route="command", time="2025-06-01T00:00:01Z", schema=1)
    dead = row("crash", case="unit", route="command", schema=1)
    assert merge([test, dead]) == [dead, test]


def test_a_test_that_skips_with_other_packages_does_not_keep_its_pass():
    old = [row(case=f"unit::{name}", route="command", lock="old") for name in "ab"]
    new = [
        row(outcome, 2, case=f"unit::{name}", route="command", lock="new")
        for name, outcome in (("a", "pass"), ("b", "not-run"))
    ]
    assert merge([*old, *new]) == new


@pytest.mark.parametrize("seed", range(8))
def test_merging_into_a_store_in_parts_gives_the_same_table(seed, tmp_path):
    rows = [one for one in some_rows(random.Random(seed)) if not one.options]
    with Store(tmp_path) as store:
        for part in (rows[::2], rows[1::2]):
            save(store, part)
        assert sorted(store.rows(), key=lambda one: one.key) == merge(map(travelled, rows))
        saved = len(list(store.history(Database())))
        save(store, rows)
        assert len(list(store.history(Database()))) == saved


def save(store, rows):
    merge_into(store, RowList(map(travelled, rows)), Database())


def travelled(one):
    return decode_line(json.dumps(one.as_dict()).encode())


def all_of(gaps, rows):
    for its_rows in by_cell(rows).values():
        gaps.add(its_rows)
    return [gap for cell in gaps.cell_ids() for gap in gaps.rows_in(cell)]


def test_missing_names_the_checks_of_a_matrix_that_have_no_row(tmp_path):
    (tmp_path / "one.py").write_text("print()")
    matrix = load(None, given=Overrides(cases=[str(tmp_path / "one.py")], command=["pytest"]))
    cells = [Cell.of({**FIXED, "lib": lib}) for lib in "12"]
    rows = [row(case=None, route="env"), row(case="pytest::a", route="command")]
    gaps = all_of(Gaps(cells, wanted_checks(checks_of(matrix))), rows)
    assert [(gap.axes["lib"], gap.case) for gap in gaps] == [
        ("1", "one"),
        *(("2", case) for case in (None, "one", "pytest")),
    ]
    assert {gap.outcome for gap in gaps} == {"not-run"}


def test_without_a_matrix_a_cell_is_held_against_those_with_the_same_axes():
    other = row(case="graph", cell="other", axes={**FIXED, "onnx": "1"})
    rows = [row(), row(route="inductor"), row(lib="2"), other]
    gaps = all_of(Gaps(), rows)
    assert [(gap.axes["lib"], gap.route) for gap in gaps] == [("2", "inductor")]


def test_without_a_matrix_a_cell_does_not_lack_the_checks_of_another_profile():
    full, core = Origin(profile="full"), Origin(profile="core")
    rows = [row(origin=full), row(route="inductor", origin=full), row(lib="2", origin=core)]
    assert all_of(Gaps(), rows) == []


def test_a_verdict_on_an_earlier_case_does_not_outlive_an_error_on_the_new_one():
    old, new = row("pass", 1, case_hash="old"), row("error", 2, case_hash="new")
    assert merge([old, new]) == merge([new, old]) == [new]
