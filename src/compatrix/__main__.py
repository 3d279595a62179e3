import sys

from compatrix.cli.main import program

sys.exit(program())
