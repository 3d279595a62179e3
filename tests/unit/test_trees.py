"""Which files of a folder count."""

from compatrix.system.trees import tree_files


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
