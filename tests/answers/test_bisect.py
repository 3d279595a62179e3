import json

import pytest


def test_bisect_finds_a_break_and_a_fix_and_resumes_from_rows(project, publish, ask):
    publish(v1="good", v2="good", v3="foreign", v4="torn", v5="bad", v6="good")
    broke = ask("bisect", "lib", "case.py", "--good", "1", "--bad", "5")
    assert (broke["last_good"], broke["first_bad"], broke["skipped"]) == ("2", "4", ["3"])
    assert "3 could not be tested" in broke["sentence"]
    before = project.stored().one(lib="1.0.0", case="case")["time"]
    fixed = ask("bisect", "lib", "case.py", "--good", "v6", "--bad", "==4")
    assert (fixed["last_bad"], fixed["first_good"]) == ("5", "6")
    ask("bisect", "lib", "case.py", "--good", "1", "--bad", "5")
    assert project.stored().one(lib="1.0.0", case="case")["time"] == before


def test_bisect_moves_the_environment_through_time(publish, ask):
    publish(v1="good", v2="good", v3="bad")
    answer = ask("bisect", "--dates", "2024-01-01", "2024-01-05", "case.py")
    assert (answer["last_good"], answer["first_bad"]) == ("2024-01-02", "2024-01-03")
    assert answer["changed"] == {"lib": ["2", "3"]}


def test_ends_that_settle_nothing_get_a_message(project, publish):
    publish(v1="good", v2="good", v3="bad", v4="bad", v5="foreign")
    for good, bad, message in (
        ("1", "2", "both lib 1 and lib 2 pass"),
        ("3", "4", "both lib 3 and lib 4 fail"),
        ("3", "2", "the other way round"),
        ("1", "5", "lib 5 cannot be tested"),
        ("1", "9.9.9", "never released"),
    ):
        done = project.cli("bisect", "lib", "case.py", "--good", good, "--bad", bad, status=2)
        assert message in done.stderr
        assert not done.stdout


def test_a_pass_that_does_not_repeat_gives_no_answer(project, publish, tmp_path):
    publish(v1="good", v2="bad")
    project.write(
        "once.py", f"import lib, os\nassert lib.OK\nos.mkdir({str(tmp_path / 'seen')!r})\n"
    )
    done = project.cli("bisect", "lib", "once.py", "--good", "1", "--bad", "2", status=2)
    assert "flaky" in done.stderr


def test_a_bug_that_needs_numpy_installed_is_found_with_it(index, project, publish, ask):
    publish(v1="bad", v2="good")
    index.add("numpy", "1.0")
    needs_it = "import importlib.util, lib\nassert lib.OK or not importlib.util.find_spec('numpy')"
    project.write("optional.py", needs_it)
    answer = ask("bisect", "lib", "optional.py", "--bad", "1", "--good", "2")
    assert answer["first_good"] == "2"
    assert "only where numpy is installed" in answer["sentence"]


MIN_OF_NAN = """
    import numpy as np
    from onnx import parser

    def graph():
        head = '<ir_version: 8, opset_import: ["" : 13]>'
        body = "g (float[4] a, float[4] b) => (float[4] y) {y = Min(a, b)}"
        return parser.parse_model(head + body)

    def inputs():
        yield {"a": np.float32([1, np.nan, 3, 4]), "b": np.float32([2, 2, np.nan, 1])}
"""


@pytest.mark.real
def test_the_baseline_s_own_version_can_be_the_good_end(real_project):
    real_project.write("least.py", MIN_OF_NAN)
    words = ["onnxruntime", "least.py", "--json", "--good", "1.19.0", "--bad", "1.18.1"]
    words += ["--baseline", "onnxruntime=1.19.0", "--route", "baseline", "--axis", "python=3.11"]
    words += ["--axis", "onnx=1.17.0", "--axis", "numpy=1.26.4"]
    answer = json.loads(real_project.cli("bisect", *words).stdout)
    assert answer["sentence"].startswith("least (baseline) fails with onnxruntime 1.18.1")
