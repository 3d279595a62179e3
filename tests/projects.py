"""Made-up projects with extras, groups, markers, several indexes, and sources of every kind.

Each package's module says where it came from, so a stranger's copy cannot pass for it.
"""

import os
import random
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import tomli_w
from support import Index, wheel

from compatrix.model.environment import Choice

KINDS = ("public", "public", "private", "labelled", "url", "git", "path", "wheel")
MARKERS = ("", "", "", "sys_platform == 'win32'", "sys_platform != 'win32'")
MARKERS += ("python_version < '3.10'", "python_version >= '3.10'")
_BACKEND = """
import shutil
def build_wheel(folder, *_, **__):
    return shutil.copy({wheel!r}, folder).rpartition("/")[2]
build_editable = build_wheel
"""
_BUILD_SYSTEM = {"requires": [], "build-backend": "backend", "backend-path": ["."]}


@dataclass
class Dependency:
    name: str
    kind: str
    #: `main`, `extra:NAME` or `group:NAME`.
    place: str
    marker: str
    specifier: str = ""
    #: The URL or the path, for what comes from no index.
    location: str = ""

    @property
    def suffix(self):
        return f" ; {self.marker}" if self.marker else ""


@dataclass
class MadeUp:
    folder: Path
    public: Index
    private: Index
    dependencies: list = field(default_factory=list)
    default_groups: list = field(default_factory=list)
    is_package: bool = False

    def placed(self, kind):
        """The dependencies of each extra, or of each group."""
        found = {"extra": {"cpu": [], "web": []}, "group": {"dev": [], "docs": []}}[kind]
        for one in self.dependencies:
            if one.place.startswith(kind):
                found[one.place.partition(":")[2]].append(one)
        return found


def module(name, origin):
    return {f"{name}.py": f"ORIGIN = {origin!r}\n"}


def write_source(folder, name, version, origin, requires=(), project=None):
    """A folder that builds, with no download, into a wheel."""
    filename, data = wheel(name, version, requires, module(name, origin))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / filename).write_bytes(data)
    (folder / "backend.py").write_text(_BACKEND.format(wheel=filename))
    table = {"project": {"name": name, "version": version, "dependencies": list(requires)}}
    text = tomli_w.dumps({**(project or table), "build-system": _BUILD_SYSTEM})
    (folder / "pyproject.toml").write_text(text)


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Change"]):
        subprocess.run([*git, *words], check=True, capture_output=True)


def make_up(seed, folder, public, private):
    rng = random.Random(seed)
    made = MadeUp(folder / "app", public, private)
    made.folder.mkdir(parents=True)
    made.default_groups = rng.choice([["dev"], ["dev", "docs"], ["docs"]])
    made.is_package = rng.random() < 0.5
    shared = [f"s{seed}low{number}" for number in range(3)]
    for name in shared:
        for version in ("1.0", "2.0"):
            public.add(name, version, files=module(name, f"public {version}"))
    for number in range(7):
        name, kind = f"s{seed}p{number}", rng.choice(KINDS)
        place = rng.choice(["main", "main", "extra:cpu", "extra:web", "group:dev", "group:docs"])
        one = Dependency(name, kind, "main" if number == 0 else place, "")
        one.marker = rng.choice(MARKERS) if number else ""
        requires = []
        for low in rng.sample(shared, rng.randrange(3)):
            marker = rng.choice(MARKERS)
            requires.append(low + rng.choice(["", "<2"]) + (f" ; {marker}" if marker else ""))
        # Every name is on the default index too, in the same version and a newer one.
        for version in ("1.0", "9.0"):
            public.add(name, version, requires, module(name, f"public {version}"))
        _publish(made, one, requires, rng)
        made.dependencies.append(one)
    return made


def _publish(made, one, requires, rng):
    name, outside = one.name, made.folder.parent
    if one.kind == "public":
        one.specifier = rng.choice(["", "<2", "==1.0"])
    elif one.kind == "private":
        made.private.add(name, "1.0", requires, module(name, "private"))
    elif one.kind == "labelled":
        for label in ("a", "b", "c"):
            made.private.add(name, f"1.0+{label}", requires, module(name, f"label {label}"))
        one.specifier = "==1.0+b"
    elif one.kind == "url":
        made.private.add(name, "1.0", requires, module(name, "url"))
        one.location = made.private.url.replace("simple", f"files/{name}-1.0-py3-none-any.whl")
    elif one.kind == "git":
        write_source(outside / name, name, "1.0", "git", requires)
        commit(outside / name)
        one.location = (outside / name).as_uri()
    elif one.kind == "path":
        write_source(made.folder / "libs" / name, name, "1.0", "path", requires)
        one.location = f"libs/{name}"
    else:
        filename, data = wheel(name, "1.0", requires, module(name, "wheel"))
        (made.folder / filename).write_bytes(data)
        one.location = filename


def move_on(made):
    """What happens after a lock is made: new releases, and new commits."""
    for one in made.dependencies:
        made.public.add(one.name, "10.0", files=module(one.name, "too new"))
        if one.kind == "git":
            write_source(made.folder.parent / one.name, one.name, "1.0", "a later commit")
            commit(made.folder.parent / one.name)


def write_for_uv(made):
    def listed(dependencies):
        return [one.name + one.specifier + one.suffix for one in dependencies]

    sources = {}
    for one in made.dependencies:
        if one.kind in ("private", "labelled"):
            sources[one.name] = {"index": "private"}
        elif one.location:
            sources[one.name] = {one.kind.replace("wheel", "path"): one.location}
    main = listed(one for one in made.dependencies if one.place == "main")
    extras = {name: listed(some) for name, some in made.placed("extra").items()}
    project = {"name": "app", "version": "1.0", "requires-python": ">=3.9", "dependencies": main}
    uv = {"sources": sources, "default-groups": made.default_groups}
    uv["index"] = [{"name": "private", "url": made.private.url, "explicit": True}]
    table = {
        "project": {**project, "optional-dependencies": extras},
        "dependency-groups": {name: listed(some) for name, some in made.placed("group").items()},
        "tool": {"uv": uv},
    }
    if made.is_package:
        requires = list(main)
        for extra, some in made.placed("extra").items():
            for one in some:
                marker = f"({one.marker}) and " if one.marker else ""
                requires.append(f"{one.name}{one.specifier} ; {marker}extra == '{extra}'")
        write_source(made.folder, "app", "1.0", "project", requires, table)
    else:
        (made.folder / "pyproject.toml").write_text(tomli_w.dumps(table))


def write_for_poetry(made):
    def listed(dependencies):
        found = {}
        for one in dependencies:
            entry = {"version": one.specifier or "*"}
            if one.kind in ("private", "labelled"):
                entry["source"] = "private"
            elif one.location:
                entry = {one.kind.replace("wheel", "path"): one.location}
            if one.marker:
                entry["markers"] = one.marker
            if one.place.startswith("extra"):
                entry["optional"] = True
            found[one.name] = entry
        return found

    main = listed(one for one in made.dependencies if not one.place.startswith("group"))
    groups = {}
    for name, some in made.placed("group").items():
        groups[name] = {"optional": name not in made.default_groups, "dependencies": listed(some)}
    poetry = {
        "package-mode": False,
        "dependencies": {"python": "^3.9", **main},
        "extras": {name: [one.name for one in some] for name, some in made.placed("extra").items()},
        "group": groups,
        "source": [
            {"name": "public", "url": made.public.url},
            {"name": "private", "url": made.private.url, "priority": "explicit"},
        ],
    }
    (made.folder / "pyproject.toml").write_text(tomli_w.dumps({"tool": {"poetry": poetry}}))


def write_for_pip(made):
    """Its pins are in a constraints file, and its groups in an included one."""
    lines = {"main": ["-r more/dev.txt", "-c more/limits.txt"], "dev": [], "limits": []}
    # pip takes the best release of any index, so a private package is named by its page.
    for one in made.dependencies:
        text = one.name
        if one.kind in ("private", "labelled"):
            lines["main"].append(f"-f {made.folder / 'wheels'}")
            (made.folder / "wheels").mkdir(exist_ok=True)
            filename, data = wheel(one.name, "3.0+b", files=module(one.name, "folder"))
            (made.folder / "wheels" / filename).write_bytes(data)
            lines["limits"].append(f"{one.name}==3.0+b")
        elif one.kind in ("url", "git"):
            text += " @ " + one.location.replace("file:", "git+file:")
        elif one.location:
            text = f"./{one.location}"
        elif one.specifier:
            lines["limits"].append(one.name + one.specifier)
        lines["dev" if one.place.startswith("group") else "main"].append(text + one.suffix)
    (made.folder / "more").mkdir()
    (made.folder / "more/dev.txt").write_text("\n".join(lines["dev"]))
    (made.folder / "more/limits.txt").write_text("\n".join(lines["limits"]))
    text = "\n".join([f"--index-url {made.public.url}", *lines["main"]])
    (made.folder / "requirements.txt").write_text(text)


def origins(prefix):
    """Each installed module, and what it says of itself."""
    found = {}
    for path in Path(prefix).glob("lib/*/site-packages/*.py"):
        if path.read_text().startswith("ORIGIN"):
            found[path.stem] = path.read_text().split("'")[1]
    return found


def tool(made, *words, **variables):
    """Run uv, Poetry or pip in the project's folder."""
    done = subprocess.run(
        [sys.executable, "-m", *map(str, words)],
        cwd=made.folder,
        env={**os.environ, "POETRY_CACHE_DIR": str(made.folder.parent / "poetry"), **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def seeds(quick, soak):
    slow = [pytest.param(seed, marks=pytest.mark.soak) for seed in range(quick, soak)]
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


def choice_for(seed):
    rng = random.Random(seed)
    extras = tuple(rng.sample(["cpu", "web"], rng.randrange(2)))
    groups = tuple(rng.sample(["dev", "docs"], rng.randrange(2)))
    return Choice(extras, not extras and rng.random() < 0.3, groups, rng.random() < 0.3)


def new_venv(made):
    venv = made.folder.parent / "venv"
    tool(made, "uv", "venv", "--no-project", "--python", sys.executable, venv)
    return venv


def installed_by_pip(made):
    """The `origins` of what pip makes of requirements.txt."""
    venv = new_venv(made)
    words = ["--python", venv / "bin/python", "install", "--no-cache-dir", "-r", "requirements.txt"]
    tool(made, "pip", *words)
    return origins(venv)


def assert_private_names_stayed_private(made, asked):
    assert [
        one.name for one in made.dependencies if one.kind != "public" and one.name in asked
    ] == []
