"""The command that goes from a city's files to a better controller."""

from pathlib import Path

import fastcritic
from fastcritic.cli.shared import Assignments, app, parse_settings


@app.command
def improve(
    scenario: str,
    /,
    *,
    out: Path,
    minutes: float = 8,
    assignments: Assignments = (),
    seed: int = 0,
    threads: int | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Look for something better than a road network's own plan, check it in SUMO, and report.

    Args:
        scenario: A road network: SUMO, CityFlow, TOML or a name from `fastcritic list`.
        out: The folder for `run.h5` and `report.html`. The same command resumes a job there.
        minutes: About how long it may take. More give a surer choice on a large network.
        assignments: `sim.NAME=VALUE`, for every method. Repeatable.
        seed: Another chooses and checks on other seeds.
        threads: By default, one for each core.
        force: Overwrite earlier results.
        json: Print one JSON object.
    """
    found = fastcritic.improve(
        scenario,
        out,
        minutes=minutes,
        seed=seed,
        settings=parse_settings(assignments),
        threads=threads,
        force=force,
        progress=True,
    )
    print(found.to_json() if json else found)
