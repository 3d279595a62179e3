"""`pin --write-patch` patches the package at fault, and as little as it can."""

import yaml
from support import wheel

WORKS = "import lib\n"
BREAKS = "import lib\nlib.old()\n"


def add_lib(index, *versions):
    for version in versions:
        source = "def old(): return 1" if version < "2" else ""
        index.add("lib", version, files={"lib.py": source})


def written(project):
    files = sorted((project.path / "patches").glob("*"))
    return {file.stem: list(yaml.safe_load_all(file.read_text())) for file in files}


def test_the_package_at_fault_is_capped_down_to_its_last_working_release(index, project, ask):
    add_lib(index, "0.5", "1.0", "2.0", "3.0")
    for version, source in {"0.8": BREAKS, "0.9": WORKS, "1.0": BREAKS, "1.1": BREAKS}.items():
        index.add("app", version, ["lib>=0.1"], {"app.py": source})
    index.add("other", "1.0", ["lib>=0.5"], {"other.py": WORKS})
    project.write("case.py", "import app, other")
    axes = ("--axis", "app=1.1.0", "--axis", "other=1.0.0")
    answer = ask("pin", "lib", "case.py", *axes, "--range", ">=1", "--write-patch")
    assert answer["patches"] == ["patches/app-1.1-lib.yaml"]
    (patch,) = written(project)["app-1.1-lib"]
    assert patch["if"]["version_in"] == ["1.0", "1.1"]
    assert patch["then"] == [{"tighten_depends": {"name": "lib", "upper_bound": "2.0"}}]
    project.write(
        "matrix.yaml", "axes: {app: auto, lib: [0.5.0, 3.0.0]}\npatches: patches\ncases: []"
    )
    rows = [(row["packages"]["app"], row["outcome"]) for row in project.run()]
    assert rows == [("1.1", "pass"), ("0.9", "pass")]


def test_without_a_traceback_the_innocent_are_cleared_by_a_run(index, project, ask):
    add_lib(index, "1.0", "2.0")
    index.add("app", "1.0", ["lib"], {"app.py": "import lib\nOK = hasattr(lib, 'old')"})
    index.add("other", "1.0", ["lib"], {"other.py": WORKS})
    axes = ("--axis", "app=1.0.0", "--axis", "other=1.0.0")
    project.write("direct.py", "import lib\nlib.old()")
    assert ask("pin", "lib", "direct.py", *axes, "--write-patch")["patches"] == []
    project.write("own.py", "import app, lib\nassert hasattr(lib, 'old')")
    assert ask("pin", "lib", "own.py", *axes, "--write-patch")["patches"] == []
    project.write("both.py", "import app, other\nassert app.OK")
    answer = ask("pin", "lib", "both.py", *axes, "--write-patch")
    assert answer["patches"] == []
    assert any("app and other can be blamed" in note for note in answer["notes"])
    project.write("case.py", "import app\nassert app.OK")
    ask("pin", "lib", "case.py", *axes, "--write-patch")
    assert list(written(project)) == ["app-1.0-lib"]


def test_where_nothing_failed_nothing_is_tightened(index, project, ask):
    add_lib(index, "0.5", "1.0")
    index.add("lib", "1.5", tag="py3-none-win32")
    index.add("app", "1.0", ["lib"], {"app.py": BREAKS})
    project.write("case.py", "import app")
    words = ("--axis", "app=1.0.0", "--range", ">=1", "--relax", "--write-patch")
    answer = ask("pin", "lib", "case.py", *words)
    assert (answer["good"], answer["untested"], written(project)) == (["1.0"], ["1.5"], {})


def test_no_pin_is_lifted_for_a_release_that_stays_forbidden(index, project, ask):
    add_lib(index, "1.0", "1.5")
    index.add("app", "1.0", ["lib==1.0"], {"app.py": BREAKS})
    project.write("case.py", "import app")
    filename, data = wheel("needy", "1.0", ["lib<1.5"])
    project.write(filename, "").write_bytes(data)
    words = ("--axis", "app=1.0.0", "--with", filename, "--relax", "--write-patch")
    answer = ask("pin", "lib", "case.py", *words)
    assert (answer["good"], written(project)) == (["1.0", "1.5"], {})
