import json

import pytest


@pytest.fixture
def ask(project):
    """Run a command, and read its JSON."""
    return lambda *words, status=0: json.loads(
        project.cli(words[0], "--json", *words[1:], status=status).stdout
    )


@pytest.fixture
def publish(index, project):
    """Publish releases of `lib`, a day apart, and write a case that fails on the bad ones."""

    def add(**kinds):
        for day, (key, kind) in enumerate(kinds.items(), 1):
            source = "raise ImportError('torn')" if kind == "torn" else f"OK = {kind == 'good'}"
            index.add(
                "lib",
                key[1:].replace("_", "."),
                files={"lib/__init__.py": source},
                date=f"2024-01-{day:02}",
                tag="py3-none-win32" if kind == "foreign" else "py3-none-any",
            )

    header = '# /// script\n# dependencies = ["lib"]\n# ///\n'
    project.write("case.py", f"{header}import lib\nassert lib.OK, 'wrong sum'\n")
    return add
