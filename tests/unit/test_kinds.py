"""A file's kind is decided by what it really defines, and its text is what Python would read."""

import platform

import pytest

from compatrix.config.cases import read_cases
from compatrix.config.nodes import wrap
from compatrix.errors import InputError, MachineError
from compatrix.system import machine

INPUTS = "def inputs(): ...\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "_parts.py").write_text(f"def graph(): ...\n{INPUTS}")

    def case_of(text, encoding="utf-8"):
        (tmp_path / "case.py").write_text(text, encoding=encoding)
        return read_cases([wrap("case.py", "")], tmp_path)[0]

    return case_of


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"if True:\n    def graph(): ...\n{INPUTS}", "graph"),
        (f"try:\n    from a import model\nexcept ImportError:\n    pass\n{INPUTS}", "model"),
        (f"class Net: ...\nmodel = Net\n{INPUTS}", "model"),
        (f"import torch\nmodel = torch.nn.ReLU\n{INPUTS}", "model"),
        (f"class model: ...\n{INPUTS}", "model"),
        ("model = lambda: 1\ninputs = lambda: [1]", "model"),
        ("from _parts import *", "graph"),
        (f"from a import model\ndef graph(): return model()\n{INPUTS}", "graph"),
        (f"def graph(): ...\ndef model(): return graph()\n{INPUTS}", "model"),
        ("def items(): ...", "items"),
        (f"def items(): ...\ndef model(item): ...\n{INPUTS}", "model"),
        ("def save(folder): ...\ndef load(folder): ...", "saved"),
        ("def save(folder): ...\ndef load(folder): ...\nload(save(1))", "script"),
        ("def items(): ...\nprint(items())", "script"),
        ("import a\nmodel = a.Net()\ninputs = a.rand()\nmodel(inputs)", "script"),
        ("import a\ndef unused(): ...\nassert a.f()", "script"),
        ("import a\n@a.jit\ndef kernel(): ...", "script"),
        ("import a", "script"),
    ],
)
def test_its_kind(read, text, kind):
    assert read(text).kind == kind


@pytest.mark.parametrize(
    "text",
    [
        "def get_model(): ...\ndef get_inputs(): ...",
        "import a\na.seed(0)\ndef build_model(): ...\ndef example_inputs(): ...",
        "import unittest\nclass Export(unittest.TestCase):\n    def test_a(self): ...",
        "import a\nSIZE = 3\nclass Net(a.Module): ...",
        "import a\na.quiet()\nclass T(a.TestCase):\n    def test_a(self): ...",
        "async def main(): ...",
        f"import a\nmodel = a.Net()\n{INPUTS}",
        "if True:\n    def test_a(): ...",
    ],
)
def test_a_file_that_would_pass_without_testing_is_refused(read, text):
    with pytest.raises(InputError, match=r"case.py:\d+: .* is never (called|used)"):
        read(text)


def test_a_coding_line_is_honoured_and_what_python_refuses_is_refused(read):
    assert "жук" in read("# coding: koi8-r\nprint('жук')", "koi8-r").source
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(InputError, match=r"case\.py"):
            read("print('café')", encoding)


def test_options_that_are_equal_but_of_other_types_are_all_kept(read):
    case = read("# /// script\n# tool.compatrix.options.n = [1, 1.0, true, 1]\n# ///\nprint()")
    assert [repr(one["n"]) for one in case.option_sets()] == ["1", "1.0", "True"]


def test_another_processor_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(MachineError, match="on riscv64 is not supported"):
        machine.subdir()
