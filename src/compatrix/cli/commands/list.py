"""Show the cells or the cases of a matrix, or the routes that there are."""

import argparse
import json
from collections.abc import Sequence

from compatrix.cli import flags
from compatrix.cli.output import print_json
from compatrix.cli.selection import select_cells, select_checks
from compatrix.model.check import Check
from compatrix.routes import registry


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="*", metavar="CASE", help="replaces the matrix's cases")
    flags.add_matrix(parser)
    flags.add_selection(parser)
    flags.add_output(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--cases", dest="by_case", action="store_true", help="list cases; -v says what each checks"
    )
    what.add_argument("--routes", dest="by_route", action="store_true", help="list every route")
    parser.add_argument("--sample", choices=["pairwise"], help="only the cells of this sample")


def run(arguments: argparse.Namespace) -> int:
    if arguments.by_route:
        _print_routes(as_json=arguments.json)
        return 0
    matrix = flags.matrix(arguments)
    checks = select_checks(arguments, matrix)
    if arguments.by_case:
        _print_cases(checks, as_json=arguments.json, verbose=arguments.verbose)
        return 0
    cells, _ = select_cells(arguments, matrix)
    if arguments.json:
        lines = (json.dumps({"cell": cell.id, "axes": cell.axes}) for cell in cells)
        print("[\n" + ",\n".join(lines) + "\n]")
    else:
        print("\n".join(cell.id for cell in cells))
    return 0


def _print_cases(checks: Sequence[Check], *, as_json: bool, verbose: bool) -> None:
    cases = {check.case.name: check.case for check in checks}
    described = []
    for name, case in cases.items():
        routes = dict.fromkeys(check.route.name for check in checks if check.case is case)
        fields = {"case": name, "kind": case.kind, "routes": list(routes)}
        described.append({**fields, "options": case.header.options, "tags": case.header.tags})
    if as_json:
        print_json(described)
        return
    width = max(map(len, cases), default=0)
    for name, case in cases.items():
        print(f"{name:{width}}  {case.kind:7}  {' '.join(case.header.tags)}".rstrip())
        if verbose:
            for line in (case.docstring().partition("\n")[0], case.header.link):
                if line:
                    print(f"    {line}")


def _print_routes(*, as_json: bool) -> None:
    described, lines = [], []
    width = max(map(len, registry.by_name()))
    for route in registry.all_routes():
        fields = {"route": route.name, "kind": route.kind, "default": route.default}
        described.append({**fields, "reference": route.reference, "needs": sorted(route.needs)})
        note = "" if route.default else "only where it is named"
        if route.reference:
            note = "the reference, which runs first"
        lines.append(f"{route.name:{width}}  {route.kind:7}  {note}".rstrip())
    if as_json:
        print_json(described)
    else:
        print("\n".join(lines))
