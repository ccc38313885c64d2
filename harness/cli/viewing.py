"""Commands that describe runs, scenarios and names."""

from pathlib import Path

import fastcritic
from fastcritic.cli.shared import Assignments, app, parse_settings, print_report


@app.command
def show(source: str, /, *, assignments: Assignments = (), json: bool = False) -> None:
    """Print a run's settings and results, or what a scenario holds and what was simplified.

    Args:
        source: A run file, or a network: a name from `fastcritic list`, TOML, CityFlow or SUMO.
        assignments: `sim.NAME=VALUE`, for a scenario. Repeatable.
        json: Print one JSON object.
    """
    from fastcritic.cli.listing import describe_run, is_scenario
    from fastcritic.traffic.describing import describe_scenario

    if is_scenario(source):
        print(describe_scenario(source, parse_settings(assignments), json))
        return
    if assignments:
        raise ValueError("--set goes with a scenario, not a run")
    loaded = fastcritic.load(source)
    if not json:
        print(describe_run(loaded), end="\n\n")
    print_report(loaded.report(), json)


@app.command(name="map")
def draw_map(
    sim: str,
    /,
    *,
    out: Path = Path("map.png"),
    run: Path | None = None,
    controller: str | None = None,
    engine: str = "ctm",
    force: bool = False,
    assignments: Assignments = (),
) -> None:
    """Draw a road network coloured by density, as a picture or an animation.

    Args:
        sim: A road network: a name from `fastcritic list`, TOML, CityFlow or SUMO.
        out: A PNG, PDF or SVG of an episode's mean, or a GIF of its course.
        run: The run whose first policy controls the signals.
        controller: A controller in its place. By default, the scenario's own plan.
        engine: `ctm`, our own model, or `sumo` for a scenario from a .sumocfg.
        force: Overwrite the picture.
        assignments: `NAME=VALUE` for the controller, `sim.NAME=VALUE` for the network. Repeatable.
    """
    settings = parse_settings(assignments)
    fastcritic.density_map(
        sim, out, run, controller=controller, settings=settings, engine=engine, force=force
    )
    print(out)


@app.command(name="list")
def list_names(name: str | None = None, /) -> None:
    """List the simulators, learners and controllers, or the settings of one.

    Args:
        name: A simulator, a learner, a controller or your own `module:Class`.
    """
    from fastcritic.cli.listing import describe_all, describe_settings

    print(describe_all() if name is None else describe_settings(name))
