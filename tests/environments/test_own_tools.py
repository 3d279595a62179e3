"""compatrix installs what the tool that owns a file installs, in made-up projects."""

import sys

import projects
from projects import assert_private_names_stayed_private, choice_for, new_venv, seeds
from support import Index

from compatrix.answers.solving import read_stack, solved
from compatrix.answers.trials import Trials
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.model.environment import Choice
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions


def ours(made, file, choice=None):
    """What compatrix installs, and the names that it asked the default index about."""
    before = len(made.public.requests)
    matrix = load(None, given=Overrides(choice=choice or Choice(), has_environment=True))
    trials = Trials(matrix, RunOptions(made.folder.parent / "out"), Listener(), [])
    stack = solved(trials, read_stack(trials, file, trials.runner.resolver.cells()))
    env = trials.runner.resolver.install(trials.lock(stack.cell_in(matrix)))
    return projects.origins(env.prefix), " ".join(made.public.requests[before:])


@seeds(6, 150)
def test_a_uv_lock_gives_what_uv_sync_installs(made, seed):
    projects.write_for_uv(made)
    projects.tool(made, "uv", "lock", "--python", sys.executable)
    projects.move_on(made)
    choice, venv = choice_for(seed), new_venv(made)
    sync = ["sync", "--frozen", "--python", sys.executable, *choice.flags()]
    projects.tool(made, "uv", *sync, UV_PROJECT_ENVIRONMENT=str(venv))
    expected = projects.origins(venv)
    assert expected

    installed, asked = ours(made, "uv.lock", choice)
    assert installed == expected
    assert_private_names_stayed_private(made, asked)

    copy = made.folder.parent / "old.lock"
    copy.write_text((made.folder / "uv.lock").read_text())
    assert ours(made, str(copy), choice)[0] == expected
    projects.tool(made, "uv", "export", "--frozen", "-o", "pylock.toml", *choice.flags())
    assert ours(made, "pylock.toml")[0] == expected


@seeds(2, 60)
def test_a_poetry_lock_gives_what_poetry_installs(made, seed):
    projects.write_for_poetry(made)
    choice, venv = choice_for(seed), new_venv(made)
    variables = {"VIRTUAL_ENV": str(venv), "POETRY_KEYRING_ENABLED": "false"}
    projects.tool(made, "poetry", "lock", **variables)
    projects.move_on(made)
    groups = ["main", *choice.groups, *([] if choice.no_default_groups else made.default_groups)]
    words = ["--only", ",".join(groups), *(f"--extras={extra}" for extra in choice.extras)]
    words += ["--all-extras"] if choice.all_extras else []
    projects.tool(made, "poetry", "install", *words, **variables)
    expected = projects.origins(venv)
    assert expected

    installed, asked = ours(made, "poetry.lock", choice)
    assert installed == expected
    assert_private_names_stayed_private(made, asked)


@seeds(2, 60)
def test_a_requirements_file_gives_what_pip_installs(made, seed, monkeypatch):
    projects.write_for_pip(made)
    stranger = Index()
    monkeypatch.setenv("UV_DEFAULT_INDEX", stranger.url)
    expected = projects.installed_by_pip(made)
    assert expected

    assert ours(made, "requirements.txt")[0] == expected
    stranger.stop()
    assert stranger.requests == []
