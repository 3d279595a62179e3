"""One environment saves, and each cell only loads."""

import shlex

import pytest

CASE = """
    import lib, os

    def save(folder):
        with open(os.environ["SAVES"], "a") as log:
            log.write(lib.VERSION + " ")
        assert lib.VERSION != "3.0.0", "cannot save"
        (folder / "deep").mkdir()
        (folder / "deep/version").write_text(lib.VERSION)

    def load(folder):
        assert (folder / "deep/version").read_text() <= lib.VERSION, "too new"
"""


@pytest.fixture
def saving(project, index, tmp_path):
    for version in ("1.0.0", "2.0.0", "3.0.0"):
        index.add("lib", version)
    project.write("case.py", CASE)
    project.write(
        "matrix.yaml",
        f"""
        made-with: {{lib: {{range: "*", each: release}}}}
        axes: {{lib: [1.0.0, 2.0.0]}}
        cases: [case.py]
        env: {{SAVES: {tmp_path / "saves"}}}
        """,
    )
    return project


def test_each_maker_saves_once_and_its_failure_is_not_its_cells(saving, tmp_path):
    rows = saving.run("--keep", "kept", status=1).where(route="load")
    assert {(r["made_with"]["lib"], r["axes"]["lib"]): r["outcome"] for r in rows} == {
        ("1.0.0", "1.0.0"): "pass",
        ("1.0.0", "2.0.0"): "pass",
        # The two makers' folders differ only inside a subfolder.
        ("2.0.0", "1.0.0"): "fail",
        ("2.0.0", "2.0.0"): "pass",
        ("3.0.0", "1.0.0"): "blocked",
        ("3.0.0", "2.0.0"): "blocked",
    }
    # The failure is confirmed, and that too only once.
    assert sorted((tmp_path / "saves").read_text().split()) == ["1.0.0", "2.0.0", "3.0.0", "3.0.0"]
    blocked = rows.one(outcome="blocked", lib="1.0.0")
    assert blocked["cause"] == "the maker ended in fail: AssertionError: cannot save"
    assert (blocked["blocked_by"], blocked["execution"]) == ("maker", None)
    kept = sorted(saving.path.glob("kept/*/case/load/deep/version"))
    assert [file.read_text() for file in kept] == ["1.0.0", "2.0.0"]
    failure = rows.one(outcome="fail")
    assert (failure["packages"]["lib"], failure["other_packages"]["lib"]) == ("1.0.0", "2.0.0")
    again = saving.run(*shlex.split(failure["command"])[2:], status=1)
    assert again.one(route="load")["made_with"] == failure["made_with"]
    assert len(saving.stored().where(route="load")) == 6


def test_a_maker_that_fails_is_no_success(saving):
    rows = saving.run("--made-with", "lib=3.0.0", "--only", "lib=1.0.0", status=1)
    assert [row["outcome"] for row in rows] == ["pass", "blocked"]


def test_files_of_an_earlier_edit_do_not_stay_in_the_cache(saving, tmp_path):
    for edit in range(3):
        saving.write("case.py", CASE.replace("(lib.VERSION)\n", f"(lib.VERSION + '{edit}')\n"))
        saving.run("--made-with", "lib=1.0.0", "--only", "lib=2.0.0")
    assert len(list(tmp_path.glob("cache/*/exports/*"))) == 1
