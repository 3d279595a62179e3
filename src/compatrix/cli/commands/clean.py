"""Remove cached environments and whatever else can be rebuilt."""

import argparse
import json
import shutil
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import print_json, say
from compatrix.envs import workspace
from compatrix.model.cell import Cell
from compatrix.results import store
from compatrix.system import cache


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_output(parser)
    parser.add_argument("--results", action="store_true", help="also remove rows and locks")


def run(arguments: argparse.Namespace) -> int:
    held = cache.clear()
    if arguments.results and (arguments.out / store.FILE).exists():
        _remove_results(arguments.out)
    if arguments.json:
        print_json({"cache": str(cache.root()), "bytes": held})
    else:
        say(f"emptied {cache.root()} ({held / 2**30:.1f} GiB)")
        say("downloads are shared with uv, and `uv cache clean` removes them")
    return 0


def _remove_results(out: Path) -> None:
    """`--out` may be any folder, so only what has the very name that compatrix gives goes."""
    for suffix in store.SUFFIXES:
        (out / f"{store.FILE}{suffix}").unlink(missing_ok=True)
    for file in out.glob("locks/*.json"):
        if _is_lock(file):
            file.unlink()
    for file in out.glob("locks/ranges/" + "[0-9a-f]" * 20 + ".json"):
        file.unlink()
    for marker in out.glob(f"{workspace.FOLDER}/{'[0-9a-f]' * 20}/{cache.READY}"):
        shutil.rmtree(marker.parent)


def _is_lock(file: Path) -> bool:
    """A lock is named after the cell whose axes it holds. A copy of it is not."""
    try:
        return Cell.of(json.loads(file.read_bytes())["axes"]).id == file.stem
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False
