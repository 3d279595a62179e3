"""`run --python` and bundles."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import Rows, wheel

from compatrix.results.jsonl import read_rows

CASES = {
    "no_gpu": "raise RuntimeError('Found no NVIDIA driver on your system.')",
    "fine": "import alpha, helper\nassert open('data.txt').read() == helper.WORD",
    "raises": "import alpha\nraise ValueError('no ' + alpha.VERSION)",
    "segfault": "import os\nos.kill(os.getpid(), 11)",
    "hangs": "import time\ntime.sleep(60)",
    "inverted": "",
    "neither": "raise SystemExit(5)",
    "prints": "print('the BUG shows')",
    "disk": "raise OSError(28, 'No space left on device')",
    "absent": "import onnx",
    "too_old": "import beta",
    "gpu": "",
    "flaky": "import os\nmark = os.environ['MARK']\n"
    "if not os.path.exists(mark):\n    open(mark, 'w').close()\n    raise SystemExit(1)",
}
HEADERS = {
    "fine": '[tool.compatrix]\n# files = ["data.txt"]',
    "hangs": "[tool.compatrix]\n# timeout = 1",
    "inverted": "[tool.compatrix]\n# bug-exit-code = 0\n# ok-exit-code = 1",
    "neither": "[tool.compatrix]\n# bug-exit-code = 0\n# ok-exit-code = 1",
    "prints": '[tool.compatrix]\n# bug-output = "BUG"',
    "too_old": 'dependencies = ["beta>=2"]',
    "gpu": '[tool.compatrix]\n# options = { device = ["cuda"] }',
}
OUTCOMES = {
    "no_gpu": "not-run",
    **dict.fromkeys((None, "fine"), "pass"),
    **dict.fromkeys(("raises", "inverted", "prints"), "fail"),
    **dict.fromkeys(("absent", "too_old", "gpu"), "not-run"),
    "segfault": "crash",
    "hangs": "timeout",
    "neither": "blocked",
    "disk": "error",
    "flaky": "flaky",
}


def interpreter(folder, *wheels, python=sys.executable):
    """A bare venv with these wheels unpacked into it."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    for _, data in wheels:
        zipfile.ZipFile(io.BytesIO(data)).extractall(next(folder.glob("lib/*/site-packages")))
    return folder / "bin/python"


def run_bundle(python, bundle, *words, status, env=None):
    """With no compatrix on its path, and away from the project."""
    variables = {"PATH": os.defpath, "CUDA_VISIBLE_DEVICES": "", **(env or {})}
    done = subprocess.run(
        [python, bundle, *words], env=variables, cwd="/", capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return Rows(map(json.loads, done.stdout.splitlines()))


def listing(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def gist(rows):
    return {(r["cell"], r["case"]): (r["outcome"], r["cause"], r["execution"]) for r in rows}


def test_an_interpreter_is_tested_untouched_and_a_bundle_gives_the_same_rows(
    project, index, tmp_path
):
    python = interpreter(tmp_path / "venv", wheel("alpha", "1.5"), wheel("beta", "1.0"))
    for name, text in CASES.items():
        header = f"# /// script\n# {HEADERS[name]}\n# ///\n" if name in HEADERS else ""
        project.write(f"cases/{name}.py", header + text)
    project.write("cases/helper.py", "WORD = 'word'")
    project.write("cases/data.txt", "word")
    project.write("matrix.yaml", "axes: {alpha: [9.9.9]}\ncases: [cases]\nenv: {MARK: '${MARK}'}")
    before = listing(tmp_path / "venv")
    env = {"MARK": str(tmp_path / "first"), "CUDA_VISIBLE_DEVICES": ""}
    rows = project.run("--python", python, status=1, env=env)
    assert {row["case"]: row["outcome"] for row in rows} == OUTCOMES
    row = rows.one(route="env", source="existing", alpha="1.5.0")
    assert "imported alpha" in row["log"]
    assert row["packages"]["beta"] == "1.0"
    assert rows.one(case="too_old")["cause"] == "it needs beta>=2, but 1.0 is installed"

    project.cli("bundle", "-o", tmp_path / "b.pyz")
    project.path.rename(tmp_path / "gone")
    bundled = run_bundle(python, tmp_path / "b.pyz", status=1, env={"MARK": f"{tmp_path}/second"})
    assert gist(bundled) == gist(rows)
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in bundled))
    assert len(list(read_rows(tmp_path / "rows.jsonl"))) == len(rows)
    assert listing(tmp_path / "venv") == before
    assert index.requests == []


@pytest.mark.parametrize(
    ("files", "requires", "stage", "case"),
    [
        ({"numpy/__init__.py": "raise ImportError('broken')"}, [], "import", "blocked"),
        (None, ["beta", "gamma; extra == 'x'"], "pip-check", "pass"),
    ],
)
def test_a_broken_import_blocks_the_checks_and_a_clash_does_not(
    project, tmp_path, files, requires, stage, case
):
    python = interpreter(tmp_path / "venv", wheel("numpy", "1.0.0", requires, files))
    project.write("case.py", "pass")
    rows = project.run("case.py", "--python", python, status=1)
    assert rows.one(route="env", outcome="fail")["stage"] == stage
    assert "gamma" not in rows.one(route="env")["cause"]
    assert rows.one(case="case")["outcome"] == case
    project.cli("bundle", "case.py")
    assert gist(run_bundle(python, project.path / "compatrix-bundle.pyz", status=1)) == gist(rows)


def test_a_source_build_is_seen_and_an_edit_to_it_is_never_hidden_by_a_stored_row(
    project, tmp_path
):
    python = interpreter(tmp_path / "venv")
    project.write("build/torch/version.py", "__version__ = '2.9.0a0+git1'\ncuda: str = '12.6'")
    source = project.write("build/torch/__init__.py", "from . import version\nFIXED = True")
    project.write("case.py", "import torch\nassert torch.FIXED")
    project.write("matrix.yaml", f"axes: {{}}\nenv: {{PYTHONPATH: {project.path / 'build'}}}")
    rows = project.run("case.py", "--python", python)
    row = rows.one(case="case", torch="2.9.0a0+git1", cuda="12.6", outcome="pass")
    source.write_text("from . import version\nFIXED = False")
    assert project.run("case.py", "--python", python, status=1).one(outcome="fail")["case"]
    project.cli(*row["command"].split()[1:], status=1)


def test_a_bundle_runs_on_the_oldest_python_with_nothing_installed(project, tmp_path):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    old = next(pyenv.glob("versions/3.8.*/bin/python"), None) or pytest.skip("no Python 3.8")
    python = interpreter(tmp_path / "venv", wheel("numpy", "1.0.0"), python=old)
    project.write("cases/fine.py", "import numpy")
    project.write("cases/wrong.py", "1 / 0")
    project.cli("bundle", "cases", "-o", "b.pyz")
    rows = run_bundle(python, project.path / "b.pyz", status=1)
    assert gist(rows) == gist(project.run("cases", "--python", python, status=1))
    assert rows.one(case="fine", outcome="pass")["axes"]["python"] == "3.8"
    assert len(run_bundle(python, project.path / "b.pyz", "--case", "fine", status=0)) == 2
    assert run_bundle(python, project.path / "b.pyz", "--case", "nope", status=2) == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--python", "/no/python"), "no such interpreter"),
        (("--python", "false"), "not a working Python"),
        (("--python", sys.executable, "--with", "numpy"), "--with cannot be used with --python"),
    ],
)
def test_what_is_no_interpreter_or_would_install_is_bad_input(project, words, said):
    assert said in project.cli("run", project.write("case.py", "pass"), *words, status=2).stderr


def test_a_check_is_not_run_without_the_extras_or_the_url_that_it_needs(project, tmp_path):
    extras = ["beta[more]; extra == 'fast'", "alpha[fast]; extra == 'all'", "beta; extra == 'ok'"]
    record = {"delta.py": "", "INFO/direct_url.json": "{}"}
    python = interpreter(
        tmp_path / "venv",
        wheel("alpha", "1.0", [*extras, "alpha[ok]; extra == 'ok'", "absent"]),
        wheel("beta", "1.0", ["gamma; extra == 'more'"]),
        wheel("delta", "1.0", files=record),
    )
    needs = {"all": "alpha[all]", "ok": "alpha[ok]", "url": "beta @ file:///beta.zip"}
    for name, need in {**needs, "direct": "delta @ file:///delta.zip"}.items():
        project.write(f"cases/{name}.py", f"# /// script\n# dependencies = [{need!r}]\n# ///\n")
    rows = project.run("cases", "--python", python, status=None)
    assert {row["case"]: row["cause"] for row in rows if row["case"]} == {
        "all": "it needs gamma, but it is not installed",
        "ok": None,
        "url": "it needs beta from a URL, but an index's is installed",
        "direct": None,
    }
