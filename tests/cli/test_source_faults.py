"""A fault of an index is never a finding, and a source that has changed is never a stale lock.

These call the source itself, with the real uv, so that each costs a solve and no more.
"""

import base64
import hashlib
import io
import os
import subprocess
import tarfile

import pytest
from support import Index, wheel
from uv import find_uv_bin

from compatrix.errors import InputError, MachineError
from compatrix.sources.protocol import Refused

LOGIN = (200, b"<a href=/in>Sign in</a>", "text/html")
BACKEND = """
import urllib.request
def build_wheel(folder, *_, **__):
    with open(folder + "/{name}", "wb") as file:
        file.write(urllib.request.urlopen("{url}").read())
    return "{name}"
"""


def on(path, *answer):
    """A fault for `Index.fault`."""
    return lambda request: path in request.path and request.answer(*answer)


def solved(open_cell, axes, **keys):
    source, cell = open_cell(axes, **keys)
    return source.solve(cell).versions


@pytest.mark.parametrize("answer", [LOGIN, (200, b"", "text/html"), (403,)])
@pytest.mark.parametrize("value", ["2.0.0", "auto"])
def test_a_bad_page_for_a_dependency_is_neither_a_finding_nor_stepped_past(
    open_cell, index, answer, value
):
    index.add("top", "1.0.0")
    index.add("top", "2.0.0", ["low"])
    index.add("low", "1.0.0")
    index.fault = on("/simple/low", *answer)
    with pytest.raises(MachineError):
        solved(open_cell, {"top": value})
    index.fault = None
    assert solved(open_cell, {"top": value}) == {"top": "2.0.0", "low": "1.0.0"}


def test_a_page_that_fails_only_for_uv_is_no_finding(open_cell, index):
    index.add("top", "1.0.0", ["low"])
    index.add("low", "1.0.0")
    login = on("/simple/low", *LOGIN)
    index.fault = lambda request: request.headers["User-Agent"].startswith("uv") and login(request)
    with pytest.raises(MachineError, match="did not when uv asked"):
        solved(open_cell, {"top": "1.0.0"})


def test_a_dependency_that_is_really_absent_is_unavailable(open_cell, index):
    index.add("top", "1.0.0", ["low"])
    with pytest.raises(Refused) as raised:
        solved(open_cell, {"top": "1.0.0"})
    assert raised.value.outcome == "unavailable"


@pytest.mark.parametrize("value", ["latest", "auto"])
def test_a_damaged_newest_wheel_is_not_stepped_past(open_cell, index, value):
    index.add("lib", "1.0.0")
    index.add("lib", "2.0.0")
    index.fault = on("lib-2.0.0", *LOGIN)
    source, cell = open_cell({"lib": value})
    with pytest.raises(MachineError, match=r"lib==2\.0\.0"):
        source.solve(cell)


@pytest.fixture
def sdist(index):
    """Only a source distribution, whose build needs a back end and downloads a file."""
    name, data = wheel("built", "1.0.0")
    index.files[name] = ("unlisted", {}, data)
    url = index.url.replace("simple", f"files/{name}")
    index.add("backend", "1.0.0", files={"backend.py": BACKEND.format(name=name, url=url)})
    text = b"[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n"
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        member = tarfile.TarInfo("built-1.0.0/pyproject.toml")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
    file, data = "built-1.0.0.tar.gz", stream.getvalue()
    hashes = {"sha256": hashlib.sha256(data).hexdigest()}
    index.files[file] = (
        "built",
        {"filename": file, "url": f"/files/{file}", "hashes": hashes},
        data,
    )


@pytest.mark.parametrize(
    "fault",
    [
        on("/simple/backend", 500),
        on("/simple/backend", *LOGIN),
        on("/files/backend", 200, b"PK"),
        on("built-1.0.0-py3", 503),
        lambda request: "built-1.0.0-py3" in request.path,
    ],
)
def test_a_network_fault_inside_a_source_build(open_cell, index, sdist, fault):
    index.fault = fault
    with pytest.raises(MachineError):
        solved(open_cell, {"built": "1.0.0"})
    index.fault = None
    assert solved(open_cell, {"built": "1.0.0"}) == {"built": "1.0.0"}


def test_a_build_that_survives_a_failed_download_and_then_breaks_is_a_finding(
    open_cell, index, sdist
):
    code = "print('HTTP Error 503: going on without it')\nraise ValueError('no such option')"
    index.add("backend", "2.0.0", files={"backend.py": code})
    with pytest.raises(Refused, match="ValueError: no such option"):
        solved(open_cell, {"built": "1.0.0"})


def test_a_package_that_no_index_has_is_bad_input(open_cell, index, project):
    index.add("lib", "1.0.0")
    with pytest.raises(InputError, match=r"`packages`.*'nunpy'; did you mean 'numpy'"):
        solved(open_cell, {}, packages=["lib", "nunpy>=1"])
    project.write("case.py", '# /// script\n# dependencies = ["sklearn"]\n# ///\n')
    source, cell = open_cell({}, cases=["case.py"])
    with pytest.raises(InputError, match=r"the case case: .*did you mean 'scikit-learn'"):
        source.extend(cell, source.solve(cell), ["sklearn"])
    with pytest.raises(Refused):
        solved(open_cell, {}, packages=["lib>=2"])


def test_a_wheel_that_is_rebuilt_in_a_folder_is_tested_again(project):
    project.write("case.py", "import lib\nassert lib.GOOD")
    project.write("matrix.yaml", "axes: {lib: 1.0.0}\nindexes: [wheels]\ncases: [case.py]")
    for good, outcome in ((1, "pass"), (0, "fail")):
        name, data = wheel("lib", "1.0.0", files={"lib.py": f"GOOD = {good}"})
        project.write(f"wheels/{name}", "").write_bytes(data)
        assert project.run(status=None).one(case="case")["outcome"] == outcome


def test_a_wheel_that_changes_behind_its_url_is_locked_and_installed_anew(
    open_cell, index, tmp_path
):
    def long_lived(request):
        status, body = index.page(request.path)
        request.send_response(status)
        request.send_header("Cache-Control", "max-age=3600")
        request.send_header("Content-Length", str(len(body)))
        request.end_headers()
        return request.command == "HEAD" or request.wfile.write(body)

    index.fault = long_lived
    packages = ["lib @ " + index.url.replace("simple", "files/lib-1.0.0-py3-none-any.whl")]
    keys = []
    for word in ("old", "new"):
        index.add("lib", "1.0.0", files={"lib.py": word})
        source, cell = open_cell({}, packages=packages)
        keys.append(source.settings(cell))
        source.install(source.solve(cell), tmp_path / word)
        assert next(tmp_path.glob(f"{word}/lib/*/site-packages/lib.py")).read_text() == word
    assert keys[0] != keys[1] == open_cell({}, packages=packages)[0].settings(cell)
    index.fault = on("/files/", 503)
    source, cell = open_cell({}, packages=packages)
    assert source.settings(cell) not in keys
    with pytest.raises(MachineError):
        source.solve(cell)


def test_a_branch_that_moves_changes_the_key_and_a_commit_does_not(open_cell, tmp_path):
    def git(*arguments):
        identity = ("-c", "user.name=a", "-c", "user.email=a@example.invalid")
        command = ["git", "-C", tmp_path / "repo", *identity, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def key(ref):
        source, cell = open_cell({}, packages=[f"lib @ git+{(tmp_path / 'repo').as_uri()}{ref}"])
        return source.settings(cell)

    if not any(os.path.exists(f"{folder}/git") for folder in os.get_exec_path()):
        pytest.skip("git is not installed")
    (tmp_path / "repo").mkdir()
    git("init", "--initial-branch=work")
    git("commit", "--allow-empty", "-m", "one")
    refs = ("", "@work", "@" + git("rev-parse", "HEAD"))
    before = [key(ref) for ref in refs]
    git("commit", "--allow-empty", "-m", "two")
    assert [key(ref) == old for ref, old in zip(refs, before, strict=True)] == [False, False, True]


@pytest.mark.parametrize("axes", [{"low": "1.0.0"}, {"low": "latest"}, {"top": "auto"}])
def test_as_of_on_an_index_without_dates_is_an_error(open_cell, index, axes):
    index.add("low", "1.0.0")
    del index.files["low-1.0.0-py3-none-any.whl"][1]["upload-time"]
    index.add("top", "1.0.0")
    index.add("top", "2.0.0", ["low"])
    with pytest.raises(MachineError, match=r"as-of needs upload dates.*low 1\.0\.0"):
        solved(open_cell, axes, **{"as-of": "2025-01-01"})


def test_a_release_that_an_earlier_index_hides_is_not_called_unavailable(
    open_cell, index, monkeypatch
):
    first = Index()
    first.add("lib", "1.0.0")
    index.add("lib", "2.0.0")
    monkeypatch.setenv("UV_INDEX", first.url)
    try:
        # uv's guard against a private name being taken on a public index stays.
        assert solved(open_cell, {"lib": "auto"}) == {"lib": "1.0.0"}
        with pytest.raises(MachineError, match="UV_INDEX_STRATEGY"):
            solved(open_cell, {"lib": "2.0.0"})
    finally:
        first.stop()


def test_a_flat_index_is_read(open_cell, project, tmp_path, monkeypatch):
    name, data = wheel("lib", "1.0.0")
    folder = project.write(f"flat/{name}", "").parent
    (folder / name).write_bytes(data)
    (tmp_path / "uv.toml").write_text(f"[[index]]\nurl = '{folder}'\nformat = 'flat'\n")
    source, _ = open_cell({})
    assert [str(release.version) for release in source.releases("lib")] == ["1.0.0"]


@pytest.mark.parametrize("store", ["uv", "keyring"])
def test_a_password_is_found_where_uv_finds_it(open_cell, index, project, monkeypatch, store):
    index.add("lib", "1.0.0")
    expected = "Basic " + base64.b64encode(b"me:sesame").decode()
    index.fault = lambda r: r.headers["Authorization"] != expected and r.answer(401)
    monkeypatch.setenv("UV_CREDENTIALS_DIR", str(project.path / "credentials"))
    with pytest.raises(MachineError, match="401"):
        open_cell({})[0].releases("lib")
    if store == "uv":
        login = ["auth", "login", index.url, "--username", "me", "--password", "sesame"]
        subprocess.run([find_uv_bin(), *login], check=True, capture_output=True)
    else:
        project.write("bin/keyring", '#!/bin/sh\n[ "$3" = me ] && echo sesame').chmod(0o755)
        monkeypatch.setenv("PATH", str(project.path / "bin"), prepend=os.pathsep)
        monkeypatch.setenv("UV_KEYRING_PROVIDER", "subprocess")
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url.replace("//", "//me@"))
    assert len(open_cell({})[0].releases("lib")) == 1


@pytest.mark.real
def test_a_module_that_was_deleted_is_not_shipped_from_an_earlier_build(real_project):
    # With no MANIFEST.in, it cannot be built by way of an sdist.
    setup = "from setuptools import setup\nsetup(name='demo', version=open('VERSION').read())"
    real_project.write("setup.py", setup)
    real_project.write("VERSION", "1")
    real_project.write("src/demo/__init__.py", "")
    module = real_project.write("src/demo/part.py", "")
    words = ("--with", ".", "--", "python", "-c", "import demo.part")
    real_project.run(*words)
    module.unlink()
    assert "demo.part" in real_project.run(*words, status=1).one(route="command")["cause"]
    assert not (real_project.path / "build").exists()


@pytest.mark.real
def test_a_file_that_the_build_writes_is_always_there_and_puts_no_row_out_of_date(real_project):
    setup = "from setuptools import setup\nsetup(name='demo', packages=[])"
    real_project.write("setup.py", f"open('_version.py', 'w')\n{setup}")
    for _ in range(2):
        (real_project.path / "_version.py").unlink(missing_ok=True)
        real_project.run("--with", ".", "--", "python", "-c", "import _version")
    exported = real_project.cli("results", "--format", "csv").stdout
    assert "not-run" not in exported
    real_project.write("_version.py", "EDITED = True")
    assert "not-run" in real_project.cli("results", "--format", "csv").stdout
