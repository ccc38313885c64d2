"""The command line. Commands import what they need, so that help comes quickly."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, CycloptsError, Parameter

import fastcritic

if TYPE_CHECKING:
    from .reports import Report

app = App(
    "fastcritic",
    help=fastcritic.__doc__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Assignments = Annotated[Sequence[str], Parameter(name="--set", show_default=False, json_list=False)]


@app.command
def train(
    sim: str,
    /,
    *,
    learner: str | None = None,
    preset: str | None = None,
    episodes: int | None = None,
    seeds: int = 1,
    seed: int = 0,
    threads: int | None = None,
    assignments: Assignments = (),
    record: str | None = None,
    eval_every: int | None = None,
    init: Path | None = None,
    out: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Train a learner on a simulator, and save the run.

    Args:
        sim: A simulator from `fastcritic list`, or a scenario's TOML file.
        learner: By default, the one that does best on the simulator.
        preset: A named group of the learner's settings, such as `paper`.
        episodes: Episodes for each seed. Each simulator has a default.
        seeds: How many independent learners to train.
        seed: The first seed.
        threads: By default, one for each core.
        assignments: `NAME=VALUE` for the learner, `sim.NAME=VALUE` for the simulator. Repeatable.
        record: Whose steps to save: `none`, `all` or `every:N`. By default, about 100 episodes of
            each of the first four seeds.
        eval_every: Score the greedy policy every N episodes, or only at the end with 0.
        init: Start from this run's learners and their settings.
        out: The run file. By default, a new name under `runs/`.
        force: Overwrite the run file.
        json: Print one JSON object.
    """
    run = fastcritic.train(
        sim,
        learner,
        episodes=episodes,
        seeds=seeds,
        seed=seed,
        preset=preset,
        settings=_parse(assignments),
        record=record,
        eval_every=eval_every,
        init=init,
        out=out,
        force=force,
        threads=threads,
        progress=True,
    )
    _print(run.report(), json)


@app.command
def evaluate(
    sim: str,
    /,
    *,
    run: Path | None = None,
    controller: str | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    threads: int | None = None,
    assignments: Assignments = (),
    json: bool = False,
) -> None:
    """Score a run's frozen, greedy policies, or a classical signal controller.

    Args:
        sim: A simulator from `fastcritic list`, or a scenario's TOML file.
        run: The run file.
        controller: A controller from `fastcritic list`. It is first tuned on other demand.
        episodes: Episodes for each seed. Each simulator has a default.
        seed: The first seed of the episodes. By default the run's own, or 0.
        seeds: For a controller, how many seeds.
        threads: By default, one for each core.
        assignments: `NAME=VALUE` for the learner, `sim.NAME=VALUE` for the simulator. Repeatable.
        json: Print one JSON object.
    """
    settings = _parse(assignments)
    report = fastcritic.evaluate(
        sim,
        run,
        controller=controller,
        episodes=episodes,
        seed=seed,
        seeds=seeds,
        settings=settings,
        threads=threads,
    )
    _print(report, json)


@app.command
def show(run: Path, /, *, json: bool = False) -> None:
    """Print a run's settings and results.

    Args:
        run: The run file.
        json: Print the results as one JSON object.
    """
    from .listing import describe_run

    loaded = fastcritic.load(run)
    if not json:
        print(describe_run(loaded), end="\n\n")
    _print(loaded.report(), json)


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


@app.command(name="list")
def list_names(name: str | None = None, /) -> None:
    """List the simulators, learners and controllers, or the settings of one.

    Args:
        name: A simulator, a learner or a controller.
    """
    from .listing import describe_all, describe_settings

    print(describe_all() if name is None else describe_settings(name))


def _parse(assignments: Sequence[str]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ValueError(f"--set {assignment!r}: should be NAME=VALUE")
        settings[name.strip()] = value.strip()
    return settings


def _print(report: "Report", as_json: bool) -> None:
    print(report.to_json() if as_json else report)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A fault in the input ends it with one line on standard error."""
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except (CycloptsError, ValueError, OSError, KeyboardInterrupt) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        causes = ["interrupted" if interrupted else str(error), *getattr(error, "__notes__", ())]
        print("fastcritic:", *"; ".join(causes).split(), file=sys.stderr)
        sys.exit(130 if interrupted else 2)
