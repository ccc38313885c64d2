"""Commands that score policies and controllers."""

from pathlib import Path

import fastcritic
from fastcritic.cli.shared import Assignments, app, last_of, parse_settings, print_report


@app.command
def evaluate(
    sim: str,
    /,
    *,
    run: Path | None = None,
    last: bool = False,
    controller: str | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    threads: int | None = None,
    engine: str = "ctm",
    export: Path | None = None,
    force: bool = False,
    assignments: Assignments = (),
    json: bool = False,
) -> None:
    """Score a run's frozen, greedy policies, a signal controller, or a function of your own.

    Args:
        sim: A name from `fastcritic list`, a scenario (TOML, CityFlow or SUMO), `gym:ID`, or your
            own `module:Class`.
        run: The run file. On its own simulator, it also gives the `sim.` settings.
        last: Score each seed's last policy, even where an earlier one was better.
        controller: `random`, your own `module:function` from an observation to an action, or a
            signal controller from `fastcritic list`, which is first tuned on other demand.
        episodes: Episodes for each seed. Each simulator has a default.
        seed: The first seed of the episodes. By default the run's own, or 0.
        seeds: For a controller, how many seeds.
        threads: By default, one for each core.
        engine: `ctm`, our own model, or `sumo` for a scenario from a .sumocfg.
        export: Save the plan of fixed-time, webster or ga as a SUMO additional file.
        force: Overwrite that file, and SUMO's outputs from an earlier run.
        assignments: `NAME=VALUE` for the learner, `sim.NAME=VALUE` for the simulator. Repeatable.
        json: Print one JSON object.
    """
    settings = parse_settings(assignments)
    report = fastcritic.evaluate(
        sim,
        last_of(run) if last else run,
        controller=controller,
        episodes=episodes,
        seed=seed,
        seeds=seeds,
        settings=settings,
        threads=threads,
        engine=engine,
        export=export,
        force=force,
    )
    print_report(report, json)


@app.command
def reproduce(
    paper: str | None = None,
    /,
    *,
    out: Path = Path("reproduced"),
    seeds: int | None = None,
    force: bool = False,
) -> None:
    """Redo a paper's experiments, and write their figures and tables.

    Args:
        paper: `fuzzy` or `hladp`. By default, every paper.
        out: The folder to write to.
        seeds: Fewer seeds give a quicker, rougher answer.
        force: Overwrite earlier results.
    """
    for report in fastcritic.reproduce(paper, out, seeds=seeds, force=force):
        print(report.read_text(encoding="utf-8"), f"Written to {report.parent}", sep="\n")
