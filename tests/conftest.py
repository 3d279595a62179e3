import os
import subprocess
import sys

import pytest
import yaml
from support import Index, Project
from uv import find_uv_bin

from compatrix.config.load import load
from compatrix.model.expand import expand
from compatrix.sources.registry import open_source
from compatrix.system import known_secrets, urls


@pytest.fixture
def index():
    server = Index()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def session_folder(tmp_path_factory):
    """A folder that lasts for the session, and is the same for all of its workers."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def bytecode(session_folder):
    """What checks compile. With a folder of its own, each test would compile all of pytest."""
    (session_folder / "bytecode").mkdir(exist_ok=True)
    return session_folder / "bytecode"


@pytest.fixture
def own_cache(tmp_path, bytecode):
    """A value for COMPATRIX_CACHE_DIR. It holds nothing but bytecode."""
    root = tmp_path / "cache/compatrix-1"
    root.mkdir(parents=True)
    (root / "bytecode").symlink_to(bytecode)
    return str(root.parent)


@pytest.fixture(scope="session")
def known_pythons(tmp_path_factory):
    """The part of uv's cache that describes interpreters. Each test would ask them all again."""
    cache = tmp_path_factory.mktemp("uv")
    words = [find_uv_bin(), "python", "find", "--no-config", "--cache-dir", cache, sys.executable]
    subprocess.run(words, check=True, capture_output=True)
    return next(cache.glob("interpreter-*"))


@pytest.fixture
def project(tmp_path, index, own_cache, known_pythons):
    """A project that can see only `index`, with caches of its own."""
    (tmp_path / "uv").mkdir()
    (tmp_path / "uv" / known_pythons.name).symlink_to(known_pythons)
    (tmp_path / "uv.toml").write_text("")
    variables = {
        "COMPATRIX_CACHE_DIR": own_cache,
        "UV_CACHE_DIR": str(tmp_path / "uv"),
        "UV_CONFIG_FILE": str(tmp_path / "uv.toml"),
        "UV_DEFAULT_INDEX": index.url,
        "UV_HTTP_RETRIES": "0",
        "UV_PYTHON_DOWNLOADS": "never",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_FIND_LINKS": "",
        "NO_PROXY": "127.0.0.1",
    }
    return Project(tmp_path / "project", variables)


@pytest.fixture(scope="session")
def real_cache(session_folder):
    """One cache for all tests on real packages, so that each environment is made once."""
    return os.environ.get("COMPATRIX_TEST_CACHE") or str(session_folder / "real")


@pytest.fixture
def real_project(tmp_path, real_cache):
    """A project that sees the user's own index."""
    return Project(tmp_path / "project", {"COMPATRIX_CACHE_DIR": real_cache})


@pytest.fixture
def open_cell(project, monkeypatch):
    """The source and the cell of a one-cell matrix in `project`, for use in this process.

    It takes each axis's value, and the matrix's other keys.
    """

    for name, value in project.variables.items():
        monkeypatch.setenv(name, value)

    def make(axes, **keys):
        file = project.write("matrix.yaml", yaml.safe_dump({"axes": axes, "cases": [], **keys}))
        matrix = load(file)
        cell = expand(matrix, lambda *_: [])[0]
        return open_source(cell.axes["source"], matrix), cell

    return make


@pytest.fixture(autouse=True)
def forget_secrets(monkeypatch):
    """A process remembers the secrets and logins that it meets, and each test has its own."""
    for name in ("_spellings", "_words", "_signs"):
        monkeypatch.setattr(known_secrets, name, getattr(known_secrets, name))
    for name in ("_logins", "_written_logins", "_written_addresses", "_masked_addresses"):
        monkeypatch.setattr(urls, name, {})
