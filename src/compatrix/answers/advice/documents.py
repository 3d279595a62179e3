"""The text of repodata patches, in the form that conda-forge takes."""

import json
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compatrix.answers.advice.published import Declaration
from compatrix.config.patches import read_patch
from compatrix.config.yamlfile import parse_documents
from compatrix.model.names import package_name
from compatrix.model.patch import Action, Patch
from compatrix.model.words import listed
from compatrix.system.files import refuse_to_overwrite, write_atomic

_MARK = "# Written by `compatrix "


@dataclass(frozen=True)
class Amendment:
    """What one release of a package gets, and the releases of the dependency that show why."""

    declaration: Declaration
    passes: Collection[str]
    fails: Collection[str]
    actions: Sequence[Action]

    @property
    def version(self) -> Version:
        return Version(self.declaration.version)


def patch_files(dependency: str, amendments: Iterable[Amendment]) -> dict[str, str]:
    """By its name, a file for each package. Releases with the same actions share a document."""
    groups: dict[str, dict[str, list[Amendment]]] = {}
    for one in sorted(amendments, key=lambda one: one.version):
        if one.actions:
            documents = groups.setdefault(package_name(one.declaration.name), {})
            documents.setdefault(_then_block(one.actions), []).append(one)
    patches = {}
    for package, documents in groups.items():
        texts = [_if_block(dependency, group) + then for then, group in documents.items()]
        newest = max(group[-1].version for group in documents.values())
        patches[f"{package}-{newest}-{dependency}.yaml"] = "---\n".join(texts)
    return patches


def write_patches(folder: Path, files: Mapping[str, str], command: str) -> list[Path]:
    paths = {folder / name: text for name, text in files.items()}
    for path in paths:
        refuse_to_overwrite(path, "move it away", mark=_MARK)
    for path, text in paths.items():
        write_atomic(path, f"{_MARK}{command}`.\n{text}")
    return list(paths)


def read_back(patches: Mapping[str, str]) -> tuple[Patch, ...]:
    """From the text, so that what is proved is what is written."""
    found = []
    for name, text in patches.items():
        for document in parse_documents(text, name):
            found.append(read_patch(document, name.removesuffix(".yaml")))
    return tuple(found)


def _if_block(dependency: str, group: Sequence[Amendment]) -> str:
    lines = []
    for one in group:
        facts = []
        for verb, releases in (("passes", one.passes), ("fails", one.fails)):
            if releases:
                facts.append(f"{verb} on {listed(sorted(releases, key=Version), 4)}")
        lines.append(f"# {one.declaration.version} with {dependency}: {'; '.join(facts)}.")
    versions = list(dict.fromkeys(one.declaration.version for one in group))
    lines += ["if:", f"  name: {json.dumps(group[0].declaration.name)}"]
    if len(versions) == 1:
        lines.append(f"  version: {json.dumps(versions[0])}")
    else:
        lines += ["  version_in:", *(f"    - {json.dumps(one)}" for one in versions)]
    # conda-forge asks for this, so that a patch leaves later builds alone.
    lines.append(f"  timestamp_lt: {int(time.time()) * 1000}")
    return "\n".join(lines) + "\n"


def _then_block(actions: Sequence[Action]) -> str:
    lines = ["then:"]
    for action in actions:
        lines.append(f"  - {action.kind}:")
        for key, value in action.keys.items():
            lines.append(f"      {key}: {json.dumps(value)}")
        for value in action.values:
            lines.append(f"      - {json.dumps(value)}")
    return "\n".join(lines) + "\n"
