"""The command that tunes a learner."""

from pathlib import Path

import fastcritic
from fastcritic.cli.shared import Assignments, app, parse_settings


@app.command
def tune(
    sim: str,
    /,
    *,
    out: Path,
    learner: str | None = None,
    trials: int | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    preset: str | None = None,
    assignments: Assignments = (),
    seed: int = 0,
    threads: int | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Search for a learner's best settings on a task, and save them for `train --settings`.

    Args:
        sim: Whatever `train` takes.
        out: The TOML file for the settings.
        learner: `fuzzy`, `hladp`, `ppo` or `module:Class`. By default, the one that `train` takes.
        trials: How many settings to try. By default, as many as suit two minutes on two cores.
        episodes: Tune for this length of training, with no limit on time.
        steps: The same, in steps.
        preset: Start from this group of settings, and not from the task's defaults.
        assignments: `NAME=VALUE` or `sim.NAME=VALUE`, which the search leaves alone. Repeatable.
        seed: Another gives an independent search.
        threads: By default, one for each core.
        force: Overwrite the file.
        json: Print one JSON object.
    """
    tuning = fastcritic.tune(
        sim,
        learner,
        out=out,
        trials=trials,
        episodes=episodes,
        steps=steps,
        preset=preset,
        settings=parse_settings(assignments),
        seed=seed,
        force=force,
        threads=threads,
        progress=True,
    )
    print(tuning.to_json() if json else tuning)
