"""Test every cell, doing only what is missing or out of date."""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.existing import matrix_for_existing
from compatrix.cli.output import print_grid, print_rows, say
from compatrix.cli.progress import Progress
from compatrix.cli.selection import require_items, select_cells, select_checks
from compatrix.errors import InputError
from compatrix.model.ending import ending
from compatrix.model.matrix import Matrix
from compatrix.model.row import Row
from compatrix.publish.agreement import disagreements
from compatrix.publish.grid import Grid
from compatrix.publish.words import only_failures
from compatrix.remote.sharding import shards
from compatrix.results import jsonl, remarks, summary
from compatrix.results.agreement import Agreement
from compatrix.runner.audit import audit
from compatrix.runner.options import Linking
from compatrix.runner.run import Runner
from compatrix.system.redact import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        metavar="CASE",
        help="files, folders, builtin:NAME or hf:ORG/NAME; or `-- COMMAND`",
    )
    flags.add_matrix(parser)
    flags.add_selection(parser)
    flags.add_repeatable(parser, "--gpu")
    parser.set_defaults(linking=Linking.WITH_BINARIES)
    flags.add_output(parser)
    flags.add_running(parser)
    flags.add_failures(parser)
    add("--env", metavar="ENV", help="test this one environment, such as a lock file")
    add("--strict", action="store_true", help="a check that did not run is a failure too")
    add("--solve-only", action="store_true", help="write locks, and run nothing")
    add("--sample", choices=["pairwise"], help="run enough cells to cover every pair of values")
    add("--audit", type=flags.count, metavar="N", help="rerun N reused checks, isolated")
    add("--shard", type=flags.shard, metavar="I/N", help="run the Ith of N shares, counting from 1")
    add("--costs", type=Path, metavar="ROWS", help="earlier rows, whose times balance the shards")
    add("--keep", type=Path, metavar="DIR", help="copy exported and saved files here")
    add("--emulate", action="store_true", help="run linux-aarch64 cells on linux-64 under qemu")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--python", type=Path, metavar="PATH", help="test this interpreter; install nothing")
    where("--scheduler", metavar="ADDRESS", help="run cells on a Dask cluster's workers")


def run(arguments: argparse.Namespace) -> int:
    began, progress = time.monotonic(), Progress()
    _refuse_idle_flags(arguments)
    matrix = replace(_matrix(arguments), build_recipes=not arguments.solve_only)
    checks = select_checks(arguments, matrix)
    runner = Runner(matrix, flags.resumable_options(arguments, matrix), progress)
    every = runner.resolver.cells()
    cells, left_out = select_cells(arguments, matrix, every)
    if arguments.shard:
        number, count = arguments.shard
        measured = jsonl.read_rows(arguments.costs) if arguments.costs else ()
        cells = shards(cells, count, measured)[number - 1]
        left_out = left_out if number == 1 else []
    runner.resolver.require_released(cells)
    progress.among(cells)
    with progress:
        if arguments.scheduler:
            from compatrix.remote.cluster import run_on_cluster

            rows = run_on_cluster(arguments.scheduler, runner, cells, checks)
        else:
            rows = runner.run(cells, checks)
        audited = []
        if arguments.audit:
            audited = audit(runner, rows, arguments.audit)
    require_items(checks, rows)
    by_key = {row.key: row for row in rows}
    for row, again in audited:
        if again.key != row.key:
            del by_key[row.key]
        by_key[again.key] = again
    rows = list(by_key.values())
    if left_out:
        rows += runner.leave_out(left_out)
    agreement = Agreement(rows)
    if arguments.json:
        print_rows(only_failures(rows) if arguments.failures else rows)
        for text in disagreements(agreement):
            say(printable(text))
    else:
        print_grid(Grid.of(rows, failures_only=arguments.failures))
    if arguments.env:
        from compatrix.cli.environment import added_note

        if added_note(matrix, rows):
            say(f"note: {added_note(matrix, rows)}")
    for remark in remarks.about(matrix, rows, whole=len(cells) == len(every)):
        say(f"note: {remark}")
    anew = progress.new - progress.reused
    ran = f"{anew} {'check' if anew == 1 else 'checks'} ran, {progress.reused} reused"
    say(f"{ran}, in {time.monotonic() - began:.1f} s; `compatrix show` explains any of them")
    status, reason = ending(
        summary.checked(rows) + agreement.checked(),
        strict=arguments.strict,
        routes=arguments.route or [one for one in matrix.routes if not checks],
        solve_only=arguments.solve_only,
        shard=bool(arguments.shard),
    )
    if reason:
        say(printable(reason))
    if arguments.audit and not _audit_holds(audited):
        return 1
    return status


def _matrix(arguments: argparse.Namespace) -> Matrix:
    if arguments.env:
        # The readers of environment files are slow to import.
        from compatrix.cli.environment import matrix_for_environment

        return matrix_for_environment(arguments)
    if arguments.python:
        return matrix_for_existing(arguments)
    return flags.matrix(arguments)


def _refuse_idle_flags(arguments: argparse.Namespace) -> None:
    idle = {
        "python": ("env", "axis", "made_with", "baseline", "with", "relax", "emulate", "disk"),
        "scheduler": ("audit", "solve_only", "keep"),
    }
    given = vars(arguments)
    for flag, others in idle.items():
        for other in others:
            if given[flag] and given[other]:
                raise InputError(f"--{other.replace('_', '-')} cannot be used with --{flag}")


def _audit_holds(audited: Sequence[tuple[Row, Row]]) -> bool:
    # A fault of the machine confirms nothing, and refutes nothing.
    holds = True
    for row, again in audited:
        if again.outcome not in (row.outcome, "error"):
            holds, check = False, f"{row.label} {row.route}".strip()
            say(f"audit: {check} in {row.cell} was reused as a pass, but is {again.outcome}")
    agree = sum(row.outcome == again.outcome for row, again in audited)
    say(f"audit: {agree} of {len(audited)} reused checks agree with an isolated run")
    return holds
