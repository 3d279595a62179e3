"""A marked secret in every place that takes one is in nothing that is written or printed."""

import json
import shlex
import sqlite3
import subprocess
import sys
import zipfile
from urllib.parse import quote

import pytest
from leaks import basic, leak_in, leaks_under, secret
from projects import write_source
from support import Index

from compatrix.cli import catalog
from compatrix.system.urls import usable_url

ODD = "@/:# '\""
#: What the private index accepts, by the place in which the user gives it.
PASSWORDS = {
    "indexes": secret("indexes", ODD),
    "packages": secret("packages", ODD),
    "with": secret("with", ODD),
    "header": secret("header", ODD),
    "default": secret("default", ODD),
    "named": secret("named", ODD),
    "written": secret("written"),
}
MATRIX = """
    axes: {lib: [1.0, 2.0]}
    indexes: ["http://ci:${INDEXES}@HOST/simple"]
    packages: ["extra @ http://ci:${PACKAGES}@HOST/files/extra-1.0-py3-none-any.whl"]
    env:
      HF_TOKEN: "${HUB}"
      UNNAMED: "${UNNAMED}"
      DB_PASSWORD: LITERAL
      DATABASE: "postgresql://app:${DATABASE}@db.example.org/app"
      DEVICE: cpu
    cases: [tell.py, many.py]
"""
TELL = """
    # /// script
    # dependencies = ["needed @ http://ci:${HEADER}@HOST/files/needed-1.0-py3-none-any.whl"]
    # ///
    import base64, os, urllib.parse, lib
    values = [os.environ[name] for name in ("HF_TOKEN", "UNNAMED", "DB_PASSWORD", "DATABASE")]
    print("precision 1 on the cpu, in ci", os.environ)
    for value in values:
        print(value, urllib.parse.quote(value), base64.b64encode(b"ci:" + value.encode()))
    if lib.VERSION == "2.0":
        print(values[0] * 60_000)
        raise OSError("x" * 480 + values[0])
"""
MANY = """
    import os
    def items():
        return {"plain": 1, os.environ["HF_TOKEN"]: 2}
    def check(item):
        import lib
        print(os.environ["HF_TOKEN"] * 3000)
        assert lib.VERSION == "1.0", os.environ["HF_TOKEN"]
"""


class Watched:
    """A project whose every command's output is searched, and at the end every file."""

    def __init__(self, project, index):
        self.project, self.index = project, index
        self.host = index.url.split("/")[2]
        self.own, self.commands = set(), set()

    def write(self, name, text):
        self.own.add(self.project.write(name, text.replace("HOST", self.host)))

    def url(self, login, name):
        return f"{name} @ http://{login}@{self.host}/files/{name}-1.0-py3-none-any.whl"

    def __call__(self, *words, status=0, env=None):
        self.commands.add(words[0])
        done = self.project.cli(words[0], "-v", *words[1:], status=status, env=env)
        assert not leak_in((done.stdout + done.stderr).encode()), words
        return done

    def leaks(self):
        found = leaks_under(self.project.path, self.own)
        return found | leaks_under(self.project.path.parent / "cache")


@pytest.fixture
def private(project, index, tmp_path):
    # What the checks compile is searched too.
    (tmp_path / "cache/compatrix-1/bytecode").unlink()
    for name in ("extra", "needed", "given", "lib"):
        index.add(name, "1.0")
    index.add("lib", "2.0")
    accepted = [basic("ci", password) for password in PASSWORDS.values()]
    index.fault = lambda r: r.headers["Authorization"] not in accepted and r.answer(401)
    watched = Watched(project, index)
    default = quote(PASSWORDS["default"], safe="")
    project.variables |= {
        "UV_DEFAULT_INDEX": f"http://ci:{default}@{watched.host}/simple",
        "UV_INDEX": f"named={index.url}/",
        "UV_INDEX_NAMED_USERNAME": "ci",
        "UV_INDEX_NAMED_PASSWORD": PASSWORDS["named"],
        "PIP_INDEX_URL": f"http://ci:{secret('pip')}@{watched.host}/simple",
        "ALL_PROXY": f"http://ci:{secret('proxy')}@{watched.host}",
        "HUB": secret("hub", ODD),
        "UNNAMED": secret("unnamed"),
        "DATABASE": secret("database", ODD),
    }
    for place in ("indexes", "packages", "with", "header"):
        project.variables[place.upper()] = PASSWORDS[place]
    watched.write("matrix.yaml", MATRIX.replace("LITERAL", secret("literal")))
    watched.write("tell.py", TELL)
    watched.write("many.py", MANY)
    return watched


def test_no_command_writes_or_prints_a_secret(private):
    run, folder = private, private.project.path
    given = ("--with", run.url("ci:${WITH}", "given"))
    rows = json.loads(run("run", "--json", *given, status=1).stdout)
    outcomes = {(row["axes"]["lib"], row["case"]): row["outcome"] for row in rows}
    for version, outcome in (("1.0", "pass"), ("2.0", "fail")):
        assert outcomes[version, None] == "pass"
        assert outcomes[version, "tell"] == outcomes[version, "many::${HUB}"] == outcome
    (failure,) = (row for row in rows if (row["case"], row["outcome"]) == ("tell", "fail"))
    assert "precision 1 on the cpu, in ci" in failure["log"]
    assert {"given", "extra", "needed"} <= failure["packages"].keys()

    # What was written still works, in a new cache and with a new password.
    assert "ci:${WITH}@" in failure["command"]
    other = {"COMPATRIX_CACHE_DIR": str(folder / "cache"), "WITH": PASSWORDS["written"]}
    again = run(*shlex.split(failure["command"])[1:], "--json", status=1, env=other)
    assert [row["cause"] for row in json.loads(again.stdout) if row["case"]] == [failure["cause"]]

    for form in ("table", "markdown", "csv", "junit", "jsonl"):
        exported = run("results", "--history", "--format", form).stdout
    (folder / "rows.jsonl").write_text(exported)
    run("show", "tell", "--only", "lib=2.0")
    run("list")
    run("merge", "rows.jsonl", "--out", "merged", status=1)
    run("diff", "rows.jsonl", "merged", "--json")
    run("publish", "site", "--sources")
    run("ci", "github", "--install", "./compatrix")
    run("doctor", "--python", sys.executable)
    run("bisect", "lib", "many.py", "--good", "1.0", "--bad", "2.0")
    run("pin", "lib", "many.py")
    run("explain", "tell.py", "--only", "lib=2.0", status=2)
    for name in ("picked.txt", "pylock.toml", "picked.yml"):
        run("pick", "many.py", "-o", name)
        assert "ci:${PACKAGES}@" in (folder / name).read_text()
    for version in ("1.0", "2.0"):
        run.write(f"{version}.txt", f"lib=={version}\n" + run.url("ci:${WITH}", "given"))
    run("compare", "many.py", "--old", "1.0.txt", "--new", "2.0.txt", "--format=markdown", status=1)
    run("blame", "many.py", "--good", "1.0.txt", "--bad", "2.0.txt", "--json")
    run("upgrade", "many.py", "--old", "1.0.txt", "--json")
    python = run("env", "--only", "lib=2.0").stdout.strip()

    run("bundle", "-o", "bundle.pyz")
    variables = run.project.environment() | {"DB_PASSWORD": secret("literal")}
    done = subprocess.run([python, "bundle.pyz"], cwd=folder, env=variables, capture_output=True)
    assert b'"case": "many::${HUB}"' in done.stdout, done.stderr
    assert not leak_in(done.stdout + done.stderr)

    write_source(folder / "app", "app", "1.0", "project", ["lib>=1.0"])
    run("bounds", "app", "-m", "matrix.yaml", "--case", "many", status=1)
    sides = ("--old", "1.0", "--new", "2.0")
    swept = run("downstream", "lib", *sides, "--dependent", "./app", "--yes", "--json", "-v").stdout
    assert [one["status"] for one in json.loads(swept)["dependents"]] == ["same"]
    run(
        "run",
        "many.py",
        "--only",
        "lib=1.0",
        "--with",
        run.url(f"ci:{PASSWORDS['written']}", "given"),
    )
    run.write("app/requirements.txt", run.url("ci:${WITH}", "given"))
    run("init", "-m", "app/matrix.yaml")
    run.write("report.md", "lib==2.0 fails:\n```python\nimport lib\nassert 0\n```\n")
    run("repro", "report.md")
    # These need conda's tools, and `explain` a model, so only their refusals are seen here.
    for command in ("build", "feedstock"):
        run(command, f"http://ci:{secret('recipe', ODD)}@{run.host}/recipe", status=2)
    assert run.leaks() == {}
    run("clean")
    assert run.commands == set(catalog.summaries())


@pytest.mark.parametrize("fault", ["401", "500", "login page", "bad file", "hang up"])
def test_a_fault_of_the_index_shows_no_secret(private, fault):
    def answer(request):
        echo = f"<html>{request.headers}</html>".encode()
        if fault == "hang up":
            return True
        if fault == "bad file":
            return "/files/" in request.path and request.answer(200, echo)
        return request.answer(200 if fault == "login page" else int(fault), echo, "text/html")

    private.index.fault = answer
    given = private.url(f"ci:{PASSWORDS['written']}", "given")
    private("run", "--json", "--only", "lib=1.0", "--with", given, status=3)
    private("pin", "lib", status=None)
    assert private.leaks() == {}


def test_a_build_that_prints_its_variables_shows_no_secret(private):
    private.project.write_local_project("app", "")
    private.write("app/backend.py", "import os\nraise OSError(dict(os.environ))")
    given = ("--with", "./app", "--with", private.url("ci:${WITH}", "given"))
    rows = json.loads(private("run", "--json", *given, status=1).stdout)
    assert any("UV_INDEX_NAMED_PASSWORD" in row["log"] for row in rows)
    assert private.leaks() == {}


def test_a_proxy_gets_its_login_and_nothing_else_does(private):
    proxy = Index()
    seen = []
    proxy.fault = lambda r: seen.append(r.headers["Proxy-Authorization"]) or r.answer(407)
    address = f"http://ci:{quote(secret('proxy', ODD), safe='')}@{proxy.url.split('/')[2]}"
    variables = {"http_proxy": address, "HTTP_PROXY": address, "NO_PROXY": "", "no_proxy": ""}
    try:
        private("run", "--json", status=3, env=variables)
    finally:
        proxy.stop()
    assert basic("ci", secret("proxy", ODD)) in seen
    assert private.leaks() == {}


def test_bad_input_is_quoted_without_its_secret(private):
    url = f"http://ci:{secret('bad', ODD)}@{private.host}/x"
    private("run", "--with", f"not a name @ {url}", status=2)
    private("run", f"--unknown={url}", status=2)
    header = f"# /// script\n# [tool.compatrix]\n# options.at = [{json.dumps(url)}]\n# ///\n"
    private.write("option.py", header + "def check(at): 0")
    assert "cannot hold a secret" in private("run", "option.py", status=2).stderr


def test_a_traceback_shows_no_secret(private):
    code = (
        "import os, compatrix.cli.main as cli\n"
        "cli._run = lambda *_: int(os.environ['HUB'])\n"
        "cli.main(['list'])"
    )
    variables, folder = private.project.environment(), private.project.path
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=variables, capture_output=True
    )
    assert b"Traceback" in done.stderr and b"${HUB}" in done.stderr
    assert not leak_in(done.stderr)


def test_a_failure_stays_current_though_its_command_is_masked(private):
    url = f"http://ci:{secret('word')}@{private.host}/x"
    private("run", "--only", "lib=1.0", "--", "python", "-c", "exit(1)", url, status=1)
    row = private.project.stored().one(case="python")
    assert (row["outcome"], row["out_of_date"]) == ("fail", None)
    assert private.leaks() == {}


def test_a_bundle_masks_a_header_and_refuses_code_with_a_secret(private):
    private.write("tell.py", TELL.replace("${HEADER}", PASSWORDS["written"]))
    private("bundle", "-o", "bundle.pyz")
    with zipfile.ZipFile(private.project.path / "bundle.pyz") as archive:
        variables = json.loads(archive.read("bundle.json"))["env"]
    assert (variables["DB_PASSWORD"], variables["DEVICE"]) == ("${DB_PASSWORD}", "cpu")
    private.write("tell.py", f"print({secret('literal')!r})")
    assert "tell.py: holds a secret" in private("bundle", status=2).stderr
    assert private.leaks() == {}


def test_rows_stored_earlier_are_masked_on_the_way_out(private):
    private("run", "many.py", "--only", "lib=2.0", status=1)
    store = private.project.path / ".compatrix/results.sqlite"
    old = f"{secret('hub', ODD)} {secret('literal')} {private.url('ci:' + secret('old', ODD), 'x')}"
    db = sqlite3.connect(store)
    secrets = {"cause": old, "reuse": old}
    secrets["command"] = "run --with " + shlex.quote(private.url("ci:" + secret("older"), "x"))
    db.execute("UPDATE rows SET body = ?, log = ?", (json.dumps(secrets).encode(), old))
    for number, data in db.execute("SELECT id, data FROM kinds").fetchall():
        values = json.loads(data) | {"link": old}
        db.execute("UPDATE kinds SET data = ? WHERE id = ?", (json.dumps(values).encode(), number))
    db.commit()
    db.close()
    private.write("old.jsonl", json.dumps(values | secrets | {"cell": "c", "log": old}))
    private.own.add(store)
    for form in ("table", "markdown", "csv", "junit", "jsonl"):
        private("results", "--format", form, "old.jsonl")
        exported = private("results", "--format", form).stdout
    assert "${HUB} ${DB_PASSWORD} x @ http://****@" in exported
    private("show", "many::plain")
    private("merge", "old.jsonl", ".compatrix", "--out", "merged", status=None)
    private("publish", "site")
    assert private.leaks() == {}


def test_a_variable_that_an_index_names_is_not_filled_in(open_cell, index, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", secret("hub"))
    index.add("lib", "1.0")
    for _, entry, _ in index.files.values():
        entry["url"] = "/${HF_TOKEN}" + entry["url"]
    listed = open_cell({})[0].index
    (file,) = listed.files("lib")
    listed.client.get(usable_url(file.url), missing_ok=True)
    assert not leak_in(" ".join(index.requests).encode())
