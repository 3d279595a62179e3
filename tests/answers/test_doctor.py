from compatrix.answers.doctor import doctor
from compatrix.model.row import Row

HERE = {"python": "3.11", "platform": "linux-64"}


def table(*cells):
    return [
        Row(
            cell=str(versions),
            axes={**HERE, **versions},
            packages=versions,
            case="mine",
            route="script",
            outcome=outcome,
            cause=None if outcome == "pass" else "wrong sum",
        )
        for outcome, versions in cells
    ]


def test_doctor_reads_an_environment_and_names_the_way_out(project, publish, ask):
    publish(v1_0_0="good", v2_0_0="bad", v3_0_0="bad")
    project.run("case.py", "--axis", "lib=1.0.0,2.0.0", status=1)
    python = project.cli("env", "--axis", "lib=2.0.0").stdout.strip()
    (failure,) = ask("doctor", "--python", python, "--results", ".compatrix", status=1)["failures"]
    assert (failure["case"], failure["nearest"]["changes"]) == ("case", {"lib": ["2.0.0", "1.0.0"]})
    python = project.cli("env", "--axis", "lib=3.0.0").stdout.strip()
    assert ask("doctor", "--python", python, "--results", ".compatrix")["verdict"] == "no data"
    project.write("case.py", "import lib")
    answer = ask("doctor", "lib=1.0.0", "--results", ".compatrix")
    assert (answer["passed"], answer["out_of_date"]) == ([], ["case"])


def test_a_failure_is_inferred_only_across_a_package_that_was_seen_not_to_matter():
    rows = table(("pass", {"a": "1.0.0", "b": "1.0.0"}), ("fail", {"a": "2.0.0", "b": "1.0.0"}))
    own = {**HERE, "a": "2.0.0", "b": "3.0.0"}
    assert doctor(own, rows).fields["verdict"] == "no data"
    rows += table(("pass", {"a": "1.0.0", "b": "2.0.0"}), ("fail", {"a": "2.0.0", "b": "2.0.0"}))
    assert list(doctor(own, rows).fields["failures"][0]["differs"]) == ["b"]
    assert doctor({**own, "a": "1.0.0"}, rows).fields["verdict"] == "no data"


def test_what_did_not_run_is_neither_a_failure_nor_a_way_out():
    rows = table(("error", {"a": "1.0.0"}), ("fail", {"a": "2.0.0"}), ("not-run", {"a": "3.0.0"}))
    assert doctor({**HERE, "a": "1.0.0"}, rows).fields["verdict"] == "no data"
    assert doctor({**HERE, "a": "2.0.0"}, rows).fields["failures"][0]["nearest"] is None


def test_a_helper_that_the_solver_chose_hides_no_failure():
    rows = table(("pass", {"torch": "1.0.0"}), ("fail", {"torch": "2.0.0"}))
    for row in rows:
        row.route, row.packages = "inductor", {**row.packages, "numpy": "2.0.0", "setuptools": "80"}
    (failure,) = doctor({**HERE, "torch": "2.0.0", "numpy": "1.26.4"}, rows).fields["failures"]
    assert failure["differs"] == {"numpy": ["1.26.4", "2.0.0"]}
    assert failure["nearest"]["changes"] == {"torch": ["2.0.0", "1.0.0"]}


def test_a_failed_import_is_matched_whatever_other_cells_were_recorded(project, ask):
    project.write("requirements.txt", "numpy==2.4.6\nonnxruntime==1.17.3\nsympy==1.13.1\ntqdm")
    python = project.write("python.txt", "python==3.11\n-r requirements.txt")
    failure = ask("doctor", python, status=1)["failures"][0]
    assert (failure["route"], failure["cause"][:18]) == ("env", "import onnxruntime")
    assert ask("doctor", "numpy=1.26,onnxruntime=1.17.3,python=3.11")["failures"] == []


def test_the_way_out_is_no_onnx_whose_default_opset_the_runtime_refuses(ask):
    own = "onnx=1.18.0,onnxruntime=1.20.1,numpy=1.26.4,python=3.11"
    failures = {one["case"]: one for one in ask("doctor", own, status=1)["failures"]}
    assert failures["ort_ir_too_new"]["nearest"]["changes"] == {"onnx": ["1.18.0", "1.16.2"]}
