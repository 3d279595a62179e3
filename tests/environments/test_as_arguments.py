"""An environment's file, through the command line."""

import importlib.util
import json
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from projects import commit, module, write_source
from support import Index, wheel

from compatrix.system.trees import project_digest


@pytest.fixture
def private():
    server = Index()
    yield server
    server.stop()


@pytest.fixture
def lib(index, project):
    """lib 1 works and lib 2 does not. case.py needs it without saying so."""
    index.add("lib", "1", files={"lib.py": ""})
    index.add("lib", "2", files={"lib.py": "raise ImportError('broken')"})
    index.add("low", "1")
    index.add("low", "2")
    project.write("case.py", "import lib")
    project.write("needs.py", "# /// script\n# dependencies = ['lib']\n# ///\nimport lib")


def uv(project, *words, folder="."):
    variables = {**project.environment(), "UV_PYTHON": sys.executable}
    del variables["UV_CONFIG_FILE"]
    command = [sys.executable, "-m", "uv", *map(str, words)]
    subprocess.run(command, cwd=project.path / folder, env=variables, check=True)


def lock(project, folder, text):
    head = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n"
    project.write(f"{folder}/pyproject.toml", head + text)
    uv(project, "lock", "-q", folder=folder)


def compare(project, *words, status=1):
    return json.loads(project.cli("compare", *words, "--json", status=status).stdout)


def test_a_file_is_one_cell_or_is_added_to_every_cell(lib, project):
    project.write("requirements.txt", "lib==2\nlow<2\nwinonly==1; os_name == 'nt'\n")
    row = project.run("case.py", "--with", "-r requirements.txt", status=1).one(route="env")
    assert (row["outcome"], row["packages"]) == ("fail", {"lib": "2", "low": "1"})
    project.write("matrix.yaml", "axes: {low: [1, 2], gone: [1]}\ncases: case.py")
    row = project.run("--env", "requirements.txt", "--axis", "lib=1").one(case="case")
    assert (row["outcome"], row["packages"]) == ("pass", {"lib": "1", "low": "1"})
    assert "no such file" in project.cli("run", "--with", "lost.txt", status=2).stderr


def test_what_a_check_needs_comes_from_any_extra_at_its_locked_version(lib, project):
    lock(project, "old", "[project.optional-dependencies]\ncpu = ['lib==1']")
    lock(project, "new", "[project.optional-dependencies]\ncpu = ['lib==2']")
    assert project.run("needs.py", "--env", "old/uv.lock").one(case="needs")["packages"] == {
        "lib": "1"
    }
    answer = compare(project, "needs.py", "--old", "old/uv.lock", "--new", "new/uv.lock")
    assert (answer["verdict"], answer["changes"]) == ("broken", {"lib": ["1", "2"]})


def test_extras_that_exclude_each_other_have_to_be_chosen(lib, project):
    extras = "[project.optional-dependencies]\ncpu = ['lib==1']\ngpu = ['lib==2']\n"
    lock(project, ".", extras + "[tool.uv]\nconflicts = [[{extra = 'cpu'}, {extra = 'gpu'}]]")
    assert "--extra" in project.cli("run", "needs.py", "--env", "uv.lock", status=2).stderr
    project.run("needs.py", "--env", "uv.lock", "--extra", "cpu")
    project.run("needs.py", "--with", "uv.lock", "--extra", "gpu", status=1)
    assert "web" in project.cli("run", "--env", "uv.lock", "--extra", "web", status=2).stderr


def test_what_is_added_is_the_same_on_both_sides_and_is_shown(lib, index, project):
    index.add("tool", "1")
    index.add("tool", "2", ["low>=2"])
    project.write("uses.py", "# /// script\n# dependencies = ['tool']\n# ///\nimport tool")
    project.write("old.txt", "low==2")
    project.write("new.txt", "low==1")
    answer = compare(project, "uses.py", "--old", "old.txt", "--new", "new.txt", status=0)
    assert answer["changes"] == {"low": ["2", "1"]}
    assert answer["notes"] == ["Added to both, as the checks need them: tool 1."]
    assert "added to old.txt: tool 2" in project.cli("run", "uses.py", "--env", "old.txt").stderr


def test_a_varied_package_stays_on_its_own_index(lib, index, private, project):
    for version in ("1", "2"):
        private.add("inner", version, ["low"], module("inner", "private"))
    index.add("inner", "9", files=module("inner", "stranger"))
    text = "dependencies = ['inner==1', 'low==1']\n[tool.uv.sources]\ninner = {index = 'own'}\n"
    lock(project, ".", text + f"[[tool.uv.index]]\nname='own'\nurl='{private.url}'\nexplicit=true")
    project.write("case.py", "import inner\nassert inner.ORIGIN == 'private'")
    rows = project.run("case.py", "--env", "uv.lock", "--axis", "inner=1,latest").where(case="case")
    assert [row["packages"] for row in rows] == [{"inner": v, "low": "1"} for v in ("1", "2")]
    assert not [path for path in index.requests if "inner" in path]


def test_a_varied_package_conflicts_with_what_the_lock_holds(lib, index, project):
    index.add("app2", "1", ["low"])
    index.add("app2", "2", ["low>=2"])
    lock(project, ".", "dependencies = ['app2==1', 'low==1']")
    row = project.run("--env", "uv.lock", "--axis", "app2=2", "--route", "env", status=None)[0]
    assert row["outcome"] == "conflict"
    assert "low>=2" in row["cause"]


def test_a_file_whose_pins_clash_is_a_finding(lib, index, project):
    index.add("top", "1", ["low<2"])
    project.write("case.py", "import top")
    project.write("old.txt", "top==1\nlow==1")
    project.write("new.txt", "top==1\nlow==2")
    answer = compare(project, "case.py", "--old", "old.txt", "--new", "new.txt")
    assert answer["verdict"] == "broken"
    assert "low<2" in answer["sentence"]
    rows = project.run("case.py", "--env", "new.txt", status=None)
    assert rows.one(route="env")["outcome"] == "conflict"
    assert project.run("case.py", "--env", "new.txt", "--relax", "low")[0]["relaxed"] == ["low"]


def test_what_a_lock_overrides_is_no_clash(lib, index, project):
    index.add("top", "1", ["low<2"])
    lock(project, ".", "dependencies = ['top']\n[tool.uv]\noverride-dependencies = ['low==2']")
    (row,) = project.run("--env", "uv.lock", "--route", "env")
    assert (row["outcome"], row["packages"]) == ("pass", {"low": "2", "top": "1"})


def test_two_commits_of_one_version_are_a_change(lib, project):
    repository = project.path.parent / "inner"
    project.write("case.py", "import inner\nassert inner.ORIGIN == 'old'")
    for side, low in (("old", 1), ("new", 2)):
        write_source(repository, "inner", "1.0", side)
        commit(repository)
        lock(project, side, f"dependencies = ['inner @ git+{repository.as_uri()}', 'low=={low}']")
    answer = compare(project, "case.py", "--old", "old/uv.lock", "--new", "new/uv.lock")
    assert answer["culprits"] == ["inner"]
    assert answer["changes"]["inner"][0].startswith("1.0 (commit ")


def test_a_folder_that_is_not_here_is_refused_by_name(lib, index, project):
    index.add("inner", "1.0")
    write_source(project.path / "app/inner", "inner", "1.0", "path")
    lock(project, "app", "dependencies = ['inner']\n[tool.uv.sources]\ninner = {path = 'inner'}")
    (project.path / "app/uv.lock").rename(project.path / "copy.lock")
    assert "inner comes from" in project.cli("run", "--env", "copy.lock", status=2).stderr
    project.write("freeze.txt", "low==1\ninner @ file:///build/inner_17/work")
    assert "freeze.txt:2: /build" in project.cli("run", "--env", "freeze.txt", status=2).stderr
    assert index.requests == []


def test_an_interpreter_is_installed_again_from_where_its_packages_came(lib, index, project):
    index.add("low", "1+other")
    write_source(project.path / "inner", "inner", "1.0", "path")
    uv(project, "venv", "-q", "venv")
    uv(project, "pip", "install", "-q", "--python", "venv", "low===1", "./inner")
    project.write("case.py", "import inner\nassert inner.ORIGIN == 'path'")
    row = project.run("case.py", "--env", "venv").one(case="case")
    assert (row["outcome"], row["packages"]) == ("pass", {"inner": "1.0", "low": "1"})


def test_a_file_s_hashes_are_held_to(lib, project):
    project.write("requirements.txt", f"low==1 --hash=sha256:{'0' * 64}")
    assert "hash" in project.cli("run", "--env", "requirements.txt", status=2).stderr


def test_each_python_gets_its_own_packages(lib, project):
    pins = """["low==1; python_version < '3.10'", "low==2; python_version >= '3.10'"]"""
    lock(project, ".", f"dependencies = {pins}")
    words = ["--env", "uv.lock", "--route", "env", "--solve-only", "--axis"]
    rows = project.run(*words, "python=3.9,3.11")
    assert {row["axes"]["python"]: row["packages"]["low"] for row in rows} == {
        "3.9": "1",
        "3.11": "2",
    }
    assert "rules out" in project.cli("run", *words, "python=3.8", status=2).stderr


def own_index(private):
    text = "dependencies = ['inner']\n[tool.uv.sources]\ninner = {index = 'own'}\n"
    return text + f"[[tool.uv.index]]\nname='own'\nurl='{private.url}'\nexplicit=true"


@pytest.fixture
def inner(index, private, project):
    """A private package, whose name and version a stranger has too."""
    private.add("inner", "1", files=module("inner", "private"))
    index.add("inner", "1", files=module("inner", "stranger"))
    project.write("case.py", "import inner\nassert inner.ORIGIN == 'private'")


def test_an_interpreter_s_private_package_is_never_a_stranger_s(inner, index, private, project):
    lock(project, ".", own_index(private))
    uv(project, "sync", "-q")
    project.run("case.py", "--env", ".venv")
    assert index.requests == []
    (project.path / "uv.lock").unlink()
    row = project.run("case.py", "--env", ".venv", status=1).one(route="env")
    assert (row["outcome"], "inner 1 is not the package" in row["cause"]) == ("unavailable", True)


def test_a_package_whose_index_is_unknown_cannot_vary(inner, index, private, project):
    project.write("in.txt", "inner")
    uv(project, "pip", "compile", "-q", "in.txt", "--index", private.url, "-o", "pylock.toml")
    project.run("case.py", "--env", "pylock.toml")
    words = ["run", "case.py", "--env", "pylock.toml", "--axis", "inner=latest"]
    assert "which index" in project.cli(*words, status=2).stderr
    project.cli(*words, env={"UV_INDEX": private.url})
    assert index.requests == []


@pytest.mark.parametrize("flag", ["--env", "--with"])
def test_markers_are_for_the_python_and_the_kernel_that_run(lib, project, flag):
    this = platform.python_version()
    marker = f"python_full_version == '{this}' and platform_release >= '1'"
    project.write("r.txt", f"low==1; {marker}\nlow==2; python_full_version != '{this}'")
    assert project.run(flag, "r.txt", "--route", "env")[0]["packages"] == {"low": "1"}


def test_a_lock_from_a_folder_of_wheels_needs_no_hashes(lib, project):
    name, data = wheel("inner", "1", files=module("inner", "folder"))
    project.write(f"wheels/{name}", "").write_bytes(data)
    lock(project, ".", "dependencies = ['inner']\n[tool.uv]\nfind-links = ['wheels']")
    project.write("case.py", "import inner\nassert inner.ORIGIN == 'folder'")
    project.run("case.py", "--env", "uv.lock")


def test_a_uv_project_chooses_its_python_and_its_member(lib, project):
    project.write("member/pyproject.toml", "[project]\nname='m'\nversion='1'\ndependencies=['low']")
    lock(project, ".", "dependencies = ['lib==1']\n[tool.uv.workspace]\nmembers = ['member']")
    project.write(".python-version", "# ours\n3.12.1\n")
    project.path /= "member"
    (row,) = project.run("--env", "../uv.lock", "--route", "env", "--solve-only")
    assert (row["axes"]["python"], row["packages"]) == ("3.12", {"low": "2"})


@pytest.mark.parametrize("how", ["--env", "--with"])
def test_a_package_is_built_as_the_user_builds_it(lib, project, how):
    """Its sdist says which setting it was built with, and its wheel that it was not built."""
    folder = project.path / "inner-1"
    write_source(folder, "inner", "1", "plain")
    other = wheel("inner", "1", files=module("inner", "special"))[1]
    (folder / "special").write_bytes(other)
    with (folder / "backend.py").open("a") as backend:
        backend.write(_SPECIAL)
    project.write("wheels/inner-1-py3-none-any.whl", "").write_bytes(wheel("inner", "1")[1])
    shutil.make_archive(project.path / "wheels/inner-1", "gztar", project.path, "inner-1")
    settings = "[tool.uv]\nfind-links = ['wheels']\nno-binary-package = ['inner']\n"
    for origin, more in (("plain", ""), ("special", "config-settings = {special = 'yes'}")):
        lock(project, ".", f"dependencies = ['inner']\n{settings}{more}")
        project.write("case.py", f"import inner\nassert inner.ORIGIN == {origin!r}")
        project.run("case.py", how, "uv.lock", env={"UV_CONFIG_FILE": ""})


_SPECIAL = """
def build_wheel(folder, config_settings=None, *_, **__):
    name = "inner-1-py3-none-any.whl"
    shutil.copy("special" if config_settings else name, folder + "/" + name)
    return name
"""


@pytest.mark.parametrize(
    "text", ["API_KEY=3cretValue99", "--extra-index-url http://ci:S3cretValue#9@127.0.0.1:1/a\nlow"]
)
def test_a_file_that_cannot_be_read_is_not_quoted_with_its_secret(project, text):
    project.write("file", text)
    assert "cretValue" not in project.cli("run", "--env", "file", status=2).stderr


def test_the_secrets_inside_a_variable_are_masked(project):
    variables = {
        "API_KEYS": "first3cretA,second3cretB",
        "STRIPE_KEY": "fifth3cretE",
        "PGPASS": "sixth3cretF",
        "DSN": "host=db password=third3cretC",
        "ODBC": "Server=db;Pwd={fourth3cretD};",
    }
    env = {name: f"${{{name}}}" for name in variables}
    project.write("matrix.yaml", json.dumps({"axes": {}, "cases": ["case.py"], "env": env}))
    project.write(
        "case.py", "import os\nraise OSError(dict(os.environ), os.environ['API_KEYS'][:11])"
    )
    said = project.cli("run", "--json", status=1, env=variables).stdout
    assert ("host=db" in said, "3cret" in said) == (True, False)


def test_two_indexes_without_hashes_give_two_packages(index, private, project):
    for side, server in (("old", index), ("new", private)):
        server.add("inner", "1", files=module("inner", side))
        server.files["inner-1-py3-none-any.whl"][1]["hashes"] = {}
        lock(project, side, own_index(server))
    project.write("case.py", "import inner\nassert inner.ORIGIN == 'old'")
    answer = compare(project, "case.py", "--old", "old/uv.lock", "--new", "new/uv.lock")
    assert (answer["verdict"], answer["culprits"]) == ("broken", ["inner"])


def test_a_script_s_header_says_where_its_dependencies_come_from(inner, index, private, project):
    header = "".join(f"# {line}\n" for line in own_index(private).split("\n"))
    code = (project.path / "case.py").read_text()
    project.write("case.py", f"# /// script\n{header}# ///\n{code}")
    assert project.run("case.py").one(case="case")["outcome"] == "pass"
    assert index.requests == []


def test_a_folder_is_built_with_the_settings_for_it(lib, project):
    """`inner` has a setting of its own, and `beside` imports a locked package to build."""
    write_source(project.path / "inner", "inner", "1", "plain")
    special = wheel("inner", "1", files=module("inner", "special"))[1]
    (project.path / "inner/special").write_bytes(special)
    write_source(project.path / "beside", "beside", "1", "path")
    for name, code in (("inner", _SPECIAL), ("beside", "import low")):
        with (project.path / name / "backend.py").open("a") as backend:
            backend.write(code)
    settings = """
        dependencies = ["inner", "beside", "low"]
        [tool.uv]
        config-settings-package = {inner = {special = "yes"}}
        no-build-isolation-package = ["beside"]
        sources = {inner = {path = "inner"}, beside = {path = "beside"}}
    """
    lock(project, ".", settings)
    project.write("case.py", "import beside, inner\nassert inner.ORIGIN == 'special'")
    project.run("case.py", "--env", "uv.lock", env={"UV_CONFIG_FILE": ""})


def test_uv_s_variables_and_a_range_of_pythons_count(lib, project):
    lock(project, ".", "dependencies = ['low==1']\n[dependency-groups]\ndev = ['lib']")
    project.write(".python-version", ">=3.9,<3.10")
    words = ["--env", "uv.lock", "--route", "env", "--solve-only"]
    (row,) = project.run(*words, env={"UV_NO_DEV": "1"})
    assert (row["axes"]["python"], row["packages"]) == ("3.9", {"low": "1"})


def test_a_login_that_uv_leaves_out_of_its_lock_is_still_used(index, private, project):
    private.add("inner", "1")
    url = private.url.replace("//", "//ci:S3cretValue@").replace("simple", "files")
    lock(project, ".", f"dependencies = ['inner @ {url}/inner-1-py3-none-any.whl']")
    path = project.path / "uv.lock"
    path.write_text(path.read_text().replace("ci:S3cretValue@", ""))
    private.fault = lambda request: "Authorization" not in request.headers and request.answer(401)
    variables = {"UV_CACHE_DIR": str(project.path.parent / "cold")}
    assert project.run("--env", "uv.lock", "--route", "env", env=variables)[0]["outcome"] == "pass"


@pytest.mark.parametrize("where", ["[project.optional-dependencies]\nvision", "dependencies"])
def test_no_second_package_is_added_for_a_module_that_the_lock_has(index, project, where):
    for name in ("opencv-python", "opencv-python-headless"):
        index.add(name, "4", files=module("cv2", name))
    lock(project, ".", f"{where} = ['opencv-python']")
    project.write("case.py", "import cv2")
    row = project.run("case.py", "--env", "uv.lock").one(case="case")
    assert row["packages"] == {"opencv-python": "4"}


def test_a_source_folder_does_not_hide_the_compiled_module_of_its_wheel(index, project):
    library = Path(importlib.util.find_spec("_statistics").origin)
    if not library.is_file():
        pytest.skip("this Python has no extension module in a file")
    name, data = wheel("flat", "1", files={"flat/__init__.py": ""})
    path = project.write(name, "")
    path.write_bytes(data)
    with zipfile.ZipFile(path, "a") as archive:
        archive.write(library, f"flat/{library.name}")
    project.write("flat/__init__.py", "from flat import _statistics")
    rows = project.run("--with", name, "--route", "command", "--", "python", "-c", "import flat")
    assert rows.one(route="command")["outcome"] == "pass"


def test_a_new_tag_is_a_new_version_where_git_gives_it(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.setuptools_scm]")
    commit(tmp_path)
    before = project_digest(tmp_path)
    subprocess.run(["git", "tag", "v2"], cwd=tmp_path, check=True)
    assert project_digest(tmp_path) != before


@pytest.mark.parametrize("need", ["inner[fast]", "tool"])
def test_a_check_gets_the_extras_of_a_package_that_the_lock_has_by_url(lib, index, project, need):
    name, data = wheel("inner", "1", ["low; extra == 'fast'"])
    (project.path / name).write_bytes(data)
    index.add("tool", "1", ["inner[fast]"])
    project.write("requirements.txt", f"inner @ {(project.path / name).as_uri()}")
    project.write("case.py", f"# /// script\n# dependencies = [{need!r}]\n# ///\nimport low")
    rows = project.run("case.py", "--env", "requirements.txt", status=None)
    assert rows.one(case="case")["outcome"] == "pass"


@pytest.mark.parametrize(
    ("flag", "line"),
    [
        ("--with", "inner[fast] @ {}#subdirectory=sub"),
        ("--with", "-e {}#egg=inner[fast]&subdirectory=sub"),
        ("--env", "inner[fast] @ {}#subdirectory=sub"),
        (None, "inner[fast] @ {}#subdirectory=sub"),
    ],
)
def test_a_folder_s_subdirectory_is_installed_as_by_pip(lib, project, flag, line):
    write_source(project.path / "repo", "outer", "1", "root")
    needs = ["low; extra == 'fast'"]
    write_source(project.path / "repo/sub", "inner", "1", "sub", needs, {"tool": {}})
    line = line.format((project.path / "repo").as_uri())
    words = (flag, project.write("requirements.txt", line)) if flag else ("--with", line)
    project.write("case.py", "import inner, low")
    row = project.run("case.py", *words, status=None).one(case="case")
    assert (row["outcome"], set(row["packages"])) == ("pass", {"inner", "low"})


def test_a_subdirectory_of_a_local_archive_is_refused(lib, project):
    archive = project.write("repo.tar.gz", "")
    project.write("requirements.txt", f"{archive.as_uri()}#subdirectory=sub")
    said = project.cli("run", "case.py", "--with", "requirements.txt", status=2).stderr
    assert "unpack it" in said


@pytest.mark.parametrize("by_case", [False, True])
def test_a_change_to_a_folder_that_only_a_dependency_names_is_tested(index, project, by_case):
    write_source(project.path / "inner", "inner", "1", "old")
    name, data = wheel("outer", "1", [f"inner @ {(project.path / 'inner').as_uri()}", "low"])
    (project.path / name).write_bytes(data)
    need = f"outer @ {(project.path / name).as_uri()}"
    header = f"# /// script\n# dependencies = [{need!r}]\n# ///\n" if by_case else ""
    project.write("case.py", header + "import inner\nprint(open(inner.__file__).read())")
    words = ["case.py"] if by_case else ["case.py", "--with", need]
    index.add("low", "1")
    project.run(*words)
    index.add("low", "2")
    assert project.run(*words).one(case="case")["packages"]["low"] == "1"
    write_source(project.path / "inner", "inner", "1", "changed")
    assert "changed" in project.run(*words).one(case="case")["log"]
