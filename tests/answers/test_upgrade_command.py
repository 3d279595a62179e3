"""`compatrix upgrade` on small wheels, held to what uv, Poetry and pip make of its advice."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import pytest
from support import wheel

CASE = "import app, lib\nassert not lib.BROKEN, 'lib gives wrong sums'"
PROJECT = "[project]\nname = 'mine'\nversion = '1'\nrequires-python = '>=3.9'\n"
HELD = {"app": "2", "lib": "1.1", "other": "2"}


@pytest.fixture
def move_on(index, project):
    """Publishes the first releases, and returns what publishes the others. lib 2 breaks."""
    index.add("app", "1", ["lib"])
    index.add("lib", "1", files={"lib.py": "BROKEN = False"})
    index.add("other", "1")
    project.write("case.py", CASE)

    def publish():
        index.add("app", "2", ["lib"])
        index.add("other", "2")
        for version in ("1.1", "2.0", "3.0"):
            index.add("lib", version, files={"lib.py": f"BROKEN = {version >= '2'}"})

    return publish


def tool(project, line):
    variables = {**project.environment(), "UV_PYTHON": sys.executable}
    del variables["UV_CONFIG_FILE"]
    command = [sys.executable, "-m", *shlex.split(line)]
    subprocess.run(command, cwd=project.path, env=variables, check=True)


def upgraded(project, *words, status=0):
    return json.loads(project.cli("upgrade", "--json", *words, status=status).stdout)


def locked(project, name="uv.lock"):
    text = (project.path / name).read_text()
    if name.endswith(".txt"):
        return dict(re.findall(r"(?m)^(\w+)==(\S+)", text))
    packages = tomllib.loads(text)["package"]
    return {one["name"]: one["version"] for one in packages if one["name"] != "mine"}


def files(project):
    return {path.name: path.read_bytes() for path in project.path.iterdir() if path.is_file()}


@pytest.fixture
def uv_project(project, move_on):
    groups = "[dependency-groups]\ndev = ['other']\n"
    project.write("pyproject.toml", f"{PROJECT}dependencies = ['app', 'lib>=1']\n{groups}")
    tool(project, "uv lock")
    move_on()
    return project


def test_uv_solves_to_the_recommended_environment_by_the_lines_given(uv_project):
    before = files(uv_project)
    answer = upgraded(uv_project, "case.py")
    assert (answer["verdict"], answer["constraints"]) == ("held-back", ["lib<2"])
    assert answer["packages"] == HELD
    cause = "AssertionError: lib gives wrong sums"
    assert answer["breaks"] == [{"checks": ["case"], "cause": cause, "culprits": ["lib"]}]
    assert files(uv_project) == before
    for line in answer["commands"]:
        tool(uv_project, line)
    assert locked(uv_project) == HELD
    assert ">=1" in (uv_project.path / "pyproject.toml").read_text()
    assert upgraded(uv_project, "case.py")["verdict"] == "same"


def test_write_changes_the_lock_alone_and_uv_accepts_it(uv_project):
    before = files(uv_project)
    text = uv_project.cli("upgrade", "case.py", "--write").stdout
    assert "uv add" in text and "other" not in text and len(text.splitlines()) < 12
    assert locked(uv_project) == HELD
    tool(uv_project, "uv lock --locked")
    assert {name for name, data in files(uv_project).items() if before[name] != data} == {"uv.lock"}


def test_package_and_hold_choose_what_moves(uv_project):
    answer = upgraded(uv_project, "case.py", "--package", "app")
    assert (answer["verdict"], answer["changes"]) == ("upgraded", {"app": ["1", "2"]})
    answer = upgraded(uv_project, "case.py", "--hold", "lib")
    assert (answer["packages"], answer["constraints"]) == ({**HELD, "lib": "1"}, ["lib==1"])


def test_nothing_is_written_without_an_answer(uv_project):
    before = files(uv_project)
    answer = upgraded(uv_project, "case.py", "--write", "--budget", "0.00001", status=1)
    assert (answer["verdict"], answer["packages"]) == ("undecided", None)
    assert files(uv_project) == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--hold lob", "did you mean"),
        ("--hold lib --package lib", "contradict"),
        ("--new lib=1 --write", "--write needs"),
        ("--axis lib=1", "--axis lib"),
        ("--with lib<2", "only adds what it lacks"),
        ("--budget 0", "above 0"),
    ],
)
def test_a_flag_that_cannot_take_effect_is_refused(uv_project, words, message):
    assert message in uv_project.cli("upgrade", "case.py", *words.split(), status=2).stderr


def test_a_file_beside_the_project_stays_where_it_is(project, move_on):
    name, data = wheel("inner", "1.0")
    (project.path.parent / name).write_bytes(data)
    sources = f"[tool.uv.sources]\ninner = {{path = '../{name}'}}\n"
    project.write("pyproject.toml", f"{PROJECT}dependencies = ['app', 'inner']\n{sources}")
    tool(project, "uv lock")
    move_on()
    assert upgraded(project, "case.py", "--write")["constraints"] == ["lib<2"]
    tool(project, "uv lock --locked")


def write_poetry_project(project, index, dependencies):
    project.variables["POETRY_CACHE_DIR"] = str(project.path.parent / "poetry")
    project.variables["POETRY_KEYRING_ENABLED"] = "false"
    source = f"[[tool.poetry.source]]\nname = 'own'\nurl = '{index.url}'\n"
    head = f"{PROJECT}dependencies = {dependencies}\n[tool.poetry]\npackage-mode = false\n"
    project.write("pyproject.toml", head + source)


def test_poetry_accepts_the_lock_and_solves_to_it_by_the_lines_given(project, index, move_on):
    write_poetry_project(project, index, ["app", "other"])
    tool(project, "poetry lock")
    old = (project.path / "poetry.lock").read_text()
    move_on()
    answer = upgraded(project, "case.py", "--write")
    assert answer["packages"] == locked(project, "poetry.lock") == HELD
    tool(project, "poetry check --lock")
    project.write("poetry.lock", old)
    for line in answer["commands"]:
        tool(project, line)
    assert locked(project, "poetry.lock") == HELD


def test_a_compiled_file_is_compiled_again(project, move_on):
    project.write("requirements.in", "app\nother\n")
    tool(project, "uv pip compile -q requirements.in --generate-hashes -o requirements.txt")
    old = (project.path / "requirements.txt").read_text()
    move_on()
    answer = upgraded(project, "case.py", "--write")
    assert answer["packages"] == locked(project, "requirements.txt") == HELD
    written = (project.path / "requirements.txt").read_text()
    project.write("requirements.txt", old)
    tool(project, *answer["commands"])
    again = (project.path / "requirements.txt").read_text()
    assert again.splitlines()[2:] == written.splitlines()[2:] and "--hash" in written
    assert written.splitlines()[:2] == old.splitlines()[:2]


def test_a_handwritten_file_keeps_its_comments_and_line_ends(project, move_on):
    move_on()
    file, elsewhere = project.path / "requirements.txt", b"app==0.9; os_name == 'nt'\r\n"
    file.write_bytes(b"# ours\r\napp==1\r\nLib==1  # sums\r\nother<2\r\n" + elsewhere)
    assert upgraded(project, "case.py", "--write")["packages"] == {**HELD, "other": "1"}
    assert file.read_bytes() == b"# ours\r\napp==2\r\nLib==1.1  # sums\r\nother<2\r\n" + elsewhere


def test_between_two_given_environments_nothing_passes_the_new_one(project, move_on):
    move_on()
    ends = ("--old", "app=1,lib=1,other=1", "--new", "app=2,lib=3.0,other=1")
    assert upgraded(project, "case.py", *ends)["packages"] == {**HELD, "other": "1"}


def test_what_the_new_side_adds_stays_and_what_it_drops_is_uninstalled(project, index, move_on):
    move_on()
    index.add("plugin", "1")
    ends = ("--old", "app=1,lib=1.1,other=1", "--new", "app=2,lib=3.0,plugin=1")
    assert upgraded(project, "case.py", *ends)["commands"] == [
        "pip uninstall -y other",
        "pip install app==2 plugin==1",
    ]


def test_no_package_is_held_back_for_one_that_the_new_side_adds(project, index):
    for name, version in (("app", "1"), ("app", "2"), ("plugin", "1")):
        index.add(name, version)
    project.write("case.py", "import importlib.util as u\nassert not u.find_spec('plugin')")
    answer = upgraded(project, "case.py", "--old", "app=1", "--new", "app=2,plugin=1", status=1)
    assert (answer["constraints"], answer["breaks"][0]["culprits"]) == ([], ["plugin"])


def test_what_brings_a_harmful_package_is_held_back(project, index):
    index.add("app", "1")
    index.add("app", "2", ["plugin"])
    index.add("plugin", "1")
    project.write("case.py", "import importlib.util as u\nassert not u.find_spec('plugin')")
    project.write("requirements.txt", "app==1\n")
    answer = upgraded(project, "case.py")
    assert (answer["constraints"], answer["breaks"][0]["culprits"]) == (["app<2"], ["plugin"])


def test_a_dropped_package_that_the_checks_need_is_undecided(project, index):
    index.add("app", "1", ["lib"])
    index.add("app", "2")
    index.add("lib", "1")
    project.write("case.py", "# /// script\n# dependencies = ['lib']\n# ///\nimport app, lib")
    project.write("requirements.txt", "app==1\n")
    assert "dropped lib" in upgraded(project, "case.py", status=1)["sentence"]
    words = ("case.py", "--old", "app=1", "--new", "app=2", "--json")
    assert json.loads(project.cli("compare", *words, status=1).stdout)["verdict"] == "undecided"


def test_a_file_compiled_from_another_folder_keeps_its_index_line(project, index, move_on):
    line = "--index-url " + index.url.replace("//", "//ci:${TOKEN}@")
    project.variables["TOKEN"] = "hunter2hunter2"
    project.write("needs/base.in", f"{line}\napp\nother\n")
    header = "#    pip-compile --output-file=needs/base.txt --resolver=backtracking needs/base.in"
    file = project.write("needs/base.txt", f"{header}\n{line}\n\napp==1\nlib==1\nother==1\n")
    move_on()
    upgraded(project, "case.py", "--old", "needs/base.txt", "--write")
    assert locked(project, "needs/base.txt") == HELD
    assert line in file.read_text() and "hunter2" not in file.read_text()


def test_a_release_that_does_not_install_here_is_a_break(uv_project, index):
    index.add("other", "3", tag="py3-none-win32")
    answer = upgraded(uv_project, "case.py")
    assert (answer["packages"], answer["constraints"]) == (HELD, ["lib<2", "other<3"])
    assert sorted(one["culprits"] for one in answer["breaks"]) == [["lib"], ["other"]]


def test_a_package_that_works_only_with_its_other_half_is_held_with_it(project, index):
    for n in "123":
        source = f"import core\nassert core.VERSION == '{n}', 'core does not fit'\nBROKEN = {n} > 2"
        index.add("lib", n, [f"core=={n}"], {"lib.py": source})
        index.add("core", n)
        index.add("app", n)
    project.write("case.py", CASE)
    project.write("requirements.txt", "app==1\nlib==1\n")
    answer = upgraded(project, "case.py")
    assert answer["packages"] == {"app": "3", "core": "2", "lib": "2"}
    assert answer["constraints"] == ["lib<3"]


def test_a_script_whose_numbers_move_is_a_break(project, index):
    for version, value in (("1", 0.5), ("2", 0.5), ("3", 0.75)):
        index.add("lib", version, files={"lib.py": f"VALUE = {value}"})
    project.write("case.py", "import lib\nprint('mean', lib.VALUE)")
    project.write("requirements.txt", "lib==1\n")
    assert upgraded(project, "case.py")["constraints"] == ["lib<3"]


def test_hold_keeps_a_package_that_is_locked_for_each_python(project, index, move_on):
    index.add("other", "0.5")
    pins = """["app", "other<1; python_version < '3.10'", "other>=1; python_version >= '3.10'"]"""
    project.write("pyproject.toml", f"{PROJECT}dependencies = {pins}\n")
    tool(project, "uv lock")
    move_on()
    assert upgraded(project, "case.py", "--hold", "other")["packages"] == {**HELD, "other": "1"}


def test_old_pins_that_conflict_are_not_lifted(project, index):
    index.add("app", "1", ["lib<2"])
    index.add("lib", "2")
    project.write("case.py", "import app")
    project.write("requirements.txt", "app==1\nlib==2\n")
    answer = upgraded(project, "case.py", status=1)
    assert answer["verdict"] == "undecided" and "lib<2" in answer["sentence"]


def test_the_lines_given_keep_out_a_release_that_an_override_lets_in(project, move_on):
    override = "[tool.uv]\noverride-dependencies = ['lib>=1']\n"
    project.write("pyproject.toml", f"{PROJECT}dependencies = ['app', 'other']\n{override}")
    tool(project, "uv lock")
    move_on()
    for line in upgraded(project, "case.py")["commands"]:
        tool(project, line)
    assert locked(project) == HELD


def test_a_limit_spares_the_pythons_that_need_a_later_release(project, index, move_on):
    index.add("lib", "4", files={"lib.py": "BROKEN = True"})
    pins = """["app", "lib<3; python_version < '3.50'", "lib>=4; python_version >= '3.50'"]"""
    project.write("pyproject.toml", f"{PROJECT}dependencies = {pins}\n")
    tool(project, "uv lock")
    move_on()
    answer = upgraded(project, "case.py")
    assert answer["constraints"] == ['lib<2; python_version < "3.50"']
    assert answer["commands"][0].startswith("uv add")
    for line in answer["commands"]:
        tool(project, line)
    packages = tomllib.loads((project.path / "uv.lock").read_text())["package"]
    assert {one["version"] for one in packages if one["name"] == "lib"} == {"1.1", "4"}


@pytest.mark.parametrize(("floor", "limit"), [(2, "lib<4"), (4, "app<2")])
def test_a_new_dependency_is_held_back_if_its_parent_allows(project, index, floor, limit):
    index.add("app", "1", files={"app.py": "BROKEN = False"})
    index.add("app", "2", [f"lib>={floor}", "other"], {"app.py": "from lib import BROKEN"})
    for number in range(1, 8):
        index.add("lib", str(number), files={"lib.py": f"BROKEN = {number >= 4}"})
        index.add("other", str(number))
    project.write("case.py", "import app\nassert not app.BROKEN")
    project.write("requirements.txt", "app==1\n")
    assert upgraded(project, "case.py")["constraints"] == [limit]


def test_a_custom_header_loses_nothing_of_the_file(project, index, move_on):
    for name in ("windows", "ancient", "unsafe"):
        index.add(name, "1")
    foreign = "windows; os_name == 'nt'\nancient; python_version < '3.10'\n"
    project.write("requirements.in", f"app\nother\nunsafe\n{foreign}")
    flags = "--universal --python-version 3.9 --no-emit-package unsafe -o requirements.txt"
    tool(project, f"uv pip compile -q requirements.in {flags} --custom-compile-command 'make lock'")
    file = project.path / "requirements.txt"
    old = expected = file.read_text()
    for name, version in HELD.items():
        expected = expected.replace(f"{name}==1", f"{name}=={version}")
    move_on()
    answer = upgraded(project, "case.py", "--write")
    assert file.read_text() == expected
    file.write_text(old)
    tool(project, *answer["commands"])
    assert file.read_text() == expected

    file.write_text(f"{old}extra==1 ; os_name == 'nt'\n")
    assert "would drop extra" in upgraded(project, "case.py", "--write", status=1)["sentence"]


def test_a_handwritten_file_with_hashes_keeps_the_pins_of_other_platforms(project, index, move_on):
    index.add("windows", "1")
    project.write("some.in", "app\nother\nwindows; os_name == 'nt'\n")
    tool(project, "uv pip compile -q some.in --universal --generate-hashes --no-header -o a.txt")
    old = "# ours\n" + (project.path / "a.txt").read_text()
    file = project.write("requirements.txt", old)
    move_on()
    upgraded(project, "case.py", "--write")
    assert locked(project, "requirements.txt") == {**HELD, "windows": "1"}
    assert re.findall("#.*", file.read_text()) == re.findall("#.*", old)
    assert file.read_text().count("--hash") == old.count("--hash")
    tool(project, "uv pip install -q --dry-run --require-hashes -r requirements.txt")


def test_pins_of_an_included_file_are_said_to_stay(project, move_on):
    project.write("base.txt", "app==1\nlib==1\n")
    project.write("requirements.txt", "-r base.txt\n")
    assert "give --old base.txt" in project.cli("upgrade", "case.py", status=2).stderr
    project.write("requirements.txt", "-r base.txt\nother==1\n")
    assert "base.txt pins them: app and lib" in project.cli("upgrade", "case.py").stdout


@pytest.mark.parametrize("name", ["uv", "poetry"])
def test_no_package_is_held_only_to_bring_in_one_that_the_lines_declare(project, index, name):
    write_poetry_project(project, index, ["app"])
    project.write("case.py", "import importlib\nimportlib.import_module('resources')")
    index.add("app", "1", ["lib"])
    index.add("lib", "1", files={"resources.py": ""})
    tool(project, f"{name} lock")
    index.add("app", "2")
    index.add("lib", "2")
    answer = upgraded(project, "case.py")
    assert (answer["constraints"], answer["packages"]) == (["lib<2"], {"app": "2", "lib": "1"})
    assert answer["commands"]
    if name == "uv":
        assert upgraded(project, "case.py", "--write")["constraints"] == ["app<2", "lib<2"]
