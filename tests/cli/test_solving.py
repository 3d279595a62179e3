"""Axis values become the releases that they name, and locks stay as they were solved."""

import json
from dataclasses import replace

import pytest
from support import Index, wheel

from compatrix.config.load import load
from compatrix.envs.locks import CellLocks, Solution, lock_path, write_lock_file

NEEDS = "# /// script\n# dependencies = [{!r}]\n# ///\n"


@pytest.fixture
def lib(project, index):
    for version, month in (("1.0", 1), ("1.0.1", 2), ("1.1.0", 3), ("1.10.0", 4), ("2.0.0", 5)):
        index.add("lib", version, date=f"2024-0{month}-01")
    index.add("lib", "2.1.0", yanked=True, date="2024-06-01")
    index.add("lib", "3.0.0rc1", date="2024-07-01")
    index.add("app", "1.0.0", ["lib>=1.1,<2"])
    return project


def solved(project, axes, more=""):
    project.write("matrix.yaml", f"axes: {{{axes}}}\ncases: []\n{more}")
    return [row["packages"].get("lib") or row["outcome"] for row in project.run()]


def test_exact_minor_and_latest(lib):
    assert solved(lib, "lib: [1.0.0, 1.0, 1.10, latest]") == ["1.0", "1.0.1", "1.10.0", "2.0.0"]


def test_auto_and_lowest_follow_other_pins_and_latest_does_not(lib):
    found = solved(lib, "app: 1.0.0, lib: [auto, lowest, latest]")
    assert found == ["1.10.0", "1.1.0", "conflict"]


@pytest.mark.parametrize(
    ("each", "expected"),
    [
        ("minor", ["1.0.1", "1.1.0", "1.10.0", "2.0.0"]),
        ("release", ["1.0.0", "1.0.1", "1.1.0", "1.10.0", "2.0.0"]),
    ],
)
def test_a_range_leaves_out_yanked_releases_and_prereleases(lib, each, expected):
    lib.write("matrix.yaml", f"axes: {{lib: {{range: '>=1', each: {each}}}}}")
    listed = json.loads(lib.cli("list", "--json").stdout)
    assert [cell["axes"]["lib"] for cell in listed] == expected


def test_list_asks_the_index_nothing_without_a_range(lib, index):
    assert len(lib.cli("list", "--axis", "lib=latest,1.0").stdout.splitlines()) == 2
    assert index.requests == []


def test_as_of_hides_later_releases(lib):
    found = solved(lib, "lib: [latest, 2.0.0, {range: '>=1.1'}]", "as-of: 2024-03-01")
    assert found == ["1.1.0", "unavailable", "1.1.0"]


def test_a_yanked_release_is_tested_when_it_is_named(lib):
    assert solved(lib, "lib: 2.1.0") == ["2.1.0"]


def test_a_release_with_no_build_for_this_python_is_unavailable(lib, index):
    index.add("lib", "0.9.0", tag="cp27-cp27m-manylinux1_x86_64")
    assert solved(lib, "app: 1.0.0, lib: [0.9.0, 1.0.1]") == ["unavailable", "conflict"]


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        (
            "lib: [1.1.0, 1.0.7]",
            "matrix.yaml:1: axes.lib: lib 1.0.7 was never released; the nearest are 1.0, 1.0.1",
        ),
        ("troch: 2.5.1", "no package named 'troch'; did you mean 'torch'?"),
        ("lib: {range: '>=9'}", "never released"),
    ],
)
def test_a_version_that_never_existed_stops_the_run_before_any_download(lib, index, axes, message):
    lib.write("matrix.yaml", f"axes: {{{axes}}}\ncases: []")
    assert message in lib.cli("run", status=2).stderr
    assert index.downloads() == []


def test_a_lock_is_kept_until_refresh(lib, index):
    assert solved(lib, "lib: latest") == ["2.0.0"]
    index.add("lib", "2.2.0")
    index.requests.clear()
    assert lib.run("--fresh")[0]["packages"] == {"lib": "2.0.0"}
    assert index.requests == []
    assert lib.run("--refresh")[0]["packages"] == {"lib": "2.2.0"}


def test_a_case_extends_the_lock_and_moves_nothing_in_it(lib, index):
    index.add("tool", "1.0.0", ["lib"])
    index.add("tool", "2.0.0", ["lib<2"])
    lib.write("plain.py", "import importlib.util\nassert not importlib.util.find_spec('tool')")
    lib.write("more.py", NEEDS.format("tool") + "import tool")
    lib.write("clash.py", NEEDS.format("app"))
    lib.write("absent.py", NEEDS.format("tool>=3"))
    rows = lib.run(".", "--axis", "lib=auto")
    assert rows.one(case="plain", outcome="pass")["packages"] == {"lib": "2.0.0"}
    assert rows.one(case="more", outcome="pass")["packages"] == {"lib": "2.0.0", "tool": "1.0.0"}
    assert rows.one(case="clash")["outcome"] == "conflict"
    assert rows.one(case="absent")["outcome"] == "unavailable"


def test_a_package_that_no_index_has_stops_the_run(lib):
    said = lib.cli("run", "--route", "env", "--axis", "lib=auto", "--with", "nowhere", status=2)
    assert "no index has a package named 'nowhere'" in said.stderr


def test_a_further_index_hides_the_main_one_and_a_folder_adds_to_it(lib):
    other = Index()
    other.add("lib", "4.0.0")
    name, data = wheel("lib", "5.0.0")
    lib.write("my wheels/" + name, "").write_bytes(data)
    try:
        keys = f"indexes: [{other.url}, my wheels]"
        assert solved(lib, "lib: [4.0.0, 5.0.0]", keys) == ["4.0.0", "5.0.0"]
        assert "first index" in lib.cli("run", "--axis", "lib=1.1.0", status=2).stderr
        lib.run("--axis", "lib=1.1.0", env={"UV_INDEX_STRATEGY": "unsafe-best-match"})
    finally:
        other.stop()
    assert {row["outcome"] for row in lib.stored()} == {"pass"}


def test_a_requirement_by_url_installs_and_its_password_is_not_kept(lib, index):
    url = index.url.replace("//", "//me:hunter2@").replace(
        "simple", "files/lib-1.1.0-py3-none-any.whl"
    )
    lib.write("matrix.yaml", f"axes: {{}}\ncases: []\npackages: ['lib @ {url}']")
    (row,) = lib.run()
    assert (row["outcome"], row["packages"]) == ("pass", {"lib": "1.1.0"})
    (lock,) = lib.path.glob(".compatrix/locks/*.json")
    assert "hunter2" not in lock.read_text()


def test_pips_index_is_used_where_uv_names_none(lib, index):
    env = {"UV_DEFAULT_INDEX": "", "PIP_INDEX_URL": index.url}
    assert lib.run("--axis", "app=1.0.0", "--route", "env", env=env)[0]["outcome"] == "pass"


def test_the_users_resolver_settings_do_not_change_a_cell(lib):
    override = lib.write("override.txt", "lib==2.0.0")
    env = {"UV_OVERRIDE": str(override), "UV_RESOLUTION": "lowest"}
    (row,) = lib.run("--axis", "app=1.0.0", "--route", "env", env=env)
    assert row["packages"]["lib"] == "1.10.0"


def test_a_python_that_cannot_be_had_is_an_error_and_no_finding(lib):
    (row,) = lib.run("--axis", "lib=1.1.0", "--axis", "python=3.45", "--route", "env", status=3)
    assert row["outcome"] == "error"
    assert "3.45" in row["cause"]


def test_a_package_that_does_not_import_blocks_its_cell(lib, index):
    index.add("lib", "6.0.0", files={"lib/__init__.py": "raise ImportError('no such symbol')"})
    lib.write("case.py", "pass")
    rows = lib.run("case.py", "--axis", "lib=6.0.0", status=1)
    assert (
        rows.one(route="env", stage="import")["cause"] == "import lib: ImportError: no such symbol"
    )
    assert "no such symbol" in rows.one(case="case", outcome="blocked")["cause"]


@pytest.mark.parametrize("given", ["index", "url", "dependency"])
def test_a_need_by_url_is_never_met_by_another_package_of_that_version(lib, index, given):
    urls = {}
    for folder in ("fork", "other"):
        name, data = wheel("lib", "2.0.0", files={"lib.py": f"ORIGIN = {folder!r}"})
        lib.write(f"{folder}/{name}", "").write_bytes(data)
        urls[folder] = (lib.path / folder / name).as_uri()
    need, flags = f"lib @ {urls['fork']}", ["--with", "lib"]
    if given == "url":
        flags = ["--with", f"lib @ {urls['other']}"]
    elif given == "dependency":
        name, data = wheel("tool", "1.0", [need])
        (lib.path / name).write_bytes(data)
        need = f"tool @ {(lib.path / name).as_uri()}"
    lib.write("case.py", NEEDS.format(need) + "import lib")
    row = lib.run("case.py", *flags, status=None).one(case="case")
    assert row["outcome"] == "conflict"
    assert urls["fork"] in row["cause"]


def test_a_need_by_url_is_met_by_the_file_whose_hash_it_names(lib, index):
    _, entry, _ = index.files["lib-2.0.0-py3-none-any.whl"]
    url = index.url.replace("/simple", f"{entry['url']}#sha256={entry['hashes']['sha256']}")
    lib.write("case.py", NEEDS.format(f"lib @ {url}") + "import lib")
    assert lib.run("case.py", "--with", "lib").one(case="case")["outcome"] == "pass"


def test_a_stored_lock_is_solved_again_only_for_a_url_that_it_passed_over(lib, open_cell):
    name, data = wheel("lib", "2.0.0", files={"fork.py": ""})
    (lib.path / name).write_bytes(data)
    need = f"lib @ {(lib.path / name).as_uri()}"
    source, cell = open_cell({"lib": "2.0.0"})
    opened = (cell, load(lib.path / "matrix.yaml"), source, lib.path)
    locks = CellLocks(*opened)
    nothing = Solution(replace(locks.base(), artifacts=()))
    right = ["lib[fast]", f"{need} ; python_version < '3'"]
    locks.file.extensions |= dict.fromkeys([need, *right], nothing)
    write_lock_file(lock_path(lib.path, cell.id), locks.file)
    again = CellLocks(*opened)
    assert (again.file.base, list(again.file.extensions)) == (locks.file.base, right)


def test_an_axis_replaces_a_requirements_pin_and_keeps_its_marker(index, open_cell):
    index.add("lib", "2.0.0", ["absent; extra == 'old'"])
    source, cell = open_cell({"lib": "2.0.0"}, packages=["lib[old]<2; python_version < '3'"])
    assert source.solve(cell).versions == {"lib": "2.0.0"}
