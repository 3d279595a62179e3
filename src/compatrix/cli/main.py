# PYTHON_ARGCOMPLETE_OK
"""The entry point. It imports only the command that is asked for, so that help is instant."""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from types import ModuleType

from compatrix import __version__
from compatrix.cli import catalog, streams
from compatrix.errors import CompatrixError, MachineError, suggest

_STOPS = (signal.SIGINT, signal.SIGTERM)
#: These print nothing of the user's, and loading the masks would take a third of their time.
_OWN_WORDS_ONLY = (["-h"], ["--help"], ["--version"])
_VERBOSE = ("-v", "--verbose")
_VERBOSE_HELP = "say which commands ran, and why a result was or was not reused"
_DESCRIPTION = "Find out which PyTorch and ONNX stacks install, compile, export and match."
_EPILOG = """\
Run `compatrix COMMAND --help` for a command's options.

exit status:
  0 nothing unexpected    1 a failure that is not known    2 bad input
  3 a fault of the machine or network    130 interrupted"""


def program() -> int:
    """As `main`, in a process that does nothing else."""
    # Modules and rows are not garbage, and looking for some among them slows every command.
    gc.set_threshold(50_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # A terminated run must stop its processes as an interrupted one does.
    for number in _STOPS:
        signal.signal(number, signal.default_int_handler)
    streams.protect()
    if words not in _OWN_WORDS_ONLY:
        _mask_secrets(words)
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
        # The reader has all that it wants.
        return 141
    except OSError as error:
        print(f"compatrix: {error}", file=sys.stderr)
        return 3
    except MemoryError:
        print("compatrix: out of memory", file=sys.stderr)
        return 3
    finally:
        streams.discard_unread()
        # Raised while Python shuts down, the interrupt would print a traceback.
        for number in _STOPS:
            signal.signal(number, signal.SIG_DFL)


def _mask_secrets(words: Sequence[str]) -> None:
    from compatrix.system.redact import without_credentials
    from compatrix.system.urls import notice_urls

    streams.mask_with(without_credentials)
    for word in words:
        notice_urls(word)


def _dispatch(words: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        _complete()
    if len(words) > 1 and words[0] in _VERBOSE:
        words = [words[1], words[0], *words[2:]]
    name = words[0] if words else ""
    parser, parsers = _parsers()
    if name not in parsers:
        if name and not name.startswith("-"):
            parser.error(f"unknown command {name!r}; {suggest(name, parsers)}")
        parser.parse_args(words)
        parser.error("name a command first; `compatrix --help` lists them")
    module = _configured(name, parsers[name])
    split = words.index("--") if "--" in words else len(words)
    arguments = parsers[name].parse_intermixed_args(words[1:split])
    if words[split + 1 :] and not hasattr(arguments, "command"):
        parsers[name].error("takes no command after --")
    arguments.command = words[split + 1 :]
    if arguments.verbose:
        from compatrix.cli.output import say_debug_records

        say_debug_records()
    _remember_secrets(arguments)
    return _run(module, arguments)


def _remember_secrets(arguments: argparse.Namespace) -> None:
    """A command that only reads stored rows must know the matrix's secrets before the first."""
    import contextlib

    from compatrix.config.matrix_file import read_keys
    from compatrix.config.overrides import DEFAULT_FILE

    file = getattr(arguments, "matrix", None) or DEFAULT_FILE
    if os.path.isfile(file):
        # A command that needs the matrix says what is wrong with it.
        with contextlib.suppress(CompatrixError):
            read_keys(file, None)


def _run(module: ModuleType, arguments: argparse.Namespace) -> int:
    """Only an interrupt, or a fault of the machine, leaves work for the next run to take up."""
    # `flags.resumable_options` replaces this.
    arguments.finish = lambda: None
    try:
        status = int(module.run(arguments))
    except CompatrixError as error:
        if not isinstance(error, MachineError):
            arguments.finish()
        raise
    arguments.finish()
    return status


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The top parser, and one for each command that has none of the command's flags yet."""
    parser = argparse.ArgumentParser(
        prog="compatrix",
        usage="compatrix [-v] COMMAND ...",
        description=f"{_DESCRIPTION}\n\n{catalog.listing()}",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"compatrix {__version__}")
    parser.add_argument(*_VERBOSE, action="store_true", help=_VERBOSE_HELP)
    group = parser.add_subparsers(prog="compatrix", metavar="COMMAND", help="one of those above")
    parsers = {}
    for name, summary in catalog.summaries().items():
        parsers[name] = group.add_parser(name, description=f"{summary}.", allow_abbrev=False)
    return parser, parsers


def _configured(name: str, parser: argparse.ArgumentParser) -> ModuleType:
    module = importlib.import_module(f"compatrix.cli.commands.{name}")
    module.configure(parser)
    parser.add_argument(*_VERBOSE, action="store_true", help=_VERBOSE_HELP)
    return module


def _complete() -> None:
    """Answer the shell's request for completions, and exit."""
    import argcomplete

    parser, parsers = _parsers()
    for word in os.environ.get("COMP_LINE", "").split()[1:]:
        if word in parsers:
            _configured(word, parsers[word])
            break
    argcomplete.autocomplete(parser)
