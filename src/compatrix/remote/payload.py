"""A matrix's files, packed to be used on a machine that shares no disk with this one."""

import io
import os
import tarfile
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from compatrix.model.case import Case, RealInputs
from compatrix.model.matrix import Matrix
from compatrix.system.trees import tree_files


def files_of(cases: Iterable[Case]) -> set[Path]:
    """For a command, that is the whole folder in which it runs."""
    files: set[Path] = set()
    for case in cases:
        # A case reads its data by the declared name, which may be a link to one of `case.files`.
        declared = [Path(os.path.normpath(case.path.parent / name)) for name in case.header.files]
        for path in (case.path, *case.files, *declared):
            files.update(filter(Path.is_file, tree_files(path, declared=path != case.path)))
    return files


def local_paths(matrix: Matrix) -> list[Path]:
    """Local projects, recipes, and folders of packages."""
    folders = []
    for place in (*matrix.indexes, *matrix.channels):
        if place.startswith("/"):
            folders.append(Path(place))
    return [*_projects(matrix), *matrix.recipes, *folders]


def _projects(matrix: Matrix) -> list[Path]:
    """The folders and wheels that the matrix, or one of its environments, installs."""
    paths = [project.path for project in matrix.projects]
    for environment in (matrix.environment, *matrix.environments.values()):
        paths += environment.local_paths
    return paths


def pack(matrix: Matrix, cases: Collection[Case]) -> bytes:
    """Each file keeps its whole path, so that the ways between them stay the same."""
    files = files_of(cases)
    for case in cases:
        if case.real_inputs:
            files.add(case.real_inputs.file)
    for place in local_paths(matrix):
        files.update(tree_files(place))
    for path in _projects(matrix):
        # Many projects take their version from git, and do not build without it.
        files |= set((path / ".git").rglob("*"))
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for file in filter(Path.is_file, sorted(files)):
            entry = tarfile.TarInfo(str(file).lstrip("/"))
            entry.size, entry.mode = file.stat().st_size, file.stat().st_mode & 0o777 | 0o600
            with file.open("rb") as content:
                archive.addfile(entry, content)
    return stream.getvalue()


def unpack(data: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        for entry in archive:
            path = folder / entry.name
            path.parent.mkdir(parents=True, exist_ok=True)
            content = archive.extractfile(entry)
            if content:
                path.write_bytes(content.read())
                path.chmod(entry.mode)


def moved(path: Path, folder: Path) -> Path:
    return folder / path.relative_to("/")


def moved_case(case: Case, folder: Path) -> Case:
    files = tuple(moved(file, folder) for file in case.files)
    real = case.real_inputs and RealInputs(moved(case.real_inputs.file, folder))
    return replace(case, path=moved(case.path, folder), files=files, real_inputs=real)


def moved_matrix(matrix: Matrix, folder: Path) -> Matrix:
    """The same matrix, once its files have been unpacked there."""

    def places(texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(f"{folder}{text}" if text.startswith("/") else text for text in texts)

    sources = []
    for source in matrix.environment.sources:
        url = moved(source.path, folder).as_uri() if source.path else source.url
        sources.append(replace(source, url=url, index=places([source.index])[0]))
    return replace(
        matrix,
        root=moved(matrix.root, folder),
        environment=replace(matrix.environment, sources=tuple(sources)),
        projects=tuple(replace(p, path=moved(p.path, folder)) for p in matrix.projects),
        indexes=places(matrix.indexes),
        channels=places(matrix.channels),
        recipes=tuple(moved(recipe, folder) for recipe in matrix.recipes),
        cases=tuple(moved_case(case, folder) for case in matrix.cases),
    )
