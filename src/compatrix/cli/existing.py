"""The matrix for an interpreter that is tested as it is."""

import argparse
from dataclasses import replace

from compatrix.cli import flags
from compatrix.model.matrix import Matrix
from compatrix.sources.existing.source import for_existing_python


def matrix_for_existing(arguments: argparse.Namespace) -> Matrix:
    """An interpreter is its own cell, so no matrix.yaml is needed."""
    given = flags.overrides(arguments)
    if flags.matrix_file(arguments):
        return for_existing_python(flags.matrix(arguments, given))
    # Unless a matrix names torch, the cases and routes that need it are left out.
    matrix = flags.matrix(arguments, replace(given, axes={"torch": ["auto"]}))
    return for_existing_python(replace(matrix, origin=replace(matrix.origin, axes={})))
