"""Each way of installing gives a compatrix that works outside the checkout."""

import os
import subprocess
import sys

import pytest
from support import ROOT
from uv import find_uv_bin

pytestmark = pytest.mark.real


def call(*words, **keywords):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("form", "arguments"),
    [
        ("wheel", ["builtin:ort_ir_too_new", "--axis", "torch=2.5.1"]),
        *(pytest.param(form, [], marks=pytest.mark.soak) for form in ("wheel", "sdist", "git")),
    ],
)
def test_init_and_run(tmp_path, real_cache, form, arguments):
    """Set COMPATRIX_TEST_PYTHON to install with another Python."""
    uv, python = find_uv_bin(), os.environ.get("COMPATRIX_TEST_PYTHON", sys.executable)
    if form == "git":
        source = f"git+{ROOT.as_uri()}"
    else:
        call(uv, "build", f"--{form}", "--out-dir", tmp_path / "dist", ROOT)
        (source,) = (tmp_path / "dist").glob("compatrix*")
    call(uv, "venv", "--python", python, tmp_path / "venv")
    call(uv, "pip", "install", "--python", tmp_path / "venv", source)
    variables = {**os.environ, "COMPATRIX_CACHE_DIR": real_cache, "PYTHONPATH": ""}
    command, where = tmp_path / "venv/bin/compatrix", {"cwd": tmp_path, "env": variables}
    call(command, "init", **where)
    table = call(command, "run", "--axis", "python=3.11", *arguments, **where)
    assert "1 fail (1 known)" in table
    assert "Nothing was run" in call(command, "doctor", "--python", tmp_path / "venv", **where)
    assert call(command, "--version", **where).startswith("compatrix ")
    assert list(tmp_path.glob("venv/lib/*/site-packages/compatrix/py.typed"))
