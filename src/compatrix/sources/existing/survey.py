"""What an interpreter has installed. Run as a program, it writes that to a file as JSON.

It runs inside that interpreter, and in bundles: Python 3.8, and the standard library alone.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import sys
import sysconfig
from typing import Any, Iterable, Sequence

#: These tell one environment's rows from another's, so they are axes wherever they are installed.
STACK = ("torch", "numpy", "sympy", "onnx", "onnxruntime", "onnxruntime-gpu")
_NOT_THE_PACKAGE = ("test", "tests", "docs", "examples", "benchmarks", "setup", "scripts")
# The second form is a package inside a namespace, such as google.protobuf.
_MODULE_PATTERNS = (r"(\w+)(?:/__init__\.py|\.py|\.[\w.-]*so)", r"(\w+/\w+)/__init__\.py")


def take() -> dict[str, Any]:
    """Nothing under test is imported: a broken package must not break the survey."""
    packages: dict[str, dict[str, Any]] = {}
    for dist in importlib.metadata.distributions():
        named = dist.metadata.get_all("Name")
        name = _normal(named[0]) if named else ""
        # Of two with one name, the first on the path is the one that imports.
        if name and name not in packages and dist.version:
            record = dist.read_text("RECORD") or ""
            packages[name] = {
                "version": dist.version,
                "requires": dist.requires or [],
                "modules": _modules(name, record, dist.read_text("top_level.txt") or ""),
                "is_from_index": dist.read_text("direct_url.json") is None,
                "root": str(dist.locate_file("")),
                "hash": hashlib.sha256(record.encode()).hexdigest(),
            }
    built = _torch_build()
    if "__version__" in built and "torch" not in packages:
        # A source tree on the path has no metadata.
        version = built["__version__"]
        packages["torch"] = {"version": version, "requires": [], "modules": ["torch"], "hash": ""}
    arm = platform.machine().lower() in ("arm64", "aarch64")
    systems = {"darwin": ("osx-64", "osx-arm64"), "linux": ("linux-64", "linux-aarch64")}
    python = "{}.{}".format(*sys.version_info)
    return {
        "platform": systems.get(sys.platform, (sys.platform,) * 2)[arm],
        "python": python,
        "cuda": built.get("cuda", "cpu" if built and "hip" not in built else "default"),
        "prefix": sys.prefix,
        "executable": sys.executable,
        "site_packages": sysconfig.get_path("purelib"),
        "packages": packages,
        "markers": {
            "extra": "",
            "python_version": python,
            "python_full_version": platform.python_version().rstrip("+"),
            "platform_machine": platform.machine(),
            "implementation_name": sys.implementation.name,
            "platform_python_implementation": platform.python_implementation(),
        },
    }


def axes(survey: dict[str, Any], named: Iterable[str]) -> dict[str, str]:
    """The environment as a cell. `named` holds the matrix's package axes."""
    found = {"source": "existing", **{k: survey[k] for k in ("platform", "python", "cuda")}}
    for name in (*STACK, *named):
        if name in survey["packages"]:
            version = survey["packages"][name]["version"]
            # As an axis value, 1.12 would mean the newest 1.12.x.
            short = re.fullmatch(r"\d+(\.\d+)?", version)
            found[name] = version + ".0" * (2 - version.count(".")) if short else version
    return found


def lacks(survey: dict[str, Any], needs: Iterable[str], parse: Any) -> str | None:
    """Why a check with these needs cannot run here. `parse` is packaging's Requirement."""
    todo, seen = [(parse(text), "") for text in needs], set()
    while todo:
        need, extra = todo.pop(0)
        if not _applies(survey, need, extra):
            continue
        reason = _unmet(survey, need)
        if reason:
            return f"it needs {reason}"
        name = _normal(need.name)
        package = _installed(survey, name)
        if need.url and package.get("is_from_index"):
            return f"it needs {name} from a URL, but an index's is installed"
        for extra in sorted(map(_normal, need.extras)):
            if (name, extra) not in seen:
                seen.add((name, extra))
                for more in _requires(package, parse):
                    # What it requires without the extra is for `clashes` to report.
                    if not _applies(survey, more):
                        todo.append((more, extra))
    return None


def clashes(survey: dict[str, Any], parse: Any) -> str | None:
    """What `pip check` would find. uv's check does not see a venv's system packages."""
    found = []
    for name, package in sorted(survey["packages"].items()):
        for need in _requires(package, parse):
            reason = _applies(survey, need) and _unmet(survey, need)
            if reason:
                found.append(f"The package {name} requires {reason}")
    return "; ".join(found) or None


def _requires(package: dict[str, Any], parse: Any) -> list[Any]:
    needs = []
    for text in package["requires"]:
        # Installers let some old metadata through.
        with contextlib.suppress(ValueError):
            needs.append(parse(text))
    return needs


def _applies(survey: dict[str, Any], need: Any, extra: str = "") -> bool:
    try:
        return not need.marker or need.marker.evaluate({**survey["markers"], "extra": extra})
    except ValueError:
        return False


def _installed(survey: dict[str, Any], name: str) -> Any:
    packages = survey["packages"]
    return packages.get(name) or (name == "onnxruntime" and packages.get("onnxruntime-gpu"))


def _unmet(survey: dict[str, Any], need: Any) -> str | None:
    name = _normal(need.name)
    package = _installed(survey, name)
    if not package:
        return f"{name}{need.specifier}, but it is not installed"
    if need.specifier and not need.specifier.contains(package["version"], prereleases=True):
        return f"{name}{need.specifier}, but {package['version']} is installed"
    return None


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def importable_modules(name: str, paths: Sequence[str]) -> list[str]:
    """The modules that show whether a package imports, from its paths under site-packages."""
    for pattern in _MODULE_PATTERNS:
        found = set()
        for path in paths:
            match = re.fullmatch(pattern, path)
            if match and "/_" not in f"/{match[1]}" and match[1] not in _NOT_THE_PACKAGE:
                found.add(match[1].replace("/", "."))
        own = []
        for module in found:
            if module.lower() == name.replace("-", "_"):
                own.append(module)
        if found:
            return sorted(own or found)[:5]
    return []


def _modules(name: str, record: str, top_level: str) -> list[str]:
    own = name.replace("-", "_")
    # An editable install lists none of its files.
    if own.isidentifier() and _find(own):
        return [own]
    paths = [line.partition(",")[0] for line in record.splitlines()]
    return importable_modules(name, [*paths, *(f"{module}.py" for module in top_level.split())])


def _find(module: str) -> str | None:
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return None
    return spec.origin if spec else None


def _torch_build() -> dict[str, str]:
    """The text values in torch/version.py."""
    origin = _find("torch")
    path = ""
    if origin:
        path = os.path.join(os.path.dirname(origin), "version.py")
    if not os.path.exists(path):
        return {}
    with open(path, encoding="utf-8") as stream:
        return dict(re.findall(r"""(?m)^(\w+)[^=\n]*= *['"]([^'"\n]+)['"]""", stream.read()))


if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    with open(sys.argv[1], "w", encoding="utf-8") as output:
        json.dump(take(), output)
