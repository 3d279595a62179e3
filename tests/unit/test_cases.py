"""A case's kind and needs are read without running it."""

import pytest

from compatrix.config.cases import builtin_cases, read_case, read_cases
from compatrix.config.nodes import wrap
from compatrix.errors import InputError
from compatrix.model.check import Check
from compatrix.routes import registry

MODEL = "def model(size=1): ...\ndef inputs(): ...\n"


def header(*lines):
    return "".join(f"# {line}\n" for line in ("/// script", *lines, "///"))


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "case.py").write_bytes(text.encode(encoding))
        return read_case(tmp_path / "case.py")

    return read


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (MODEL, "model"),
        ("def graph(): ...\ndef inputs(): ...", "graph"),
        ("def model(): ...\nmodel()", "script"),
        ("raise SystemExit('must not run')", "script"),
    ],
)
def test_the_kind_comes_from_top_level_functions(read, text, kind):
    assert read(text).kind == kind


def test_without_a_header_imports_say_what_it_needs(read, tmp_path):
    (tmp_path / "helper.py").write_text("from PIL import Image")
    case = read("import os, numpy.linalg\nimport helper\ndef f():\n  import onnx_ir, mystery")
    assert case.needs == ("numpy", "pillow", "onnx-ir")
    assert read(header("dependencies = []") + "import torch").needs == ()


def test_a_script_that_compiles_gets_the_setuptools_that_torch_does_not_declare(read):
    assert read("import torch\ntorch.compile(abs)").needs == ("torch", "setuptools")
    assert read("import torch").needs == ("torch",)


def test_an_axis_overrides_a_headers_pin(read):
    case = read(header('dependencies = ["Torch[x]==1.0", "numpy<2"]'))
    assert Check(case, {}, registry.by_name()["script"]).needs({"torch": "2.5.1"}) == (
        "numpy<2",
        "torch[x]",
    )


def test_options_multiply(read):
    case = read(header("[tool.compatrix]", 'options = {size = [1, 2], dtype = "float16"}') + MODEL)
    assert case.option_sets() == [{"size": n, "dtype": "float16"} for n in (1, 2)]


def test_an_encoding_mark_and_crlf_change_nothing(read):
    text = header('dependencies = ["onnx"]', "[tool.compatrix]", "timeout = 5") + MODEL
    assert read(text.replace("\n", "\r\n"), "utf-8-sig") == read(text)


def test_a_helper_in_a_folder_is_not_a_case(tmp_path):
    (tmp_path / "helper.py").write_text("X = 1")
    (tmp_path / "_private.py").write_text("X = 1")
    (tmp_path / "user.py").write_text("import helper")
    assert [case.name for case in read_cases([wrap(".", "test")], tmp_path)] == ["user"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (header("[tool.compatrix]", "timout = 1"), r"py:3: .*did you mean 'timeout'"),
        (header("timeout = 1"), r"py:2: timeout: belongs under \[tool.compatrix\]"),
        (header("[tool.compatirx]", "timeout = 1"), r"did you mean \[tool.compatrix\]"),
        (header("dependencies = [", "'a' 'b']"), "py:3: the header is not valid TOML"),
        (header("dependencies = ['a b']"), "py:2: dependencies: 'a b' is not a requirement"),
        ("# /// script\nimport os", "py:1: the header is never closed"),
        (header() + header(), "py:3: a second"),
        (header("[tool.compatrix]", "timeout = 0"), "more than 0"),
        (header("[tool.compatrix]", "files = ['gone.bin']"), "no such file or folder: gone.bin"),
        (header("[tool.compatrix]", "bug-output = '['"), "not a regular expression"),
        (header("[tool.compatrix]", "bug-exit-code = 0", "ok-exit-code = 0"), "tell them apart"),
        (header("[tool.compatrix]", "bug-exit-code = 0") + MODEL, "only a script"),
        (header("[tool.compatrix]", "routes = ['script']") + MODEL, "unknown model route"),
        (header("[tool.compatrix]", "options = {sise = [1]}") + MODEL, "did you mean 'size'"),
        (header("[tool.compatrix]", "options = {dtype = ['fp16']}") + MODEL, "unknown dtype"),
        ("def model(): ...\ndef input(): ...", r"py:1: model\(\) is never used: add inputs"),
        ("x = (", "py:1: not valid Python"),
    ],
)
def test_a_broken_case_is_refused_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("text", ["def test_a(): 1 / 0", "class TestA: ...", "def main(): 1 / 0"])
def test_a_script_that_would_run_none_of_its_code_is_refused(tmp_path, text):
    (tmp_path / "idle.py").write_text(text)
    with pytest.raises(InputError, match=r"idle.py:1: \w+ is never called"):
        read_cases([wrap("idle.py", "test")], tmp_path)
    (tmp_path / "idle.py").write_text(f"{text}\nif __name__ == '__main__':\n    pytest.main()")
    assert read_cases([wrap("idle.py", "test")], tmp_path)


def test_every_built_in_case_has_a_reason_and_a_tag():
    cases = builtin_cases()
    assert len(cases) >= 60
    for case in cases:
        assert case.header.tags, case.name
        assert '"""' in case.source, case.name
        assert "regression" not in case.header.tags or case.header.link, case.name


@pytest.mark.parametrize("wanted", ["==3.11.4", ">=3.11.2,<3.11.9", "~=3.11.7"])
def test_a_header_that_admits_some_releases_of_a_python_admits_that_python(tmp_path, wanted):
    (tmp_path / "case.py").write_text(f"# /// script\n# requires-python = {wanted!r}\n# ///\npass")
    unfit = read_case(tmp_path / "case.py").header.unfit_pythons
    assert "3.11" not in unfit and {"3.10", "3.12"} <= set(unfit)
