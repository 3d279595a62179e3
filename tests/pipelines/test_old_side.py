"""Which files of the old side are the base's, and which are the pull request's."""

import shutil
import subprocess
from pathlib import Path

import pytest
from projects import commit

from compatrix.config.environments.read import read_environment_file
from compatrix.config.environments.spec import Target
from compatrix.publish.pipelines.old_side import make_old_side

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

POETRY_1 = "[metadata]\ncontent-hash = 'a'\n"
POETRY_2 = f"[[package]]\ngroups = ['main']\n{POETRY_1}"
OTHERS = ("pyproject.toml", "shop/data.txt", "more/pins.pip", "more/my limits", "vendor/a.whl")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    return tmp_path / "checkout"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    commit(Path.cwd())


@pytest.mark.parametrize(
    ("lock", "text", "restored"),
    [
        ("uv.lock", "version = 1", []),
        ("poetry.lock", POETRY_2, []),
        ("poetry.lock", POETRY_1, ["pyproject.toml"]),
        ("requirements.txt", "-r more/pins.pip  # why", ["pyproject.toml", *OTHERS[2:4]]),
        ("environment.yml", "- pip:\n  - --constraint=more/my limits", [OTHERS[0], OTHERS[3]]),
    ],
)
def test_only_the_lock_and_its_own_files_are_the_bases(repository, lock, text, restored):
    base = {lock: text, **dict.fromkeys(OTHERS, "old"), "more/pins.pip": '-c "my limits"'}
    write(base)
    write(dict.fromkeys(base, "new"))
    old = make_old_side("HEAD^", lock, repository.with_name("old"))
    found = {name for name in base if (old.parent / name).read_text() == base[name]}
    assert found == {lock, "vendor/a.whl", *restored}
    assert not subprocess.check_output(["git", "status", "--porcelain"])


def test_a_python_version_that_the_pull_request_adds_is_part_of_the_upgrade(repository):
    write({"uv.lock": ""})
    write({".python-version": "3.13"})
    old = make_old_side("HEAD^", "uv.lock", repository.with_name("old"))
    assert not old.with_name(".python-version").exists()


def test_a_link_leads_to_the_bases_file(repository):
    Path("requirements.txt").symlink_to("locks/linux")
    write({"locks/linux": "old"})
    write({"locks/linux": "new"})
    old = make_old_side("HEAD^", "requirements.txt", repository.with_name("old"))
    assert old.read_text() == "old"


def test_a_lock_that_the_base_lacks_is_never_held_against_itself(repository):
    write({"case.py": ""})
    write({"uv.lock": ""})
    assert make_old_side("HEAD^", "uv.lock", repository.with_name("old")) is None


@pytest.mark.parametrize(
    ("before", "after"), [("poetry.lock", "uv.lock"), ("uv.lock", "backend/uv.lock")]
)
def test_the_bases_lock_may_be_another_tools_or_in_another_folder(repository, before, after):
    write({before: "old"})
    Path(before).unlink()
    write({after: "old" if after.endswith(before) else "new"})
    old = make_old_side("HEAD^", after, repository.with_name("old"))
    assert old == repository.with_name("old") / before and old.read_text() == "old"


@pytest.mark.parametrize("lock", ["requirements.txt", "requirements/dev.txt"])
def test_a_list_that_installs_the_project_takes_the_bases_bounds(repository, lock):
    bounds = ("setup.py", "requirements/base.in")
    write(
        {lock: "-e .", "shop/__init__.py": "", **dict.fromkeys([*bounds, "shop/setup.py"], "old")}
    )
    write(dict.fromkeys([*bounds, "shop/setup.py"], "new"))
    old = make_old_side("HEAD^", lock, repository.with_name("old"))
    (project,) = read_environment_file(old, Target("linux-64", "3.11")).projects
    assert [Path(project.text(), name).read_text() for name in bounds] == ["old", "old"]
    assert Path(project.text(), "shop/setup.py").read_text() == "new"


@pytest.mark.parametrize(
    ("pyproject", "restored"),
    [
        ("[project]\nname = 'a'\nrequires-python = '>=3.11'\nversion = '2'\n", []),
        ("[project]\nname = 'a'\nrequires-python = '>=3.12'\n", ["pyproject.toml"]),
        ("[project]\nname = 'b'\nrequires-python = '>=3.11'\n", ["pyproject.toml", "a.py"]),
        (None, ["pyproject.toml", "a.py"]),
    ],
)
def test_a_member_that_the_old_lock_could_not_install_is_the_bases(repository, pyproject, restored):
    base = {"pyproject.toml": "[project]\nname = 'a'\nrequires-python = '>=3.11'\n", "a.py": "old"}
    write({"uv.lock": "", "shop.py": "old", **{f"a/{name}": base[name] for name in base}})
    shutil.rmtree("a")
    member = {"a/pyproject.toml": pyproject, "a/a.py": "new"} if pyproject else {}
    write({"shop.py": "new", **member})
    old = make_old_side("HEAD^", "uv.lock", repository.with_name("old")).parent
    assert [name for name in base if (old / "a" / name).read_text() == base[name]] == restored
    assert (old / "shop.py").read_text() == "new"
    assert not subprocess.check_output(["git", "status", "--porcelain"])
