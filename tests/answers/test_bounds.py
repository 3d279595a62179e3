import subprocess

BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    with open("requirements.txt") as lines:
        requires = "".join(f"Requires-Dist: {line}" for line in lines)
    with zipfile.ZipFile(f"{folder}/app-1.0-py3-none-any.whl", "w") as wheel:
        metadata = f"Metadata-Version: 2.1\\nName: app\\nVersion: 1.0\\n{requires}"
        wheel.writestr("app-1.0.dist-info/METADATA", metadata)
        wheel.writestr("app-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("app-1.0.dist-info/RECORD", "")
    return "app-1.0-py3-none-any.whl"
"""


def write_package(project, requires):
    """Its metadata is dynamic, so only its back end can tell."""
    project.write("backend.py", BACKEND)
    project.write("requirements.txt", "".join(f"{line}\n" for line in requires))
    system = "requires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
    project.write("pyproject.toml", f"[build-system]\n{system}")


def test_bounds_finds_a_loose_and_a_tight_bound_and_sets_a_failure_aside(index, project, ask):
    for version in ("1", "2", "3", "4"):
        index.add("lib", version)
        index.add("low", version)
    write_package(project, ["lib", "low>=4"])
    project.cli("init")
    assert "lib: [lowest, latest]" in (project.path / "matrix.yaml").read_text()
    project.write("check.py", "import lib, low\nassert lib.VERSION in '23' and low.VERSION > '2'")
    project.write("never.py", "raise SystemExit(1)")
    project.write("matrix.yaml", "axes: {lib: [lowest, latest]}\ncases: [check.py, never.py]")
    answer = ask("bounds", status=1)
    found = [(r["name"], r["declared"], r["measured"], r["holds"]) for r in answer["requirements"]]
    assert found == [("lib", "", ">=2,<4", False), ("low", ">=4", ">=3", True)]
    assert answer["set_aside"] == ["never"]
    assert "+lib>=2,<4\n+low>=3\n" in answer["diff"]


def test_pick_holds_back_a_dependency_of_the_project(index, project, ask):
    for version in ("1", "2", "3"):
        index.add("lib", version)
    write_package(project, ["lib"])
    answer = ask(
        "pick", "--with", ".", "--", "python", "-c", "import lib; assert lib.VERSION < '3'"
    )
    assert answer["packages"] == {"app": "1.0", "lib": "2"}


def test_a_release_is_not_blamed_for_what_it_brings_along(index, project, ask):
    index.add("lib", "1", ["low==1"])
    index.add("lib", "2", ["low"])
    index.add("low", "1")
    index.add("low", "2")
    project.write("requirements.txt", "lib\nlow\n")
    answer = ask("bounds", "--", "python", "-c", "import low; assert low.VERSION == '2'", status=1)
    lib, low = answer["requirements"]
    assert (lib["holds"], lib["untested"], low["holds"]) == (None, ["1"], False)


def test_what_bounds_prints_applies_to_a_file_with_windows_line_ends(index, project):
    for version in ("1", "2"):
        index.add("lib", version)
    file = project.write("requirements.txt", "")
    file.write_bytes(b"# needs \r\nlib>=1\r\n")
    test = ("--", "python", "-c", "import lib; assert lib.VERSION == '2'")
    with project.start("bounds", *test, text=False) as process:
        printed, _ = process.communicate()
    subprocess.run(["git", "apply"], input=printed, cwd=project.path, check=True)
    assert file.read_bytes() == b"# needs \r\nlib>=2\r\n"


def test_bounds_that_hold_one_by_one_and_fail_together_give_no_diff(index, project, ask):
    for version in ("1", "2"):
        index.add("lib", version)
        index.add("low", version)
    project.write("requirements.txt", "lib<2\nlow<2\n")
    code = "import lib, low; assert '1' in (lib.VERSION, low.VERSION), 'both new'"
    answer = ask("bounds", "--", "python", "-c", code)
    assert [one["upper"] for one in answer["requirements"]] == ["too tight", "too tight"]
    assert answer["diff"] is None
    assert any("no diff" in note and "both new" in note for note in answer["notes"])
