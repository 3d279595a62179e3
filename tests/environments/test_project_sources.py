"""A project with no lock gets its dependencies from where its own tool would take them."""

import base64
import sys
from pathlib import Path

import projects
import pytest
import tomli_w
import yaml
from projects import assert_private_names_stayed_private, choice_for, new_venv, seeds
from support import Index

from compatrix.answers.project import describe, first_matrix
from compatrix.answers.trials import Trials
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.errors import InputError
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions


def resolver_for(*packages, file=None, **axes):
    matrix = load(file, given=Overrides(packages=packages, axes=axes))
    return Trials(matrix, RunOptions(Path.cwd() / ".compatrix"), Listener(), []).runner.resolver


def installed(resolver, needs=()):
    """What the last cell holds, with a test's dependencies."""
    cell = resolver.cells()[-1]
    locks = resolver.locks(cell)
    lock = locks.extended(needs) if needs else locks.base()
    return projects.origins(resolver.install(lock).prefix)


def assert_same_as_its_tool(made, expected, extras):
    """The dev group stands for a test's dependencies."""
    assert expected
    before = len(made.public.requests)
    entry = "." if describe(made.folder).is_package else "pyproject.toml"
    entry += f"[{','.join(extras)}]" if extras else ""
    dev = [one.name + one.specifier + one.suffix for one in made.placed("group")["dev"]]
    assert without_shared(installed(resolver_for(entry, *dev))) == without_shared(expected)

    keys, _ = first_matrix(describe(made.folder))
    for one in made.dependencies:
        assert not (one.location and one.name in keys["axes"])
    Path("matrix.yaml").write_text(yaml.safe_dump(keys))
    private = {one.name for one in made.dependencies if one.kind != "public"}
    found = installed(resolver_for(file=Path("matrix.yaml")))
    assert [name for name in private if found.get(name, "").startswith("public")] == []
    assert_private_names_stayed_private(made, " ".join(made.public.requests[before:]))


def without_shared(origins):
    """A lock picks one release of these for all extras and groups together."""
    return {name: "low" in name or origin for name, origin in origins.items()}


@seeds(4, 100)
def test_a_project_gives_what_uv_sync_installs(made, seed):
    projects.write_for_uv(made)
    venv, extras = new_venv(made), choice_for(seed).extras
    words = ["sync", "--python", sys.executable, "--no-default-groups", "--group=dev"]
    words += [f"--extra={extra}" for extra in extras]
    projects.tool(made, "uv", *words, UV_PROJECT_ENVIRONMENT=str(venv))
    Path("uv.lock").unlink()
    assert_same_as_its_tool(made, projects.origins(venv), extras)


@seeds(2, 40)
def test_a_project_gives_what_poetry_installs(made, seed):
    projects.write_for_poetry(made)
    venv, extras = new_venv(made), choice_for(seed).extras
    words = ["install", "--only=main,dev", *(f"--extras={extra}" for extra in extras)]
    projects.tool(made, "poetry", *words, VIRTUAL_ENV=str(venv), POETRY_KEYRING_ENABLED="false")
    Path("poetry.lock").unlink()
    assert_same_as_its_tool(made, projects.origins(venv), extras)


@seeds(2, 40)
def test_an_application_s_first_matrix_asks_only_the_index_of_its_file(made, seed, monkeypatch):
    projects.write_for_pip(made)
    stranger = Index()
    monkeypatch.setenv("UV_DEFAULT_INDEX", stranger.url)
    expected = projects.installed_by_pip(made)

    Path("matrix.yaml").write_text(yaml.safe_dump(first_matrix(describe(made.folder))[0]))
    assert installed(resolver_for(file=Path("matrix.yaml"))) == expected
    stranger.stop()
    assert stranger.requests == []


@pytest.fixture
def private(tmp_path, project, index, monkeypatch):
    """An index with `inner`, of which the default index has a stranger's."""
    for name, value in project.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("UV_CONFIG_FILE")
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path / "app")
    private = Index()
    private.add("inner", "1.0", files=projects.module("inner", "private"))
    for name in ("inner", "lib", "member"):
        index.add(name, "9.0", files=projects.module(name, "stranger"))
    yield private
    private.stop()


def write(folder, name, requires, uv, **more):
    project = {"name": name, "version": "1.0", "dependencies": list(requires), **more}
    table = {"project": project, "tool": {"uv": uv}}
    projects.write_source(Path(folder), name, "1.0", "local", requires, table)


def explicit(index):
    return [{"name": "private", "url": index.url, "explicit": True}]


def test_a_workspace_s_sources_hold_for_its_members_and_a_path_s_for_itself(private, index):
    sources = {"lib": {"path": "../lib"}, "member": {"workspace": True}, "app": {"workspace": True}}
    write(".", "app", [], {"workspace": {"members": ["parts/*"]}, "sources": sources})
    write("parts/member", "member", ["lib", "app"], {})
    write("parts/tool", "tool", ["member"], {})
    uv = {"sources": {"inner": {"index": "private"}}, "index": explicit(private)}
    write("../lib", "lib", ["inner"], uv)
    expected = dict.fromkeys(["app", "lib", "member", "tool"], "local") | {"inner": "private"}
    assert installed(resolver_for("parts/tool")) == expected
    assert installed(resolver_for("parts/tool", ".")) == expected
    assert index.requests == []


def test_a_name_that_only_another_package_needs_still_goes_to_its_index(private, index):
    # The solver could do without it, by stepping back.
    index.add("outer", "0.9")
    index.add("outer", "1.0", ["inner[fast]>=1"])
    uv = {"sources": {"inner": {"index": "private"}}, "index": explicit(private)}
    write(".", "app", [], {**uv, "dev-dependencies": ["inner"]})
    assert installed(resolver_for("."), ["outer"])["inner"] == "private"
    assert not [request for request in index.requests if "inner" in request]


def test_a_source_installs_nothing_that_is_not_needed(private, index):
    uv = {"sources": {"inner": {"index": "private"}}, "index": explicit(private)}
    write(".", "app", ["inner ; sys_platform == 'win32'"], uv)
    assert installed(resolver_for(".")) == {"app": "local"}
    assert private.requests == []


def test_a_source_follows_its_marker_and_its_extra(private, index):
    on_mac = {"index": "private", "marker": "sys_platform == 'darwin'"}
    write(".", "app", ["inner"], {"sources": {"inner": [on_mac]}, "index": explicit(private)})
    resolver = resolver_for(".", platform=["linux-64", "osx-arm64"], inner=["latest"])
    found = {c.axes["platform"]: resolver.locks(c).base().versions for c in resolver.cells()}
    assert (found["linux-64"]["inner"], found["osx-arm64"]["inner"]) == ("9.0", "1.0")

    write("inner", "inner", [], {})
    both = [{"index": "private", "extra": "a"}, {"path": "inner", "extra": "b"}]
    uv = {"sources": {"inner": both}, "index": explicit(private), "package": False}
    write(".", "app", [], uv, **{"optional-dependencies": {"a": ["inner"], "b": ["inner"]}})
    assert installed(resolver_for(".[a]")) == {"inner": "private"}
    assert installed(resolver_for(".[b]")) == {"inner": "local"}


def test_overrides_and_constraints_hold_until_an_axis_names_a_release(private, index):
    for name in ("low", "capped"):
        for version in ("1.0", "2.0", "3.0"):
            index.add(name, version, files=projects.module(name, version))
    index.add("outer", "1.0", ["low<2", "capped", "unwanted"])
    uv = {"override-dependencies": ["low==2.0", "unwanted ; sys_platform == 'never'"]}
    write(".", "app", ["outer"], {**uv, "constraint-dependencies": ["capped==2.0"]})
    expected = {"app": "local", "low": "2.0", "capped": "2.0"}
    assert installed(resolver_for(".")) == expected
    assert installed(resolver_for(".", capped=["lowest"])) == expected
    assert installed(resolver_for(".", low=["3.0.0"]))["low"] == "3.0"


def test_a_project_elsewhere_brings_its_indexes(private, index):
    write("../other", "other", ["inner"], {"index": [{"url": private.url}]})
    assert installed(resolver_for("../other"))["inner"] == "private"
    write("../third", "third", ["inner"], {})
    Path("../third/uv.toml").write_text(f"index-url = '{private.url}'")
    assert installed(resolver_for("../third"))["inner"] == "private"
    assert index.requests == []


@pytest.mark.parametrize("place", ["index", "variables", "source", "dependency", "group"])
def test_a_login_is_used_and_never_written(private, project, place):
    secret = "madeUp7Secret"
    login = "Basic " + base64.b64encode(f"me:{secret}".encode()).decode()
    private.fault = lambda request: (
        request.headers["Authorization"] != login and request.answer(401)
    )
    index = private.url.replace("://", f"://me:{secret}@")
    url = index.replace("simple", "files/inner-1.0-py3-none-any.whl")
    requires, uv = ["inner"], {"package": False, "sources": {"inner": {"index": "private"}}}
    if place == "index":
        uv["index"] = [{"name": "private", "url": index, "explicit": True}]
    elif place == "variables":
        uv["index"] = explicit(private)
        project.variables |= {"UV_INDEX_PRIVATE_USERNAME": "me"}
        project.variables |= {"UV_INDEX_PRIVATE_PASSWORD": secret}
    elif place == "source":
        uv["sources"] = {"inner": {"url": url}}
    elif place == "dependency":
        requires, uv = [f"inner @ {url}"], {"package": False}
    else:
        requires, uv = [], {"package": False, "dev-dependencies": [f"inner @ {url}"]}
    table = {"project": {"name": "app", "dependencies": requires}, "tool": {"uv": uv}}
    own = project.write("pyproject.toml", tomli_w.dumps(table))
    project.write("test_a.py", "import inner")
    project.write("case.py", "import inner\nassert inner.ORIGIN == 'private'")

    said = project.cli("init").stderr
    needs = yaml.safe_load((project.path / "matrix.yaml").read_text())["cases"][0]
    done = project.cli("run", "case.py", *(f"--with={n}" for n in needs.get("dependencies", ())))
    assert secret not in said + done.stdout + done.stderr
    for path in project.path.rglob("*"):
        assert path == own or path.is_dir() or secret.encode() not in path.read_bytes(), path


def test_a_folder_that_is_no_package_gives_only_its_dependencies(private, index):
    write("lib", "lib", ["member"], {"package": False})
    write(".", "app", ["lib"], {"sources": {"lib": {"path": "lib"}}})
    assert set(installed(resolver_for("."))) == {"app", "member"}


def test_poetry_s_path_replaces_the_one_in_the_wheel(private, index):
    write("lib", "lib", [], {})
    poetry = {"name": "app", "version": "1.0", "dependencies": {"lib": {"path": "lib"}}}
    table = {"tool": {"poetry": poetry}}
    projects.write_source(Path(), "app", "1.0", "local", ["lib @ file:///gone/lib"], table)
    assert installed(resolver_for(".")) == {"app": "local", "lib": "local"}


def test_no_index_stands_in_for_a_path(private, index):
    write(".", "app", ["lib"], {"sources": {"lib": {"path": "lib"}}})
    with pytest.raises(InputError, match=r"lib is needed, and the path .* is not here"):
        installed(resolver_for("."))
    write("lib", "lib", [], {})
    with pytest.raises(InputError, match="lib cannot be an axis"):
        installed(resolver_for(".", lib=["latest"]))
    assert index.requests == []


def test_the_index_of_the_tests_list_is_kept(private):
    write(".", "app", [], {})
    Path("test_a.py").write_text("import inner")
    Path("requirements-test.txt").write_text(f"--extra-index-url {private.url}\ninner")
    keys, _ = first_matrix(describe(Path()))
    Path("matrix.yaml").write_text(yaml.safe_dump(keys))
    assert installed(resolver_for(file=Path("matrix.yaml")))["inner"] == "private"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"index": "lost"}, r"no \[\[tool.uv.index\]\] is named lost"),
        ({"workspace": True}, "the workspace has no member named lib"),
        ({"path": "lib", "marker": "nonsense"}, "is not a requirement"),
        ({"folder": "lib"}, "expected one of index, path"),
    ],
)
def test_a_damaged_source_is_named(tmp_path, source, message):
    project = {"name": "app", "dependencies": ["lib"]}
    table = {"project": project, "tool": {"uv": {"sources": {"lib": source}}}}
    (tmp_path / "pyproject.toml").write_text(tomli_w.dumps(table))
    with pytest.raises(InputError, match=f"pyproject.toml: tool.uv.sources.lib.*{message}"):
        describe(tmp_path)
