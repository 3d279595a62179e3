from support import wheel

BACKEND = """
import shutil
def build_wheel(folder, *_, **__):
    return shutil.copy({wheel!r}, folder).rpartition("/")[2]
"""


def write_package(project, requires):
    """Its metadata is dynamic, so only its back end can tell."""
    filename, data = wheel("app", "1.0", requires)
    project.write(filename, "").write_bytes(data)
    project.write("backend.py", BACKEND.format(wheel=filename))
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


def test_a_release_is_not_blamed_for_what_it_brings_along(index, project, ask):
    index.add("lib", "1", ["low==1"])
    index.add("lib", "2", ["low"])
    index.add("low", "1")
    index.add("low", "2")
    project.write("requirements.txt", "lib\nlow\n")
    answer = ask("bounds", "--", "python", "-c", "import low; assert low.VERSION == '2'", status=1)
    lib, low = answer["requirements"]
    assert (lib["holds"], lib["untested"], low["holds"]) == (None, ["1"], False)
