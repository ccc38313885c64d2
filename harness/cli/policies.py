"""Commands that show what a run has learned."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

import fastcritic
from fastcritic.cli.shared import app, last_of, print_report


@app.command
def plot(
    run: Path,
    /,
    *,
    by: Literal["episodes", "steps"] | None = None,
    policy: bool = False,
    inputs: Annotated[Sequence[str], Parameter(name="--input", show_default=False)] = (),
    seed: int | None = None,
    out: Path | None = None,
    force: bool = False,
) -> None:
    """Draw a run's learning curves and one of its episodes, or its policy.

    Args:
        run: The run file.
        by: What the curves go by. By default, whichever gives the run's length.
        policy: Draw the policy, the value and any membership functions.
        inputs: The inputs to draw the policy over: once or twice. By default, the first two.
        seed: Whose policy. By default, the first seed's.
        out: The picture: PNG, PDF or SVG. By default, a PNG beside the run.
        force: Overwrite the picture.
    """
    if policy:
        out = out or run.with_name(f"{run.stem}-policy.png")
        fastcritic.plot_policy(run, out, seed=seed, inputs=inputs, force=force)
    elif inputs or seed is not None:
        raise ValueError("--input and --seed go with --policy")
    else:
        out = out or run.with_suffix(".png")
        fastcritic.plot(run, out, by=by, force=force)
    print(out)


@app.command
def animate(
    run: Path, /, *, seed: int | None = None, out: Path | None = None, force: bool = False
) -> None:
    """Save an episode of a run's greedy policy as an animation.

    Args:
        run: The run file.
        seed: Whose policy. By default, the first seed's.
        out: The GIF. By default, one beside the run.
        force: Overwrite the GIF.
    """
    out = out or run.with_suffix(".gif")
    fastcritic.animate(run, out, seed=seed, force=force)
    print(out)


@app.command
def rules(
    run: Path,
    /,
    *,
    seed: int | None = None,
    top: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
) -> None:
    """Print a fuzzy learner's rules as IF-THEN sentences, the most used first.

    Args:
        run: The run file.
        seed: Whose rules. By default, the first seed's.
        top: Print only this many.
    """
    text = str(fastcritic.rules(run, seed)[:top])
    print(text if sys.stdout.encoding.lower() == "utf-8" else text.replace("±", "+-"))


@app.command
def distil(
    run: Path,
    /,
    *,
    rules: int | None = None,
    tolerance: float = 0.003,
    threads: int | None = None,
    out: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Turn any run's policies into the fewest linear fuzzy rules that score as well.

    Args:
        run: The run file.
        rules: Use at most this many. By default, 64.
        tolerance: The share of the score that fewer rules may cost.
        threads: By default, one for each core.
        out: The fuzzy run's file. By default, a new name under `runs/`.
        force: Overwrite that file.
        json: Print one JSON object.
    """
    distilled = fastcritic.distil(
        run, out, rules=rules, tolerance=tolerance, force=force, threads=threads, progress=True
    )
    print_report(distilled.report(), json)


@app.command
def export(
    run: Path, /, *, out: Path, seed: int | None = None, last: bool = False, force: bool = False
) -> None:
    """Write a run's greedy policy as Python that needs only NumPy, a C header, or a fuzzy system.

    Args:
        run: The run file.
        out: The file, ending in `.py` or `.h`, or for fuzzy rules `.fll` (FuzzyLite) or `.fis`
            (MATLAB).
        seed: Whose policy. By default, the first seed's.
        last: The seed's last policy, even if an earlier one was better.
        force: Overwrite the file.
    """
    fastcritic.export(last_of(run) if last else run, out, seed=seed, force=force)
    print(out)
