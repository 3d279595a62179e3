"""Solving a recipe's requirements as its builder would, for any platform and with no build."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from rattler.package_streaming import PackageArchive

from compatrix.model.conda_names import spec_name
from compatrix.model.outcome import Outcome
from compatrix.recipes import variants
from compatrix.recipes.rendering import Output, Plan, entry_name
from compatrix.sources.conda.channels import Channels, fault
from compatrix.sources.conda.clashes import clash
from compatrix.sources.conda.locking import Locker
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.solver import Problem, solve
from compatrix.sources.conda.specs import as_series
from compatrix.sources.conda.waiting import wait
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Refused
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest
from compatrix.system.urls import path_of

_T = TypeVar("_T")
#: Run exports by kind, such as `weak`.
_Exports = dict[str, list[str]]


def forecast(channels: Channels, plans: Sequence[Plan]) -> list[Package]:
    """The packages that these recipes would make, with what they would depend on.

    Raises a conflict where an environment of a build cannot be solved.
    """
    made: dict[str, Package] = {}
    exported: dict[str, _Exports] = {}
    for plan in plans:
        # An output may be built against one that is listed after it.
        for output in plan.outputs:
            if not output.is_staging:
                made[output.name] = _record(plan, output, {}, [], [])
                exported[output.name] = _own_exports(output, {})
        for output in plan.outputs:
            package, exports = _forecast_one(channels, plan, output, made, exported)
            if not output.is_staging:
                made[output.name], exported[output.name] = package, exports
    return list(made.values())


def _forecast_one(
    channels: Channels,
    plan: Plan,
    output: Output,
    made: Mapping[str, Package],
    exported: Mapping[str, _Exports],
) -> tuple[Package, _Exports]:
    def exports_of(package: Package) -> _Exports:
        if package.channel != "recipe":
            return run_exports(channels, package)
        if package.name in plan.names and not plan.recipe.is_v1:
            # conda-build applies none between the outputs of one recipe.
            return {}
        return exported[package.name]

    cuda = plan.variant[variants.CUDA][0].replace("None", "cpu")
    offered = {}
    for name, package in made.items():
        # A package may be built with the help of its own earlier release.
        if name != output.name:
            offered[name] = [package]
    problem = Problem(channels, plan.platform, (), cuda, offered=offered, generic=True)
    build = _environment(problem, plan, output, "build", [])
    inherited = _exports(exports_of, output, "build", build, ["strong"])
    host = _environment(problem, plan, output, "host", inherited)
    if output.noarch:
        built_with = host
        depends = _exports(exports_of, output, "host", host, ["noarch"])
        constrains = []
    else:
        built_with = {**build, **host}
        depends = [*inherited, *_exports(exports_of, output, "host", host, ["weak", "strong"])]
        constrains = _exports(exports_of, output, "build", build, ["strong_constrains"])
        kinds = ["weak_constrains", "strong_constrains"]
        constrains += _exports(exports_of, output, "host", host, kinds)
    package = _record(plan, output, built_with, depends, constrains)
    package = _pinned_as_built(package, output, {"build": build, "host": host})
    return package, _own_exports(output, built_with)


def _own_exports(output: Output, built_with: Mapping[str, Package]) -> _Exports:
    """What the output's run_exports.json would hold."""
    exports = {}
    for kind, entries in (output.requirements.get("run_exports") or {}).items():
        specs = [as_series(_spec(entry, built_with)) for entry in entries]
        exports[kind.replace("constraints", "constrains")] = specs
    return exports


def _pinned_as_built(
    package: Package, output: Output, solved: Mapping[str, Mapping[str, Package]]
) -> Package:
    """A pin of `pin_run_as_build` replaces the version in a run requirement or a run export."""
    setting = output.requirements.get("pin_run_as_build")
    if not setting:
        return package
    built_with = solved[setting["section"]]
    depends = []
    for spec in package.depends:
        name = spec_name(spec)
        if name in setting["pins"] and name in built_with:
            pin = _spec({"pin_compatible": setting["pins"][name]}, built_with)
            build_string = spec.split()[2:3]
            spec = " ".join([pin, *build_string])
        depends.append(spec)
    return replace(package, depends=tuple(dict.fromkeys(depends)))


def _environment(
    problem: Problem, plan: Plan, output: Output, section: str, further: Sequence[str]
) -> dict[str, Package]:
    specs = []
    for entry in output.requirements.get(section) or []:
        name = entry_name(entry)
        # The pinning may name an output of this very recipe, as it does libtorch.
        is_sibling = name in plan.names and name != output.name
        specs.append(name if is_sibling else pinned(plan, entry))
    problem = problem.requiring(*specs, *further)
    if not specs:
        return {}
    try:
        return {package.name: package for package in solve(problem)}
    except Unsolvable as error:
        python = variants.bare(plan.variant["python"][0])
        for spec in specs:
            own = re.match(r"python[ =]+(\d+\.\d+)", spec)
            if own:
                python = own[1]
        reason = _missing(problem, problem.specs) or _clashing(problem, python)
        cause = f"{output.name}: {section} requirements: {reason}"
        raise Refused(Outcome.CONFLICT, cause, error.log, "build") from None


def _missing(problem: Problem, specs: Sequence[str]) -> str | None:
    for name in dict.fromkeys(map(spec_name, specs)):
        own = []
        for spec in dict.fromkeys(specs):
            if spec_name(spec) == name:
                own.append(spec)
        fitting = []
        for one in problem.builds(name):
            if all(map(one.matches, own)):
                fitting.append(one)
        if not fitting and not name.startswith("__"):
            wanted = " and ".join(spec for spec in own if spec != name) or name
            return f"no build of {wanted} was found for {problem.platform}"
    return None


def _clashing(problem: Problem, python: str) -> str:
    """The solver blames whatever it tried last, so it is asked about the fewest specs that fail."""

    def log_of(specs: Sequence[str]) -> str | None:
        try:
            solve(replace(problem, specs=tuple(specs)))
        except Unsolvable as error:
            return error.log
        return None

    specs = _fewest(problem.specs, lambda some: bool(log_of(some)))
    reason = clash(replace(problem, specs=tuple(specs)), python, log_of(specs) or "", "the recipe")
    if len(specs) == 1:
        return reason
    return f"{' and '.join(specs)} cannot be installed together: {reason}"


def _fewest(items: Sequence[_T], fails: Callable[[Sequence[_T]], bool]) -> list[_T]:
    kept = list(dict.fromkeys(items))
    for item in list(kept):
        rest = [one for one in kept if one != item]
        if rest and fails(rest):
            kept = rest
    return kept


def require_installable(locker: Locker, problem: Problem, package: Package) -> None:
    """Raise a conflict if a recipe's package does not solve alone, or with the cell's Python."""
    problem, python = replace(problem, generic=True), locker.cell.axes["python"]

    def fits(pins: Sequence[tuple[str, bool]], beside: Sequence[str]) -> bool:
        depends = tuple(spec for spec, is_constraint in pins if not is_constraint)
        constrains = tuple(spec for spec, is_constraint in pins if is_constraint)
        only = [replace(package, depends=depends, constrains=constrains)]
        alone = problem.offering({package.name: only})
        return locker.fits(replace(alone, specs=(package.name, *beside)))

    pins = [(spec, False) for spec in package.depends]
    pins += [(spec, True) for spec in package.constrains]
    if not fits(pins, ()):
        culprits = _fewest(pins, lambda some: not fits(some, ()))
        depends = []
        for spec, is_constraint in culprits:
            if not is_constraint:
                depends.append(spec)
        reason = _missing(problem, depends)
        if not reason and len(depends) == len(culprits):
            reason = _clashing(replace(problem, specs=tuple(depends)), python)
        reason = reason or f"{_listed(culprits)} cannot be met together"
        raise Refused(
            Outcome.CONFLICT, f"{package.name}: run requirements: {reason}", stage="build"
        )
    if not fits(pins, problem.specs) and fits([], problem.specs):
        culprits = _fewest(pins, lambda some: not fits(some, problem.specs))
        has = f"{package.name} {package.version} has {_listed(culprits)}"
        raise Refused(Outcome.CONFLICT, f"{has}, which cannot be met beside Python {python}")


def _listed(pins: Sequence[tuple[str, bool]]) -> str:
    words = []
    for spec, is_constraint in pins:
        words.append(f"the {'constraint' if is_constraint else 'requirement'} {spec}")
    return " and ".join(words)


def pinned(plan: Plan, entry: str | Mapping[str, Any]) -> str:
    """A requirement of `build` or `host`. One with no version takes the variant's."""
    name = entry_name(entry)
    spec = _spec(entry, {})
    for key, values in plan.variant.items():
        if spec == name and variants.key_of(key) == variants.key_of(name):
            spec = f"{name} {values[0]}"
    return as_series(spec)


def _record(
    plan: Plan,
    output: Output,
    built_with: Mapping[str, Package],
    depends: Sequence[str],
    constrains: Sequence[str],
) -> Package:
    def specs(section: str) -> list[str]:
        return [as_series(_spec(one, built_with)) for one in output.requirements.get(section) or []]

    return Package(
        output.name,
        output.version,
        output.build,
        0,
        "noarch" if output.noarch else plan.platform,
        f"{output.name}-{output.version}-{output.build}.conda",
        "recipe",
        tuple(dict.fromkeys([*specs("run"), *depends])),
        tuple(dict.fromkeys([*specs("run_constraints"), *constrains])),
    )


def _spec(entry: str | Mapping[str, Any], built_with: Mapping[str, Package]) -> str:
    """The recipe's own outputs have one version each, so a pin on one is just its name."""
    if isinstance(entry, str):
        return entry.rpartition("::")[2].strip()
    pin, package = entry.get("pin_compatible"), built_with.get(entry_name(entry))
    if not pin or not package:
        return entry_name(entry)
    if pin.get("exact"):
        return f"{package.name} =={package.version} {package.build}"
    bounds = []
    if pin.get("lower_bound"):
        bounds.append(f">={_bound(package.version, str(pin['lower_bound']), 0)}")
    if pin.get("upper_bound"):
        bounds.append(f"<{_bound(package.version, str(pin['upper_bound']), 1)}")
    return f"{package.name} {','.join(bounds)}".strip()


def _bound(version: str, expression: str, step: int) -> str:
    """`x.x` stands for the first two parts of the version, of which the last goes up by `step`."""
    if not expression.startswith("x"):
        return expression
    parts = version.split(".")[: expression.count("x")]
    number = re.match(r"\d+", parts[-1])
    if step and number:
        parts[-1] = f"{int(number[0]) + step}.0a0"
    return ".".join(parts)


def _exports(
    exports_of: Callable[[Package], _Exports],
    output: Output,
    section: str,
    solved: Mapping[str, Package],
    kinds: Sequence[str],
) -> list[str]:
    """The run exports of the packages that a section names, less those that the recipe ignores."""
    ignored = output.requirements.get("ignore_run_exports") or {}
    names = output.names(section) - set(map(spec_name, ignored.get("from_package", ())))
    unwanted = set(map(spec_name, ignored.get("by_name", ())))
    found = []
    for name in sorted(names & solved.keys()):
        exports = exports_of(solved[name])
        for kind in kinds:
            for spec in exports.get(kind, ()):
                if spec_name(spec) not in unwanted:
                    found.append(spec)
    return found


def run_exports(channels: Channels, package: Package) -> dict[str, list[str]]:
    """By kind, such as `weak`. Only the package's metadata is fetched, if the server allows."""
    file = cache.folder("conda-run-exports") / digest(package.file, package.sha256, package.md5)
    if not file.exists():
        try:
            write_atomic(file, wait(_fetch_exports(channels, package)))
        except OSError as error:
            raise fault(f"{package.file} could not be read", error) from None
    exports = json.loads(file.read_bytes())
    if isinstance(exports, list):
        return {"weak": exports}
    return dict(exports)


async def _fetch_exports(channels: Channels, package: Package) -> str:
    url = package.at(channels.url(package)).url
    if url.startswith("file:"):
        archive = await PackageArchive.from_path(path_of(url))
    else:
        archive = await PackageArchive.from_url(channels.client, url)
    return (await archive.read_file("info/run_exports.json") or b"{}").decode()
