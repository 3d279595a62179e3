import json

from compatrix.model.origin import Origin
from compatrix.model.row import Row
from compatrix.results import jsonl


def row(outcome, **more):
    values = {"cell": "c", "axes": {"lib": "latest"}, "case": "mlp", "route": "eager"} | more
    return Row(outcome=outcome, **values)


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


def test_a_site_does_not_differ_from_the_rows_that_it_was_published_from(project):
    """One case has been edited since it ran, one removed, and one had an error last night."""
    project.write("edited.py", "print()")
    project.write("erred.py", "print()")
    project.write("matrix.yaml", "axes: {lib: [1.0.0]}\ncases: [edited.py, erred.py]")
    origin = Origin(axes={"lib": ("1",)}, cases=("edited.py", "erred.py"))
    shared = {"route": "script", "origin": origin}
    rows = [
        row("pass", case="edited", case_hash="old", **shared),
        row("fail", case="edited", case_hash="old", cell="d", **shared),
        row("pass", case="removed", **shared),
    ]
    for outcome in ("pass", "error"):
        project.write("rows", "".join(jsonl.lines([*rows, row(outcome, case="erred", **shared)])))
        project.cli("publish", "site", "rows")
    published = jsonl.read_rows(project.path / "site/rows.parquet")
    assert {one.out_of_date for one in published} == {None, "case-edited", "case-removed"}
    for sides in (("site", "rows"), ("rows", "site")):
        assert project.cli("diff", *sides).stdout == "No verdict changed.\n"
    project.write("rows", "".join(jsonl.lines([*rows, row("fail", case="erred", **shared)])))
    assert "pass → fail" in project.cli("diff", "site", "rows", status=1).stdout
