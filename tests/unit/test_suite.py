"""docs/suite.md and tests/data/regressions.yaml say what smoke/ holds."""

import re
from collections import Counter

import yaml
from support import ROOT

from compatrix.config.cases import builtin_cases
from compatrix.routes import registry

PAGE = (ROOT / "docs/suite.md").read_text(encoding="utf-8")


def test_each_case_says_in_one_sentence_what_it_checks():
    for case in builtin_cases():
        assert case.docstring().partition("\n")[0].endswith("."), case.name


def test_the_page_counts_the_cases_and_names_every_tag():
    cases = builtin_cases()
    assert f"holds {len(cases)} cases" in PAGE
    counts = Counter()
    for case in cases:
        counts.update(case.header.tags)
    section = PAGE.partition("## Tags")[2].partition("\n## ")[0]
    assert set(re.findall(r"`([a-z-]+)`", section)) == set(counts)
    for tag, count in re.findall(r"(?m)^\| `([a-z-]+)` \| (\d+) \|", section):
        assert counts[tag] == int(count), tag


def test_each_regression_has_recorded_runs_on_a_route_of_its_kind():
    recorded = yaml.safe_load((ROOT / "tests/data/regressions.yaml").read_text())
    cases = [case for case in builtin_cases() if "regression" in case.header.tags]
    assert sorted(recorded) == sorted(case.name for case in cases)
    for case in cases:
        assert recorded[case.name]["route"] in [one.name for one in registry.of_kind(case.kind)]
