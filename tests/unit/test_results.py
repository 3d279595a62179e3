"""Every format shows what happened, and users' text stays text."""

import csv
import io

import pytest

from compatrix.model.row import Row
from compatrix.publish import markdown, spreadsheet, terminal
from compatrix.publish.grid import Grid

HOSTILE = '=cmd|"/C calc"!A1 <img src=x> | [a](b) \x1b[2J ]]>'


def row(version, case, outcome, route="inductor", **more):
    axes = {"source": "pypi", "torch": version}
    cause = None if outcome == "pass" else more.pop("cause", f"why {outcome}")
    return Row(
        cell=f"c{version}", axes=axes, case=case, route=route, outcome=outcome, cause=cause, **more
    )


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t", "\r", " ="])
def test_no_column_of_a_csv_starts_like_a_formula(start):
    text, stream = f"{start}1+1", io.StringIO()
    fields = dict.fromkeys(("cell", "case", "route", "cause", "command", "reused_from"), text)
    spreadsheet.write([Row(axes={text: text}, patches=[text], outcome="fail", **fields)], stream)
    cells = [cell for line in csv.reader(io.StringIO(stream.getvalue())) for cell in line]
    assert [cell for cell in cells if "1+1" in cell] == [f"'{text}".replace("\r", "\n")] * 9


def test_markdown_keeps_text_as_text():
    text = markdown.render(Grid.of([row("2.5.1", "a|b", "fail", cause=HOSTILE)]))
    assert "<img" not in text
    assert r"\[a\](b)" in text
    assert {
        line.replace(r"\|", "").count("|") for line in text.splitlines() if "a\\|b" in line
    } == {4, 5}


@pytest.mark.parametrize("cells", [2, 9, 200])
@pytest.mark.parametrize("width", [60, 80, 160])
def test_the_table_fits_and_never_hides_a_failure(cells, width):
    rows = [row(f"2.{n}.0", f"case{k}", "pass") for n in range(cells) for k in range(4)]
    rows[5] = row("2.1.0", "case1", "crash", cause="killed " * 60)
    text = terminal.render(Grid.of(rows), width)
    assert max(map(len, text.splitlines())) <= width
    assert "crash" in text.partition("crash: killed")[0]


def test_one_cause_is_one_finding():
    rows = [row(f"2.{n}.0", "a", "mismatch", cause=f"differs by 0.{n}") for n in range(1, 6)]
    assert terminal.render(Grid.of(rows), 100).count("differs by") == 1
