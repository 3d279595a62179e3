"""environment.yml."""

import re
from dataclasses import replace
from pathlib import Path

from compatrix.config.environments.conda_packages import (
    add_installed,
    add_match_spec,
    channel_of,
    is_package_file,
    record_at,
)
from compatrix.config.environments.requirements import read_line
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.config.nodes import Node
from compatrix.config.yamlfile import parse_documents
from compatrix.errors import InputError
from compatrix.model.environment import CondaFile

#: micromamba's way to name a package for one system.
_SELECTORS = ("sel(linux)", "sel(osx)", "sel(win)", "sel(unix)")
_CHANNEL_KEY = re.compile(r"""\bchannel\s*=\s*["']?([^"',\]]+)["']?\s*,?""")


def read_environment_yml(spec: EnvironmentSpec, text: str, folder: Path) -> None:
    top = parse_documents(text, spec.name)[0].mapping()
    channels = []
    if "channels" in top:
        channels = [channel_of(node.text(), folder) for node in top["channels"].items()]
    # conda runs pip in the file's folder.
    spec.root = folder.resolve()
    spec.conda = CondaFile(tuple(channels), is_open=True)
    for node in top["dependencies"].items():
        _read_dependency(spec, node, folder)
    if not (spec.unnamed or spec.conda.specs or spec.records or spec.packages or spec.projects):
        raise InputError(f"{spec.name}: it names no package")
    if "variables" in top:
        names = ", ".join(top["variables"].mapping())
        spec.notes.append(f"The variables of {spec.name} are not set; `env` sets them: {names}.")


def _read_dependency(spec: EnvironmentSpec, node: Node, folder: Path) -> None:
    if not isinstance(node.value, dict):
        _read_spec(spec, node.text(), node.place, folder)
        return
    system = spec.target.platform.partition("-")[0] if spec.target else "linux"
    for key, value in node.mapping(["pip", *_SELECTORS]).items():
        if key == "pip":
            for line in value.items():
                read_line(spec, line.text(), line.place, folder)
        elif key in (f"sel({system})", "sel(unix)"):
            for inner in value.items():
                _read_dependency(spec, inner, folder)


def _read_spec(spec: EnvironmentSpec, text: str, place: str, folder: Path) -> None:
    assert spec.conda
    if is_package_file(text):
        add_installed(spec, record_at(text, folder, place), place)
        return
    if text.endswith("=pypi_0"):
        name, version, _ = re.split("=+", text)
        spec.add(f"{name}=={version}", place)
        return
    # The channel is taken off here, as rattler would drop its login and know no mirror.
    channel, _, text = text.rpartition("::")
    keyed = _CHANNEL_KEY.search(text)
    if keyed:
        channel, text = keyed[1], text.replace(keyed[0], "").replace(",]", "]").replace("[]", "")
    if text == "pip":
        # On PyPI it has no work to do.
        name = text
    else:
        wanted = add_match_spec(spec, text, place)
        name, text = wanted.name.normalized, str(wanted)
    homes = dict(spec.conda.homes)
    if channel:
        homes[name] = channel_of(re.sub(r"/(noarch|(linux|osx)-\w*64)$", "", channel), folder)
    spec.conda = replace(spec.conda, specs=(*spec.conda.specs, text), homes=homes)
