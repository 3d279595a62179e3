"""The cause of a failed build, on the logs of builds that really failed."""

import json
import lzma
import re

import pytest

from compatrix.recipes.causes import find_cause

from .broken_recipes import BROKEN, LOGS, fail


def log_of(name):
    return lzma.decompress((LOGS / f"{name}.log.xz").read_bytes()).decode()


def check(cause, broken):
    assert (cause.phase, cause.machine) == (broken.phase, broken.machine), cause
    assert re.search(broken.line, cause.line), cause
    assert re.search(broken.hint, cause.hint), cause


@pytest.mark.parametrize("name", BROKEN)
def test_a_log_gives_the_line_that_broke_the_build(name):
    check(find_cause(log_of(name)), BROKEN[name])


def test_the_error_is_found_among_megabytes_of_coloured_warnings():
    log = log_of("compile")
    before, _, after = log.partition("sied")
    assert min(len(before), len(after)) > 2**20 and "\x1b[" in log
    assert find_cause(log).line.startswith("bad.cpp:2:")


def test_a_warning_is_not_the_cause_even_when_no_error_is_left():
    lines = [line for line in log_of("compile").split("\n") if "sied" not in line]
    assert "deprecated" not in find_cause("\n".join(lines)).line


def test_a_log_saved_from_a_ci_service_reads_the_same(project):
    stamped = (f"2025-06-01T12:00:00.1234567Z {line}\r\n" for line in log_of("link").split("\n"))
    (project.path / "job.txt").write_bytes("".join(stamped).encode() + b"\xff")
    cause = json.loads(project.cli("build", "--log", "job.txt", "--json").stdout)
    assert cause["phase"] == "link" and cause["line"] == find_cause(log_of("link")).line


@pytest.mark.real
@pytest.mark.soak
@pytest.mark.parametrize("name", BROKEN)
def test_todays_tools_still_word_it_so(name, tmp_path, real_cache, monkeypatch):
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", real_cache)
    check(fail(BROKEN[name], tmp_path).cause, BROKEN[name])
