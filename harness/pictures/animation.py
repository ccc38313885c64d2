"""One episode of a trained policy, as an animated GIF."""

from os import PathLike
from pathlib import Path

import numpy as np

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.pictures.figures import save_animation
from fastcritic.pictures.scenes import Painter
from fastcritic.storage.run import Run, as_run
from fastcritic.support.checks import check_ending, check_output

_MOST_FRAMES = 200
_FRAME_MILLISECONDS = 50


def animate(
    run: Run | str | PathLike[str],
    out: str | PathLike[str],
    *,
    seed: int | None = None,
    force: bool = False,
) -> None:
    """Save the first greedy episode on which a seed was scored. A long one skips frames."""
    check_ending(out, ".gif")
    check_output(Path(out), force)
    run = as_run(run)
    rollout = Rollout(run.plan.sim, run.plan.learner, run.policy(seed).saved)
    rngs = seed_rngs(run.seeds[0] if seed is None else seed, Stream.FINAL_EVALUATION)
    slices = rollout.run(rngs, rollout.new_logs(1, record_every=1), 1, training=False)
    steps = np.concatenate([steps for _, steps in slices])
    if rollout.diverged:
        raise ValueError(f"the policy of {run.path} diverged in this episode")

    painter, returns = Painter(run.plan.sim), steps["reward"].sum(axis=1).cumsum()
    frames = []
    for n in np.linspace(0, len(steps) - 1, min(len(steps), _MOST_FRAMES), dtype=int):
        caption = f"step {n + 1}   return {returns[n]:.1f}   "
        frames.append(painter.frame(steps["observation"][n], steps["action"][n], caption))
    save_animation(frames, out, _FRAME_MILLISECONDS)
