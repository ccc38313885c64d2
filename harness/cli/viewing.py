"""Commands that describe runs, scenarios and names."""

from pathlib import Path

import fastcritic

from .shared import app, print_report


@app.command
def show(run: Path, /, *, json: bool = False) -> None:
    """Print a run's settings and results.

    Args:
        run: The run file.
        json: Print the results as one JSON object.
    """
    from ..listing import describe_run

    loaded = fastcritic.load(run)
    if not json:
        print(describe_run(loaded), end="\n\n")
    print_report(loaded.report(), json)


@app.command(name="list")
def list_names(name: str | None = None, /) -> None:
    """List the simulators, learners and controllers, or the settings of one.

    Args:
        name: A simulator, a learner or a controller.
    """
    from ..listing import describe_all, describe_settings

    print(describe_all() if name is None else describe_settings(name))
