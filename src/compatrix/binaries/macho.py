"""Reads macOS's shared libraries."""

import struct
from pathlib import Path
from typing import Any

from macholib import mach_o
from macholib.MachO import MachO, lc_str_value

from compatrix.binaries.binary import Damaged, Header, Symbols, Unjudged, name_at
from compatrix.binaries.names import is_of_the_system

#: A 64-bit file, and two kinds that hold one for each processor.
MAGIC = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_PROCESSORS = {"osx-64": 0x01000007, "osx-arm64": 0x0100000C}
#: A symbol names its library by its place among these commands.
_LOADS = (
    *(mach_o.LC_LOAD_DYLIB, mach_o.LC_LOAD_WEAK_DYLIB),
    *(mach_o.LC_REEXPORT_DYLIB, mach_o.LC_LOAD_UPWARD_DYLIB),
)
#: nlist_64's name, type and description.
_SYMBOL = struct.Struct("<IBxH8x")


def read(path: Path, platform: str) -> tuple[Header, Symbols]:
    for image in MachO(str(path), allow_unknown_load_commands=True).headers:
        is_library = image.header.filetype in (mach_o.MH_DYLIB, mach_o.MH_BUNDLE)
        if is_library and image.header.cputype == _PROCESSORS.get(platform):
            return _read_image(path, image)
    raise Unjudged(f"it is no library for {platform}")


def _read_image(path: Path, image: Any) -> tuple[Header, Symbols]:
    header, table, size = Header(), None, path.stat().st_size
    #: None for a weak library, which may be absent.
    libraries: list[str | None] = []
    for entry in image.commands:
        kind, command = entry[0].cmd, entry[1]
        if kind == mach_o.LC_LOAD_WEAK_DYLIB:
            libraries.append(None)
        elif kind in _LOADS:
            name = _text(command.name, entry)
            libraries.append(name)
            if kind == mach_o.LC_REEXPORT_DYLIB and is_of_the_system(name):
                header.reexports_system = True
        elif kind == mach_o.LC_ID_DYLIB:
            header.soname = _text(command.name, entry).rpartition("/")[2]
        elif kind == mach_o.LC_RPATH:
            header.search_path.append(_text(command.path, entry))
        elif kind == mach_o.LC_BUILD_VERSION:
            header.oldest_system = _version(command.minos)
        elif kind == mach_o.LC_VERSION_MIN_MACOSX:
            header.oldest_system = _version(command.version)
        elif kind == mach_o.LC_SYMTAB:
            table = command
        elif kind == mach_o.LC_SEGMENT_64:
            end = image.offset + command.fileoff + command.filesize
            if end > size:
                raise Damaged(f"it ends after {size:,} bytes, and its headers describe {end:,}")
    if table is None:
        raise Damaged("it has no table of symbols")
    header.needed = [name for name in libraries if name]
    return header, _symbols(path, image.offset, table, libraries)


def _text(offset: int, entry: Any) -> str:
    text: str = lc_str_value(offset, entry).partition(b"\0")[0].decode(errors="replace")
    return text.replace("@loader_path", "$ORIGIN")


def _version(packed: int) -> str:
    return f"{packed >> 16}.{packed >> 8 & 0xFF}"


def _symbols(path: Path, start: int, table: Any, libraries: list[str | None]) -> Symbols:
    with path.open("rb") as stream:
        stream.seek(start + table.stroff)
        strings = stream.read(table.strsize)
        stream.seek(start + table.symoff)
        entries = stream.read(table.nsyms * _SYMBOL.size)
    symbols = Symbols(set(), {})
    for offset, kind, description in _SYMBOL.iter_unpack(entries):
        if kind & mach_o.N_STAB or not kind & mach_o.N_EXT:
            continue
        name = name_at(strings, offset).removeprefix("_")
        if kind & mach_o.N_TYPE != mach_o.N_UNDF:
            symbols.exports.add(name)
        elif not description & mach_o.N_WEAK_REF:
            ordinal = description >> 8
            supplier = ""
            if 1 <= ordinal <= len(libraries):
                supplier = libraries[ordinal - 1]
            if supplier is not None:
                symbols.imports.setdefault(supplier, set()).add(name)
    return symbols
