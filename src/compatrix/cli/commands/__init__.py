"""One command a file: a one-line docstring, `configure(parser)` and `run(arguments) -> int`."""
