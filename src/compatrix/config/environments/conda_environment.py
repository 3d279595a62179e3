"""A file of conda's, as the conda source installs it."""

from collections.abc import Sequence
from dataclasses import replace

from compatrix.config.environments.conda_packages import Record
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError
from compatrix.model.conda_names import pypi_project, row_names
from compatrix.model.environment import Environment, Locked


def conda_environment(spec: EnvironmentSpec) -> Environment:
    """Its conda packages and its wheels. Only specs leave anything to a solver."""
    assert spec.conda
    # conda solves a list that lacks its Python, as it does an environment.yml.
    is_open = spec.conda.is_open or "python" not in {one["name"] for one in spec.records}
    if is_open and spec.locked:
        raise InputError(f"{spec.name}: it has wheels, and no python")
    wheels, pip = list(spec.locked), []
    for package in spec.packages:
        if package.is_conda:
            continue
        if package.version and not is_open:
            wheels.append(Locked(package.requirement.name, package.version))
        else:
            pip.append(str(package.requirement))
    conda = _as_locked(spec, [*spec.records, *spec.spare_records])
    packages, spare = conda[: len(spec.records)], conda[len(spec.records) :]
    if is_open:
        # The files that it names among its specs.
        specs = (*spec.conda.specs, *(record["name"] for record in spec.records))
        left = replace(spec.conda, specs=specs, pip=tuple(pip), is_open=True)
        return Environment(spare=tuple(conda), conda=left)
    if pip:
        raise InputError(f"{spec.name}: {pip[0]} does not belong in a list of conda's")
    whole = (*_beside(packages, wheels), *wheels)
    return Environment(whole, tuple(spare), is_whole=True, conda=spec.conda)


def _beside(packages: Sequence[Locked], wheels: Sequence[Locked]) -> list[Locked]:
    """pip removes a conda package that it replaces, and never sees a native one of the name."""
    taken, kept = {locked.name for locked in wheels}, []
    for locked in packages:
        if locked.name not in taken:
            kept.append(locked)
        elif locked.conda and not pypi_project(locked.conda):
            kept.append(replace(locked, name=f"conda-{locked.name}"))
    return kept


def _as_locked(spec: EnvironmentSpec, records: Sequence[Record]) -> list[Locked]:
    seen = set()
    for record in records:
        if record["name"] in seen:
            raise InputError(f"{spec.name}: it has {record['name']} twice for one platform")
        seen.add(record["name"])
    names = row_names({record["name"]: record.get("depends", ()) for record in records})
    return [Locked(names[one["name"]], one["version"], conda=one) for one in records]
