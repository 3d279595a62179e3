"""What the name of a library or a symbol says."""

import posixpath
import re

#: OpenSSL's versions end in letters: libssl.so.1.1.1k.
_LIBRARY = re.compile(r".+\.(so(\.\d+[a-z]*)*|dylib)")
_VERSIONED = re.compile(r"(.+?)(\.so(\.\d+[a-z]*)+|(\.\d+)+\.dylib)")
_NVIDIAS = re.compile(
    r"lib(cudart|cublas|cudnn|cufft|cufile|cupti|curand|cusolver|cusparse|cutensor|nccl|npp"
    r"|nvblas|nvJitLink|nvjpeg|nvrtc|nvshmem|nvToolsExt|nvvm)|nvshmem_"
)
#: glibc's own, and on macOS all that is part of the system.
_OF_THE_SYSTEM = re.compile(
    r"(lib(c|m|dl|rt|pthread|util|resolv|anl|mvec)\.so\.\d|ld-linux.*|/usr/lib/.*|/System/.*)"
)
_COMPILERS = ("libstdc++.so.6", "libgcc_s.so.1")
#: What the manylinux policy lets a wheel count on, and NVIDIA's driver.
_EXPECTED = re.compile(
    r"lib(z|nsl|atomic|expat|X11|Xext|Xrender|ICE|SM|GL|(glib|gobject|gthread)-2\.0"
    r"|cuda|nvidia-ml|nvcuvid)\.so\.\d"
)
#: What tells one build from another: libbitsandbytes_cuda124, libtorio_ffmpeg6.
_BUILD = re.compile(r"[_-]?(cpu|cuda|cu|rocm|hip|xpu|mps|sm|avx|sse)(?![a-z])|[_-]?\d+[a-z]?")
_BUILD_BY_WORD = re.compile(r"[_-]?(cpu|cuda|cu|rocm|hip|xpu|mps|sm|avx|sse|ffmpeg)\d*(?![a-z])")
#: How the symbols begin of some libraries that machines supply.
_PREFIXES = {
    "libz": r"inflate|deflate|gz|crc32|adler32|(un)?compress|z[A-Zl_]|get_crc",
    "libgomp": r"GOMP_|GOACC_|omp_|acc_",
    "libcuda": r"cu[A-Za-z]",
    "libGL": r"gl[A-Z]",
}
_NAMESPACE = re.compile(r"_Z(?:T[VIST]|GV|Z|Th\w+?_)?N[rVK]*[RO]?(\d+)")


def is_library(path: str) -> bool:
    return path.endswith((".so", ".dylib")) or (".so." in path and bool(_LIBRARY.fullmatch(path)))


def is_nvidias(name: str) -> bool:
    """Whether it is one of CUDA's libraries, which come in packages of their own."""
    return bool(_NVIDIAS.match(name))


def is_of_the_system(needed: str) -> bool:
    """Whether the version of glibc or macOS says all that there is to say of it."""
    return bool(_OF_THE_SYSTEM.fullmatch(needed))


def is_runtime(needed: str) -> bool:
    """Whether it only holds C's or C++'s own functions."""
    return is_of_the_system(needed) or needed in _COMPILERS


def is_expected(needed: str) -> bool:
    """Whether it is the machine's to supply, even if some package has a copy."""
    return is_runtime(needed) or bool(_EXPECTED.fullmatch(needed))


def without_version(name: str) -> str | None:
    """`libcublas` of `libcublas.so.12`. None for a name that has no version."""
    match = _VERSIONED.fullmatch(name)
    return match[1] if match else None


def may_supply(needed: str, symbol: str) -> bool:
    """Whether a library of the machine's may have a symbol that is not C's or C++'s own."""
    prefixes = _PREFIXES.get(needed.partition(".")[0])
    if prefixes:
        return bool(re.match(prefixes, symbol))
    return not is_runtime(needed)


def family_of(path: str, is_extension: bool) -> str:
    """The same for several builds of one library, of which a package loads one.

    A number alone does not make one of a Python module: `_sha1` and `_sha256` are two.
    """
    folder, name = posixpath.split(path)
    build = _BUILD_BY_WORD if is_extension else _BUILD
    return posixpath.join(folder, build.sub("", name.partition(".")[0]))


def namespace_of(symbol: str) -> str:
    """How all the symbols of its C++ namespace, or with its C prefix, go on: `3c10`, `aoti_`."""
    match = _NAMESPACE.match(symbol)
    if match:
        return symbol[match.start(1) : match.end() + int(match[1])]
    prefix = re.match(r"(?!_Z|_*Py)[A-Za-z][A-Za-z0-9]+_", symbol)
    return prefix[0] if prefix else ""
