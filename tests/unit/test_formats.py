"""Every store, JSONL file and site that any version wrote opens whole."""

import json
import shutil
from dataclasses import replace

import jsonschema
import pytest
from support import ROOT

from compatrix.envs import locks
from compatrix.model.origin import Origin
from compatrix.publish.site import folder, history_file
from compatrix.publish.site.build import publish
from compatrix.publish.site.schema import row_schema
from compatrix.results import jsonl, store
from compatrix.results.building import repeat_command
from compatrix.results.database import Database

FORMATS = ROOT / "tests/data/formats"


def in_order(rows):
    return sorted(rows, key=lambda row: row.key)


@pytest.mark.parametrize("version", range(1, store.FORMAT + 1))
def test_a_store_and_its_jsonl_keep_every_field(version, tmp_path):
    out = shutil.copytree(FORMATS / f"store-{version}", tmp_path / "out")
    written = [json.loads(line) for line in (out / "rows.jsonl").read_text().splitlines()]
    rows = list(jsonl.read_rows(out / "rows.jsonl"))
    for line, values, row in zip(jsonl.lines(rows), written, rows, strict=True):
        assert json.loads(line).items() >= values.items()
        jsonschema.validate(json.loads(line), row_schema())
        assert repeat_command(row) == row.command

    before = (out / store.FILE).read_bytes()
    assert in_order(jsonl.read_rows(out)) == in_order(rows)
    assert (out / store.FILE).read_bytes() == before

    experiment = replace(rows[0], origin=Origin(packages=("another",)))
    with store.Store(out) as upgraded:
        upgraded.add([*rows, experiment])
        assert in_order(upgraded.rows()) == in_order([*rows, experiment])


def test_a_rerun_replaces_the_variants_of_a_second_format_store(tmp_path):
    out = shutil.copytree(FORMATS / "variants-in-store-2", tmp_path / "out")
    with store.Store(out) as upgraded:
        rows = list(upgraded.rows())
        assert {row.variant.setup for row in rows} == {"--with 'dep<2'"}
        assert {row.variant.command for row in rows} == {"", "python -c pass"}
        upgraded.add(rows)
        assert list(upgraded.rows()) == rows


@pytest.mark.parametrize("version", range(1, folder.FORMAT + 1))
def test_a_site_keeps_its_history(version, tmp_path):
    site = shutil.copytree(FORMATS / f"site-{version}", tmp_path / "site")
    with Database() as db:
        earlier = history_file.read(folder.Folder(site), db)
        rows = list(jsonl.read_rows(earlier.rows))
    passed = next(row for row in rows if row.outcome == "pass" and row.case)
    history = publish(
        [replace(row, outcome="fail") if row is passed else row for row in rows], site
    )
    assert history.publications[1:] == earlier.history.publications
    assert history.publications[0].counts == {"regression": 1}


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*/locks/*.json")), ids=lambda p: p.parts[-3])
def test_a_lock_keeps_every_field(path, tmp_path):
    locks.write_lock_file(tmp_path / "again.json", locks.read_lock_file(path))
    written = json.loads(path.read_text())["base"]
    again = json.loads((tmp_path / "again.json").read_text())["base"]
    assert again.get("refused") == written.get("refused")
    assert again.get("lock", {}).items() >= written.get("lock", {}).items()


def test_each_format_of_a_lock_has_a_sample():
    found = {json.loads(path.read_text())["schema"] for path in FORMATS.glob("*/locks/*.json")}
    assert found == set(range(1, locks.FORMAT + 1))


@pytest.mark.parametrize("out", [".compatrix", ".compatrix/upgrade", "results"])
def test_git_ignores_the_default_folder_and_no_other(out, tmp_path):
    with store.Store(tmp_path / out):
        ignored = [file.parent.name for file in tmp_path.rglob(".gitignore")]
    assert ignored == ([] if out == "results" else [".compatrix"])
