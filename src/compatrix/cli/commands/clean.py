"""Remove cached environments and whatever else can be rebuilt."""

import argparse
import shutil

from compatrix.cli import flags
from compatrix.cli.output import print_json, say
from compatrix.results import store
from compatrix.runner import workspace
from compatrix.system import cache


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_output(parser)
    parser.add_argument("--results", action="store_true", help="also remove rows and locks")


def run(arguments: argparse.Namespace) -> int:
    held = cache.clear()
    out = arguments.out
    if arguments.results and (out / store.FILE).exists():
        # --out may be any folder, so only files that are recognisably ours go.
        ours = [*out.glob(f"{store.FILE}*"), *out.glob("locks/*_py3.*_cuda-*.json")]
        for file in (*ours, *out.glob("locks/ranges/" + "[0-9a-f]" * 20 + ".json")):
            file.unlink()
        for marker in out.glob(f"{workspace.FOLDER}/*/{cache.READY}"):
            shutil.rmtree(marker.parent)
    if arguments.json:
        print_json({"cache": str(cache.root()), "bytes": held})
    else:
        say(f"emptied {cache.root()} ({held / 2**30:.1f} GiB)")
        say("downloads are shared with uv, and `uv cache clean` removes them")
    return 0
