"""`downstream` on a small channel: who is found, and what a PyPI sweep takes them to be."""

import hashlib
import json
import os

import pytest
import yaml
from support import Project

from compatrix.system import machine

SWEEP = ("downstream", "zqlib", "--old", "1.0", "--new", "3.0", "--yes", "--json")


@pytest.fixture
def folder(tmp_path, forge):
    for version in ("1.0", "2.0", "3.0"):
        forge.add("zqlib", version, source="def old(): pass" if version < "2" else "")
    return Project(tmp_path / "project", dict(os.environ))


def test_the_most_depended_on_are_tested_and_every_build_is_patched(folder, forge):
    forge.add("zqa", "1.0", ["zqlib"])
    script = 'test -z "$MY_TOKEN"\npython -c "import zqlib; zqlib.old()"'
    for build, line in (("a_0", "zqlib <2"), ("b_1", "zqlib >=1")):
        forge.add("zqb", "1.0", [line], build=build, info={"test/run_test.sh": script})
    forge.add("zquser", "1.0", ["zqb"])
    words = (*SWEEP, "--axis", "source=conda-forge", "--limit", "1", "--write-patch")
    answer = json.loads(folder.cli(*words, status=1, env={"MY_TOKEN": "x"}).stdout)
    assert (answer["reach"]["listed"], answer["reach"]["taken"]) == (2, 1)
    (entry,) = answer["dependents"]
    assert (entry["name"], entry["evidence"], entry["bound"]) == ("zqb", "package-tests", "<2.0")
    assert entry["builds"] == [f"{machine.subdir()}/zqb-1.0-b_1.tar.bz2"]
    patch = yaml.safe_load((folder.path / answer["patches"][0]).read_text())
    assert patch["then"] == [{"tighten_depends": {"name": "zqlib", "upper_bound": "2.0"}}]


def test_a_build_that_gets_the_package_through_another_is_patched_too(folder, forge):
    forge.add("zqbase", "1.0", ["zqlib"])
    for build, line in (("a_0", "zqlib"), ("b_1", "zqbase")):
        forge.add("zqa", "1.0", [line], build=build, source="import zqlib\nzqlib.old()")
    words = (*SWEEP, "--axis", "source=conda-forge", "--dependent", "zqa", "--evidence", "import")
    answer = json.loads(folder.cli(*words, status=1).stdout)
    (text,) = answer["proposed"].values()
    assert yaml.safe_load(text)["then"] == [{"add_constrains": ["zqlib <2.0a0"]}]
    assert len(answer["dependents"][0]["builds"]) == 2


def test_a_project_that_only_has_the_name_is_not_installed(folder, forge, tmp_path, index):
    for version in ("1.0", "3.0"):
        index.add("zqlib", version)
    for name in ("zqsource", "zqchecksum", "zqstranger"):
        index.add(name, "1.0", ["zqlib"])
    checksum = hashlib.sha256(index.files["zqchecksum-1.0-py3-none-any.whl"][2]).hexdigest()
    recipes = {
        "zqsource": "url: https://index.invalid/packages/source/z/zqsource/zqsource-1.0.tar.gz",
        "zqchecksum": f"sha256: {checksum}",
        "zqstranger": f"url: https://elsewhere.invalid/zqstranger.tar.gz\nsha256: {'0' * 64}",
    }
    for name, recipe in recipes.items():
        forge.add(name, "1.0", ["zqlib"], info={"recipe/meta.yaml": recipe})
    env = {"UV_NO_INDEX": "", "UV_DEFAULT_INDEX": index.url, "UV_CACHE_DIR": str(tmp_path / "uv")}
    answer = json.loads(folder.cli(*SWEEP, env={**env, "NO_PROXY": "127.0.0.1"}).stdout)
    assert [entry["name"] for entry in answer["dependents"]] == ["zqchecksum", "zqsource"]
    assert list(answer["reach"]["passed_over"].values()) == [["zqstranger"]]
    assert not [path for path in index.downloads() if "zqstranger" in path]


def test_only_what_the_new_release_forces_is_moved(folder, forge):
    forge.add("zqlib", "0.9", ["zqfree <2", "zqtied <2"])
    forge.add("zqlib", "4.0", ["zqfree", "zqtied >=2"])
    for name in ("zqfree", "zqtied"):
        forge.add(name, "1.0")
        forge.add(name, "2.0")
    forge.add("zqa", "1.0", ["zqlib"])
    words = ("downstream", "zqlib", "--old", "0.9", "--new", "4.0", "--yes", "--json")
    answer = json.loads(folder.cli(*words, "--axis", "source=conda-forge").stdout)
    (entry,) = answer["dependents"]
    assert (entry["moved"], entry["evidence"]) == ({"zqtied": ["1.0", "2.0"]}, "import")
