"""The progress bar, on standard error and only at a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Advance = Callable[[int], None]
"""Takes a number of newly finished episodes or steps, from any thread."""


@contextlib.contextmanager
def progress_bar(total: int, wanted: bool, unit: str = "episode") -> Iterator[Advance]:
    if not (wanted and sys.stderr.isatty()):
        yield lambda finished: None
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # Rich's own redirecting would take what is printed meanwhile around the terminal's guard.
    console = Console(file=getattr(sys.stderr, "unguarded", sys.stderr))
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task(f"{unit.title()}s", total=total)
        yield lambda finished: bar.advance(task, finished)
