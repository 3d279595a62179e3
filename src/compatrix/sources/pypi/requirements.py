"""A requirements file, solved by uv as `uv pip install -r` would solve it in its own folder."""

import re
from dataclasses import replace
from pathlib import Path

from compatrix.config.environments import pylock
from compatrix.config.environments.places import index_of
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError
from compatrix.model.environment import Locked
from compatrix.model.names import package_name
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.solver import Problem, failure
from compatrix.sources.pypi.uv import reason, run_uv_as_user, target_flags
from compatrix.system import cache
from compatrix.system.urls import encoded_login

_INCLUDE = re.compile(r"(?m)^(-[rc]|--requirement|--constraint)[=\s]*(?!\w+://)(.+)")
_UNREADABLE = re.compile(
    r"(?m)^error: (Couldn't parse|Unexpected '|Invalid |Expected |Error parsing|Unsupported)"
)
_ANNOTATION = re.compile(r"(?m)^([\w.-]+)==.*\n(?:\s+#.*\n)*?\s+# from (\S+)")


def solve_file(
    spec: EnvironmentSpec, index: Index, platform: str, python: str, *, no_deps: bool = False
) -> list[Locked]:
    """Raises Unsolvable where the file has no solution, and Refused where a build fails."""
    assert spec.root and spec.requirements is not None
    root, settings = spec.root, with_logins_of(spec, index.settings)
    with cache.scratch() as scratch:
        file = spec.requirements
        if isinstance(file, str):
            beside = Path(spec.name).parent.absolute()
            text = _INCLUDE.sub(lambda line: f"{line[1]} {beside / line[2]}", file)
            file = scratch / "requirements.txt"
            file.write_text(text, encoding="utf-8")
        arguments: list[str | Path] = ["pip", "compile", file, "--quiet", "--no-header"]
        arguments += target_flags(platform, python)
        if no_deps:
            arguments.append("--no-deps")

        def compiled(name: str, *flags: str) -> str:
            output: list[str | Path] = ["--output-file", scratch / name, *flags]
            finished = run_uv_as_user(settings, [*arguments, *output], root)
            if finished.code != 0:
                if _UNREADABLE.search(finished.output):
                    raise InputError(f"{spec.name}: uv cannot read it: {reason(finished.output)}")
                raise failure(Problem(index, platform, python), finished)
            return (scratch / name).read_text(encoding="utf-8")

        packages = []
        for one in pylock.parse(compiled("pylock.toml")).packages:
            packages.append(pylock.as_locked(one, scratch))
        # Only this format says which index each came from.
        homes = dict(_ANNOTATION.findall(compiled("indexes.txt", "--emit-index-annotation")))
    homes = {package_name(name): index_of(url, root) for name, url in homes.items()}
    admitted, found = _admitted_hashes(spec), []
    for locked in packages:
        locked = replace(locked, index=homes.get(locked.name, ""))
        found.append(_as_admitted(spec, locked, admitted.get(locked.name, set())))
    return found


def with_logins_of(spec: EnvironmentSpec, settings: Settings) -> Settings:
    """uv puts a variable's value into a URL as it is, so those of logins are encoded first."""
    variables = dict(settings.variables)
    for name in spec.logins & variables.keys():
        variables[name] = encoded_login(variables[name])
    return replace(settings, variables=variables)


def _admitted_hashes(spec: EnvironmentSpec) -> dict[str, set[str]]:
    admitted: dict[str, set[str]] = {}
    for package in spec.packages:
        for checksum in package.hashes:
            if checksum.startswith("sha256:"):
                admitted.setdefault(package.requirement.name, set()).add(checksum)
    return admitted


def _as_admitted(spec: EnvironmentSpec, locked: Locked, hashes: set[str]) -> Locked:
    """uv's solver reads no `--hash`, and its installer does."""
    if not hashes or not locked.hashes:
        return locked
    files = tuple(file for file in locked.files if file.hash in hashes)
    if not files:
        raise InputError(
            f"{spec.name}: no file of {locked.name} {locked.version} has a hash that it admits"
        )
    return replace(locked, files=files)
