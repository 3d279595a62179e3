"""Which files of a folder count."""

import subprocess

import pytest

from compatrix.system.trees import project_digest, tree_files


def test_behind_a_link_only_code_counts_unless_the_folder_is_declared(tmp_path):
    names = ("project/a.bin", "project/.hidden/b.bin", "far/c.py", "far/d.bin")
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    project = tmp_path / "project"
    (project / "link").symlink_to(tmp_path / "far")
    (project / "loop").symlink_to(tmp_path)
    assert [file.name for file in tree_files(project)] == ["a.bin", "c.py"]
    declared = [file.name for file in tree_files(project, declared=True)]
    assert declared == ["a.bin", "b.bin", "c.py", "d.bin"]


@pytest.mark.parametrize("reads", ['"../VERSION"', 'HERE.parent.parent / "VERSION"'])
def test_a_project_changes_with_a_file_above_it_that_its_build_reads(project, reads):
    folder = project.write("python/setup.py", f"open({reads})").parent
    version = project.write("VERSION", "1")
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm first"
    subprocess.run(git, shell=True, cwd=project.path, check=True)
    before = project_digest(folder)
    assert project_digest(folder) == before
    version.write_text("2")
    assert project_digest(folder) != before


@pytest.mark.parametrize(("name", "counts"), [("CC", True), ("USE_FAST", True), ("OTHER", False)])
def test_a_project_changes_with_the_variables_that_its_build_reads(
    project, monkeypatch, name, counts
):
    project.write("setup.py", "import os; os.environ.get('USE_FAST')")
    before = project_digest(project.path)
    monkeypatch.setenv(name, "changed")
    assert (project_digest(project.path) != before) == counts
