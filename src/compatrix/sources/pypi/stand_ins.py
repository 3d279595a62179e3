"""Wheels with nothing in them, which keep uv from asking any index for a name."""

import io
import zipfile
from pathlib import Path

from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.urls import path_of


def is_stand_in(url: str) -> bool:
    return url.startswith("file:") and path_of(url).parent == cache.root() / "stand-ins"


def empty_wheel(name: str, version: str) -> Path:
    stem = f"{name.replace('-', '_')}-{version}"
    path = cache.folder("stand-ins") / f"{stem}-py3-none-any.whl"
    if not path.exists():
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for file, text in files.items():
                archive.writestr(f"{stem}.dist-info/{file}", text)
        write_atomic(path, data.getvalue())
    return path
