"""Files as people write them give the clean file's result. test_matrix.py has matrix.yaml's."""

import pytest
from packaging.requirements import Requirement

from compatrix.answers.repro.blocks import split
from compatrix.answers.repro.facts import stated_versions
from compatrix.answers.repro.scripts import find_scripts
from compatrix.answers.stacks import stated_stack
from compatrix.config.load import load
from compatrix.config.nodes import wrap
from compatrix.config.overrides import Overrides
from compatrix.config.patches import read_patches
from compatrix.errors import InputError
from compatrix.model.patch import Record
from compatrix.sources.patching import Dependency, edit
from compatrix.system.files import read_text

PATCH = """\
if: {name: torch, version: 2.5.1, subdir_in: [linux-aarch64]}
then:
  - relax_exact: {name: ml-dtypes}
  - add_depends: [ml-dtypes <2]
"""
CASE = """\
# /// script
# dependencies = ["torch==2.5.1", "ml-dtypes"]
# [tool.compatrix]
# tags = ["linear"]
# ///
print("é")
"""
FREEZE = "torch==2.5.1\nml-dtypes==0.5.1\n"
REPORT = f"It broke:\n\n```python\nimport torch, ml_dtypes\nprint('é')\n```\n\n```\n{FREEZE}```\n"


def of_patch(path):
    patches = read_patches([wrap(str(path), "test")], path.parent)
    change = edit(patches, Record("torch", "2.5.1", "linux-aarch64"), [Dependency("ml-dtypes ==1")])
    return change and [dependency.as_pep508() for dependency in change.after]


def of_case(path):
    (case,) = load(None, None, Overrides(cases=[str(path)])).cases
    return [Requirement(need) for need in case.needs], case.header.tags, "é" in case.source


def of_freeze(path):
    here = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
    versions = stated_stack(str(path), here, path.parent).versions
    # The label is dropped when the cell is made.
    return {name: version.partition("+")[0] for name, version in versions.items()}


def of_report(path):
    blocks = split(read_text(path))
    (script,) = find_scripts(blocks)
    stated = stated_versions(blocks, script.modules)
    return "é" in script.source, {n: one.value.partition("+")[0] for n, one in stated.items()}


VERSIONS = {"torch": "2.5.1", "ml-dtypes": "0.5.1"}
FILES = {
    "patch.yaml": (PATCH, of_patch, ["ml-dtypes>=1", "ml-dtypes<2"]),
    "case.py": (
        CASE,
        of_case,
        ([*map(Requirement, ["torch==2.5.1", "ml-dtypes"])], ("linear",), True),
    ),
    "freeze.txt": (FREEZE, of_freeze, VERSIONS),
    "report.md": (REPORT, of_report, (True, VERSIONS)),
}
TYPED = [
    ("\n", "\r\n"),
    ("2.5.1", "v2.5.1"),
    ("2.5.1", "2.5.1+cu121"),
    ("version: 2.5.1", "version: ==2.5.1"),
    ("torch=", "PyTorch="),
    ("name: torch", "name: PyTorch"),
    ("ml-dtypes", "ml_dtypes"),
    ("[linux-aarch64]", "linux-aarch64"),
    ("linux-aarch64", "aarch64"),
    ("linux-aarch64", "linux-arm64"),
    ("# ", "#\xa0"),
    ("torch==2.5.1\nml-dtypes==0.5.1\n```", "\x1b[1mtorch\x1b[0m==2.5.1\nml-dtypes==0.5.1\n```"),
    ('["linear"]', '"linear"'),
    ("{name: ml-dtypes}\n", "&same {name: ml-dtypes}\n  - relax_exact: *same\n"),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("name", FILES)
def test_an_encoding_or_an_odd_path_changes_nothing(tmp_path, name, encoding):
    text, read, expected = FILES[name]
    path = tmp_path / "Mes données" / name
    path.parent.mkdir()
    path.write_bytes(text.encode(encoding))
    if name == "case.py" and not encoding.startswith("utf-8"):
        # Python itself refuses such a file.
        with pytest.raises(InputError, match=r"case\.py"):
            read(path)
        return
    assert read(path) == expected


@pytest.mark.parametrize(
    ("name", "clean", "typed"),
    [(name, *pair) for name in FILES for pair in TYPED if pair[0] in FILES[name][0]],
)
def test_a_spelling_changes_nothing(tmp_path, name, clean, typed):
    text, read, expected = FILES[name]
    (tmp_path / name).write_bytes(text.replace(clean, typed).encode())
    assert read(tmp_path / name) == expected


def test_pip_s_json_reads_as_a_freeze_file(tmp_path):
    text = '[{"name": "torch", "version": "2.5.1"}, {"name": "ml_dtypes", "version": "0.5.1"}]'
    (tmp_path / "list").write_text(text)
    assert of_freeze(tmp_path / "list") == VERSIONS


@pytest.mark.parametrize(
    ("name", "clean", "typed", "message"),
    [
        ("patch.yaml", "  - relax", "\t- relax", ":3: indented with a tab"),
        ("patch.yaml", "then:", "if: {}\nthen:", ":2: duplicate key 'if'"),
        ("case.py", "# tags", "# tags = []\n# tags", ":5: .*Cannot overwrite"),
        (
            "case.py",
            "# tags",
            f"# options = {{a = {[*range(101)]}, b = {[*range(101)]}}}\n# tags",
            "limit of 10,000",
        ),
        ("case.py", "print", "#" * 2**22, "limit of 4 MiB"),
        ("patch.yaml", "if:", "```yaml\nif:", ":1: a Markdown fence"),
        ("case.py", CASE, "\n", "the file is empty"),
        ("freeze.txt", "ml-dtypes", "PyTorch", ":2: torch is also at 2.5.1"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_ambiguous_or_too_large_is_refused_by_name(tmp_path, name, clean, typed, message):
    text, read, _ = FILES[name]
    (tmp_path / name).write_text(text.replace(clean, typed))
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name)
