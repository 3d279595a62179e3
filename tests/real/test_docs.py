"""The manual's commands work as written, and print what it says."""

import re
import shlex
import subprocess
import sys

import pytest
from support import ROOT

from compatrix.cli.main import main
from compatrix.system import machine

PROGRAM = f'compatrix() {{ {shlex.quote(sys.executable)} -m compatrix "$@"; }}; '
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("tables/README.md")]


@pytest.mark.real
@pytest.mark.skipif(
    (machine.subdir(), sys.version_info[:2]) != ("linux-64", (3, 11)),
    reason="the manual's output names linux-64 and Python 3.11",
)
@pytest.mark.parametrize(
    "page",
    [
        "tutorial.md",
        "repro.md",
        pytest.param("how-to.md", marks=pytest.mark.soak),
        pytest.param("answers.md", marks=pytest.mark.soak),
    ],
)
def test_a_page_runs_from_top_to_bottom(real_project, page):
    """A block with `file=NAME` is written out, and `...` stands for the rest of a line."""
    blocks = re.findall(
        r"(?ms)^```(\w+) ?(\w*)=?(\S*)\n(.*?)^```", (ROOT / "docs" / page).read_text()
    )
    commands = 0
    for language, action, name, body in blocks:
        if action:
            with (real_project.path / name).open("a" if action == "append" else "w") as file:
                file.write(body)
        for step in re.split(r"(?m)^\$ ", body)[1:] if language == "console" else ():
            command, *expected = step.splitlines()
            done = subprocess.run(
                ["bash", "-c", PROGRAM + command],
                cwd=real_project.path,
                env=real_project.environment(),
                capture_output=True,
                text=True,
            )
            assert done.returncode in (0, 1), done.stderr
            assert "Traceback" not in done.stderr
            for line in expected:
                assert line.removeprefix("...").removesuffix("...") in done.stdout, command
            commands += 1
    assert commands >= (1 if page == "repro.md" else 5)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_flag_in_the_manuals_commands_exists(page, capsys):
    text = page.read_text()
    blocks = "".join(re.findall(r"(?ms)^```.*?^```", text))
    lines = re.findall(r"(?m)^(?:\$ )?compatrix .*", blocks)
    lines += re.findall(r"(?m)(?<=`)compatrix [^`\n]*|(?<=^    )compatrix .*", text)
    for command, rest in re.findall(r"compatrix ([a-z]+)([^\n#|&;$]*)", "\n".join(lines)):
        with pytest.raises(SystemExit) as stop:
            main([command, "--help"])
        assert stop.value.code == 0, command
        usage = capsys.readouterr().out
        for flag in re.findall(r"(?<!\S)--[a-z][a-z-]*", rest.partition(" -- ")[0]):
            assert flag in usage, f"{command} {flag}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
