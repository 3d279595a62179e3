"""A small channel on disk that stands where conda-forge would, and matrices to solve on it."""

import hashlib
import io
import json
import sys
import tarfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pytest
import yaml

from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.model.axes import PLATFORMS
from compatrix.model.cell import Cell
from compatrix.model.expand import expand
from compatrix.sources.conda.source import CondaForge
from compatrix.system import machine

PYTHON = f"3.{sys.version_info.minor}"


def distribution(name: str, version: str, requires: Sequence[str]) -> dict[str, str]:
    """The files of a Python package, relative to site-packages."""
    name = name.replace("-", "_")
    info = f"{name}-{version}.dist-info"
    head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        f"{name}.py": f"__version__ = {version!r}\n",
        f"{info}/METADATA": head + "".join(f"Requires-Dist: {text}\n" for text in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return {
        **files,
        f"{info}/RECORD": "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"]),
    }


class Channel:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._records: dict[str, dict[str, object]] = {s: {} for s in (*PLATFORMS, "noarch")}
        for subdir in self._records:
            self._index(subdir)

    def add(
        self,
        name: str,
        version: str,
        depends: Sequence[str] = (),
        *,
        build: str = "0",
        subdir: str = machine.subdir(),
        requires: Sequence[str] = (),
        files: Mapping[str, str | Path] | None = None,
        source: str = "",
        info: Mapping[str, str] | None = None,
        **fields: object,
    ) -> Path:
        """A Python package, unless `files` is given. A Path there makes a link."""
        if files is None:
            inside = distribution(name.removeprefix("py"), version, requires)
            if source:
                inside[f"{name}.py"] = source
            site = f"lib/python{PYTHON}/site-packages"
            files = {f"{site}/{path}": text for path, text in inside.items()}
            depends = [*depends, "python"]
        index = {"name": name, "version": version, "build": build, "subdir": subdir}
        index |= {"build_number": int(build.rpartition("_")[2]), "depends": depends, **fields}
        paths = [
            {"_path": path, "path_type": "softlink", "size_in_bytes": 0}
            if isinstance(text, Path)
            else {
                "_path": path,
                "path_type": "hardlink",
                "sha256": hashlib.sha256(text.encode()).hexdigest(),
                "size_in_bytes": len(text.encode()),
            }
            for path, text in files.items()
        ]
        about = {
            "index.json": json.dumps(index),
            "paths.json": json.dumps({"paths": paths, "paths_version": 1}),
            **(info or {}),
        }
        members = {**files, **{f"info/{path}": text for path, text in about.items()}}
        file = self.folder / subdir / f"{name}-{version}-{build}.tar.bz2"
        with tarfile.open(file, "w:bz2") as archive:
            for path, text in members.items():
                member = tarfile.TarInfo(path)
                if isinstance(text, Path):
                    member.type, member.linkname = tarfile.SYMTYPE, str(text)
                    archive.addfile(member)
                else:
                    member.size = len(text.encode())
                    archive.addfile(member, io.BytesIO(text.encode()))
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
        self._records[subdir][file.name] = {**index, "sha256": sha256, "size": file.stat().st_size}
        self._index(subdir)
        return file

    def _index(self, subdir: str) -> None:
        (self.folder / subdir).mkdir(parents=True, exist_ok=True)
        repodata = {"info": {"subdir": subdir}, "packages": self._records[subdir]}
        (self.folder / subdir / "repodata.json").write_text(json.dumps(repodata))


@pytest.fixture
def new_channel(tmp_path: Path) -> Callable[[str], Channel]:
    return lambda name: Channel(tmp_path / name)


@pytest.fixture
def forge(tmp_path: Path, own_cache: str, monkeypatch: pytest.MonkeyPatch) -> Channel:
    """Its Python is a virtual environment of the one that runs the tests."""
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", (tmp_path / "mirror").as_uri())
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", own_cache)
    monkeypatch.setenv("UV_NO_INDEX", "1")
    channel = Channel(tmp_path / "mirror/conda-forge")
    python = Path(sys.executable).resolve()
    files = {
        "bin/python": python,
        "pyvenv.cfg": f"home = {python.parent}\n",
        f"lib/python{PYTHON}/site-packages/README.txt": "",
    }
    for platform in PLATFORMS:
        channel.add("python", f"{PYTHON}.1", subdir=platform, files=files)
    return channel


@pytest.fixture
def wheel(tmp_path: Path) -> Callable[..., None]:
    """Puts a wheel in the folder `wheels`, for a matrix's `indexes`."""
    (tmp_path / "wheels").mkdir()

    def add(name: str, version: str, *requires: str) -> None:
        path = tmp_path / f"wheels/{name.replace('-', '_')}-{version}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as archive:
            for file, text in distribution(name, version, requires).items():
                archive.writestr(file, text)

    return add


@pytest.fixture
def one_cell(tmp_path: Path) -> Callable[..., tuple[CondaForge, Cell]]:
    """Takes each axis's value, and the matrix's other keys."""

    def make(
        axes: Mapping[str, str], relax: Sequence[str] = (), **keys: object
    ) -> tuple[CondaForge, Cell]:
        values = {name: [value] for name, value in {"source": "conda-forge", **axes}.items()}
        (tmp_path / "matrix.yaml").write_text(yaml.safe_dump({"axes": values, **keys}))
        matrix = load(tmp_path / "matrix.yaml", None, Overrides(relax=relax))
        return CondaForge(matrix), expand(matrix, lambda *_: [])[0]

    return make
