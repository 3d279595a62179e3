import json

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
