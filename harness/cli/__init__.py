"""The command line. Commands import what they need, so that help comes quickly."""

import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from . import policies, scoring, training, viewing  # noqa: F401  (each registers its commands)
from .shared import app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A fault in the input ends it with one line on standard error."""
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except (CycloptsError, ValueError, OSError, KeyboardInterrupt) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        causes = ["interrupted" if interrupted else str(error), *getattr(error, "__notes__", ())]
        print("fastcritic:", *"; ".join(causes).split(), file=sys.stderr)
        sys.exit(130 if interrupted else 2)
