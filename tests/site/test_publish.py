"""The files of a site, its history, and its care for the folder."""

import gzip
import itertools
import json
import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from support import ROOT, unpacked

from compatrix.config.cases import read_case
from compatrix.config.load import load
from compatrix.errors import InputError
from compatrix.model.matrix import Matrix
from compatrix.model.origin import Origin
from compatrix.model.row import FIELDS, Outdated
from compatrix.publish.site import history_file
from compatrix.publish.site.build import publish
from compatrix.publish.site.commands import cell_flags, install_commands, texts_of
from compatrix.publish.site.folder import MANIFEST, Folder
from compatrix.publish.site.scrub import Scrubber
from compatrix.publish.site.verdicts import Today, Verdicts
from compatrix.results import rowsets
from compatrix.results.database import Database
from compatrix.results.facts import facts_of
from compatrix.results.jsonl import read_rows
from compatrix.results.merge import merge
from compatrix.results.operators import operator_of, types_of

ATOM = {"": "http://www.w3.org/2005/Atom"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def published_rows(site):
    with Database() as db:
        earlier = history_file.read(Folder(site), db)
        today = Today(rowsets.opened(db, [earlier.rows]), earlier.cells)
        return list(Verdicts(today, earlier.held).rows())


def night(row, outcome, onnx="1.17.0"):
    cause = None if outcome == "pass" else "IR version too new"
    return [row({"torch": "2.5.1"}, outcome=outcome, cause=cause, packages={"onnx": onnx})]


def test_the_rows_come_back_whole_and_fit_their_schema(rows, tmp_path):
    publish(rows, tmp_path)
    for name in ("rows.parquet", "rows.jsonl", "rows.jsonl.gz"):
        read = [one.as_dict() for one in read_rows(tmp_path / name)]
        assert json.dumps(read) == json.dumps([one.as_dict() for one in merge(rows)])
    schema = json.loads((tmp_path / "rows.schema.json").read_text())
    assert set(schema["properties"]) == set(FIELDS)
    validator = jsonschema.Draft202012Validator(schema)
    for line in (tmp_path / "rows.jsonl").read_text().splitlines():
        validator.validate(json.loads(line))
    assert not validator.is_valid({**json.loads(line), "outcome": "ok"})


def test_tables_map_and_badges_hide_no_failure_and_no_gap(rows, tmp_path):
    publish(rows, tmp_path)
    table = (tmp_path / "tables.md").read_text().partition("## torch × sympy")[2]
    assert "| **2.4.1** | ✕ 1 of 6 fail: match | ✓ 6 pass | ◐ 5 of 6 ran |" in table
    assert "| **2.5.1** | ✓ 6 pass\\* | ✓ 6 pass | ✕ 2 of 6 fail\\*: compile |" in table
    assert "| **2.10.0** | – conflict | ✓ 6 pass | ◐ 5 of 6 ran |" in table
    titles = [e.text for e in ElementTree.parse(tmp_path / "heatmap.svg").iterfind(".//{*}title")]
    assert "torch 2.10.0, sympy 1.13.3: ◐ 5 of 6 ran" in titles
    assert "torch 2.5.1, sympy 1.13.3: ✕ 2 of 6 fail" in titles
    badge = json.loads((tmp_path / "badges/torch-2.10.0.json").read_text())
    assert (badge["schemaVersion"], badge["message"]) == (1, "11 of 18 ran")
    assert "2 of 18 fail" in (tmp_path / "badges/compile.svg").read_text()


def test_a_badge_for_a_question_that_was_never_asked_is_no_pass(row, tmp_path):
    publish(night(row, "pass"), tmp_path)
    assert json.loads((tmp_path / "badges/export.json").read_text())["message"] == "not-run"


def test_a_cell_stands_under_the_version_that_was_solved(row, tmp_path):
    solved = row(
        {"torch": "2.5", "sympy": "auto"}, packages={"torch": "2.5.1+cpu", "sympy": "1.13"}
    )
    unsolved = row({"torch": "2.5", "sympy": "auto", "python": "3.8"}, packages={})
    publish([solved, unsolved], tmp_path)
    index = json.loads(unpacked(next(tmp_path.glob("data/index-*")).read_bytes()))
    axes = dict(index["axes"])
    assert (axes["torch"], axes["sympy"]) == (["2.5.1"], ["1.13", "auto"])


@pytest.mark.parametrize(("tightened", "square"), [([], "pass\\* |"), (["cap"], "pass |")])
def test_a_patch_that_only_tightens_is_no_lifted_pin(row, tmp_path, tightened, square):
    publish([row({"torch": "2.5.1"}, patches=["cap"], tightened=tightened)], tmp_path)
    assert square in (tmp_path / "tables.md").read_text()


def test_nothing_private_reaches_any_file(row, tmp_path):
    private = "at /home/ann/x.py and https://bob:hunter2@example.org/simple?token=sesame"
    fields = dict.fromkeys(("cause", "log", "command", "machine", "link"), private)
    secret = row({"variant.x": "/Users/ann/y"}, f"unit::t[{private}]", "command", "fail", **fields)
    secret = replace(secret, cell="c", options={"data": ["/home/ann/z"]})
    publish([replace(secret, outcome="pass")], tmp_path)
    publish([secret], tmp_path)
    for name, content in contents(tmp_path).items():
        text = gzip.decompress(content) if name.endswith(".gz") else unpacked(content)
        assert not re.search(rb"\bann\b|hunter2|sesame", text), name


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ('File "/home/ann/a.py"', 'File "~/a.py"'),
        ("g++ -I/Users/ann/inc -L/root/lib", "g++ -I~/inc -L~/lib"),
        (r"C:\Users\Ann Lee\a.py", r"~\a.py"),
        ("https://example.org/home/page", "https://example.org/home/page"),
        ("/usr/lib/root/x /rooted", "/usr/lib/root/x /rooted"),
        ("/data/people/ann/a.py", "~/a.py"),
        ("https://example.org/?path=%2Fhome%2Fann%2Fa.py", "https://example.org/?path=~%2Fa.py"),
        (r'{"path": "\/Users\/ann\/a.py"}', r'{"path": "~\/a.py"}'),
        ("\x1b[31mred\x1b[0m", "red"),
    ],
)
def test_home_folders_go_and_other_paths_stay(row, text, clean, monkeypatch):
    monkeypatch.setenv("HOME", "/data/people/ann")
    assert Scrubber().row(row({}, log=text)).log == clean


def test_markup_in_a_name_stays_text_in_every_format(row, tmp_path):
    name = "<b>&|[x](y)\x00"
    rows = [row({"torch": a, "numpy": b}, name) for a in (name, "1") for b in "12"]
    publish(rows, tmp_path, title=name)
    publish([replace(one, outcome="fail", cause=name) for one in rows], tmp_path, title=name)
    for file in ("feed.xml", "heatmap.svg"):
        tree = ElementTree.parse(tmp_path / file)
        assert tree.find(".//{*}b") is None
        assert "<b>&|" in "".join(tree.getroot().itertext())
    assert r"&lt;b&gt;&amp;\|\[x\](y)" in (tmp_path / "tables.md").read_text()
    assert "<b>" not in (tmp_path / "index.html").read_text()


def test_limits_come_from_passing_rows_and_disagreement_is_shown(row):
    def measured(version, ir, outcome="pass"):
        metrics = {"runtime_ir": ir, "runtime_opset": 19}
        return row({"onnxruntime": version}, "onnx_limits", "script", outcome, metrics=metrics)

    rows = [measured("1.16.3", 9), measured("1.16.3", 10), measured("1.9.0", 8)]
    facts = facts_of([*rows, measured("1.20.0", 3, "crash")])
    assert [(one.version, one.ir) for one in facts.runtime] == [
        ("1.9.0", [8]),
        ("1.16.3", [9, 10]),
    ]
    assert facts.onnx == []


def test_torch_against_numpy_counts_only_what_ran(row):
    found = [
        ("2.0", "pass"),
        ("2.0", "fail"),
        ("1.26", "pass"),
        ("1.26", "error"),
        ("3", "blocked"),
    ]
    rows = [row({"torch": "2.2", "numpy": n}, "torch_numpy2_abi", "script", o) for n, o in found]
    assert [(p.numpy, p.outcome) for p in facts_of(rows).numpy] == [
        ("1.26", "pass"),
        ("2.0", "fail"),
    ]


def test_install_commands_pin_everything_and_quote_it(row):
    packages = {"torch": "2.7.1+cu126", "odd": "1; echo", "--index": "x"}
    words = shlex.split(install_commands(row({}, packages=packages)).splitlines()[1])
    assert words[-2:] == ["torch==2.7.1+cu126", "odd==1; echo"]
    assert {"--no-deps", "--index=https://download.pytorch.org/whl/cu126"} <= set(words)
    conda = row({"source": "conda-forge", "torch": "2.5.1"}, builds={"torch": "cpu_mkl_0"})
    assert install_commands(conda).endswith("python=3.11 pytorch=2.5.1=cpu_mkl_0")
    assert install_commands(row({"source": "existing", "torch": "2.5.1"})) == ""


def test_a_repeat_command_is_made_from_the_rows_fields_or_not_at_all(row):
    packages = {"torch": "2.5.1", "numpy": "1.26.4", "private-project": "1.0"}
    one = row({"torch": "2.5"}, packages=packages, relaxed=["sympy"])
    assert cell_flags(one) == (
        "--axis python=3.11 --axis torch=2.5.1 --with numpy==1.26.4 --relax sympy"
    )
    assert cell_flags(replace(one, patches=["loose-sympy"])) is None
    assert cell_flags(row({"source": "existing"})) is None


@pytest.mark.parametrize("sources", [False, True])
def test_a_projects_own_case_is_published_only_when_asked_and_never_as_a_built_in(
    row, tmp_path, sources
):
    (tmp_path / "mlp.py").write_text('"""Our secret sauce."""\nassert "/home/ann/data"\n')
    case = read_case(tmp_path / "mlp.py")
    rows = [row({"torch": "2.5.1"}, case_hash=case.hash)]
    publish(
        rows,
        tmp_path / "site",
        matrix=Matrix(root=tmp_path, axes={}, cases=(case,)),
        sources=sources,
    )
    everything = b"".join(map(unpacked, contents(tmp_path / "site").values()))
    assert (b"secret sauce" in everything) == sources
    assert b"builtin:mlp" not in everything
    assert b"/home/ann" not in everything


def test_a_built_in_case_is_known_by_its_text_wherever_its_file_is(tmp_path):
    case = read_case(Path(shutil.copy(ROOT / "smoke/mlp.py", tmp_path)))
    matrix = Matrix(root=tmp_path, axes={}, cases=(case,))
    assert texts_of(["mlp"], {}, matrix, show_own=False)["mlp"].argument == "builtin:mlp"


@pytest.mark.parametrize(
    ("keys", "argument"),
    [
        ("", "own.py"),
        ("packages: [numpy]", "own.py"),
        ("packages: [idna]", ""),
        ("env: {A: b}", ""),
    ],
)
def test_a_case_that_needs_more_of_its_matrix_gets_no_command_without_it(tmp_path, keys, argument):
    (tmp_path / "own.py").write_text("print(1)")
    (tmp_path / "matrix.yaml").write_text(f"axes: {{six: 1.16.0}}\ncases: [own.py]\n{keys}")
    texts = texts_of(["own"], {}, load(tmp_path / "matrix.yaml"), show_own=True)
    assert texts["own"].argument == argument


@pytest.mark.parametrize(
    ("item", "operator", "dtype"),
    [
        ("onnx_operators::test_add_uint8", "Add", "uint8"),
        ("onnx_operators::test_reduce_log_sum_exp_keepdims", "ReduceLogSumExp", None),
        ("onnx_operators::test_sce_mean", "SoftmaxCrossEntropyLoss", None),
        ("onnx_operators::test_constant_pad", "Pad", None),
        ("onnx_operators::test_and2d", "And", None),
        ("onnx_operators::test_elu_expanded_ver18", "Elu (expanded)", None),
        ("onnx_operators::test_unheard_of_mean", "test_unheard_of_mean", None),
        ("torch_operators::bool/float32-1", "bool", "float32"),
        ("unit::test_add", None, None),
    ],
)
def test_an_item_names_its_operator_and_type(item, operator, dtype):
    assert (operator_of(item), " ".join(types_of(item, {})) or None) == (operator, dtype)


def test_rows_that_are_out_of_date_are_marked_and_never_shown_as_verdicts(project, index):
    for version in ("1.0", "2.0"):
        index.add("lib", version)
    project.write("cases/edited.py", "import lib")
    removed = project.write("cases/removed.py", "raise SystemExit(1)")
    project.write("matrix.yaml", "axes: {lib: ['1.0', '2.0']}\ncases: [cases]")
    project.run(status=1)
    removed.unlink()
    project.write("cases/edited.py", "import lib; assert False")
    project.write("matrix.yaml", "axes: {lib: ['2.0']}\ncases: [cases]")
    project.cli("publish", "site")
    table = (project.path / "site/tables.md").read_text()
    assert "out of date are shown as not-run: 1." in table
    assert table.endswith(
        "lib → | 2.0 |\n| --- | --- |\n| **env** | ✓ installs |\n| **script** | – not-run |\n"
    )
    marks = [one.out_of_date for one in read_rows(project.path / "site/rows.jsonl")]
    assert marks == [*["cell-removed"] * 3, None, "case-edited", "case-removed"]


def test_the_history_tells_makers_apart(row, tmp_path):
    def made(*outcomes):
        pairs = zip(("2.5.1", "2.11.0"), outcomes, strict=True)
        return [row({"ort": "1"}, outcome=o, made_with={"torch": v}) for v, o in pairs]

    publish(made("pass", "fail"), tmp_path)
    assert {one.key for one in published_rows(tmp_path)} == {one.key for one in made(*["pass"] * 2)}
    latest = publish(made("fail", "fail"), tmp_path).publications[0]
    assert latest.counts == {"regression": 1}
    assert latest.findings[0].examples[0][1] == "mlp · eager · made with torch 2.5.1"


def test_the_findings_of_a_first_format_site_still_link_to_their_checks():
    (sample,) = (ROOT / "tests/data/formats/site-1/data").iterdir()
    data = json.loads(gzip.decompress(sample.read_bytes()))
    finding = {"kind": "fix", "before": "fail", "after": "pass", "cause": None, "known": False}
    finding |= {"moved": [], "checks": 2, "cells": 1, "cases": ["mlp"]}
    finding["examples"] = [["cell", "mlp[cpu]", "eager"], ["cell", "", "env"]]
    data["publications"][0]["findings"] = [finding]
    with Database() as db:
        content = gzip.compress(json.dumps(data).encode())
        history = history_file.from_format_1_or_2(content, "", db).history
    examples = history.publications[0].findings[0].examples
    assert examples == [["cell", "mlp[cpu] · eager"], ["cell", "env"]]


def test_cells_that_differ_only_in_what_is_private_are_one_with_all_their_rows(row, tmp_path):
    ann = replace(row({"torch": "2.5.1"}), cell="/home/ann/c")
    bob = replace(row({"torch": "2.5.1"}, route="inductor", outcome="fail"), cell="/home/bob/c")
    publish([ann, bob], tmp_path)
    assert json.loads((tmp_path / "badges/matrix.json").read_text())["message"] == "1 of 2 fail"


def test_the_feed_has_an_entry_for_each_publication_that_changed_something(row, tmp_path):
    publish(night(row, "pass"), tmp_path)
    first = ElementTree.parse(tmp_path / "feed.xml").findtext("entry/id", namespaces=ATOM)
    publish(night(row, "pass", "1.17.1"), tmp_path)
    publish(night(row, "fail", "1.18.0"), tmp_path, url="https://example.org/m")
    new, old = ElementTree.parse(tmp_path / "feed.xml").findall("entry", ATOM)
    assert new.findtext("title", namespaces=ATOM) == "Regressions: 1"
    assert "onnx 1.17.1 → 1.18.0" in new.findtext("content", namespaces=ATOM)
    assert new.find("link", ATOM).get("href") == "https://example.org/m/index.html#changes"
    assert old.findtext("id", namespaces=ATOM) == first


def test_a_change_in_two_cells_is_not_told_in_the_words_of_one(row, tmp_path):
    publish([row({"ort": version}) for version in "89"], tmp_path)
    broken = [row({"ort": v}, outcome="fail", cause=f"the limit is {v}") for v in "89"]
    (finding,) = publish(broken, tmp_path).publications[0].findings
    assert (finding.cause, finding.cells) == ("the limit is {8 or 9}", 2)


def test_nights_of_machine_faults_do_not_swallow_a_regression(row, tmp_path):
    for outcome in ("pass", "error", "not-run"):
        publish(night(row, outcome), tmp_path)
    assert [one.outcome for one in published_rows(tmp_path)] == ["pass"]
    assert [one.outcome for one in read_rows(tmp_path / "rows.jsonl")] == ["not-run"]
    history = publish(night(row, "fail"), tmp_path)
    assert [p.counts for p in history.publications] == [{"regression": 1}, {}, {"lost": 1}, None]


@pytest.mark.parametrize(
    "gap",
    [
        {"outcome": "error"},
        {"outcome": "blocked"},
        {"out_of_date": Outdated.CASE_EDITED},
    ],
)
@pytest.mark.parametrize("torch", ["1", "2"])
def test_no_gap_swallows_a_regression_even_if_the_version_moves_with_it(row, tmp_path, gap, torch):
    def rows(torch, **more):
        return [row({"torch": torch}, None, "env"), row({"torch": torch}, **more)]

    for one_night in (rows("1"), rows(torch, **gap), rows(torch, **gap, seconds=1.0)):
        publish(one_night, tmp_path)
    history = publish(rows(torch, outcome="fail"), tmp_path)
    assert [p.counts for p in history.publications] == [{"regression": 1}, {}, {"lost": 1}, None]


def test_a_failure_that_blocks_a_check_is_a_regression_only_once(row, tmp_path):
    def rows(env, outcome, **more):
        return [row({"torch": "1"}, None, "env", env), row({"torch": "1"}, outcome=outcome, **more)]

    publish(rows("pass", "pass"), tmp_path)
    for seconds in (1.0, 2.0):
        history = publish(rows("fail", "blocked", blocked_by="env", seconds=seconds), tmp_path)
    assert [p.counts for p in history.publications] == [{}, {"regression": 1, "lost": 1}, None]


def test_checks_named_by_home_folders_stay_apart_and_are_found_again(row, project):
    def rows(outcome):
        names = ("unit::test_page[/home/about]", "unit::test_page[/home/news]")
        return [row({}, names[0], "command"), row({}, names[1], "command", outcome)]

    publish(rows("pass"), project.path / "site")
    assert len({one.case for one in read_rows(project.path / "site/rows.jsonl")}) == 2
    for outcome, kinds in (("pass", []), ("fail", ["regression"])):
        project.write("new.jsonl", "\n".join(json.dumps(one.as_dict()) for one in rows(outcome)))
        done = project.cli("diff", "site", "new.jsonl", "--json", status=len(kinds))
        assert [change["kind"] for change in json.loads(done.stdout)] == kinds
    for form in ("jsonl", "parquet"):
        project.cli("merge", f"site/rows.{form}", "new.jsonl", "--out", form, status=None)
        assert sorted(one.outcome for one in read_rows(project.path / form)) == ["fail", "pass"]


@pytest.mark.parametrize("torch", ["2", "3"])
def test_a_night_without_a_cell_does_not_swallow_its_regression(row, tmp_path, torch):
    steady, shard = row({"torch": "1"}), row({"torch": "2"})
    for rows in ([steady, shard], [steady], [replace(steady, seconds=1.0)]):
        publish(rows, tmp_path)
    history = publish([steady, row({"torch": torch}, outcome="fail")], tmp_path)
    assert [p.counts for p in history.publications] == [{"regression": 1}, {}, {"lost": 1}, None]


def test_the_history_has_the_link_rows(row, tmp_path):
    def rows(outcome):
        link = row({"torch": "2"}, None, "link", outcome, execution="inspected")
        return [row({"torch": "1"}), link]

    publish(rows("pass"), tmp_path)
    latest = publish(rows("fail"), tmp_path).publications[0]
    assert (latest.counts, latest.rows) == ({"regression": 1}, 2)


def test_a_new_cell_takes_the_place_of_the_one_that_left_last(row, tmp_path):
    broken = row({"torch": "1"}, outcome="fail")
    for rows in ([broken, row({"torch": "2"})], [broken]):
        publish(rows, tmp_path)
    history = publish([row({"torch": "3"}, outcome="fail")], tmp_path)
    assert history.publications[0].counts == {}


def test_publishing_the_same_rows_again_changes_nothing(rows, tmp_path):
    publish(rows, tmp_path)
    before = contents(tmp_path)
    publish(rows[::-1], tmp_path)
    assert contents(tmp_path) == before


def test_old_files_go_and_other_peoples_stay(rows, row, tmp_path):
    publish(rows, tmp_path)
    theirs = dict.fromkeys(("CNAME", "data/cell-0.js", "badges/torch-2.4.1.svg"), b"mine")
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    publish(night(row, "pass"), tmp_path)
    listed = {MANIFEST, *json.loads((tmp_path / MANIFEST).read_text())["files"]}
    assert {name: v for name, v in contents(tmp_path).items() if name not in listed} == theirs


@pytest.mark.parametrize("name", ["index.html", "rows.jsonl", "data", MANIFEST])
def test_a_file_that_is_not_ours_stops_the_publication_untouched(rows, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        publish(rows, tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_file_of_ours_that_was_edited_is_no_longer_ours(rows, tmp_path):
    publish(rows, tmp_path)
    (tmp_path / "tables.md").write_text("my notes")
    with pytest.raises(InputError, match=r"tables\.md"):
        publish(rows, tmp_path)


def test_nothing_outside_the_folder_is_touched(rows, tmp_path):
    site, outside = tmp_path / "site", tmp_path / "outside"
    site.mkdir()
    outside.mkdir()
    (site / "data").symlink_to(outside)
    with pytest.raises(InputError, match="did not write"):
        publish(rows, site)
    (site / MANIFEST).write_text('{"format": 1, "history": null, "files": {"../outside/x": []}}')
    with pytest.raises(InputError, match="damaged"):
        publish(rows, site)
    assert contents(outside) == {}


@pytest.mark.parametrize("name", ["data/history-*", "data/rows-*"])
def test_a_lost_history_is_reported_and_not_started_again(rows, tmp_path, name):
    publish(rows, tmp_path)
    next(tmp_path.glob(name)).write_bytes(b"")
    with pytest.raises(InputError, match="history is missing or damaged"):
        publish(rows, tmp_path)


def test_a_kill_at_any_step_leaves_a_whole_site_and_its_history(row, tmp_path, monkeypatch):
    site, left = tmp_path / "site", []

    def copying_first(function):
        """What the folder holds before a change is what a kill there would leave."""

        def call(path, *arguments, **named):
            if Path(path).is_relative_to(site) and os.path.exists(path):
                left.append(shutil.copytree(site, tmp_path / str(len(left))))
            return function(path, *arguments, **named)

        return call

    publish(night(row, "pass"), site)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copying_first(os.replace))
        patch.setattr(os, "unlink", copying_first(os.unlink))
        publish(night(row, "fail"), site)
    assert len(left) > 20
    # The files between two changes of the manifest or the page are all written alike.
    stages = {}
    for folder in left:
        stages.setdefault(tuple(map(contents(folder).get, (MANIFEST, "index.html"))), []).append(
            folder
        )
        pending = ["index.html"]
        while pending:
            text = unpacked((folder / pending.pop()).read_bytes()).decode()
            pending += re.findall(r"data/\w+-[0-9a-f]+\.\w+", text)
    assert len(stages) == 4
    for folder in {own[n] for own in stages.values() for n in (0, len(own) // 2, -1)}:
        history = publish(night(row, "fail"), folder)
        assert [p.counts for p in history.publications] == [{"regression": 1}, None]
        listed = json.loads(contents(folder)[MANIFEST])["files"]
        assert set(contents(folder)) == {MANIFEST, *listed}


def test_a_change_links_to_the_name_under_which_its_check_is_shown(row, tmp_path):
    def rows(outcome):
        flags = {"origin": Origin(packages=("dep<2",)), "outcome": outcome}
        call = {"origin": Origin(command=("b",)), "outcome": outcome, "route": "command"}
        plain = row({}, "unit", "command", origin=Origin(command=("a",)))
        return [plain, row({}, **flags), row({}, "unit", **call)]

    publish(rows("fail"), tmp_path)
    (finding,) = publish(rows("pass"), tmp_path).publications[0].findings
    cell = row({}).cell
    assert sorted(finding.examples) == [
        [cell, "unit[b] · command"],
        [f"{cell} --with 'dep<2'", "mlp · eager"],
    ]


def data_of(site, stem):
    (file,) = site.glob(f"data/{stem}-*")
    return json.loads(unpacked(file.read_bytes()))


@pytest.mark.parametrize(
    ("case", "outcome", "fate"),
    [
        ("mlp", "pass", "works"),
        ("mlp", "fail", "worse"),
        ("mlp", "error", "unknown"),
        ("mlp", "not-run", "unknown"),
        ("onnx_limits", "pass", "unknown"),
    ],
)
def test_a_lifted_pin_is_judged_only_by_checks_that_gave_a_verdict(
    row, tmp_path, case, outcome, fate
):
    lifted = row({"sympy": "2"}, case, outcome=outcome, relaxed=["sympy"])
    publish([row({"sympy": "1"}, case), lifted], tmp_path)
    assert [cell["fate"] for cell in data_of(tmp_path, "table")["lifted"]] == [fate]


def test_a_lifted_pin_with_only_failures_is_not_excused_by_an_allowed_cell(row, tmp_path):
    lifted = row({"sympy": "2"}, outcome="fail", relaxed=["sympy"])
    publish([row({"sympy": "1"}, outcome="fail"), lifted], tmp_path)
    assert [cell["fate"] for cell in data_of(tmp_path, "table")["lifted"]] == ["worse"]


@pytest.mark.parametrize(
    ("before", "sentence"),
    [
        ("fail", "passes since ort 2"),
        ("unsupported", "passes since ort 2"),
        ("error", "passes on ort 2; a test did not run on ort 1"),
        ("not-run", "passes on ort 2; a test did not run on ort 1"),
    ],
)
def test_an_operator_is_not_dated_by_a_version_that_was_not_tested(row, tmp_path, before, sentence):
    case = "my_operators::Add/one"
    publish([row({"ort": "1"}, case, outcome=before), row({"ort": "2"}, case)], tmp_path)
    ((_, (section,)),) = data_of(tmp_path, "operators")
    assert [line[3] for line in section["lines"]] == [sentence]


def test_a_known_failure_to_link_is_a_failure_and_no_lifted_pin(row, tmp_path):
    axes = {"torch": "2.8.0", "torchaudio": "2.5.1"}
    link = row(axes, None, "link", "fail", execution="inspected", known=True)
    publish([row({"torch": "1"}), link], tmp_path)
    assert "| 2.8.0 | **fail** |" in (tmp_path / "links.md").read_text()


def test_two_builds_of_one_release_link_each_for_itself(row, tmp_path):
    rows = [row({"torch": "1"})]
    for torch, outcome in (("2.8.0+cpu", "fail"), ("2.8.0+cu126", "pass")):
        axes = {"torch": torch, "torchaudio": "2.8.0"}
        rows.append(row(axes, None, "link", outcome, execution="inspected"))
    publish(rows, tmp_path)
    assert (
        "| 2.8.0+cpu | **fail** |\n| 2.8.0+cu126 | links |" in (tmp_path / "links.md").read_text()
    )


@pytest.mark.parametrize(
    ("broken", "verdict"),
    [
        ({"numpy": "2"}, "Yes, as far as it ran: 1 of 2 checks"),
        ({"numpy": "2", "torch": "1"}, "Partly: 1 of its 2 cells did not install or import"),
    ],
)
def test_a_pair_is_not_blamed_for_a_third_package_that_does_not_import(
    row, tmp_path, broken, verdict
):
    rows = []
    for values in itertools.product("12", repeat=3):
        axes = dict(zip(("torch", "sympy", "numpy"), values, strict=True))
        if broken.items() <= axes.items():
            rows += [row(axes, None, "env", "fail"), row(axes, outcome="blocked", blocked_by="env")]
        else:
            rows += [row(axes, None, "env"), row(axes)]
    publish(rows, tmp_path)
    said = {tuple(pair[:4]): pair[5] for pair in data_of(tmp_path, "index")["pairs"]}
    assert said["torch", "1", "sympy", "1"] == verdict
