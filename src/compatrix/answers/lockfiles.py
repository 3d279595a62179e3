"""A lock, in the forms that installers read."""

import tomllib

import tomli_w
import yaml

from compatrix.errors import InputError, MachineError
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.pypi.settings import is_flat, settings_of
from compatrix.sources.pypi.uv import fault, run_uv, target_flags
from compatrix.system import cache
from compatrix.system.redact import each_text
from compatrix.system.urls import stored_url, usable_url

FORMATS = ("requirements.txt", "pylock.toml", "environment.yml")


def render(form: str, lock: Lock, matrix: Matrix) -> str:
    # A local project has no hash that an installer could check, so it is installed apart.
    lines = [f"# For Python {lock.python} on {lock.platform}."]
    artifacts = []
    for name, artifact in sorted(lock.by_name.items()):
        if artifact.url.startswith("file:"):
            lines.append(f"# Then install {name} from its folder.")
        else:
            artifacts.append(artifact)
    if lock.relaxed or lock.patches != lock.tightened:
        lines.append("# It goes against declared pins, so install it with --no-deps.")
    if form == "environment.yml":
        body = _environment(lock, artifacts, matrix)
    elif any(artifact.origin == "conda" for artifact in artifacts):
        raise InputError(f"{form} cannot hold conda packages; use --format environment.yml")
    elif form == "pylock.toml":
        body = _pylock(lock, artifacts, matrix)
    else:
        body = "\n".join([*_indexes(matrix), *map(_hashed, artifacts), ""])
    return "\n".join([*lines, body])


def _indexes(matrix: Matrix) -> list[str]:
    lines = []
    for place in matrix.indexes:
        flag = "-f" if is_flat(place) else "--extra-index-url"
        lines.append(f"{flag} {stored_url(place)}")
    return lines


def _pinned(artifact: Artifact) -> str:
    return artifact.name + (f" @ {artifact.url}" if artifact.url else f"=={artifact.version}")


def _hashed(artifact: Artifact) -> str:
    hashes = []
    for one in artifact.hashes:
        if one.startswith("sha256:"):
            hashes.append(f"--hash={one}")
    return " \\\n    ".join([_pinned(artifact), *hashes])


def _environment(lock: Lock, artifacts: list[Artifact], matrix: Matrix) -> str:
    conda, wheels = [], []
    for artifact in artifacts:
        if artifact.origin == "conda":
            conda.append(
                f"{artifact.record['package']['name']}={artifact.version}={artifact.build}"
            )
        else:
            wheels.append(_pinned(artifact))
    dependencies: list[object] = [*conda] or [f"python={lock.python}"]
    if wheels:
        if not (conda and "pip" in lock.by_name):
            dependencies.append("pip")
        dependencies.append({"pip": [*_indexes(matrix), *wheels]})
    channels = [*map(stored_url, matrix.channels), *matrix.environment.conda.channels]
    if "nodefaults" not in channels:
        channels.append("conda-forge")
    return yaml.safe_dump({"channels": list(dict.fromkeys(channels)), "dependencies": dependencies})


def _pylock(lock: Lock, artifacts: list[Artifact], matrix: Matrix) -> str:
    """uv knows where each file is. Only the files that the lock holds are kept."""
    settings = settings_of(matrix)
    arguments = ["pip", "compile", "requirements.in", "--output-file", "pylock.toml", "--no-deps"]
    arguments += target_flags(lock.platform, lock.python)
    with cache.in_use(), cache.scratch() as folder:
        (folder / "requirements.in").write_text(
            "\n".join(usable_url(_pinned(artifact)) for artifact in artifacts)
        )
        finished = run_uv(settings, arguments, folder)
        if finished.code:
            raise fault(finished)
        data = tomllib.loads((folder / "pylock.toml").read_text())
        for package in data.setdefault("packages", []):
            for file in package.get("wheels", ()):
                if "path" in file:
                    file["path"] = str((folder / file["path"]).resolve())
    for package in data["packages"]:
        if "wheels" not in package:
            continue
        locked = lock.by_name[package_name(package["name"])].hashes
        package.pop("sdist", None)
        listed, package["wheels"] = package["wheels"], []
        for wheel in listed:
            sha256 = wheel.get("hashes", {}).get("sha256")
            if not sha256 or f"sha256:{sha256}" in locked:
                package["wheels"].append(wheel)
        if not package["wheels"]:
            raise MachineError(f"the index no longer has the tested files of {package['name']}")
    data |= {"created-by": "compatrix", "requires-python": f"=={lock.python}.*"}
    return tomli_w.dumps(each_text(stored_url, data))
