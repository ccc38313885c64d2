"""Commands that train."""

from pathlib import Path

import fastcritic
from fastcritic.cli.shared import Assignments, app, parse_settings, print_report


@app.command
def train(
    sim: str,
    /,
    *,
    learner: str | None = None,
    preset: str | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    seeds: int = 1,
    seed: int = 0,
    threads: int | None = None,
    settings: Path | None = None,
    assignments: Assignments = (),
    record: str | None = None,
    eval_every: int | None = None,
    final_episodes: int | None = None,
    init: Path | None = None,
    out: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Train a learner on a simulator, and save the run.

    Args:
        sim: A name from `fastcritic list`, a scenario (TOML, CityFlow or SUMO), `gym:ID`, or your
            own `module:Class`.
        learner: `fuzzy`, `hladp`, `ppo` or `module:Class`. By default, the best for the task.
        preset: A named group of the learner's settings, such as `paper`.
        episodes: Episodes for each seed. Each simulator has a default length.
        steps: In place of episodes, steps for each seed. The episode that reaches them is finished.
        seeds: How many independent learners to train.
        seed: The first seed.
        threads: By default, one for each core.
        settings: A file from `fastcritic tune`, with a learner, a length and settings.
        assignments: `NAME=VALUE` for the learner, `sim.NAME=VALUE` for the simulator. Repeatable.
        record: Whose steps to save: `none`, `all` or `every:N`. By default, about 100 episodes of
            each of the first four seeds, or as many as fit in 25 MB a seed.
        eval_every: Score the greedy policy every N episodes, or only at the end with 0.
        final_episodes: Score the final policy on this many episodes. By default, up to 100.
        init: Start from this run's learners and their settings.
        out: The run file. By default, a new name under `runs/`.
        force: Overwrite the run file.
        json: Print one JSON object.
    """
    from fastcritic.core.settings_file import from_settings_file

    learner, episodes, steps, saved = from_settings_file(settings, learner, episodes, steps)
    run = fastcritic.train(
        sim,
        learner,
        episodes=episodes,
        steps=steps,
        seeds=seeds,
        seed=seed,
        preset=preset,
        settings=saved | parse_settings(assignments),
        record=record,
        eval_every=eval_every,
        final_episodes=final_episodes,
        init=init,
        out=out,
        force=force,
        threads=threads,
        progress=True,
    )
    print_report(run.report(), json)


@app.command
def resume(
    run: Path,
    /,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    force: bool = False,
    threads: int | None = None,
    json: bool = False,
) -> None:
    """Finish a run that was cut short, or extend a finished one.

    Args:
        run: The run file.
        episodes: Episodes for each seed, counting those already done. By default, as planned.
        steps: The same total in steps.
        force: Go on even if your own simulator or learner has changed since.
        threads: By default, one for each core.
        json: Print one JSON object.
    """
    resumed = fastcritic.resume(
        run, episodes=episodes, steps=steps, force=force, threads=threads, progress=True
    )
    print_report(resumed.report(), json)


@app.command
def sweep(
    study: str,
    /,
    *,
    out: Path,
    scheduler: str | None = None,
    threads: int | None = None,
    json: bool = False,
) -> None:
    """Run whatever a study still lacks, and write its report.

    Args:
        study: A study's TOML file, or the name of one that comes with fastcritic.
        out: The folder for the runs and the report.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        threads: Without a scheduler, how many. By default, one for each core.
        json: Print one JSON object.
    """
    report = fastcritic.sweep(study, out, scheduler=scheduler, threads=threads, progress=True)
    print(report.to_json() if json else report)
