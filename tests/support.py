"""Small wheels, a package index on loopback, and a project folder in which to run compatrix."""

import base64
import contextlib
import hashlib
import http.server
import io
import json
import os
import subprocess
import sys
import textwrap
import threading
import time
import zipfile
import zlib
from pathlib import Path

import forking
import psutil
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
# Python starts thousands of times, and some machines forbid bytecode.
os.environ["PYTHONDONTWRITEBYTECODE"] = ""
os.environ["PYTHONPYCACHEPREFIX"] = str(ROOT / ".nox/bytecode")
# On a busy machine, the threads of numpy's BLAS wait for each other for a minute.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
_USUAL = {**os.environ, "PYTHONPATH": str(ROOT / "src")}
_BACKEND = """
import shutil
def build_wheel(folder, *_, **__):
    return shutil.copy({wheel!r}, folder).rpartition("/")[2]
"""


def _content(text):
    return text if isinstance(text, bytes) else textwrap.dedent(text)


def wheel(name, version, requires=(), files=None, tag="py3-none-any"):
    """A wheel's file name and bytes. By default it holds a package with a `VERSION`."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    files = {f"{module}/__init__.py": f"VERSION = {version!r}\n"} if files is None else files
    files = {path.replace("INFO/", f"{info}/"): _content(t) for path, t in files.items()}
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files[f"{info}/METADATA"] = "\n".join([*lines, *(f"Requires-Dist: {r}" for r in requires), ""])
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
    record = ""
    for path, text in files.items():
        data = text if isinstance(text, bytes) else text.encode()
        checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        record += f"{path},sha256={checksum.decode()},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n"
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path, (2020, 1, 1, 0, 0, 0)), text)
    return f"{module}-{version}-{tag}.whl", stream.getvalue()


class Index:
    """A PEP 691 index. `fault` may be set to a function that returns True if it answered."""

    def __init__(self):
        self.files = {}
        self.requests = []
        self.fault = None
        index = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                index.requests.append(self.path)
                with contextlib.suppress(ConnectionError):
                    if not (index.fault and index.fault(self)):
                        self.answer(*index.page(self.path))

            do_HEAD = do_GET

            def answer(self, status, body=b"", kind="application/octet-stream", length=None):
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(length or len(body)))
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body)
                return True

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def add(self, name, version, requires=(), files=None, *, date="2024-01-01", **more):
        """Publish a wheel. `tag` is the wheel's, and `yanked` and `size` are the index's."""
        filename, data = wheel(name, version, requires, files, more.get("tag", "py3-none-any"))
        entry = {
            "filename": filename,
            "url": f"/files/{filename}",
            "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
            "upload-time": f"{date}T12:00:00Z",
            "yanked": more.get("yanked", False),
        }
        if "size" in more:
            entry["size"] = more["size"]
        self.files[filename] = (canonicalize_name(name), entry, data)

    def page(self, path):
        name = path.rstrip("/").rpartition("/")[2].replace("%2B", "+")
        if path.startswith("/files/"):
            return (200, self.files[name][2]) if name in self.files else (404,)
        entries = [entry for project, entry, _ in list(self.files.values()) if project == name]
        body = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": entries})
        return (200, body.encode(), "application/vnd.pypi.simple.v1+json") if entries else (404,)

    def downloads(self):
        return [path for path in self.requests if path.startswith("/files/")]

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class Project:
    """A folder in which to write files and run the real command line."""

    source = str(ROOT / "src")

    def __init__(self, path, variables):
        self.path = path
        self.variables = variables
        path.mkdir(parents=True, exist_ok=True)

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return file

    def write_local_project(self, name, code, requires=()):
        """A folder that builds, with no download, into a wheel whose one module holds `code`."""
        filename, data = wheel(name, "1.0", requires, {f"{name}.py": code})
        self.write(f"{name}/{filename}", "").write_bytes(data)
        self.write(f"{name}/backend.py", _BACKEND.format(wheel=filename))
        system = "requires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
        self.write(f"{name}/pyproject.toml", f"[build-system]\n{system}")

    def environment(self):
        return {**os.environ, "PYTHONPATH": self.source, "COLUMNS": "120", **self.variables}

    def start(self, *arguments, env=None, **keywords):
        return subprocess.Popen(
            [sys.executable, "-m", "compatrix", *map(str, arguments)],
            cwd=self.path,
            env={**self.environment(), **(env or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **keywords},
        )

    def cli(self, *arguments, status=0, env=None):
        """Run compatrix, and check its exit status unless `status` is None."""
        words, variables = list(map(str, arguments)), {**self.environment(), **(env or {})}
        done = forking.run(words, self.path, variables, _USUAL)
        if done is None:
            with self.start(*words, env=env) as process:
                stdout, stderr = process.communicate()
            done = subprocess.CompletedProcess(words, process.returncode, stdout, stderr)
        assert status in (None, done.returncode), (
            f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        )
        assert "Traceback (most recent" not in done.stderr, done.stderr
        return done

    def run(self, *arguments, status=0, env=None):
        """The rows of `compatrix run`."""
        return Rows(
            json.loads(self.cli("run", "--json", *arguments, status=status, env=env).stdout)
        )

    def stored(self, *arguments):
        lines = self.cli("results", "--format", "jsonl", *arguments).stdout.splitlines()
        return Rows(map(json.loads, lines))

    def processes(self):
        """Live processes that were started with this project's cache."""
        cache, found = self.variables["COMPATRIX_CACHE_DIR"], []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if any(cache in value for value in process.environ().values()):
                    found.append(process)
        return found

    def settled(self):
        """Whether all of those have gone. After a SIGKILL they take a moment."""
        deadline = time.monotonic() + 20
        while self.processes() and time.monotonic() < deadline:
            time.sleep(0.02)
        return not self.processes()


class Rows(list):
    def where(self, **wanted):
        """Rows with these fields or axis values."""
        return Rows(
            row
            for row in self
            if all({**row["axes"], **row}.get(key) == value for key, value in wanted.items())
        )

    def one(self, **wanted):
        found = self.where(**wanted)
        assert len(found) == 1, f"{len(found)} rows have {wanted}"
        return found[0]

    def verdicts(self):
        return {
            (row["cell"], row["case"], json.dumps(row["options"]), row["route"]): row["outcome"]
            for row in self
        }


def unpacked(content):
    """What a site's data file says, since it is compressed. Any other file stays as it is."""
    start = b'document.currentScript.data="'
    if content.startswith(start):
        return zlib.decompress(base64.b64decode(content[len(start) :]))
    return content
