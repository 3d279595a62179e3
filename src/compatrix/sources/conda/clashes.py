"""Why there is no solution, in one line."""

import functools
import itertools
import re
from collections.abc import Sequence

from compatrix.model.conda_names import spec_name
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.solver import Problem
from compatrix.sources.conda.specs import candidates

_EXCLUDED = "due to strict channel priority"


def clash(problem: Problem, python: str, log: str, asker: str = "the cell") -> str:
    """Two of the specs that cannot agree on one package; or else the solver's own words."""

    @functools.cache
    def builds(spec: str) -> list[Package]:
        return candidates(problem, spec, python)

    @functools.cache
    def restricted(spec: str) -> set[str]:
        named = [set(map(spec_name, (*p.depends, *p.constrains))) for p in builds(spec)]
        return {spec_name(spec), *(set.intersection(*named) if named else ())}

    @functools.cache
    def allowed(spec: str, name: str) -> set[Package]:
        if name == spec_name(spec):
            return set(builds(spec))
        choices = {_pins(package, name) for package in builds(spec)}
        fitting = set()
        for package in problem.builds(name):
            if any(all(map(package.matches, c)) for c in choices):
                fitting.add(package)
        return fitting

    def needs(spec: str, name: str) -> bool:
        """`constrains` alone does not bring a package in."""
        if name == spec_name(spec):
            return True
        return all(name in map(spec_name, package.depends) for package in builds(spec))

    def claim(spec: str, name: str) -> str:
        if name == spec_name(spec):
            return f"{asker} has {spec}"
        best = builds(spec)[-1]
        verb = "depends on" if name in map(spec_name, best.depends) else "allows only"
        return f"{best.name} {best.version} {verb} {' and '.join(_pins(best, name))}"

    specs = [spec for spec in problem.specs if spec_name(spec) != "python" and builds(spec)]
    shared = []
    for one, other in itertools.combinations(specs, 2):
        for name in sorted(restricted(one) & restricted(other)):
            shared.append((one, other, name))
    # A clash over a package that the cell names is the easiest to act on.
    for one, other, name in sorted(shared, key=lambda s: s[2] not in map(spec_name, s[:2])):
        first, second = allowed(one, name), allowed(other, name)
        is_needed = (first and needs(one, name)) or (second and needs(other, name))
        if is_needed and not first & second:
            one, other = (other, one) if name == spec_name(one) else (one, other)
            return f"{claim(one, name)}; {claim(other, name)}"
    return flattened(problem, log)


def flattened(problem: Problem, log: str) -> str:
    """One branch of the solver's tree of reasons, without its lists of builds."""
    branches = _branches(log)
    # Builds for other Pythons are always ruled out, and are the cause only if there are no others.
    telling = [lines for lines in branches if spec_name(lines[-1]) not in ("python", "python_abi")]
    # Nor is it news that a package's other builds are not the cell's.
    deeper = [lines for lines in telling if len(lines) > 2 or not _is_hidden(problem, lines[-1])]
    lines = (deeper or telling or branches or [[]])[0]
    if lines and _is_hidden(problem, lines[-1]):
        return _ruled_out(problem, lines, telling)
    return _joined(lines) or " ".join(log.split())[:500]


def _joined(lines: Sequence[str]) -> str:
    words = []
    for line, following in itertools.pairwise([*lines, ""]):
        if spec_name(line) != spec_name(following):
            words.append(line)
    return " ".join(" ".join(words).split())[:500]


def _is_hidden(problem: Problem, line: str) -> bool:
    """The solver sees the cell's choice of builds as a channel that comes before the others."""
    return _EXCLUDED in line and spec_name(line) in problem.offered


def _ruled_out(problem: Problem, lines: list[str], branches: Sequence[list[str]]) -> str:
    name = spec_name(lines[-1])
    versions = {package.version for package in problem.offered[name]}
    held = f"{name} {min(versions)}" if len(versions) == 1 else f"the cell's builds of {name}"
    specs = [line.strip().removesuffix(", which") for line in lines[:-1]] or [name]
    if len(specs) >= 3:
        siblings = []
        for other in branches:
            if other[:-3] == lines[:-3]:
                siblings.append(other)
        if len(siblings) > 1 and all(spec_name(other[-1]) == name for other in siblings):
            return f"{_joined(specs[:-2])}, and no build of {spec_name(specs[-2])} is for {held}"
    return f"{_joined(specs)}, which rules out {held}"


def _branches(log: str) -> list[list[str]]:
    """The lines from the root of the tree to each dead end."""
    branches = []
    path: dict[int, str] = {}
    for line in log.partition("because of: ")[2].splitlines():
        depth = len(line) - len(line.lstrip("│├└─ "))
        path = {above: text for above, text in path.items() if above < depth}
        text = re.sub(r" \S+( \| \S+)+ ", " ", line.strip("│├└─ "))
        if "can be installed" in text or text.startswith("The "):
            path = {}
            continue
        path[depth] = text.removesuffix("cannot be installed because there are no viable options:")
        if re.search(f"no candidates|conflicts with|{_EXCLUDED}", text, re.IGNORECASE):
            branches.append(list(path.values()))
    return branches or ([list(path.values())] if path else [])


def _pins(package: Package, name: str) -> tuple[str, ...]:
    return tuple(s for s in (*package.depends, *package.constrains) if spec_name(s) == name)
