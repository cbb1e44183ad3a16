"""Lets `python -m explorer.cli` stand for the command."""

import sys

from explorer.cli import main

sys.exit(main())
