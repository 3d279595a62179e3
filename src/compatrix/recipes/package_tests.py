"""The tests that a conda package carries, as conda-build or rattler-build wrote them."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from compatrix.system import cache, machine, processes
from compatrix.system.files import read_text
from compatrix.system.limits import Finished, Limits

#: Each interpreter's command, and the suffix of its scripts.
_INTERPRETERS = {
    "bash": (["bash", "-ex"], ".sh"),
    "python": (["python", "-s"], ".py"),
    "perl": (["perl"], ".pl"),
    "lua": (["lua"], ".lua"),
    "rscript": (["Rscript"], ".r"),
    "ruby": (["ruby"], ".rb"),
    "nodejs": (["node"], ".js"),
    "nushell": (["nu"], ".nu"),
    "brush": (["bash", "-euxo", "pipefail"], ".sh"),
}
#: The packages that the builders add for a test in these languages.
_LANGUAGES = {"perl": "perl", "lua": "lua", "rscript": "r-base", "ruby": "ruby"}
#: Keys of a variant that are about the machine or the moment of its build.
_NOT_PASSED = ("BASH_ENV", "CONDA_BUILD_SYSROOT", "build_platform")
#: A test of imports in tests.yaml: its interpreter, the key of its list, and one import.
_IMPORTS = {
    "python": ("python", "imports", "import {}"),
    "perl": ("perl", "uses", "use {};"),
    "r": ("rscript", "libraries", "library({})"),
    "ruby": ("ruby", "requires", "require '{}'"),
}


@dataclass(frozen=True)
class PackageTest:
    #: Such as `run_test.py`, or `2 script` for the second entry of tests.yaml.
    name: str
    interpreter: str
    script: str
    #: The match specs that it needs beside the package.
    requires: tuple[str, ...] = ()
    #: A folder of files that it expects round it.
    files: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    #: conda, unlike rattler, installs pip with every Python.
    expects_pip: bool = False


@dataclass(frozen=True)
class PackageTests:
    tests: list[PackageTest]
    #: Packages whose own tests have to pass beside this one, as match specs.
    downstream: list[str]


def read_tests(package: Path) -> PackageTests:
    """`package` is an unpacked conda package."""
    if (package / "info/tests/tests.yaml").exists():
        return _read_v1(package)
    return _read_v0(package)


def _read_v0(package: Path) -> PackageTests:
    folder = package / "info/test"
    requires = _json(folder / "test_time_dependencies.json") or []
    recipe = _yaml(package / "info/recipe/meta.yaml") or {}
    variant = _yaml(package / "info/recipe/conda_build_config.yaml") or {}
    variables = _package_variables(package, variant)
    variables["RECIPE_DIR"] = str(package / "info/recipe")
    for entry in (recipe.get("build") or {}).get("script_env") or []:
        name, has_value, value = entry.partition("=")
        if has_value:
            variables[name] = value
    tests = []
    for interpreter in ("python", "perl", "lua", "rscript", "bash"):
        file = folder / f"run_test{_INTERPRETERS[interpreter][1]}"
        if file.exists():
            needs = (*requires, *_language(interpreter))
            script = read_text(file)
            tests.append(
                PackageTest(file.name, interpreter, script, needs, folder, variables, True)
            )
    return PackageTests(tests, list((recipe.get("test") or {}).get("downstreams") or []))


def _read_v1(package: Path) -> PackageTests:
    found = PackageTests([], [])
    for number, entry in enumerate(_yaml(package / "info/tests/tests.yaml") or [], 1):
        if "downstream" in entry:
            found.downstream.append(entry["downstream"])
        if "script" in entry:
            found.tests.append(_script_test(package, f"{number} script", entry))
        for key, (interpreter, listed, statement) in _IMPORTS.items():
            if key not in entry:
                continue
            script = "\n".join(map(statement.format, entry[key].get(listed) or []))
            has_pip_check = key == "python" and entry[key].get("pip_check") != "false"
            requires = ("pip",) if has_pip_check else _language(interpreter)
            requires += _pythons(entry[key].get("python_version"))
            found.tests.append(PackageTest(f"{number} imports", interpreter, script, requires))
            if has_pip_check:
                found.tests.append(
                    PackageTest(f"{number} pip check", "bash", "pip check", requires)
                )
    return found


def _script_test(package: Path, name: str, entry: Mapping[str, Any]) -> PackageTest:
    script = entry["script"]
    if not isinstance(script, dict):
        script = {"content": script}
    content = script.get("content") or ""
    interpreter = script.get("interpreter", "bash").lower()
    requirements = entry.get("requirements") or {}
    requires = (*requirements.get("run", ()), *requirements.get("build", ()))
    variant = _json(package / "info/hash_input.json") or {}
    variables = {**_package_variables(package, variant), **script.get("env", {})}
    return PackageTest(
        name,
        interpreter,
        content if isinstance(content, str) else "\n".join(content),
        requires,
        package / script["cwd"] if script.get("cwd") else None,
        variables,
    )


def _pythons(versions: str | list[str] | None) -> tuple[str, ...]:
    """A cell has one Python, which takes the place of all these."""
    listed = [versions] if isinstance(versions, str) else versions or []
    return tuple(f"python {version}" for version in listed)


def _language(interpreter: str) -> tuple[str, ...]:
    if interpreter in _LANGUAGES:
        return (_LANGUAGES[interpreter],)
    return ()


def _package_variables(package: Path, variant: Mapping[str, Any]) -> dict[str, str]:
    """Both builders give a test the package's name, and the variant that it was built for."""
    index = _json(package / "info/index.json")
    variables = {}
    for key, value in variant.items():
        if re.fullmatch(r"[A-Za-z]\w*", key) and key not in _NOT_PASSED and isinstance(value, str):
            variables[key] = value
    return variables | {
        "PKG_NAME": index["name"],
        "PKG_VERSION": index["version"],
        "PKG_BUILD_STRING": index["build"],
        "PKG_BUILDNUM": str(index["build_number"]),
        "PKG_BUILD_NUMBER": str(index["build_number"]),
    }


def _json(file: Path) -> Any:
    if file.exists():
        return json.loads(file.read_bytes())
    return None


def _yaml(file: Path) -> Any:
    # Every scalar stays text, so that the command `true` is no boolean.
    if file.exists():
        return yaml.load(file.read_bytes(), Loader=yaml.BaseLoader)
    return None


def run_test(
    test: PackageTest,
    prefix: Path,
    python: str,
    variables: Mapping[str, str],
    seconds: float | None = None,
) -> Finished:
    """Run a test in a copy of its files. `variables` are those of the activated prefix.

    `python` is the prefix's minor version. The test sees no variable of this process.
    """
    command, suffix = _INTERPRETERS.get(test.interpreter, ([test.interpreter], ""))
    with cache.scratch() as scratch:
        folder = scratch / "test"
        if test.files:
            shutil.copytree(test.files, folder, symlinks=True)
        folder.mkdir(exist_ok=True)
        script = folder / f"run_test{suffix}"
        if script.exists() and read_text(script) != test.script:
            script = folder / f"conda_test{suffix}"
        script.write_text(test.script, encoding="utf-8")
        env = {
            "HOME": str(scratch),
            "TMPDIR": str(scratch),
            "LANG": "C.UTF-8",
            **_builder_variables(prefix, python, folder),
            **variables,
            **test.variables,
        }
        env["PATH"] = os.pathsep.join([env.get("PATH", str(prefix / "bin")), os.defpath])
        # Through `env`, a missing interpreter fails the test, and is no fault of the machine.
        argv = ["env", *command, script.name]
        return processes.run(argv, env=env, cwd=folder, limits=Limits(seconds))


def _builder_variables(prefix: Path, python: str, folder: Path) -> dict[str, str]:
    platform = machine.subdir()
    library = prefix / f"lib/python{python}"
    return {
        "PREFIX": str(prefix),
        "PYTHON": str(prefix / "bin/python"),
        "R": str(prefix / "bin/R"),
        "PERL": str(prefix / "bin/perl"),
        "STDLIB_DIR": str(library),
        "SP_DIR": str(library / "site-packages"),
        "PY_VER": python,
        "CONDA_PY": python.replace(".", ""),
        "SRC_DIR": str(folder),
        "SHLIB_EXT": ".dylib" if platform.startswith("osx") else ".so",
        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
        "ARCH": platform.partition("-")[2],
        "SUBDIR": platform,
        "target_platform": platform,
        "host_platform": platform,
        "build_platform": platform,
        "CPU_COUNT": str(machine.cores()),
        "CONDA_BUILD": "1",
        "CONDA_BUILD_STATE": "TEST",
        "CONDA_BUILD_CROSS_COMPILATION": "0",
        "PYTHONNOUSERSITE": "1",
    }
