# PYTHON_ARGCOMPLETE_OK
"""The entry point. It imports only the command that is asked for, so that help is instant."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from compatrix import __version__
from compatrix.errors import CompatrixError, suggest

_STOPS = (signal.SIGINT, signal.SIGTERM)
_EPILOG = """\
Run `compatrix COMMAND --help` for a command's options.

exit status:
  0 nothing unexpected    1 a failure that is not known    2 bad input
  3 a fault of the machine or network    130 interrupted"""


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # A terminated run must stop its processes as an interrupted one does.
    for number in _STOPS:
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An arrow in a table must not end the command where the locale lacks it.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except CompatrixError as error:
        print(f"compatrix: {error}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        print("compatrix: interrupted; finished checks are saved", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has all that it wants. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"compatrix: {error}", file=sys.stderr)
        return 3
    finally:
        # Raised while Python shuts down, the interrupt would print a traceback.
        for number in _STOPS:
            signal.signal(number, signal.SIG_DFL)


def _dispatch(words: list[str]) -> int:
    summaries = _summaries()
    parser = argparse.ArgumentParser(
        prog="compatrix",
        description="Find out which PyTorch and ONNX stacks install, compile, export and match.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"compatrix {__version__}")
    group = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parsers = {
        name: group.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in summaries.items()
    }
    completing = "_ARGCOMPLETE" in os.environ
    name = "".join(os.environ.get("COMP_LINE", "").split()[1:2] if completing else words[:1])
    module = None
    if name in parsers:
        module = importlib.import_module(f"compatrix.cli.commands.{name}")
        module.configure(parsers[name])
    if completing:
        importlib.import_module("argcomplete").autocomplete(parser)
    if module is None:
        if name and not name.startswith("-"):
            parser.error(f"unknown command {name!r}; {suggest(name, parsers)}")
        parser.parse_args(words)
        parser.error("the command comes first")
    split = words.index("--") if "--" in words else len(words)
    arguments = parsers[name].parse_intermixed_args(words[1:split])
    if words[split + 1 :] and not hasattr(arguments, "command"):
        parsers[name].error("takes no command after --")
    arguments.command = words[split + 1 :]
    return int(module.run(arguments))


def _summaries() -> dict[str, str]:
    folder = os.path.join(os.path.dirname(__file__), "commands")
    summaries = {}
    for file in sorted(os.listdir(folder)):
        if file.endswith(".py") and not file.startswith("_"):
            with open(os.path.join(folder, file), encoding="utf-8") as stream:
                summaries[file[:-3]] = stream.readline().strip().strip('"')
    return summaries
