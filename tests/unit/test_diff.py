import pytest

from compatrix.model.row import Row
from compatrix.results.diff import KINDS, changes_between, has_regression
from compatrix.results.rowset import RowList


def diff(before, after):
    """The changes, the most urgent kind first."""
    changes = changes_between(RowList(before), RowList(after))
    return sorted(changes, key=lambda change: list(KINDS).index(change.kind))


def row(outcome, **more):
    values = {"cell": "c", "axes": {"lib": "latest"}, "case": "mlp", "route": "eager"} | more
    return Row(outcome=outcome, **values)


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        *(("pass", bad, "regression") for bad in ("fail", "mismatch", "crash", "timeout")),
        ("pass", "conflict", "regression"),
        ("pass", "unavailable", "regression"),
        ("fail", "pass", "fix"),
        ("conflict", "pass", "fix"),
        ("pass", "flaky", "flaky"),
        ("flaky", "pass", "flaky"),
        ("flaky", "fail", "flaky"),
        ("fail", "crash", "changed"),
        ("fail", "mismatch", "regression"),
        *(("pass", gap, "lost") for gap in ("error", "not-run", "blocked", "unsupported", None)),
        ("fail", "error", "lost"),
        *((gap, "fail", "new") for gap in ("error", "not-run", "blocked", None)),
        (None, "pass", "new"),
        ("pass", "pass", None),
        ("fail", "fail", None),
        ("not-run", "error", None),
        (None, "not-run", None),
    ],
)
def test_what_a_change_of_outcome_is_called(before, after, kind):
    changes = diff(*([row(outcome)] if outcome else [] for outcome in (before, after)))
    assert [change.kind for change in changes] == ([kind] if kind else [])
    assert has_regression(changes) == (kind == "regression")


def test_a_known_regression_is_listed_and_fails_nothing():
    changes = diff([row("pass")], [row("fail", known=True)])
    assert [change.kind for change in changes] == ["regression"]
    assert not has_regression(changes)


@pytest.mark.parametrize(
    ("outcome", "before", "after", "is_change"),
    [
        ("fail", "off by 0.25", "no such op", True),
        ("fail", "IR version: 10, max supported: 9", "IR version: 14, max supported: 9", True),
        ("fail", "no kernel for Conv(22).", "no kernel for Conv(23).", True),
        ("fail", "needs lib 1.2.0", "needs lib 1.3.0", True),
        ("fail", "needs version 1.2", "needs version 1.3", True),
        ("fail", "exited with status 1", "exited with status 2", True),
        ("fail", "off by 0.25", "off by 1.5e-05", False),
        ("fail", "no /tmp/run-1/a.onnx (pid 71)", "no /tmp/run-2/a.onnx (pid 93)", False),
        ("fail", "model.cc:180 node add_3 at 0x7f", "model.cc:182 node add_5 at 0x9a", False),
        ("mismatch", "3 of 8 values differ", "4 of 8 values differ", False),
        ("crash", "used 900 MiB", "used 950 MiB", False),
    ],
)
def test_a_number_makes_another_cause_unless_it_varies_by_run(outcome, before, after, is_change):
    changes = diff([row(outcome, cause=before)], [row(outcome, cause=after)])
    assert [change.kind for change in changes] == ["changed"] * is_change


def test_it_names_what_moved():
    old = {"packages": {"a": "1", "b": "1", "c": "1", "e": "1"}, "builds": {"e": "mkl"}}
    new = {"packages": {"a": "1", "b": "2", "d": "1", "e": "1"}, "builds": {"e": "generic"}}
    (change,) = diff(
        [row("pass", execution="native", case_hash="x", **old)],
        [row("fail", execution="native", case_hash="y", **new)],
    )
    assert change.suspects == [
        *("b 1 → 2", "c 1 → absent", "d absent → 1", "e 1 mkl → 1 generic", "the case")
    ]


def test_a_cell_that_no_longer_solves_has_not_lost_its_packages():
    assert diff([row("pass", packages={"a": "1"})], [row("conflict")])[0].moved == {}


def test_a_test_suite_that_now_dies_whole_is_a_regression():
    before = [row("pass", case="unit::a", route="command")]
    assert has_regression(diff(before, [row("crash", case="unit", route="command")]))


def test_one_cause_in_many_cells_is_one_finding():
    before = [row("pass", cell=cell) for cell in "abc"]
    causes = {"a": "IR version 10", "b": "IR version 11", "c": "no such op"}
    after = [row("fail", cell=cell, cause=cause) for cell, cause in causes.items()]
    a, b, c = diff(before, after)
    assert a.group == b.group != c.group


def cell(outcome, lib, platform="linux-64", **more):
    axes = {"platform": platform, "lib": lib}
    return row(outcome, cell=f"{platform}_{lib}", axes=axes, packages={"lib": lib}, **more)


def test_an_upgrade_that_breaks_a_check_is_a_regression():
    before = [cell("fail", "1.0"), cell("pass", "2.0"), cell("pass", "3.0")]
    after = [cell("fail", "1.1"), cell("mismatch", "2.10"), cell("pass", "3.0")]
    (change,) = diff(before, after)
    assert (change.kind, change.suspects) == ("regression", ["lib 2.0 → 2.10"])
    assert change.as_dict()["before_cell"] == "linux-64_2.0"


def test_a_store_may_still_hold_the_cell_that_was_replaced():
    after = [cell("pass", "1.0", out_of_date="cell-removed"), cell("fail", "2.0")]
    assert has_regression(diff([cell("pass", "1.0")], after))


@pytest.mark.parametrize(
    ("after", "kinds"),
    [
        ([cell("pass", "1.0"), cell("fail", "2.0")], ["new"]),
        ([cell("fail", "2.0", "osx-64")], ["new", "lost"]),
    ],
)
def test_an_added_cell_or_another_platform_is_no_upgrade(after, kinds):
    assert [change.kind for change in diff([cell("pass", "1.0")], after)] == kinds


def test_an_upgrade_of_the_maker_is_followed_too():
    before, after = (
        [row(outcome, made_with=maker, other_packages=maker, packages={"lib": "1"})]
        for outcome, maker in (("pass", {"torch": "2.5.1"}), ("fail", {"torch": "2.11.0"}))
    )
    (change,) = diff(before, after)
    assert (change.kind, change.suspects) == ("regression", ["the maker's torch 2.5.1 → 2.11.0"])


def test_a_baseline_that_moved_is_no_edit_of_the_case():
    before, after = (
        [row(outcome, execution="native", case_hash="a" * 20 + lock * 20, schema=1)]
        for outcome, lock in (("pass", "b"), ("mismatch", "c"))
    )
    assert diff(before, after)[0].suspects == []
