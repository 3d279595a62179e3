# /// script
# dependencies = ["nox>=2025.2.9", "packaging", "pyyaml"]
# ///
"""`nox -l` lists the sessions. Each sets up what it needs."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "src"))
import compatrix

compatrix.nox_sessions("matrix.yaml", install=["--editable", "."])

#: On two cores, a third worker runs while the others wait for a download, a browser or a timeout.
SIDE_BY_SIDE = ["--numprocesses=3", "--dist=loadgroup"]


def install(session: nox.Session, *groups: str) -> None:
    project = nox.project.load_toml("pyproject.toml")
    session.install("--editable", ".", *nox.project.dependency_groups(project, *groups))


@nox.session(reuse_venv=True)
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments after -- go to pytest."""
    install(session, "test")
    session.run("pytest", *SIDE_BY_SIDE, *session.posargs)


@nox.session(reuse_venv=True)
def lint(session: nox.Session) -> None:
    """Check style everywhere, and types in the source."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")


@nox.session(reuse_venv=True, default=False)
def bench(session: nox.Session) -> None:
    """Time compatrix against a hand-written noxfile. `-- --cells 12` is the daily size."""
    install(session, "bench")
    session.run("python", "-m", "bench", *session.posargs)


@nox.session(python="3.11", default=False)
def lowest(session: nox.Session) -> None:
    """Run the tests on small wheels, with the oldest admitted release of each dependency."""
    session.install("uv")
    session.run("uv", "pip", "install", "--resolution=lowest-direct", "--editable", ".[dask]")
    session.run("uv", "pip", "install", "--group", "test")
    marks = "not (real or soak or gpu or macos or arm)"
    session.run("pytest", *SIDE_BY_SIDE, "-m", marks, *session.posargs)


@nox.session(reuse_venv=True, default=False)
def feedstock(session: nox.Session) -> None:
    """Write a feedstock, and have conda-smithy lint and rerender it."""
    install(session)
    recipes = ["-m", "recipe/matrix.yaml", "--profile", "feedstock"]
    session.run("compatrix", "feedstock", *(session.posargs or ["feedstock", *recipes]))
