"""The two sides of a sweep: a release, and the release, build or pin patch that follows it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.advice.published import is_published
from compatrix.answers.releases import every_release, releases_in
from compatrix.answers.session import Session
from compatrix.config.axes import axis_value
from compatrix.config.nodes import wrap
from compatrix.config.patches import read_patches
from compatrix.config.paths import is_path, read_project, recipe_folder, with_builtin_patch
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.environment import Project
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name, requirement_name
from compatrix.model.patch import Patch
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused


@dataclass(frozen=True)
class Side:
    version: str
    #: It holds the project, recipe or patch that the side needs.
    matrix: Matrix
    is_published: bool = True

    @property
    def value(self) -> str:
        """For the package's axis."""
        return axes.exact(self.version) if self.is_published else "auto"


@dataclass(frozen=True)
class Change:
    #: The package that differs between the sides.
    name: str
    old: Side
    new: Side
    #: The axes that every cell has.
    base: Cell
    #: The final releases of the package, oldest first.
    releases: Sequence[str]
    #: The argument that gave the new side, if it was no version.
    new_from: str | None = None
    #: For a pin patch, the package whose pin it changes. Its dependents are the ones to ask.
    patched: str | None = None

    def at(self, release: str) -> Side:
        """Another release, under the pin patch if there is one."""
        return Side(release, self.new.matrix if self.patched else self.old.matrix)

    def between(self, old: str) -> list[str]:
        """The releases on the way from `old` to the new one, without either."""
        low, high = sorted([Version(old), Version(self.new.version)])
        found = [one for one in self.releases if low < Version(one) < high]
        return found if low == Version(old) else found[::-1]


def with_project(matrix: Matrix, project: Project) -> Matrix:
    origin = replace(matrix.origin, packages=(*matrix.origin.packages, str(project.path)))
    return replace(matrix, projects=(*matrix.projects, project), origin=origin)


def is_recipe(text: str) -> bool:
    """A project that keeps a recipe beside its pyproject.toml is a project."""
    path = Path(text)
    if path.is_file():
        return path.name in ("meta.yaml", "recipe.yaml")
    is_project = any((path / name).exists() for name in ("pyproject.toml", "setup.py"))
    return path.is_dir() and not is_project and recipe_folder(path) is not None


def read_change(session: Session, base: Cell, name: str, old: str, new: str) -> Change:
    """A project or a recipe is built, to learn its version."""
    matrix = session.matrix
    before = Side(_release(session, base, name, "--old", old), matrix)
    if not is_recipe(new) and (new.startswith("builtin:") or new.endswith((".yaml", ".yml"))):
        return _of_patch(session, base, name, before, new)
    releases = releases_in(session, base, name)
    if is_path(wrap(new, "--new")) or Path(new).is_dir():
        return Change(name, before, _built(session, base, name, new), base, releases, new)
    after = Side(_release(session, base, name, "--new", new), matrix)
    if Version(after.version) == Version(before.version):
        raise InputError(f"--old and --new are both {name} {after.version}")
    return Change(name, before, after, base, releases)


def _release(session: Session, base: Cell, name: str, flag: str, text: str) -> str:
    """1.17 is the newest 1.17.x, as on an axis."""
    value = axis_value(name, wrap(text, flag))
    known = [release.version for release in every_release(session, base, name)]
    wanted = SpecifierSet(axes.as_specifier(value))
    if value in ("auto", "lowest") or not any(wanted.contains(one, True) for one in known):
        newest = ", ".join(map(str, known[-4:]))
        source = base.axes["source"]
        raise InputError(f"{flag}: {source} has no {name} {text}; its newest are {newest}")
    lock = _alone(session, base.with_axes({name: value}), f"{flag}: {name} {text}")
    return Version(lock.versions[name]).public


def _alone(session: Session, cell: Cell, title: str) -> Lock:
    try:
        return session.solve(cell)
    except Refused as refused:
        raise InputError(f"{title} cannot be installed: {refused.cause}") from None


def _built(session: Session, base: Cell, name: str, text: str) -> Side:
    if is_recipe(text):
        folder = recipe_folder(Path(text))
        assert folder is not None
        matrix, source = replace(session.matrix, recipes=(folder.resolve(),)), "conda-forge"
    else:
        matrix = with_project(session.matrix, read_project(wrap(text, "--new"), Path.cwd()))
        source = "pypi"
    if base.axes["source"] != source:
        raise InputError(f"--new {text} needs `--axis source={source}`")
    lock = _alone(session.of(matrix), base.with_axes({name: "auto"}), f"--new {text}")
    artifact = lock.by_name[name]
    if is_published(artifact):
        raise InputError(f"--new {text} does not make a package named {name}")
    return Side(artifact.version, matrix, is_published=False)


def _of_patch(session: Session, base: Cell, name: str, old: Side, text: str) -> Change:
    """The new side has the newest release that the patched pin admits.

    `name` is either package: the one that has the pin, or the one that is pinned.
    """
    patches = read_patches([with_builtin_patch(wrap(text, "--new"))], Path.cwd())
    patched, pinned = _packages_of(patches, text)
    if name == patched:
        base = base.with_axes({patched: old.value})
        lock = _alone(session, base.with_axes({pinned: "auto"}), f"{name} {old.version}")
        old = Side(lock.versions[pinned], old.matrix)
    elif name != pinned:
        raise InputError(f"--new {text} changes {patched}'s pin on {pinned}, and not {name}")
    elif patched not in base.axes:
        base = base.with_axes({patched: _newest_patched(session, base, patched, patches, text)})
    _alone(session, base.with_axes({pinned: old.value}), f"--old: {pinned} {old.version}")
    matrix = replace(session.matrix, patches=(*session.matrix.patches, *patches))
    releases = releases_in(session, base, pinned)
    for release in reversed(releases):
        if not session.of(matrix).refusal(base.with_axes({pinned: axes.exact(release)})):
            if Version(release) == Version(old.version):
                break
            return Change(pinned, old, Side(release, matrix), base, releases, text, patched)
    raise InputError(
        f"--new {text}: with it, {patched} {base.axes[patched]} takes no other {pinned} than "
        f"{old.version}; to start from an older one, ask `downstream {pinned} --old VERSION`"
    )


def _packages_of(patches: Sequence[Patch], text: str) -> tuple[str, str]:
    """The package that they change, and the dependency."""
    patched: set[str] = set()
    pinned: set[str] = set()
    for patch in patches:
        patched.update(map(package_name, patch.for_wheels.conditions.get("name", ("*",))))
        for action in patch.for_wheels.actions:
            named = action.keys.get("name") or action.keys.get("new")
            pinned.update(map(requirement_name, [named] if named else action.values))
    if len(patched) != 1 or len(pinned) != 1 or "*" in "".join(patched):
        raise InputError(f"--new {text}: expected a patch to one pin of one named package")
    return patched.pop(), pinned.pop()


def _newest_patched(
    session: Session, base: Cell, name: str, patches: Sequence[Patch], text: str
) -> str:
    for release in reversed(releases_in(session, base, name)):
        if any(patch.concerns(name, axes.exact(release)) for patch in patches):
            return axes.exact(release)
    raise InputError(f"--new {text}: it matches no release of {name}")
