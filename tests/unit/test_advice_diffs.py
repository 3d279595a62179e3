"""The diff of `bounds` edits the line that binds, and git applies it."""

import subprocess

import pytest

from compatrix.answers.advice.diffs import correct
from compatrix.answers.project import describe
from compatrix.model.cell import Cell

CELL = Cell.of({"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"})
HEAD = '[project]\nname = "demo"\nversion = "1"\n'
RECIPE = "package:\n  name: demo\n  version: 1\nrequirements:\n"
#: Each file, with what stands there now and what should stand there in «old|new».
FILES = {
    "another Python's line": (
        "pyproject.toml",
        HEAD + "dependencies = [\n  \"my-lib>=1; python_version<'3.10'\",\n"
        "  \"my-lib«>=1|>=3»; python_version>='3.10'\",\n]\n",
    ),
    "a comment": (
        "pyproject.toml",
        HEAD + 'dependencies = [\n  # "my-lib>=1" is for Müller\x20\n  "my-lib«>=1|>=3»",\n]\n',
    ),
    "other tables": (
        "pyproject.toml",
        '[tool.hatch.envs.docs]\ndependencies = ["my-lib>=1"]\n'
        + HEAD
        + 'keywords = ["my-lib"]\ndependencies = ["my-lib-extra>=1", "My_Lib[fast] «>= 1|>=3»"]',
    ),
    "twice": ("requirements.txt", "my-lib«>=1|>=3»\nother\nmy-lib«<9|»\n"),
    "bare": ("requirements.txt", "\ufeffmy-lib«|>=3»  # why\n"),
    "a recipe": (
        "meta.yaml",
        RECIPE + "  host:\n    - my_lib >=1\n  run:\n    - my_lib >=1  # [win]\n"
        "    - my_lib «>=1|>=3»  # [not win]\n",
    ),
    "bare in a recipe": ("meta.yaml", RECIPE + "  run:\n    - my_lib«| >=3»  # why\n"),
    "a newer recipe": ("recipe.yaml", RECIPE + "  run:\n    - 'my_lib «>=1|>=3»'\n"),
    "an environment": ("environment.yml", "dependencies:\n  - pip:\n    - my-lib«>=1|>=3»\n"),
}


@pytest.fixture(autouse=True)
def in_own_cache(own_cache, monkeypatch):
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", own_cache)


def side(text, number):
    first, *rest = text.split("«")
    for part in rest:
        choice, after = part.split("»")
        first += choice.split("|")[number] + after
    return first


def project_with(tmp_path, name, text):
    root = tmp_path / "project"
    root.mkdir(exist_ok=True)
    (root / name).write_bytes(text.encode())
    return describe(root)


@pytest.mark.parametrize("end", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("kind", FILES)
def test_the_line_that_binds_is_corrected_and_no_other_byte(tmp_path, kind, end):
    name, text = FILES[kind]
    before, after = (side(text, number).replace("\n", end) for number in (0, 1))
    project, tested = project_with(tmp_path, name, before), []

    def test(copy, names):
        tested.append((copy.root / name).read_bytes())
        return ""

    diff = correct(project, CELL, {"my-lib": ">=3"}, test).diff
    assert (project.root / name).read_bytes() == before.encode()
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=project.root, check=True)
    assert tested == [(project.root / name).read_bytes()] == [after.encode()]


def test_a_diff_whose_project_fails_is_not_given(tmp_path):
    project = project_with(tmp_path, "requirements.txt", "my-lib>=1\n")
    correction = correct(project, CELL, {"my-lib": ">=3"}, lambda *_: "test_sum: wrong")
    assert not correction.diff
    assert "test_sum: wrong" in correction.notes[0]


def test_a_bound_that_stands_in_no_known_file_is_given_in_words(tmp_path):
    (tmp_path / "base.txt").write_text("my-lib>=1\n")
    project = project_with(tmp_path, "requirements.txt", "-r ../base.txt\n")
    correction = correct(project, CELL, {"my-lib": ">=3"}, lambda *_: "")
    assert not correction.diff
    assert correction.notes[0].startswith("Declare my-lib>=3 by hand")


def test_a_password_beside_the_line_is_not_quoted(tmp_path):
    text = "# from https://me:hunter2hunter2@example.org/simple\nmy-lib>=1\n"
    project = project_with(tmp_path, "requirements.txt", text)
    correction = correct(project, CELL, {"my-lib": ">=3"}, lambda *_: "")
    assert "hunter2" not in repr(correction) and "my-lib>=3" in correction.notes[0]


SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
BUILT = {
    "setup.py": "from setuptools import setup\nDOCS = ['my-lib>=1']\nNEEDS = ['my-lib«>=1|>=3»']\n"
    "setup(name='demo', install_requires=NEEDS, extras_require={'docs': DOCS})\n",
    "setup.cfg": "[metadata]\nname = demo\n[options.extras_require]\ndocs = my-lib>=1\n"
    "[options]\ninstall_requires =\n    my-lib«>=1|>=3»\n",
    "pyproject.toml": '[build-system]\nrequires = ["poetry-core"]\n'
    'build-backend = "poetry.core.masonry.api"\n[tool.poetry]\nname = "demo"\nversion = "1"\n'
    '[tool.poetry.group.docs.dependencies]\nmy-lib = "^1"\n'
    '[tool.poetry.dependencies]\nmy-lib = { version = "«^1|>=3»", extras = ["fast"] }\n',
}


@pytest.mark.soak
@pytest.mark.parametrize("name", BUILT)
def test_a_line_that_only_a_build_back_end_can_read_is_corrected(tmp_path, name):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/demo.py").write_text("")
    (tmp_path / "project/pyproject.toml").write_text(SETUPTOOLS)
    project = project_with(tmp_path, name, side(BUILT[name], 0))
    diff = correct(project, CELL, {"my-lib": ">=3"}, lambda *_: "").diff
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=project.root, check=True)
    assert (project.root / name).read_text() == side(BUILT[name], 1)
