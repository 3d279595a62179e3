"""What a library needs of another package, and does not get."""

import ctypes
import functools
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from compatrix.binaries.inventory import symbols_of
from compatrix.binaries.loader import File, Loader, Package, loaded_with
from compatrix.binaries.names import is_expected, is_nvidias, may_supply, namespace_of

#: The order in which the dynamic loader would meet them.
KINDS = ("library", "version", "symbol")


@dataclass(frozen=True)
class Gap:
    file: File
    #: One of KINDS.
    kind: str
    names: Sequence[str]
    #: The package that was meant to have them.
    supplier: Package
    #: What it has in their place, if anything.
    instead: str = ""

    @property
    def text(self) -> str:
        needs = f"{self.file.package} needs"
        if self.instead:
            return f"{needs} {self.names[0]}, but {self.supplier} has {self.instead}"
        what = {"library": "", "version": "the symbol version ", "symbol": "the symbol "}
        return f"{needs} {what[self.kind]}{self.names[0]}, which {self.supplier} lacks"


def gaps_of(file: File, loader: Loader, on_machine: Collection[str]) -> list[Gap]:
    """`on_machine` holds the names of the libraries that the machine is known to supply."""
    gaps = []
    for needed in file.absent:
        if needed not in on_machine:
            gaps += _missing_library(file, needed, loader)
    # A library that is missing takes its symbols with it.
    is_part_missing = any(not gap.instead for gap in gaps)
    gaps += _missing_versions(file)
    gaps += _missing_named_symbols(file)
    if not is_part_missing:
        gaps += _missing_plain_symbols(file, loader)
    return gaps


def _missing_library(file: File, needed: str, loader: Loader) -> list[Gap]:
    name = posixpath.basename(needed)
    for other in loader.other_versions(needed):
        # A copy that some package keeps for itself was never meant for this one.
        if other.package is not file.package and (is_nvidias(name) or _is_shared(other, file)):
            return [Gap(file, "library", [name], other.package, other.header.soname)]
    if is_expected(needed):
        return []
    for other in file.dependencies:
        # libtorch_cuda.so, where the torch that has libtorch.so is built for the CPU.
        is_sibling = name.startswith(other.name.partition(".")[0] + "_")
        if is_sibling and other.package is not file.package:
            return [Gap(file, "library", [name], other.package)]
    return []


def _is_shared(library: File, user: File) -> bool:
    if any(other.package is library.package for other in user.dependencies):
        return True
    return not any(one.header.is_extension for one in library.package.inventory.libraries)


def _missing_versions(file: File) -> list[Gap]:
    gaps = []
    for needed, versions in file.header.needed_versions.items():
        suppliers = file.found.get(needed, [])
        # The loader lets a library that has no versions at all stand for any.
        if suppliers and all(one.header.versions for one in suppliers):
            missing = set(versions).difference(*(one.header.versions for one in suppliers))
            if missing:
                gaps.append(Gap(file, "version", sorted(missing), suppliers[0].package))
    return gaps


def _missing_named_symbols(file: File) -> list[Gap]:
    """Those that say which library has them: by their version, or as all do on macOS."""
    gaps = []
    for needed, suppliers in file.found.items():
        if not suppliers:
            continue
        # On macOS a library may pass on the symbols of one that cannot be read here.
        passes_on = any(one.header.reexports_system for one in suppliers)
        missing = _undefined(file.key, needed, _keys(loaded_with([file])))
        if missing and not passes_on:
            gaps.append(Gap(file, "symbol", sorted(missing), suppliers[0].package))
    return gaps


def _missing_plain_symbols(file: File, loader: Loader) -> list[Gap]:
    """The loader takes these from anything in the process, so their supplier has to be inferred."""
    if not file.dependencies:
        return []
    loaded = loaded_with([file])
    missing = _undefined(file.key, "", _keys(loaded))
    packages = {one.package for one in loaded}
    if missing:
        # A package may load any of its libraries for all to use, as torch does.
        others = [one for one in _loadable_beside(loaded, loader) if one.package in packages]
        missing = _not_exported(missing, _keys(others))
    by_supplier: dict[Package, list[str]] = defaultdict(list)
    for symbol in sorted(missing):
        supplier = _owner_of(symbol, loaded[1:]) or _only_supplier(symbol, loaded, loader)
        if supplier and not _may_be_its_programs(file, symbol, supplier):
            by_supplier[supplier].append(symbol)
    return [Gap(file, "symbol", names, package) for package, names in by_supplier.items()]


def _may_be_its_programs(file: File, symbol: str, supplier: Package) -> bool:
    """A plug-in of a program, such as PostgreSQL's, takes symbols from that program."""
    if file.header.is_extension:
        return False
    is_in_the_prefix = file.path.startswith("..")
    return supplier is file.package or (is_in_the_prefix and not symbol.startswith("_Z"))


def _loadable_beside(loaded: Sequence[File], loader: Loader) -> list[File]:
    """A process has one library of each name."""
    taken = {file.header.soname for file in loaded[1:]} - {""}
    return [file for file in loader.files if file.header.soname not in taken]


def _keys(files: Sequence[File]) -> tuple[str, ...]:
    return tuple(file.key for file in files)


@functools.lru_cache(maxsize=4096)
def _undefined(key: str, needed: str, loaded: tuple[str, ...]) -> frozenset[str]:
    """By the keys of files, so that cells which share a torch share this work."""
    missing = set()
    for symbol in symbols_of(key).imports.get(needed, ()):
        if not symbol.startswith(("Py", "_Py")):
            missing.add(symbol)
    for other in loaded:
        if missing:
            exports = symbols_of(other).exports
            missing = missing - exports
            if needed:
                for symbol in list(missing):
                    # A definition with no version answers to any.
                    name = symbol.partition("@")[0]
                    if name in exports and f"{name}@" not in exports:
                        missing.remove(symbol)
    return frozenset(symbol.partition("@")[0] for symbol in missing)


@functools.lru_cache(maxsize=4096)
def _not_exported(symbols: frozenset[str], keys: tuple[str, ...]) -> frozenset[str]:
    for key in keys:
        if symbols:
            symbols = symbols - symbols_of(key).exports
    return symbols


def _owner_of(symbol: str, loaded: Sequence[File]) -> Package | None:
    """The package that defines most of the symbol's namespace."""
    namespace = namespace_of(symbol)
    if not namespace or _is_in_every_process(symbol):
        return None
    counts: Counter[Package] = Counter()
    for file in loaded:
        counts[file.package] += _count_in(file.key, namespace)
    package, count = counts.most_common(1)[0]
    return package if count else None


@functools.lru_cache(maxsize=4096)
def _count_in(key: str, namespace: str) -> int:
    starts = (namespace, f"_ZN{namespace}", f"_ZNK{namespace}")
    return sum(symbol.startswith(starts) for symbol in symbols_of(key).exports)


def _only_supplier(symbol: str, loaded: Sequence[File], loader: Loader) -> Package | None:
    """For a Python module that loads one other package, and of the machine only C's libraries."""
    file = loaded[0]
    others = {one.package for one in file.dependencies} - {file.package}
    if len(others) != 1 or not file.header.is_extension or _is_in_every_process(symbol):
        return None
    if any(may_supply(needed, symbol) for one in loaded for needed in one.absent):
        return None
    if not _not_exported(frozenset([symbol]), _keys(_loadable_beside(loaded, loader))):
        return None
    return others.pop()


def _is_in_every_process(symbol: str) -> bool:
    """C's and C++'s own functions, which a library may use without naming where they are."""
    if symbol.startswith("OBJC_"):
        return True
    if symbol.startswith(("__", "_Unwind", "_ZSt", "_ZNS", "_ZNKS", "_ZT", "_Zn", "_Zd")):
        return not namespace_of(symbol)
    return hasattr(ctypes.CDLL(None), symbol)
