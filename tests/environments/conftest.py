import projects
import pytest
from support import Index


@pytest.fixture
def made(seed, tmp_path, project, index, monkeypatch):
    for name, value in project.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    private = Index()
    made = projects.make_up(seed, tmp_path, index, private)
    monkeypatch.chdir(made.folder)
    yield made
    private.stop()
