"""Searches in which one environment saves and each cell only loads."""

import pytest

SAVED = """
    # /// script
    # dependencies = ["lib"]
    # ///
    import lib

    def save(folder):
        import tool
        (folder / "format").write_text(tool.VERSION)

    def load(folder):
        assert (folder / "format").read_text() <= lib.VERSION, "too new"
"""


@pytest.fixture
def saved(index, project):
    for version in ("1", "2", "3"):
        index.add("lib", version)
        index.add("tool", version)
    project.write("saved.py", SAVED)


def test_a_search_varies_the_cell_that_loads(saved, ask):
    made = ("saved.py", "--made-with", "tool=2")
    assert ask("pin", "lib", *made)["specifier"] == ">=2"
    assert ask("blame", *made, "--good", "lib=2", "--bad", "lib=1")["culprits"] == ["lib"]


def test_a_package_that_only_the_maker_has_is_varied_there(saved, ask):
    words = ("saved.py", "--made-with", "tool=1", "--axis", "lib=2", "--good", "1", "--bad", "3")
    answer = ask("bisect", "tool", *words)
    assert answer["first_bad"] == "3"
    assert "passes with the maker's tool 2 and fails with 3" in answer["sentence"]


def test_a_release_with_which_the_maker_starts_to_fail_is_bad(saved, index, ask):
    index.add("tool", "4", files={"tool/__init__.py": ""})
    words = ("saved.py", "--made-with", "tool=1", "--axis", "lib=3", "--good", "1", "--bad", "4")
    answer = ask("bisect", "tool", *words)
    assert answer["first_bad"] == "4" and "VERSION" in answer["cause"]


def test_pick_writes_only_what_serving_needs(saved, index, project, ask):
    index.add("checker", "1")
    project.write("other.py", '# /// script\n# dependencies = ["checker"]\n# ///\nimport checker')
    answer = ask("pick", "saved.py", "other.py", "--made-with", "tool=2")
    assert answer["packages"] == {"lib": "3"}
    assert "checker" not in answer["text"] and "tool" not in answer["text"]
