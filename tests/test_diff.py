import json

import pytest

from compatrix.model.row import Row
from compatrix.results import jsonl
from compatrix.results.diff import diff, grouped, has_regression, suspects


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


def test_another_cause_is_a_change_and_other_numbers_are_not():
    before = [row("fail", cause="off by 0.25")]
    assert diff(before, [row("fail", cause="off by 0.5")]) == []
    assert diff(before, [row("fail", cause="no such op")])[0].kind == "changed"


def test_it_names_what_moved():
    old = {"packages": {"a": "1", "b": "1", "c": "1", "e": "1"}, "builds": {"e": "mkl"}}
    new = {"packages": {"a": "1", "b": "2", "d": "1", "e": "1"}, "builds": {"e": "generic"}}
    changes = diff(
        [row("pass", execution="native", case_hash="x", **old)],
        [row("fail", execution="native", case_hash="y", **new)],
    )
    assert suspects(changes) == [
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
    assert [len(group) for group in grouped(diff(before, after))] == [2, 1]


def test_the_command_exits_1_on_a_regression_and_names_the_suspect(project):
    nights = {
        "a": [row("pass", packages={"lib": "1.0"})],
        "b": [row("fail", packages={"lib": "2.0"}, cause="<b>\x1b[2J"), row("pass", cell="d")],
    }
    for name, rows in nights.items():
        project.write(name, "".join(jsonl.lines(rows)))
    text = project.cli("diff", "a", "b", status=1).stdout
    assert text.startswith("Regressions: 1\n  pass → fail: <b>\n")
    assert "moved: lib 1.0 → 2.0\n\nNew: 1" in text
    narrowed = project.cli("diff", "a", "b", "--only", "lib=2.0", "-f", "markdown", status=1)
    assert "- pass → fail: &lt;b&gt;" in narrowed.stdout
    changes = json.loads(project.cli("diff", "b", "a", "--json").stdout)
    assert [change["kind"] for change in changes] == ["fix", "lost"]
