"""Reads Linux's shared libraries."""

import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_D_TAG_COMMON, ENUM_SH_TYPE_BASE
from packaging.version import Version

from compatrix.binaries import fatbin
from compatrix.binaries.binary import Damaged, Header, Symbols, Unjudged, name_at
from compatrix.binaries.names import is_nvidias

MAGIC = (b"\x7fELF",)
_MACHINES = {"linux-64": "EM_X86_64", "linux-aarch64": "EM_AARCH64"}
# pyelftools takes 20 ms a file over the tables of fixed-size entries, so they are read in bulk.
_SECTION = struct.Struct("<II16xQQI20x")
_TAG = struct.Struct("<qQ")
#: Elf64_Sym's name, binding and section.
_SYMBOL = struct.Struct("<IBxH16x")
_DYNAMIC, _DYNSYM, _NOBITS, _VERDEF, _VERNEED, _VERSYM, _RELA = (
    ENUM_SH_TYPE_BASE[f"SHT_{name}"]
    for name in ("DYNAMIC", "DYNSYM", "NOBITS", "GNU_verdef", "GNU_verneed", "GNU_versym", "RELA")
)
_LOCAL, _WEAK = 0, 2
_HIDDEN = 0x8000
_MAX_VERSIONS = 1000
_GLIBC = re.compile(r"GLIBC_([\d.]+)")


class _Section(NamedTuple):
    """The fields of Elf64_Shdr that are used."""

    name: int
    kind: int
    offset: int
    size: int
    #: The number of its table of strings.
    link: int


class _Version(NamedTuple):
    name: str
    #: Of which it is asked. Empty for one that the file defines.
    library: str


def read(path: Path, platform: str) -> tuple[Header, Symbols]:
    with path.open("rb") as stream:
        elf: Any = ELFFile(stream)
        kind = (elf["e_type"], elf["e_machine"], elf.elfclass)
        if kind != ("ET_DYN", _MACHINES.get(platform), 64):
            raise Unjudged(f"it is no library for {platform}")
        sections = _sections(elf, path.stat().st_size)
        numbers = {section.kind: number for number, section in enumerate(sections)}

        def data(number: int) -> bytes:
            stream.seek(sections[number].offset)
            return stream.read(sections[number].size)

        names = data(elf["e_shstrndx"])
        by_name = {name_at(names, section.name): section for section in sections}
        if ".dynsym" in by_name and by_name[".dynsym"].kind == _NOBITS:
            raise Unjudged("it only holds debugging information")
        if _DYNAMIC not in numbers or _DYNSYM not in numbers:
            raise Damaged("it has no table of dynamic symbols")
        strings = data(sections[numbers[_DYNSYM]].link)
        header = _header(data(numbers[_DYNAMIC]), strings)
        versions = _read_versions(elf, numbers, header)
        versym = data(numbers[_VERSYM]) if _VERSYM in numbers else b""
        relocated: set[int] = set()
        for number, section in enumerate(sections):
            if section.kind == _RELA:
                # The fourth of an Elf64_Rela's six words is the number of its symbol.
                relocated.update(memoryview(data(number)).cast("I")[3::6])
        symbols = _symbols(data(numbers[_DYNSYM]), strings, versym, versions, relocated)
        code = by_name.get(".nv_fatbin")
        if code and not is_nvidias(path.name):
            header.kernels = fatbin.kernels(stream, code.offset, code.size)
    return header, symbols


def _sections(elf: Any, size: int) -> list[_Section]:
    """Raises Damaged if the file does not hold them all."""
    end = elf["e_shoff"] + elf["e_shnum"] * _SECTION.size
    sections = []
    if end <= size:
        elf.stream.seek(elf["e_shoff"])
        for fields in _SECTION.iter_unpack(elf.stream.read(end - elf["e_shoff"])):
            sections.append(_Section(*fields))
    if not elf["e_shnum"]:
        for segment in elf.iter_segments("PT_LOAD"):
            end = max(end, segment["p_offset"] + segment["p_filesz"])
    for section in sections:
        if section.kind != _NOBITS:
            end = max(end, section.offset + section.size)
    if end > size:
        raise Damaged(f"it ends after {size:,} bytes, and its headers describe {end:,}")
    if not sections:
        raise Unjudged("its section headers have been stripped")
    return sections


def _header(dynamic: bytes, strings: bytes) -> Header:
    header = Header()
    for tag, offset in _TAG.iter_unpack(dynamic):
        if tag == ENUM_D_TAG_COMMON["DT_NULL"]:
            break
        if tag == ENUM_D_TAG_COMMON["DT_NEEDED"]:
            header.needed.append(name_at(strings, offset))
        elif tag == ENUM_D_TAG_COMMON["DT_SONAME"]:
            header.soname = name_at(strings, offset)
        elif tag in (ENUM_D_TAG_COMMON["DT_RPATH"], ENUM_D_TAG_COMMON["DT_RUNPATH"]):
            folders = name_at(strings, offset).replace("${ORIGIN}", "$ORIGIN")
            header.search_path += folders.split(":")
    return header


def _read_versions(elf: Any, numbers: dict[int, int], header: Header) -> dict[int, _Version]:
    """Fills in the header's versions, and returns each by its number."""
    found, glibcs = {}, []
    if _VERDEF in numbers:
        for entry, names in _bounded(elf.get_section(numbers[_VERDEF]).iter_versions()):
            header.versions.append(next(names).name)
            found[entry["vd_ndx"]] = _Version(header.versions[-1], "")
    if _VERNEED in numbers:
        for library, versions in _bounded(elf.get_section(numbers[_VERNEED]).iter_versions()):
            for version in _bounded(versions):
                found[version["vna_other"]] = _Version(version.name, library.name)
                header.needed_versions.setdefault(library.name, []).append(version.name)
                glibcs += _GLIBC.findall(version.name.replace("ABI_DT_RELR", "2.36"))
    header.oldest_system = max(glibcs, key=Version, default="")
    # The first is the file's own name, which stands for no version.
    found.pop(1, None)
    return found


def _bounded(entries: Iterable[Any]) -> Iterator[Any]:
    """A garbled count would have pyelftools read one entry billions of times."""
    for number, entry in enumerate(entries):
        if number == _MAX_VERSIONS:
            raise Damaged("its table of symbol versions has no end")
        yield entry


def _symbols(
    table: bytes, strings: bytes, versym: bytes, versions: dict[int, _Version], relocated: set[int]
) -> Symbols:
    """The loader looks up only the `relocated` ones."""
    numbers = memoryview(versym).cast("H")
    symbols = Symbols(set(), {})
    for number, (offset, info, section) in enumerate(_SYMBOL.iter_unpack(table)):
        binding = info >> 4
        if binding == _LOCAL:
            continue
        name = name_at(strings, offset)
        version = None
        if numbers:
            version = versions.get(numbers[number] & ~_HIDDEN)
        if section:
            symbols.exports.add(name)
            if version:
                symbols.exports.update((f"{name}@", f"{name}@{version.name}"))
        elif binding != _WEAK and number in relocated:
            wanted = f"{name}@{version.name}" if version else name
            symbols.imports.setdefault(version.library if version else "", set()).add(wanted)
    return symbols
