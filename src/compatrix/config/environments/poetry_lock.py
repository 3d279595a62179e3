"""poetry.lock, from which Poetry's own installer says what it would install."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cleo.io.null_io import NullIO
from packaging.utils import canonicalize_name
from poetry.config.config import Config
from poetry.core.constraints.version import Version, parse_constraint
from poetry.core.packages.dependency_group import DependencyGroup
from poetry.core.packages.package import Package
from poetry.core.packages.project_package import ProjectPackage
from poetry.factory import Factory
from poetry.installation.installer import Installer
from poetry.installation.operations.operation import Operation
from poetry.packages.locker import Locker
from poetry.poetry import Poetry
from poetry.puzzle.exceptions import SolverProblemError
from poetry.repositories.installed_repository import InstalledRepository
from poetry.repositories.repository_pool import RepositoryPool
from poetry.utils.env import MockEnv
from poetry.utils.password_manager import PasswordManager

from compatrix.config.environments.places import add_local, folders_near, git_url, index_of
from compatrix.config.environments.pylock import require_named
from compatrix.config.environments.spec import EnvironmentSpec, StaleLock, Target
from compatrix.errors import InputError
from compatrix.model.environment import PYPI, Indexes, Locked, LockedFile
from compatrix.model.markers import facts
from compatrix.model.names import package_name
from compatrix.system.files import read_pyproject
from compatrix.system.urls import found_url, remember_login, with_subdirectory

_Table = Mapping[str, Any]

# Poetry warns of each path that is not here. That is for `add_local` to say.
logging.getLogger("poetry").setLevel(logging.ERROR)


class _Locker(Locker):
    """A lock that has been read, whose paths are relative to its project."""

    def __init__(self, lock: _Table, folder: Path, pyproject: _Table) -> None:
        super().__init__(folder / "poetry.lock", dict(pyproject))
        self._lock_data = dict(lock)

    def is_locked(self) -> bool:
        return True

    def is_fresh(self) -> bool:
        # Since format 2.1 a lock has its own groups and markers, whatever pyproject.toml says now.
        if self.is_locked_groups_and_markers():
            return True
        stated = self.lock_data["metadata"].get("content-hash")
        return bool(stated == self._get_content_hash(with_dependency_groups=False))


class _DryRun(Installer):
    """Installs nothing, and keeps the list."""

    packages: list[Package]

    def _execute(self, operations: list[Operation]) -> int:
        self.packages = []
        for operation in operations:
            if operation.job_type == "install" and not operation.skipped:
                self.packages.append(operation.package)
        return 0


def read_poetry_lock(spec: EnvironmentSpec, lock: _Table, path: Path, target: Target) -> None:
    """What `poetry install` would install."""
    spec.requires_python = _pythons(lock["metadata"].get("python-versions", "*"))
    spec.takes_choice = True
    spec.root = _folder(path)
    folder = spec.root or path.parent.resolve()
    pyproject = read_pyproject(folder) if spec.root else {}
    locker = _Locker(lock, folder, pyproject)
    if not locker.is_fresh():
        if spec.root and path.resolve() == (folder / "poetry.lock").resolve():
            raise StaleLock(
                f"pyproject.toml has changed since {spec.name} was made; run `poetry lock`"
            )
        raise InputError(
            f"{spec.name}: a lock of Poetry 1 needs the pyproject.toml that it was made from; "
            "put that file beside it"
        )
    config, project = _project(spec, lock, target)
    spec.indexes = poetry_indexes(pyproject, config)

    choice = target.choice
    all_extras = list(lock.get("extras", ()))
    all_groups = {*project.dependency_group_names(include_optional=True), *_groups_in(lock)}
    spec.extras, spec.groups = all_extras, sorted(_groups_in(lock))
    if not locker.is_locked_groups_and_markers():
        spec.groups = sorted(all_groups)
    for package in lock.get("package", ()):
        names = spec.requires.setdefault(package_name(package["name"]), set())
        names.update(map(package_name, package.get("dependencies", ())))
    require_named(spec.name, "extra", choice.extras, all_extras)
    require_named(spec.name, "group", choice.groups, all_groups)
    groups = {"main", *choice.groups}
    if not choice.no_default_groups:
        groups |= project.dependency_group_names()

    def installed(extras: Collection[str], groups: Collection[str]) -> list[Locked]:
        known = facts(target.platform, spec.python_for(target))
        major, minor, patch = map(int, known["python_full_version"].split("."))
        env = MockEnv((major, minor, patch), platform=known["sys_platform"], marker_env=known)
        installer = _DryRun(
            NullIO(), env, project, locker, RepositoryPool(), config, InstalledRepository()
        )
        installer.only_groups(map(canonicalize_name, groups)).extras(list(extras)).run()
        return [_locked(package, folder) for package in installer.packages]

    try:
        chosen = installed(all_extras if choice.all_extras else choice.extras, groups)
    except (SolverProblemError, ValueError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{spec.name}: Poetry cannot install it: {reason}") from None
    if spec.root and pyproject.get("tool", {}).get("poetry", {}).get("package-mode", True):
        chosen.append(Locked(project.name, "", url=folder.as_uri(), is_folder=True))
    spare = []
    for extras in ([], *([extra] for extra in all_extras)):
        try:
            spare += installed(extras, all_groups)
        except (SolverProblemError, ValueError):
            continue
    add_local(spec, chosen, spare, folder)


def poetry_indexes(pyproject: _Table, config: Config) -> Indexes:
    """A project's `[[tool.poetry.source]]`. A primary source takes the place of PyPI."""
    for name, repository in config.get("repositories", {}).items():
        # Such as a git repository, which is no source.
        _remember_login(config, name, repository.get("url", ""))
    primary, supplemental = [], []
    for source in pyproject.get("tool", {}).get("poetry", {}).get("source", ()):
        url = index_of(source.get("url", PYPI), Path())
        _remember_login(config, source["name"], url)
        priority = source.get("priority", "secondary" if source.get("secondary") else "primary")
        if priority in ("primary", "default"):
            primary.append(url)
        elif priority != "explicit":
            supplemental.append(url)
    no_binary = config.get("installer.no-binary") or ()
    indexes = Indexes(
        extra=tuple(primary[:-1]),
        supplemental=tuple(supplemental),
        # uv has one rule for all indexes, and a supplemental one must not outbid a primary one.
        takes_best=len(primary) > 1 and not supplemental,
        no_binary=tuple(_no_binary(no_binary)),
    )
    if primary:
        return replace(indexes, default=primary[-1])
    return indexes


def open_project(root: Path) -> Poetry:
    try:
        return Factory().create_poetry(root, disable_plugins=True, disable_cache=True)
    except Exception as error:
        # Poetry has no one class for a file that it rejects.
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{root / 'pyproject.toml'}: {reason}") from None


def _remember_login(config: Config, name: str, url: str) -> None:
    login = None
    if "://" in url:
        login = PasswordManager(config).get_http_auth(name)
    if login and login.username:
        remember_login(url, login.username, login.password or "")


def _no_binary(setting: object) -> list[str]:
    """`installer.no-binary` is a truth value, a list, or names with commas between them."""
    if isinstance(setting, list | tuple):
        return list(map(str, setting))
    if str(setting).lower() in ("true", "1"):
        return [":all:"]
    return str(setting).split(",")


def _folder(path: Path) -> Path | None:
    """The project's folder, if it is here. The lock may be a copy, such as `git show` makes."""
    beside, *others = folders_near(path)
    if read_pyproject(beside):
        return beside
    for folder in others:
        if (folder / "poetry.lock").is_file() and read_pyproject(folder):
            return folder
    return None


def _project(spec: EnvironmentSpec, lock: _Table, target: Target) -> tuple[Config, ProjectPackage]:
    if spec.root:
        poetry = open_project(spec.root)
        return poetry.config, poetry.package
    groups = _groups_in(lock)
    if not groups <= {"main", "dev"} and not target.choice.no_default_groups:
        raise InputError(
            f"{spec.name}: only its pyproject.toml says which of its groups are optional; put "
            "that file beside it, or choose with --no-default-groups and --group"
        )
    project = ProjectPackage("project", "0")
    for name in groups:
        project.add_dependency_group(DependencyGroup(name))
    return Config.create(), project


def _groups_in(lock: _Table) -> set[str]:
    groups = {"main"}
    for package in lock.get("package", ()):
        groups.update(map(package_name, package.get("groups", ())))
    return groups


def _pythons(text: str) -> str:
    """Poetry's own spelling, such as `^3.9 || 3.8.*`, as a specifier of whole minor versions."""
    allowed = parse_constraint(text)
    clauses = []
    for minor in range(8, 20):
        if not any(allowed.allows(Version.parse(f"3.{minor}.{patch}")) for patch in range(30)):
            clauses.append(f"!=3.{minor}.*")
    return ",".join(clauses)


def _locked(package: Package, folder: Path) -> Locked:
    name, version, url = package.name, package.version.to_string(), package.source_url or ""
    files = tuple(LockedFile(file["file"], hash=file["hash"]) for file in package.files)
    inside = package.source_subdirectory
    if package.source_type == "git":
        commit = package.source_resolved_reference or package.source_reference or "HEAD"
        return Locked(name, version, url=git_url(with_scheme(url), commit, inside))
    if package.source_type == "directory":
        return Locked(name, "", url=(folder / url).resolve().as_uri(), is_folder=True)
    if package.source_type in ("file", "url"):
        url = found_url(url) if "://" in url else (folder / url).resolve().as_uri()
        files = tuple(replace(file, url=url) for file in files)
        return Locked(name, version, files=files, url=with_subdirectory(url, inside))
    return Locked(name, version, index_of(url or PYPI, folder), files)


def with_scheme(repository: str) -> str:
    """Poetry also takes git@host:team/repository.git."""
    if "://" in repository:
        return repository
    return "ssh://" + repository.replace(":", "/", 1)
