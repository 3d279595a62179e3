"""`compare` on a project's own lock, which holds more than one environment and can be stale."""

import json
import shutil
import subprocess
import sys

import pytest
import tomli_w

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
CONFLICT = {"conflicts": [[{"extra": "cpu"}, {"extra": "gpu"}]]}


class Locked:
    """A project whose packages have one release when it is first locked, and two after that."""

    def __init__(self, project, index):
        self.project, self.index = project, index
        project.variables["POETRY_CACHE_DIR"] = str(project.path.with_name("poetry"))
        project.variables["POETRY_VIRTUALENVS_CREATE"] = "false"
        project.write("case.py", "import codec")
        self.publish("1.0")

    def publish(self, version):
        for name in ("codec", "plot"):
            self.index.add(name, version)

    def declare(self, dependencies=("codec",), extras=None, groups=None, uv=None, folder="."):
        own = {"name": "app" if folder == "." else folder, "version": "1"}
        own |= {"requires-python": ">=3.9", "dependencies": list(dependencies)}
        poetry = {"package-mode": False, "source": [{"name": "own", "url": self.index.url}]}
        tables = {"project": own | {"optional-dependencies": extras or {}}}
        tables |= {"dependency-groups": groups or {}, "tool": {"uv": uv or {}, "poetry": poetry}}
        self.project.write(f"{folder}/pyproject.toml", tomli_w.dumps(tables))

    def lock(self, *flags, tool="uv"):
        self.name = f"{tool}.lock"
        words = [sys.executable, "-m", tool, "lock", *flags]
        env = self.project.environment()
        subprocess.run(words, cwd=self.project.path, env=env, check=True, capture_output=True)

    def keep_as_old(self, tool="uv"):
        self.lock(tool=tool)
        shutil.copy(self.project.path / self.name, self.project.path / "old.lock")
        self.publish("2.0")

    def compare(self, *flags, env=None):
        ends = ("--old", "old.lock", "--new", self.name, "--rounds", "0", "--json")
        done = self.project.cli("compare", "case.py", *ends, *flags, status=None, env=env)
        assert done.stdout, done.stderr
        answer = json.loads(done.stdout)
        assert done.returncode == (answer["verdict"] != "same")
        return answer["sentence"]


@pytest.fixture
def app(project, index):
    return Locked(project, index)


def test_a_change_to_an_extra_is_undecided_until_it_is_installed_or_waived(app):
    app.declare(extras={"other": ["codec"], "plots": ["plot"]})
    app.keep_as_old()
    app.lock("--upgrade-package", "plot")
    said = app.compare()
    assert said.startswith("undecided: uv.lock changes plot where no check ran; add --extra plots.")
    assert app.compare("--extra", "plots").startswith("same: nothing got worse")
    assert app.compare("--allow-untested").startswith("same: no installed package differs")


def test_what_was_tested_does_not_vouch_for_a_group_that_was_not(app):
    app.declare(groups={"docs": ["plot"]})
    app.keep_as_old()
    app.lock("--upgrade")
    assert "undecided: uv.lock changes plot where no check ran; add --group docs" in app.compare()


def test_a_change_to_another_member_is_undecided(app):
    app.declare(uv={"workspace": {"members": ["shop"]}})
    app.declare(["plot"], folder="shop")
    app.keep_as_old()
    app.lock("--upgrade-package", "plot")
    assert "in another member's folder" in app.compare()


def test_a_member_that_goes_with_its_packages_does_not_count(app):
    app.declare(uv={"workspace": {"members": ["shop"]}})
    app.declare(["plot"], folder="shop")
    app.keep_as_old()
    app.declare()
    app.lock()
    assert app.compare().startswith("same")


def test_a_change_to_the_extra_that_the_chosen_one_excludes_is_undecided(app):
    app.index.add("plot", "1.5")
    app.declare(extras={"cpu": ["plot==1.0"], "gpu": ["plot>1.0"]}, uv=CONFLICT)
    app.keep_as_old()
    app.lock("--upgrade-package", "plot")
    assert "for plot, compare again with another --extra" in app.compare("--extra", "cpu")


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ({}, {"plots": ["plot"]}, "same"),
        ({"plots": ["plot"]}, {}, "same"),
        ({"plots": ["codec"]}, {"plots": ["codec", "plot"]}, "undecided"),
        ({"plots": ["codec", "plot"]}, {"plots": ["codec"]}, "undecided"),
    ],
)
def test_a_package_that_comes_or_goes_counts_unless_its_whole_extra_does(app, old, new, verdict):
    app.declare(extras=old)
    app.keep_as_old()
    app.declare(extras=new)
    app.lock()
    assert app.compare().startswith(verdict)


def test_a_change_for_another_platform_does_not_count(app):
    app.declare(["codec", "plot; sys_platform == 'win32'"])
    app.keep_as_old()
    app.lock("--upgrade-package", "plot")
    assert app.compare().startswith("same: no installed package differs on ")


def test_a_change_for_another_python_counts_only_where_it_is_all_and_none_was_chosen(app):
    app.declare(["codec", "plot; python_version < '3.10'"])
    app.keep_as_old()
    app.lock("--upgrade-package", "plot")
    assert "but plot for 3.9; say which is yours, as with --axis python=3.9" in app.compare()
    assert app.compare("--axis", f"python={PYTHON}").startswith("same")
    app.lock("--upgrade")
    assert app.compare().startswith("same: nothing got worse")


@pytest.mark.parametrize("tool", ["uv", "poetry"])
def test_a_bound_that_is_raised_without_locking_again_is_not_approved(app, tool):
    app.declare()
    app.keep_as_old(tool)
    assert app.compare().startswith("same")
    app.declare(["codec>=2"])
    said = app.compare()
    assert said.startswith("undecided") and said.endswith(f"run `{tool} lock`.")
    if tool == "uv":
        assert app.compare(env={"UV_FROZEN": "1"}).startswith("same")


def test_a_project_that_requires_another_uv_is_not_stale(app):
    app.declare()
    app.keep_as_old()
    app.declare(uv={"required-version": "==0.9.0"})
    assert app.compare().startswith("same")


@pytest.mark.parametrize("tool", ["uv", "poetry"])
def test_an_extra_that_needs_a_changed_package_has_to_be_installed(app, tool):
    app.index.add("viewer", "1.0", ["codec"])
    app.declare(extras={"view": ["viewer"]})
    app.keep_as_old(tool)
    app.declare(["codec>=2"], extras={"view": ["viewer"]})
    app.lock(tool=tool)
    assert "viewer, which needs what has changed; add --extra view." in app.compare()


def test_a_member_that_needs_a_changed_package_is_not_vouched_for(app):
    app.declare(uv={"workspace": {"members": ["shop"]}})
    app.declare(folder="shop")
    app.keep_as_old()
    app.lock("--upgrade")
    assert "compare again in the folder of shop" in app.compare()


def test_a_group_that_needs_a_changed_package_counts_only_if_a_test_skips(app):
    app.index.add("sphinx", "1.0", ["codec"])
    app.declare(extras={"plots": ["plot"]}, groups={"docs": ["sphinx"]})
    app.keep_as_old()
    app.lock("--upgrade-package", "codec")
    assert app.compare().startswith("same")
    skips = "def test_it(self): self.skipTest('needs plot')\n    def test_other(self): pass"
    app.project.write("test_a.py", f"import unittest\nclass A(unittest.TestCase):\n    {skips}")
    command = ("--", "python", "-m", "unittest")
    assert "; add --extra plots --group docs." in app.compare(*command)
    assert "nothing got worse in 2 checks" in app.compare("--allow-untested", *command)


def test_an_extra_or_a_group_that_the_old_lock_lacks_can_be_named(app):
    app.declare()
    app.keep_as_old()
    app.declare(extras={"plots": ["plot"]}, groups={"test": ["codec"]})
    app.lock()
    assert app.compare("--extra", "plots", "--group", "test").startswith("same: nothing got worse")


def test_a_group_that_is_renamed_keeps_its_old_releases_on_the_old_side(app):
    app.project.write(
        "case.py", "import importlib as i\nassert i.import_module('plot').VERSION<'2'"
    )
    app.declare(groups={"test": ["plot"]})
    app.keep_as_old()
    app.declare(groups={"tests": ["plot"]})
    app.lock("--upgrade-package", "plot")
    assert app.compare("--group", "tests").startswith("broken")


def test_a_stale_lock_of_poetry_1_is_undecided(app):
    app.declare()
    app.name = "poetry.lock"
    for name in (app.name, "old.lock"):
        app.project.write(name, "package = []\n[metadata]\nlock-version='2.0'\ncontent-hash='a'")
    assert app.compare().endswith("since poetry.lock was made; run `poetry lock`.")
