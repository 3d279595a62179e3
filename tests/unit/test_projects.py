"""What `init` and `bounds` read in a project's folder."""

import subprocess
import textwrap

import pytest
from uv import find_uv_bin

from compatrix.answers.project import describe, first_matrix
from compatrix.errors import InputError

META_YAML = """
    {% set name = "app" %}
    package:
      name: {{ name|lower }}
      version: "1.10"
    requirements:
      build:
        - {{ compiler("c") }}
      run:
        - python >=3.9
        - pytorch >=2.1,<3
        - pywin32  # [win]
        - tomli  # [py<38]
        - {{ pin_compatible("numpy") }}
    test:
      imports: [app, app.core]
      requires: [pip, pytest]
      commands:
        - pip check
        - pytest --pyargs app
"""
RECIPE_YAML = """
    context:
      name: app
      version: "1.10"
    package:
      name: ${{ name|lower }}
      version: ${{ version }}
    requirements:
      run:
        - python >=3.9
        - if: win
          then: pywin32
          else: ['pytorch >=2.1,<3']
        - ${{ pin_compatible("numpy") }}
    tests:
      - python:
          imports: [app, app.core]
      - requirements:
          run: [pip, pytest]
        script: [pip check, pytest --pyargs app]
"""


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path

    return write


def test_a_package_s_matrix_has_its_dependencies_its_tests_and_its_models(folder):
    pyproject = """
        [build-system]
        requires = []
        [project]
        name = "app"
        requires-python = ">=3.8,<3.10"
        dependencies = ["tqdm<5", "onnx>=1.16", "pywin32; os_name == 'nt'"]
        [project.optional-dependencies]
        plots = ["matplotlib"]
        test = ["app[plots]", "pytest"]
        [dependency-groups]
        lint = ["ruff"]
        dev = [{include-group = "lint"}, "hypothesis>=6", "onnx>=1.18"]
    """
    test = "import os.path as p, hypothesis\nimport scipy\nfrom torch import nn\nimport onnx"
    files = {"pyproject.toml": pyproject, "tests/test_a.py": test}
    keys, said = first_matrix(describe(folder(files | {"m/a.onnx": "", "tests/b.onnx": ""})))
    assert keys["axes"] == {
        "python": ["3.9"],
        "onnx": ["lowest", "latest"],
        "tqdm": ["lowest", "auto"],
        "onnxruntime": ["1.20", "latest"],
    }
    tests, model = keys["cases"]
    assert (keys["packages"], model) == (["."], "m/a.onnx")
    assert tests["dependencies"] == ["matplotlib", "hypothesis>=6", "scipy"]
    assert "the tests import torch, which nothing declares; it is not installed" in said


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "numpy==1.26.4\nonnx>=1.16"),
        ("environment.yml", "dependencies: [numpy=1.26.4, onnx>=1.16, cudatoolkit=11.8]"),
    ],
)
def test_an_application_s_pin_is_tried_beside_the_latest(folder, name, text):
    keys, _ = first_matrix(describe(folder({name: text})))
    assert (keys["axes"]["numpy"], keys["axes"]["onnx"]) == (
        ["1.26.4", "latest"],
        ["lowest", "latest"],
    )
    assert (keys["packages"], keys["cases"]) == ([name], [])


@pytest.mark.parametrize(("name", "text"), [("meta.yaml", META_YAML), ("recipe.yaml", RECIPE_YAML)])
def test_a_recipe_gives_its_run_pins_and_its_tests(folder, name, text):
    recipe = describe(folder({f"recipe/{name}": text}))
    assert (recipe.name, recipe.version, recipe.requires_python) == ("app", "1.10", ">=3.9")
    assert list(map(str, recipe.dependencies)) == ["torch<3,>=2.1"]
    assert [(test.words, list(test.needs)) for test in recipe.tests] == [
        (["python", "-c", "import app, app.core"], []),
        (["pytest", "--pyargs", "app"], ["pytest"]),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pyproject.toml", "[project", "not valid TOML"),
        ("pyproject.toml", "[project]\ndependencies = 'numpy'", "expected a list"),
        ("pyproject.toml", "[project]\ndependencies = ['numpy 2']", "is not a requirement"),
        ("pyproject.toml", "[project]\nrequires-python = '3.9'", "not a version specifier"),
        ("meta.yaml", "{% set %}", "cannot be rendered"),
        ("meta.yaml", "package: [a]", "not laid out as a recipe"),
    ],
)
def test_a_damaged_file_is_named(folder, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        describe(folder({name: text}))


@pytest.mark.parametrize("style", [[], ["--generate-hashes"], ["--annotation-style=line"]])
def test_only_what_a_compiled_list_asks_for_is_a_need_of_the_tests(project, index, style):
    index.add("freezer", "1", ["six"])
    index.add("six", "1")
    project.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'")
    project.write("app.py", "")
    project.write("requirements.txt", "ipython\nruff")
    project.write("requirements-test.in", "freezer")
    project.write("tests/test_it.py", "import pytest\npytest.importorskip('IPython')")
    words = ["pip", "compile", "-q", "requirements-test.in", "-o", "requirements-test.txt", *style]
    subprocess.run([find_uv_bin(), *words], cwd=project.path, env=project.environment(), check=True)
    assert describe(project.path).tests[0].needs == ["freezer==1", "ipython"]
