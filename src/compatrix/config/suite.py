"""Which cases a matrix runs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.config.by_name.names import is_model_name, parse
from compatrix.config.cases import builtin_cases, read_cases
from compatrix.config.nodes import ABSENT, Node, wrap
from compatrix.config.overrides import Overrides
from compatrix.config.paths import shipped
from compatrix.errors import InputError, closest, suggest
from compatrix.model.case import Case
from compatrix.model.keys import case_of, is_named
from compatrix.model.matrix import Matrix
from compatrix.model.names import WELL_KNOWN, brings_torch, package_name
from compatrix.model.origin import Origin


def with_cases(matrix: Matrix, keys: Mapping[str, Node], given: Overrides) -> Matrix:
    arguments = _case_arguments(given)
    tags = keys.get("tags", ABSENT)
    if given.tags or arguments:
        tags = wrap(list(given.tags), "--tag")
    is_default_suite = not arguments and "cases" not in keys
    if arguments:
        cases = read_cases(arguments, Path.cwd(), offline=given.offline)
        matrix = replace(matrix, origin=_with_pinned_models(matrix.origin, cases))
    elif is_default_suite:
        cases = tuple(builtin_cases())
        if not tags.items():
            tags = wrap("core", "")
    else:
        cases = read_cases(keys["cases"].items(), matrix.root, offline=given.offline)
    if matrix.made_with:
        cases = tuple(map(split_between_environments, cases))
    if not arguments and matrix.profile is None:
        _check_known(matrix, cases)
    names = tuple(given.names)
    cases = _tagged(cases, tags, names)
    notes = list(matrix.notes)
    if is_default_suite and not names_torch(matrix):
        cases = tuple(one for one in cases if not one.needs_torch or is_named(one.name, names))
        notes.append("the matrix does not name torch, so built-in cases that need it are left out")
    return replace(matrix, cases=cases, notes=(*notes, *_undeclared(matrix, cases)))


def _with_pinned_models(origin: Origin, cases: Sequence[Case]) -> Origin:
    """So that a row's command repeats it on the same revision of a model."""
    pinned = {case.name: case.pinned for case in cases}
    texts = []
    for text in origin.cases:
        if is_model_name(text):
            texts.append(pinned[parse(text).case])
        else:
            texts.append(text)
    return replace(origin, cases=tuple(texts))


def _case_arguments(given: Overrides) -> list[Node]:
    arguments = [wrap(text, "argument") for text in given.cases]
    if given.command:
        name = re.sub(r"[^\w.+-]", "-", Path(given.command[0]).name)
        if "pytest" in given.command[:3]:
            name = "pytest"
        arguments.append(wrap({"name": name, "run": list(given.command)}, "--"))
    return arguments


def _tagged(cases: tuple[Case, ...], tags: Node, names: tuple[str, ...]) -> tuple[Case, ...]:
    """The cases with one of these tags, and those that are asked for by name."""
    every: set[str] = set()
    for case in cases:
        every.update(case.header.tags)
    for tag in tags.items():
        if tag.text() not in every:
            hint = suggest(tag.text(), sorted(every))
            raise tag.error(f"no case has the tag {tag.text()!r}; {hint}")
    wanted = set(tags.texts())
    if not wanted:
        return cases
    tagged = []
    for case in cases:
        if wanted & set(case.header.tags) or is_named(case.name, names):
            tagged.append(case)
    return tuple(tagged)


def split_between_environments(case: Case) -> Case:
    """A script that calls its own save() and load() leaves that to us under `made-with`."""
    if case.kind == "script" and "save" in case.functions and "load" in case.functions:
        return replace(case, kind="saved")
    return case


def _undeclared(matrix: Matrix, cases: Sequence[Case]) -> Iterator[str]:
    """Imports that nothing is known to install, and whose absence would show as a failure."""
    named = matrix.named_packages
    if matrix.projects:
        # A local project may bring anything.
        return
    for case in cases:
        unknown = []
        for module in case.imports:
            if module not in WELL_KNOWN and package_name(module) not in named:
                unknown.append(module)
        if unknown and case.header.dependencies is None:
            yield f"{case.name} imports {', '.join(unknown)}; to install that, list `dependencies`"


def _check_known(matrix: Matrix, cases: Sequence[Case]) -> None:
    """A name that is nearly a case's is a slip. Another may belong to a profile's cases."""
    names = [case.name for case in cases]
    for entry in matrix.known:
        for name in map(case_of, entry.cases):
            if name in names or (shipped("smoke") / f"{name}.py").exists():
                continue
            if closest(name, names):
                raise InputError(
                    f"{entry.where}: no case is named {name!r}; {suggest(name, names)}"
                )


def names_torch(matrix: Matrix) -> bool:
    return any(map(brings_torch, matrix.named_packages.union(*matrix.include)))
