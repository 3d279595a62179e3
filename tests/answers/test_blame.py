import pytest

from compatrix.config.environments.listings import read_entry


def test_blame_finds_a_transitive_pair_among_unrelated_changes(index, project, ask):
    for version in ("1.0", "2.0"):
        index.add("app", version, ["low", "lower"])
        index.add("low", version)
        index.add("lower", version)
        index.add("unused", version, files={"unused.py": f"assert {version} < 2"})
    project.write("case.py", "import low, lower\nassert '1.0' in (low.VERSION, lower.VERSION)")
    project.write("good.txt", "app==1.0\nLow==1.0\nlower==1.0\nunused==1.0\n")
    table = "Package Version\r\n------- ---\r\napp 2.0\r\nlow 2.0\r\nlower 2.0\r\nunused 2.0"
    (project.path / "bäd list.txt").write_bytes(table.encode("utf-16"))
    answer = ask("blame", "case.py", "--good", "good.txt", "--bad", "bäd list.txt")
    assert (answer["culprits"], answer["undone"]) == (["low", "lower"], "good")


def test_a_mix_that_fails_in_its_own_way_is_not_blamed(index, project, ask):
    for version in ("1.0", "2.0"):
        source = f"import base\nassert base.VERSION == {version!r}, 'other ABI'"
        index.add("app", version, [f"base=={version}"], {"app.py": source})
        index.add("base", version)
        index.add("zed", version)
    project.write("case.py", "import app, zed\nassert zed.VERSION == '1.0', 'wrong sum'")
    project.write(
        "matrix.yaml", "axes: {app: [1, 2], zed: [1, 2]}\nzip: [app, zed]\ncases: case.py"
    )
    good, bad = (row["cell"] for row in project.run(status=1).where(route="env"))
    answer = ask("blame", "--good", good, "--bad", f".compatrix/locks/{bad}.json")
    assert answer["culprits"] == ["zed"]
    assert "do not differ" in project.cli("blame", "--good", good, "--bad", good, status=2).stderr


def test_pins_are_lifted_to_split_a_guilty_set(index, project, ask):
    for version in ("1.0", "2.0"):
        index.add("app", version, [f"base=={version}"], {"app.py": "import base"})
        index.add("base", version)
        index.add("zed", version)
    project.write("case.py", "import app\nassert app.base.VERSION == '1.0', 'app is wrong'")
    project.write("good.txt", "app==1.0\nzed==1.0\n")
    project.write("bad.txt", "app==2.0\nzed==2.0\n")
    assert ask("blame", "case.py", "--good", "good.txt", "--bad", "bad.txt")["culprits"] == ["base"]


@pytest.mark.parametrize(
    "line",
    [
        "ml_dtypes==0.5.1",
        "ML-dtypes == v0.5.1  # via onnx",
        "ml_dtypes==0.5.1 \\",
        "ml_dtypes[dev]==0.5.1 --hash=sha256:ab12",
        "ml_dtypes        0.5.1",
        "[pip3] ml_dtypes==0.5.1",
        "[conda] ml_dtypes   0.5.1   pypi_0   pypi",
        "ml_dtypes=0.5.1=py311h7db5c69_0",
        "  - ml_dtypes=0.5.1",
    ],
)
def test_every_spelling_of_an_installed_package_is_read(line):
    entry = read_entry(line)
    assert (entry.name, entry.version) == ("ml-dtypes", "0.5.1")


def test_blame_solves_ranges(index, project, publish, ask):
    publish(v1="good", v2="bad")
    project.write("good.txt", "lib<2\n")
    project.write("bad.txt", "lib\n")
    answer = ask("blame", "case.py", "--good", "good.txt", "--bad", "bad.txt")
    assert answer["changes"] == {"lib": ["1", "2"]}
