"""The manual's commands work as written, and print what it says.

Every `console` block is run. A `text` block holds the output of a run that is too large for that,
and its command is only parsed, like those in `sh` blocks.
"""

import functools
import io
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stdout, suppress

import pytest
from manual import blocks, command_lines, is_accepted
from support import ROOT

from compatrix.cli.main import main
from compatrix.system import machine

PYTHON = shlex.quote(sys.executable)
PROGRAMS = f'python() {{ {PYTHON} "$@"; }}; compatrix() {{ python -m compatrix "$@"; }}; '
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("tables/**/README.md"))]
#: The other pages with examples run in the soak.
EVERY_TIME = {"tutorial", "repro", "commands", "matrix", "pipelines", "routes", "secrets", "suite"}


def page_name(page):
    return str(page.relative_to(ROOT))


def pages_with_examples():
    for page in MANUAL:
        if "```console" in page.read_text():
            marks = () if page.stem in EVERY_TIME else pytest.mark.soak
            yield pytest.param(page, marks=marks, id=page.name)


def assert_shown_in_order(expected, output):
    """Three dots stand for any text."""
    rest = output
    for line in expected:
        for part in line.split("..."):
            assert part.strip() in rest, f"{line!r} is missing or out of order in:\n{output}"
            rest = rest[rest.index(part.strip()) + len(part.strip()) :]


@pytest.mark.real
@pytest.mark.skipif(
    (machine.subdir(), sys.version_info[:2]) != ("linux-64", (3, 11)),
    reason="the manual's output names linux-64 and Python 3.11",
)
@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_a_page_runs_from_top_to_bottom(real_project, page):
    """A block with `file=NAME` is written out first."""
    shown = []
    for block in blocks(page.read_text()):
        if block.action:
            mode = {"file": "w", "append": "a"}[block.action]
            with (real_project.path / block.name).open(mode) as file:
                file.write(block.body)
        if block.language != "console":
            continue
        for step in re.split(r"(?m)^\$ ", block.body)[1:]:
            command, *expected = step.splitlines()
            done = subprocess.run(
                ["bash", "-c", PROGRAMS + command],
                cwd=real_project.path,
                env=real_project.environment(),
                capture_output=True,
                text=True,
            )
            assert done.returncode in (0, 1), done.stderr
            assert "Traceback" not in done.stderr
            assert_shown_in_order(expected, done.stdout)
            shown += expected
    assert shown


@pytest.mark.parametrize("page", MANUAL, ids=page_name)
def test_the_parser_takes_every_command_line(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks(page.read_text()):
        for words in command_lines(block.body):
            assert words == ["--help"] or is_accepted(words), words


@functools.cache
def help_of(command):
    with redirect_stdout(io.StringIO()) as text, suppress(SystemExit):
        main([command, "--help"])
    return text.getvalue()


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_the_commands_and_flags_in_sentences_exist(page):
    for command, rest in re.findall(r"`compatrix ([a-z]+)([^`|]*)", page.read_text()):
        assert help_of(command), command
        for flag in re.findall(r"(?<!\S)--[a-z][a-z-]*", rest.partition(" -- ")[0]):
            assert flag in help_of(command), f"{command} {flag}"


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_readme_counts_the_findings_of_the_atlas():
    found = (ROOT / "tables/atlas/findings.md").read_text().count("](reproducers/")
    assert f"[{found} wrong results" in (ROOT / "README.md").read_text()
