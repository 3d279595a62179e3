"""environment.yml and pixi.lock."""

from pathlib import Path

from compatrix.config.environments.conda_packages import add_installed, add_match_spec
from compatrix.config.environments.requirements import read_line
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.config.yamlfile import parse_documents
from compatrix.errors import InputError
from compatrix.system import cache


def read_environment_yml(spec: EnvironmentSpec, text: str, folder: Path) -> None:
    top = parse_documents(text, spec.name)[0].mapping()
    for node in top["dependencies"].items():
        if not isinstance(node.value, dict):
            # A bare `pip` is there only to install the list under `pip:`.
            if node.text() != "pip":
                add_match_spec(spec, node.text(), node.place)
            continue
        for line in node.mapping(["pip"])["pip"].items():
            read_line(spec, line.text(), line.place, folder)


def read_pixi_lock(spec: EnvironmentSpec, text: str, platform: str) -> None:
    """Its default environment."""
    # It takes a tenth of a second to import, and few commands need it.
    from rattler import CondaLockedPackage, LockFile, PypiLockedPackage
    from rattler.exceptions import ParseCondaLockError

    with cache.scratch() as folder:
        (folder / "pixi.lock").write_text(text, encoding="utf-8")
        try:
            environment = LockFile.from_path(folder / "pixi.lock").default_environment()
        except ParseCondaLockError as error:
            raise InputError(f"{spec.name}: not a pixi.lock: {error}") from None
    if environment is None:
        raise InputError(f"{spec.name}: it has no environment named default")
    platforms = {str(one.subdir): one for one in environment.platforms()}
    if platform not in platforms:
        raise InputError(f"{spec.name}: it is for {', '.join(sorted(platforms))}, not {platform}")
    for package in environment.packages(platforms[platform]) or []:
        if "://" not in package.location:
            spec.obstacles.append(f"{spec.name}: {package.name} comes from a folder")
        elif isinstance(package, CondaLockedPackage):
            build = package.location.removesuffix(".tar.bz2").rpartition("-")[2]
            add_installed(spec, package.name, str(package.version), build, spec.name)
        elif package.location.startswith("git+"):
            spec.add(f"{package.name} @ {package.location}", spec.name)
        elif isinstance(package, PypiLockedPackage):
            spec.add(f"{package.name}=={package.version}", spec.name)
