"""Recipes that are broken in one way each, and the cause that their logs must give.

Running this file builds them all, or those that it is given by name, and rewrites logs/.
"""

import lzma
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from compatrix.recipes import building
from compatrix.recipes.causes import BuildFailed, failure
from compatrix.recipes.configs import Configs
from compatrix.recipes.recipe import read_recipe
from compatrix.recipes.tools import PACKAGES, Tools
from compatrix.recipes.variants import cell_values
from compatrix.sources.conda.install import prefix_with
from compatrix.system import cache, machine

LOGS = Path(__file__).with_name("logs")


@dataclass(frozen=True)
class Broken:
    phase: str
    #: Regular expressions.
    line: str
    hint: str = "^$"
    machine: bool = False
    script: str = "true"
    files: dict[str, str] = field(default_factory=dict)
    build: tuple[str, ...] = ()
    host: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    source: dict[str, object] = field(default_factory=dict)
    v1: bool = False


CXX = ("{{ compiler('cxx') }}", "{{ stdlib('c') }}", "make")
PYTHON = ("python", "pip", "setuptools")
PIP = "FORCE_COLOR=1 $PYTHON -m pip install . --no-deps --no-build-isolation -vv"
SETUP = "from setuptools import setup\nsetup(name='broken', version='1', py_modules=['broken'], {})"
WARNS = "import warnings\nwarnings.warn('error: distutils is deprecated', DeprecationWarning)\n"
# Megabytes of coloured warnings that speak of errors, before the real one and after it.
NOISY = {
    "noise.cpp": '[[deprecated("error: failed, use another")]] int old();\n'
    + "".join(f"int error_{n}() {{ return old(); }}\n" for n in range(2500)),
    "Makefile": "all: first.o bad.o last.o\n"
    "first.o last.o: ; $(CXX) -fdiagnostics-color=always -c noise.cpp -o $@\n"
    "bad.o: ; $(CXX) -fdiagnostics-color=always -c bad.cpp\n",
    "bad.cpp": "int area(int side) {\n  return side * sied;\n}\n",
}
ENDLESS = {
    "big.cpp": "constexpr long spin() { long s = 0; for (;;) ++s; return s; }\n"
    "constexpr long value = spin();\n"
}
ENDLESS_FLAGS = "-fconstexpr-loop-limit=2000000000 -fconstexpr-ops-limit=99999999999"
STALE = {
    "a.txt": "one\ntwo\nthree\n",
    "../fix.patch": "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n uno\n-dos\n+zwei\n tres\n",
}
# Byte 18 of an ELF file is its architecture; 8 is MIPS.
FOREIGN = "cp /bin/true tool\nprintf '\\010' | dd of=tool bs=1 seek=18 conv=notrunc\n./tool"
CMAKE = "cmake_minimum_required(VERSION 3.5)\nproject(b NONE)\nfind_package(Torch REQUIRED)\n"

BROKEN = {
    "template": Broken("render", "'undefined_name' is undefined", host=("{{ undefined_name.x }}",)),
    "checksum": Broken(
        "source",
        "SHA256 mismatch",
        "sha256",
        source={"url": "file://SOURCE/a.txt", "sha256": "0" * 64},
        files=STALE,
    ),
    "missing-package": Broken("solve", r"zlib.*9999", "no build", host=("zlib 9999",)),
    "pin-clash": Broken(
        "solve", r"pytorch.*sympy", "pins clash", host=("python", "pytorch 2.5.1", "sympy 1.13.2")
    ),
    "stale-patch": Broken(
        "patch",
        r"fix\.patch.*Hunk #1 FAILED",
        "no longer applies",
        files=STALE,
        source={"path": "src", "patches": ["fix.patch"]},
    ),
    "compile": Broken(
        "compile", r"^bad\.cpp:2:\d+: error: .sied.", script="make -k", files=NOISY, build=CXX
    ),
    "link": Broken(
        "link",
        r"undefined reference to .absent\(\)",
        script="$CXX main.cpp",
        files={"main.cpp": "int absent();\nint main() { return absent(); }\n"},
        build=CXX,
    ),
    # The kernel sends the same signal at a hard limit on time as when memory runs out.
    "compiler-killed": Broken(
        "compile",
        "Killed signal terminated program cc1plus",
        "memory",
        machine=True,
        script=f"ulimit -t 1\n$CXX {ENDLESS_FLAGS} -c big.cpp",
        files=ENDLESS,
        build=CXX,
    ),
    "exec-format": Broken("compile", "Exec format error", "qemu", machine=True, script=FOREIGN),
    "disk-full": Broken(
        "compile", "No space left", "disk", machine=True, script="cp /bin/true /dev/full"
    ),
    "no-command": Broken(
        "compile", "bazelisk: command not found", "requirements", script="bazelisk"
    ),
    "cmake": Broken(
        "compile",
        r"CMake Error at CMakeLists.txt:3.*FindTorch",
        script="cmake .",
        files={"CMakeLists.txt": CMAKE},
        build=("cmake", "make"),
    ),
    "setup-py": Broken(
        "compile",
        "^ModuleNotFoundError: No module named 'Cython'",
        script=PIP,
        files={"setup.py": WARNS + "import Cython\n"},
        host=PYTHON,
    ),
    "import": Broken(
        "test",
        "^ImportError: cannot import name 'absent'",
        script=PIP,
        files={"setup.py": WARNS + SETUP.format(""), "broken.py": "from os import absent\n"},
        host=PYTHON,
        test=("python -c 'import broken'",),
    ),
    "silent-test": Broken(
        "test",
        r"test -f .*libbroken\.so",
        # An error that the build survives is not the cause of a later failure.
        script="echo 'conftest.c:1:1: error: no such feature'",
        test=("test -f $PREFIX/lib/libbroken.so",),
    ),
    "pip-check": Broken(
        "pip check",
        r"^broken 1 has requirement pip==1\.0, but you have pip",
        "metadata",
        script=PIP,
        files={"setup.py": SETUP.format("install_requires=['pip==1.0']"), "broken.py": ""},
        host=PYTHON,
        test=("pip check",),
    ),
    "v1-compile": Broken(
        "compile",
        r"^bad\.cpp:2:\d+: error: .sied.",
        script="$CXX -c bad.cpp",
        files=NOISY,
        build=CXX,
        v1=True,
    ),
    "v1-missing-package": Broken("solve", "zlib.*9999", "no build", host=("zlib 9999.*",), v1=True),
    "v1-stale-patch": Broken(
        "patch",
        r"^fix\.patch: error applying hunk #1",
        "no longer applies",
        files=STALE,
        source={"path": "src", "patches": ["fix.patch"]},
        v1=True,
    ),
    "v1-test": Broken("test", "(?i)test.*status 1", test=("test -f lib/libbroken",), v1=True),
}


def write(broken: Broken, folder: Path) -> None:
    (folder / "src").mkdir(parents=True)
    for name, text in {"README": "", **broken.files}.items():
        (folder / "src" / name).write_text(text)
    (folder / "build.sh").write_text(f"set -e\n{broken.script}\n")
    run = [name for name in broken.host if name in ("python", "pip")]
    sections = {
        "package": {"name": "broken", "version": "1"},
        "source": broken.source or {"path": "src"},
        "requirements": {"build": list(broken.build), "host": list(broken.host), "run": run},
    }
    if broken.test and broken.v1:
        sections["tests"] = [{"script": list(broken.test)}]
    elif broken.test:
        sections["test"] = {"commands": list(broken.test)}
    text = yaml.safe_dump(sections, sort_keys=False).replace("SOURCE", str(folder / "src"))
    text = re.sub(r"'(\{\{.*\}\})'", lambda m: "$" * broken.v1 + m[1].replace("''", "'"), text)
    (folder / ("recipe.yaml" if broken.v1 else "meta.yaml")).write_text(text)


def fail(broken: Broken, folder: Path) -> BuildFailed:
    """Really build it."""
    write(broken, folder)
    tools = Tools(prefix_with(PACKAGES))
    values = cell_values("3.11", "cpu", {})
    try:
        with cache.in_use():
            plan = Configs(read_recipe(folder), lambda: tools).plan(machine.subdir(), values)
            built = building.build(tools, plan, building.build_key(plan, [], []), ["conda-forge"])
        # A CI job's log has the builder's own run of the tests.
        command = ["rattler-build", "test", "--log-style", "plain", "--package-file"]
        program, *flags = (
            command if broken.v1 else ["conda-build", "--croot", folder / "work", "--test"]
        )
        finished = tools.run(program, [*flags, *built.files, "-c", "conda-forge"], folder)
        if finished.code != 0:
            return failure(finished, "test")
    except BuildFailed as failed:
        return failed
    raise AssertionError("the recipe built")


if __name__ == "__main__":
    LOGS.mkdir(exist_ok=True)
    for name in sys.argv[1:] or BROKEN:
        with tempfile.TemporaryDirectory() as scratch:
            log = fail(BROKEN[name], Path(scratch)).log
        places = {cache.root(): "/cache", scratch: "/recipe", Path(__file__).parents[2]: "/project"}
        for place, neutral in places.items():
            log = log.replace(str(place), neutral)
        (LOGS / f"{name}.log.xz").write_bytes(lzma.compress(log.encode()))
