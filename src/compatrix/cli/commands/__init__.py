"""One command a file, with `configure(parser)` and `run(arguments) -> int`. See ../catalog.py."""
