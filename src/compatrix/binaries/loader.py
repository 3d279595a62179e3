"""Finds each library's dependencies among an environment's files, as the dynamic loader would."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from compatrix.binaries.binary import Header
from compatrix.binaries.inventory import Inventory
from compatrix.binaries.names import family_of, is_expected, without_version

#: Where site-packages lies in a prefix. Only its depth matters.
_SITE = "/lib/python/site-packages"
_MAX_LINKS = 8


@dataclass(frozen=True, eq=False)
class Package:
    name: str
    version: str
    inventory: Inventory
    #: The oldest glibc or macOS that its installer accepts, if it says.
    oldest_system: str = ""
    #: Whether an older system would be given another wheel than the one that was read.
    has_older_wheel: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(eq=False)
class File:
    """A library in its place."""

    package: Package
    path: str
    key: str
    header: Header
    #: For each needed name, the files that may be meant. Empty if the environment has none.
    found: dict[str, list["File"]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def family(self) -> str:
        return family_of(self.path, self.header.is_extension)

    @property
    def dependencies(self) -> list["File"]:
        found = []
        for files in self.found.values():
            found += files
        return found

    @property
    def absent(self) -> list[str]:
        return [needed for needed, files in self.found.items() if not files]


def loaded_with(files: Sequence[File]) -> list[File]:
    """These and all that they load, breadth first."""
    order, seen = list(files), set(files)
    for file in order:
        for dependency in file.dependencies:
            if dependency not in seen:
                seen.add(dependency)
                order.append(dependency)
    return order


class Loader:
    def __init__(self, packages: Sequence[Package]) -> None:
        self.files: list[File] = []
        self._at: dict[str, File] = {}
        self._named: dict[str, list[File]] = defaultdict(list)
        for package in packages:
            for library in package.inventory.libraries:
                # Those are only there to be compiled against.
                if not {"stubs", "sysroot"}.intersection(library.path.split("/")):
                    self._add(File(package, library.path, library.key, library.header))
        self._follow_links(packages)
        for file in self.files:
            for needed in file.header.needed:
                file.found[needed] = self._find(file, needed)

    def other_versions(self, needed: str) -> list[File]:
        """`libcublas.so.13` for `libcublas.so.12`."""
        stem = without_version(posixpath.basename(needed))
        if stem is None or is_expected(needed):
            return []
        # A wheel's private copy has a hash in its file's name.
        files = []
        for file in self.files:
            if without_version(file.header.soname) == stem == without_version(file.name):
                files.append(file)
        return files

    def _add(self, file: File) -> None:
        self.files.append(file)
        self._at[_absolute(file.path)] = file
        for name in {file.name, file.header.soname}:
            self._named[name].append(file)

    def _follow_links(self, packages: Sequence[Package]) -> None:
        links: dict[str, str] = {}
        for package in packages:
            links |= package.inventory.links
        for path, target in links.items():
            for _ in range(_MAX_LINKS):
                target = links.get(target, target)
            file = self._at.get(_absolute(target))
            if file:
                self._at[_absolute(path)] = file
                self._named[posixpath.basename(path)].append(file)

    def _find(self, file: File, needed: str) -> list[File]:
        origin = posixpath.dirname(_absolute(file.path))
        paths = [needed]
        if "/" not in needed or needed.startswith("@rpath/"):
            name = needed.removeprefix("@rpath/")
            paths = [f"{folder}/{name}" for folder in file.header.search_path]
        for path in paths:
            found = self._at.get(posixpath.normpath(path.replace("$ORIGIN", origin)))
            if found:
                return [found]
        # Linux takes a path as it is, where macOS knows a loaded library by it too.
        if is_expected(needed) or (needed.startswith("/") and not needed.endswith(".dylib")):
            return []
        # An extension has no path to libtorch.so, and finds it because torch has loaded it.
        named = list(dict.fromkeys(self._named.get(posixpath.basename(needed), ())))
        return [one for one in named if one.package is file.package] or named


def _absolute(path: str) -> str:
    return posixpath.normpath(f"{_SITE}/{path}")
