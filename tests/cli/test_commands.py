import json

from support import ROOT
from worlds import publish_pytest


def outcomes(rows):
    return {row["case"]: row["outcome"] for row in rows.where(route="command")}


def test_a_command_is_judged_by_its_status_in_the_cell(index, project):
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    code = "import lib; assert lib.VERSION == '1.0'"
    rows = project.run("--axis", "lib=1,2", "--", "python", "-c", code, status=1)
    assert [row["outcome"] for row in rows.where(route="command")] == ["pass", "fail"]


def test_each_test_has_a_row_even_past_a_crash(index, project):
    publish_pytest(index)
    project.write(
        "test_it.py",
        """
        import os, pytest

        @pytest.fixture
        def untidy():
            yield
            raise OSError("left a mess")

        def test_passes(): pass
        def test_fails(): assert 1 == 2
        def test_skips(): pytest.skip("not here")
        def test_teardown(untidy): pass
        def test_skips_each_subtest(subtests):
            with subtests.test(): pytest.skip("not here")
        def test_skips_one_subtest(subtests):
            with subtests.test(): pass
            with subtests.test(): pytest.skip("not here")
        def test_crashes(): os.abort()
        def test_unreached(): pass
        """,
    )
    found = outcomes(project.run("--", "pytest", status=1))
    assert {case.partition("::test_it.py::test_")[2]: o for case, o in found.items()} == {
        "passes": "pass",
        "fails": "fail",
        "skips": "not-run",
        "teardown": "fail",
        "skips_each_subtest": "not-run",
        "skips_one_subtest": "pass",
        "crashes": "crash",
        "unreached": "pass",
    }
    assert sorted(path.name for path in project.path.iterdir()) == [".compatrix", "test_it.py"]


def test_a_projects_tests_decide_a_pin_and_all_skipped_is_no_pass(index, project):
    publish_pytest(index)
    for version in ("1.0", "2.0", "3.0"):
        index.add("lib", version)
    project.write(
        "test_it.py",
        """
        import lib, pytest

        @pytest.mark.skipif(lib.VERSION == "1.0", reason="too old")
        def test_sum(): assert lib.VERSION != "3.0"
        """,
    )
    answer = json.loads(project.cli("pin", "lib", "--json", "--", "pytest").stdout)
    assert (answer["untested"], answer["good"]) == (["1.0"], ["2.0"])
    assert answer["broke"] == {"3.0": ["pytest::test_it.py::test_sum"]}


def test_list_shows_the_routes_of_the_manual_without_a_matrix(project):
    routes = json.loads(project.cli("list", "--routes", "--json").stdout)
    manual = (ROOT / "docs/routes.md").read_text()
    assert routes and all(f"| `{one['route']}` |" in manual for one in routes)
    assert [one["route"] for one in routes if one["kind"] == "model" and one["reference"]] == [
        "eager"
    ]
    assert "inductor-backward" in project.cli("list", "--routes").stdout
