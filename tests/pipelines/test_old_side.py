"""Which files of the old side are the base's, and which are the pull request's."""

import shutil
import subprocess
from pathlib import Path

import pytest
from projects import commit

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
        ("requirements.txt", "-r more/pins.pip  # why", ["more/pins.pip", "more/my limits"]),
        ("environment.yml", "- pip:\n  - --constraint=more/my limits", ["more/my limits"]),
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
    with pytest.raises(subprocess.CalledProcessError):
        make_old_side("HEAD^", "uv.lock", repository.with_name("old"))
