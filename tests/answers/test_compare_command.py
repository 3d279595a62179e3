"""`compatrix compare` on small wheels: checks, saved files, culprits and bad input."""

import json
import shutil
import subprocess
import sys

import pytest
from support import Project
from worlds import publish_pytest

SAVED = """
import codec
def save(folder):
    (folder / "version").write_text(codec.VERSION)
def load(folder):
    assert (folder / "version").read_text() <= codec.VERSION, "written by a <newer> codec"
"""


@pytest.fixture
def upgrade(project, index):
    """Two requirements files, between which two packages move."""
    for version in ("1.0", "2.0"):
        index.add("codec", version)
        index.add("bystander", version)
        project.write(f"{version}.txt", f"codec=={version}\nbystander=={version}\n")
    return project


def compared(project, *cases, status=1):
    done = project.cli(
        "compare", *cases, "--old", "1.0.txt", "--new", "2.0.txt", "--json", status=status
    )
    return json.loads(done.stdout)


def test_it_tells_broken_from_fixed_and_blames_one_of_the_changes(upgrade):
    upgrade.write("breaks.py", "import codec\nassert codec.VERSION == '1.0'")
    upgrade.write("mended.py", "import codec\nassert codec.VERSION == '2.0'")
    answer = compared(upgrade, "breaks.py", "mended.py")
    assert (answer["verdict"], answer["culprits"]) == ("broken", ["codec"])
    assert answer["changes"] == {"bystander": ["1.0", "2.0"], "codec": ["1.0", "2.0"]}
    assert [(one["case"], one["old"], one["new"], one["status"]) for one in answer["checks"]] == [
        ("breaks", "pass", "fail", "broken"),
        ("mended", "fail", "pass", "fixed"),
    ]
    assert answer["breaks"] == [
        {"checks": ["breaks"], "cause": answer["checks"][0]["cause"], "culprits": ["codec"]}
    ]
    text = upgrade.cli("compare", "breaks.py", "--old", "1.0.txt", "--new", "2.0.txt", status=1)
    assert "codec 1.0 → 2.0" in text.stdout and "bystander" not in text.stdout
    assert compared(upgrade, "mended.py", status=0)["verdict"] == "same"


def test_a_file_that_does_not_survive_a_rollback_is_named_in_markdown(upgrade):
    upgrade.write("store.py", SAVED)
    ends = ("--old", "1.0.txt", "--new", "2.0.txt")
    text = upgrade.cli("compare", "store.py", *ends, "--format", "markdown", status=1).stdout
    assert "| store | load, saved by old | pass | pass | same |" in text
    assert "| store | load, saved by new | fail | pass | broken |" in text
    assert "after a rollback" in text and "&lt;newer&gt;" in text
    assert "| codec | 1.0 | 2.0 | yes |" in text and "| bystander | 1.0 | 2.0 |  |" in text


def test_bad_input_is_never_called_same(upgrade):
    upgrade.write("never.py", "raise ValueError('no such file')")
    answer = compared(upgrade, "never.py")
    assert answer["verdict"] == "undecided"
    assert (
        "fails on both sides, so it shows nothing: ValueError: no such file" in answer["sentence"]
    )
    upgrade.write("twin.txt", "bystander==1.0\ncodec==1.0\n")
    done = upgrade.cli("compare", "never.py", "--old", "1.0.txt", "--new", "twin.txt")
    assert done.stdout.startswith("same: no installed package differs")


def test_an_installed_environment_that_breaks_a_declared_pin_is_not_approved(upgrade, index):
    index.add("top", "1", ["codec<2"])
    upgrade.write("case.py", "import top")
    for version in ("1.0", "2.0"):
        install = ["pip", "install", "--python", f"./v{version}", "--no-deps", "top"]
        for words in (
            ["venv", "-p", sys.executable, f"v{version}"],
            [*install, f"codec=={version}"],
        ):
            command = [sys.executable, "-m", "uv", *words]
            subprocess.run(command, cwd=upgrade.path, env=upgrade.environment(), check=True)
    done = upgrade.cli("compare", "case.py", "--old", "v1.0", "--new", "v2.0", status=1)
    assert "v2.0/bin/python cannot be installed as it is" in done.stdout
    done = upgrade.cli("compare", "case.py", "--old", "v2.0", "--new", "v1.0")
    assert "v2.0/bin/python is not sound as it is" in done.stdout
    done = upgrade.cli("upgrade", "case.py", "--old", "v1.0", "--new", "v2.0", "--json")
    assert json.loads(done.stdout)["constraints"] == ["codec<2"]


@pytest.mark.parametrize(
    ("new", "options", "test", "verdict", "culprits"),
    [
        # The package's mere presence breaks it, though another test needs the package.
        ("codec==1.0 extra", "", "assert not find_spec('extra')", "broken", ["extra"]),
        ("codec==2.0 extra", "", "import extra; assert codec.VERSION < '2'", "broken", ["codec"]),
        ("codec==2.0 extra", "--flag", "assert codec.VERSION < '2'", "broken", ["codec"]),
        ("codec==1.0 extra", "--flag", "pytest.skip()", "same", []),
    ],
)
def test_a_package_that_only_the_new_side_has(
    upgrade, index, new, options, test, verdict, culprits
):
    publish_pytest(index)
    plugin = "def pytest_addoption(parser): parser.addoption('--flag', action='store_true')"
    points = "[pytest11]\nextra = extra\n"
    index.add("extra", "1.0", files={"extra.py": plugin, "INFO/entry_points.txt": points})
    upgrade.write("1.0.txt", "codec==1.0")
    upgrade.write("2.0.txt", "\n".join(new.split()))
    tests = {"fine": "pass", "needy": "import extra", "failing": "assert 0", "it": test}
    lines = [f"def test_{name}(): {code}" for name, code in tests.items()]
    imports = "import codec, pytest\nfrom importlib.util import find_spec"
    upgrade.write("test_a.py", "\n".join([imports, *lines]))
    ends = ("--old", "1.0.txt", "--new", "2.0.txt", "--json")
    done = upgrade.cli("compare", *ends, "--", "pytest", *options.split(), status=None)
    answer = json.loads(done.stdout)
    assert (answer["verdict"], answer["culprits"]) == (verdict, culprits)


def test_todays_member_of_a_workspace_runs_on_the_lock_of_another_checkout(project, index):
    def lock(code, requires, *flags):
        project.write_local_project("shop", code, requires)
        file = project.path / "shop/pyproject.toml"
        table = f"[project]\nname = 'shop'\nversion = '1.0'\ndependencies = {requires}\n"
        file.write_text(f"{table}optional-dependencies.plots = ['plot']\n{file.read_text()}")
        variables = project.environment()
        del variables["UV_CONFIG_FILE"]
        words = [sys.executable, "-m", "uv", "lock", "--python", sys.executable, *flags]
        subprocess.run(words, cwd=project.path, env=variables, check=True)

    root = "[project]\nname = 'root'\nversion = '1'\n[tool.uv.workspace]\nmembers = ['shop']"
    project.write("pyproject.toml", root)
    for name in ("codec", "plot", "added"):
        index.add(name, "1.0")
    lock("", ["codec"])
    old = (project.path / "uv.lock").read_text()
    for name in ("codec", "plot"):
        index.add(name, "2.0")
    project.write("shop/check.py", "import shop\nassert shop.codec.VERSION == '1.0'")
    lock("import added, codec", ["codec", "added"], "--upgrade")
    checkout = shutil.copytree(project.path, project.path.with_name("checkout"))
    (checkout / "uv.lock").write_text(old)

    ends = ("--old", checkout / "uv.lock", "--new", "../uv.lock", "--rounds", "0", "--json")
    member = Project(project.path / "shop", project.variables)
    answer = json.loads(member.cli("compare", "check.py", *ends, status=1).stdout)
    assert (answer["verdict"], answer["culprits"]) == ("broken", ["codec"])
    assert any(
        "changes plot where no check ran; add --extra plots" in note for note in answer["notes"]
    )


@pytest.mark.parametrize(
    ("test", "others", "said"),
    [
        ("open(codec.__file__ + 'x')", "pass", "same: nothing got worse in 2 checks, but "),
        ("raise KeyError(codec.VERSION < '2')", "pass", "fails on both sides, but with `KeyError"),
        ("assert 0", "pytest.skip()", "undecided"),
    ],
)
def test_a_test_that_fails_on_both_sides(upgrade, index, test, others, said):
    publish_pytest(index)
    code = f"import codec, pytest\ndef test_it(): {test}\ndef test_other(): {others}"
    upgrade.write("test_a.py", code)
    ends = ("--old", "1.0.txt", "--new", "2.0.txt", "--json")
    done = upgrade.cli("compare", *ends, "--", "pytest", status=None)
    sentence = json.loads(done.stdout)["sentence"]
    assert said in sentence
    assert (done.returncode == 0) == ("test_it (command) fails on both sides." in sentence)
