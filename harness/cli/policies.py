"""Commands that show what a run has learned."""

from pathlib import Path

import fastcritic

from .shared import app


@app.command
def plot(run: Path, /, *, out: Path | None = None, force: bool = False) -> None:
    """Draw a run's learning curves and one of its episodes.

    Args:
        run: The run file.
        out: The picture: PNG, PDF or SVG. By default, a PNG beside the run.
        force: Overwrite the picture.
    """
    out = out or run.with_suffix(".png")
    fastcritic.plot(run, out, force=force)
    print(out)
