import sys

from compatrix.cli.main import main

sys.exit(main())
