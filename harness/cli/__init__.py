"""The command line. Commands import what they need, so that help comes quickly."""

import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError
from rich.console import Console

from fastcritic.cli import importing, improving, policies, scoring, training, tuning, viewing  # noqa: F401  (for their commands)
from fastcritic.cli.shared import app
from fastcritic.support.text import guarded_terminal
from fastcritic.support.workers import Terminated, hearing_sigterm


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A fault in the input ends it with one line on standard error."""
    for_help = Console(file=sys.stdout)
    with guarded_terminal():
        _run(arguments, for_help)


def _run(arguments: Sequence[str] | None, for_help: Console) -> None:
    logging.basicConfig(format="%(name)s: %(message)s")
    logging.getLogger("fastcritic").setLevel(logging.INFO)
    try:
        with hearing_sigterm():
            app.meta(arguments, console=for_help, print_error=False, exit_on_error=False)
    except BrokenPipeError:  # Such as `head`, having read enough.
        os._exit(141)
    except (CycloptsError, ValueError, OSError, MemoryError) as error:
        _complain(str(error) or "out of memory", error)
        sys.exit(2)
    except (KeyboardInterrupt, Terminated) as error:
        _complain("interrupted", error)
        # The work is saved by now, and a tidy exit would wait for the compiler's thread.
        os._exit(getattr(error, "code", 130))


def _complain(cause: str, error: BaseException) -> None:
    sys.stdout.flush()
    causes = cause, *getattr(error, "__notes__", ())
    print("fastcritic:", *"; ".join(causes).split(), file=sys.stderr, flush=True)
