"""Every form of an environment gives the versions that its own tool would install."""

import json
import re
import textwrap

import pytest

from compatrix.answers.stacks import stated_stack
from compatrix.config.environments.read import read_environment_file
from compatrix.config.environments.spec import Target
from compatrix.errors import InputError

HERE = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
VERSIONS = {"torch": "2.5.1", "ml-dtypes": "0.5.1"}
CHANNEL = "https://conda.anaconda.org/conda-forge/linux-64"
CONDA_FILES = [
    f"{CHANNEL}/libzlib-1.3.1-hb9d3cd8_2.conda",
    f"{CHANNEL}/python-3.10.14-hd12c33a_0_cpython.conda",
    f"{CHANNEL}/pytorch-2.5.1-cpu_generic_py310_h1234567_0.conda",
]
UV_LOCK = """
    version = 1
    requires-python = ">=3.9"
    resolution-markers = ["python_full_version >= '3.10'", "python_full_version < '3.10'"]
    [options]
    exclude-newer = "2026-01-01T00:00:00Z"
    [[package]]
    name = "app"
    version = "0.1"
    source = { editable = "." }
    dependencies = [
      { name = "ml-dtypes", version = "0.4.1", source = INDEX, marker = "python_full_version < '3.10'" },
      { name = "ml-dtypes", version = "0.5.1", source = INDEX, marker = "python_full_version >= '3.10'" },
      { name = "torch" },
    ]
    [[package]]
    name = "colorama"
    version = "0.4.6"
    source = INDEX
    [[package]]
    name = "ml-dtypes"
    version = "0.4.1"
    source = INDEX
    resolution-markers = ["python_full_version < '3.10'"]
    [[package]]
    name = "ml-dtypes"
    version = "0.5.1"
    source = INDEX
    resolution-markers = ["python_full_version >= '3.10'"]
    [[package]]
    name = "torch"
    version = "2.5.1"
    source = INDEX
    dependencies = [{ name = "colorama", marker = "sys_platform == 'win32'" }]
"""  # noqa: E501
UV_LOCK = re.sub(
    r'name = "(.*)"\n +version = "(.*)"\n +source = INDEX',
    r'\g<0>\n    sdist = { url = "https://example.org/\1-\2.tar.gz", hash = "sha256:'
    + "a" * 64
    + '" }',
    UV_LOCK,
)
UV_LOCK = UV_LOCK.replace("INDEX", '{ registry = "https://pypi.org/simple" }')
FORMS = {
    "pip-compile": """
        --index-url https://pypi.org/simple
        colorama==0.4.6 ; sys_platform == "win32"
        ml_dtypes==0.4.1 ; python_version < "3.10"
        ml_dtypes==0.5.1 ; python_version >= "3.10" \\
            --hash=sha256:ab12 \\
            --hash=sha256:cd34
            # via torch
        PyTorch == 2.5.1  # the big one
    """,
    "pip freeze": """
        certifi @ file:///home/conda/feedstock_root/build_artifacts/certifi_17/work
        -e /home/somebody/app
        ml_dtypes==0.5.1
        pkg_resources==0.0.0
        torch==2.5.1
    """,
    "pip list": """
        (venv) $ pip list
        Package   Version Editable project location
        --------- ------- -------------------------
        app       0.1.0   /home/somebody/my app
        ml_dtypes 0.5.1
        torch     2.5.1

        [notice] A new release of pip is available: 23.2.1 -> 25.0
    """,
    "pip list -v": """
        Package   Version Editable project location Location  Installer
        --------- ------- ------------------------- --------- ---------
        app       0.1.0   /home/somebody/app        /venv/lib pip
        ml_dtypes 0.5.1                             /venv/lib pip
        torch     2.5.1                             /venv/lib pip
    """,
    "uv.lock": UV_LOCK,
    "pylock.toml": """
        lock-version = "1.0"
        created-by = "a tool"
        extras = ["docs"]
        default-groups = ["main"]
        [[packages]]
        name = "torch"
        version = "2.5.1"
        marker = "'main' in dependency_groups"
        sdist = { url = "https://example.org/torch-2.5.1.tar.gz", hashes = { md5 = "ab" } }
        [[packages]]
        name = "ml-dtypes"
        wheels = [{ url = "https://example.org/ml_dtypes-0.5.1-py3-none-any.whl", hashes = {} }]
        [[packages]]
        name = "sphinx"
        version = "8.0"
        marker = "'docs' in extras"
        sdist = { url = "https://example.org/sphinx-8.0.tar.gz", hashes = { md5 = "ab" } }
        [[packages]]
        name = "app"
        directory = { path = ".", editable = true }
    """,
    "poetry.lock": """
        [[package]]
        name = "torch"
        version = "2.5.1"
        groups = ["main", "dev"]
        markers = { main = 'sys_platform == "win32"' }
        [[package]]
        name = "ml-dtypes"
        version = "0.4.1"
        groups = ["main"]
        markers = 'python_version < "3.10"'
        [[package]]
        name = "ml-dtypes"
        version = "0.5.1"
        groups = ["main"]
        markers = 'python_version >= "3.10"'
        [[package]]
        name = "sphinx"
        version = "8.0"
        groups = ["main"]
        markers = 'extra == "docs"'
        [extras]
        docs = ["sphinx"]
        [metadata]
        lock-version = "2.1"
        python-versions = "^3.9"
        content-hash = "0"
    """.replace(
        "groups =",
        'optional = false\n        python-versions = "*"\n        files = []\n        groups =',
    ),
}
CONDA_FORMS = {
    "conda list": """
        # packages in environment at /opt/conda:
        # Name         Version  Build                         Channel
        _openmp_mutex  4.5      2_gnu                         conda-forge
        jpeg           9e       h5eee18b_1
        libzlib        1.3.1    hb9d3cd8_2                    conda-forge
        ml-dtypes      0.5.1    pypi_0                        pypi
        python         3.10.14  hd12c33a_0_cpython            conda-forge
        pytorch        2.5.1    cpu_generic_py310_h1234567_0  conda-forge
    """,
    "conda list --export": """
        libzlib=1.3.1=hb9d3cd8_2
        ml-dtypes=0.5.1=pypi_0
        python=3.10.14=hd12c33a_0_cpython
        pytorch=2.5.1=py3.10_cpu_0
    """,
    "conda list --json": json.dumps(
        [
            {"name": "libzlib", "version": "1.3.1", "build_string": "hb9d3cd8_2"},
            {"name": "ml-dtypes", "version": "0.5.1", "build_string": "pypi_0"},
            {"name": "python", "version": "3.10.14", "build_string": "hd12c33a_0_cpython"},
            {"name": "pytorch", "version": "2.5.1", "build_string": "py3.10_cpu_0"},
        ]
    ),
    "environment.yml": """
        name: mine
        channels: [conda-forge]
        dependencies:
          - python=3.10
          - conda-forge::pytorch == 2.5.1
          - libzlib=1.3.1
          - pip
          - pip:
              - ml_dtypes==0.5.1
    """,
    "pixi.lock": json.dumps(
        {
            "version": 6,
            "environments": {
                "default": {
                    "channels": [{"url": "https://conda.anaconda.org/conda-forge/"}],
                    "packages": {
                        "linux-64": [
                            *({"conda": url} for url in CONDA_FILES),
                            {"pypi": "https://example.org/ml_dtypes-0.5.1-py3-none-any.whl"},
                        ]
                    },
                }
            },
            "packages": [
                *({"conda": url} for url in CONDA_FILES),
                {
                    "pypi": "https://example.org/ml_dtypes-0.5.1-py3-none-any.whl",
                    "name": "ml-dtypes",
                    "version": "0.5.1",
                },
            ],
        }
    ),
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", str(tmp_path / "cache"))

    def read_text(text, given=(), **axes):
        if text.startswith("{"):
            text = "\n".join(f"{k}: {json.dumps(v)}" for k, v in json.loads(text).items())
        (tmp_path / "env").write_text(textwrap.dedent(text).lstrip("\n"))
        return stated_stack(str(tmp_path / "env"), HERE | axes, tmp_path, given=given)

    return read_text


@pytest.mark.parametrize("form", FORMS)
def test_a_list_or_a_lock_gives_the_versions_for_this_python(read, form):
    stack = read(FORMS[form])
    assert (stack.versions, stack.environment.requirements, stack.axes) == (VERSIONS, (), HERE)


@pytest.mark.parametrize("form", ["pip-compile", "uv.lock", "poetry.lock"])
def test_another_python_gets_its_own_version(read, form):
    assert read(FORMS[form], python="3.9").versions["ml-dtypes"] == "0.4.1"


def test_a_lock_that_is_not_for_this_python_gets_the_nearest(read):
    assert read(UV_LOCK.replace(">=3.9", "==3.9.*")).axes["python"] == "3.9"
    assert read(FORMS["poetry.lock"].replace("^3.9", "~3.9 || 3.8.*")).axes["python"] == "3.9"


@pytest.mark.parametrize("form", CONDA_FORMS)
def test_conda_s_packages_stay_conda_s_unless_pypi_is_named(read, form):
    stack = read(CONDA_FORMS[form], given=["source"])
    assert (stack.versions, stack.axes["python"]) == (VERSIONS, "3.10")
    assert "libzlib" in stack.notes[0]
    stack = read(CONDA_FORMS[form])
    assert (stack.axes["source"], stack.axes["python"], stack.notes) == ("conda-forge", "3.10", [])
    if form == "environment.yml":
        own = stack.environment.conda
        assert own.specs == ("python 3.10.*", "pytorch ==2.5.1", "libzlib 1.3.1.*", "pip")
        assert (own.homes, own.pip) == ({"pytorch": "conda-forge"}, ("ml-dtypes==0.5.1",))
    else:
        assert stack.versions == VERSIONS
        assert stack.packages["libzlib"].conda["build"] == "hb9d3cd8_2"
        assert stack.packages["ml-dtypes"].conda is None


@pytest.mark.parametrize("line", ["onnx[a, b]==1.17.0", "onnx[a,b]==v1.17.0"])
def test_a_pin_keeps_its_extras_and_hashes_however_it_is_spelt(tmp_path, line):
    (tmp_path / "list.txt").write_text(f"{line} --hash=sha256:ab12")
    spec = read_environment_file(tmp_path / "list.txt", Target("linux-64", "3.11"))
    (package,) = spec.packages
    assert (str(package.requirement), package.hashes) == ("onnx[a,b]==1.17.0", ("sha256:ab12",))


def test_ranges_includes_and_projects_are_kept_for_the_solver(read, tmp_path):
    (tmp_path / "base.txt").write_text("numpy<2\nonnx[reference]==1.17.0\n")
    (tmp_path / "app").mkdir()
    (tmp_path / "app/pyproject.toml").write_text("")
    (tmp_path / "limits.txt").write_text("scipy<1.14")
    found = read("-r base.txt\n-e ./app[test]\n-f app\n-c limits.txt").environment
    assert found.requirements == ("numpy<2", "onnx[reference]==1.17.0")
    assert [(one.path.name, one.extras) for one in found.projects] == [("app", "[test]")]
    assert (found.indexes.links, found.constraints) == ((str(tmp_path / "app"),), ("scipy<1.14",))
    text = "dependencies: [numpy=1.26, 'onnx >=1.16, <1.18', sympy 1.13.*, cudatoolkit=11.8]"
    stack = read(text, given=["source"])
    assert stack.environment.requirements == ("numpy==1.26.*", "onnx<1.18,>=1.16", "sympy==1.13.*")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("numpy==2.0\nthis is prose", "env:2: 'this is prose' is not a requirement"),
        ("-r env", "env:1: .* includes itself"),
        ("-r other.txt", "env:1: no such file"),
        ("# nothing", "it names no package"),
        ("[project]\nname = 'a'", "a project's description.* uv lock"),
        ('[{"name": "a"}]', "it lacks 'version'"),
        ('x{"_meta": {"pipfile-spec": 6}}', "a Pipfile.lock.* pipenv requirements"),
        ('[metadata]\nlock_version = "4.5.0"\n[[package]]', "a pdm.lock.* pdm export"),
        (FORMS["poetry.lock"].replace('"2.1"', '"2.0"'), "needs the pyproject.toml"),
        (FORMS["poetry.lock"].replace('"dev"', '"docs"'), "only its pyproject.toml says"),
        ("[[package]]\nname = 'a'", "not a lock"),
        (CONDA_FORMS["pixi.lock"].replace('"linux-64"', '"osx-64"'), "for osx-64, not linux-64"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_by_name_and_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
