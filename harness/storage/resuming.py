"""Reading back where a run's seeds stand, and what a journal needs to go on from them."""

from collections.abc import Iterator, Mapping

import h5py
import numpy as np

from fastcritic.core.plan import Plan
from fastcritic.core.rollout import Stream, seed_rngs
from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.checkpoints import Best, Position, checkpoint_tables
from fastcritic.storage.format import DIVERGED, LOGS, UNFINISHED, tables
from fastcritic.storage.parts import Entry
from fastcritic.storage.run import Run

_BLOCK_BYTES = 2**22


def position_of(run: Run, slot: int) -> Position:
    """Return where a seed stood at its last checkpoint."""
    state = run.saved_state(slot)
    if not state:
        return Position()
    # The checkpoint may have come before the evaluation that was due at its episode.
    evaluations = int(np.count_nonzero(~np.isnan(run.evaluations.lazy["steps"][slot])))
    counts = int(run.finished[slot]), int(run.steps[slot]), evaluations, len(run.step_rows(slot))
    best_after, merit, _ = run.choices[slot].item()
    best = Best(run.best_state(slot), best_after, merit) if best_after else None
    return Position(state, *counts, best)


def carried_over(run: Run, plan: Plan, same_task: bool = True) -> Iterator[Entry]:
    """Yield a run's work, for a plan that differs only in its length or its seeds."""
    known = tables(plan)
    for slot, status in enumerate(run.status[: plan.seeds]):
        position = position_of(run, slot)
        if position.state is None:
            continue
        if status != DIVERGED and (plan.length, plan.unit) != (run.plan.length, run.plan.unit):
            status = UNFINISHED
        steps = run.step_rows(slot)
        rows = {
            "episodes": range(position.episodes),
            "evaluations": range(position.evaluations),
            "trajectories": steps,
            "recorded": run.recorded_rows(slot),
        }
        for name in LOGS:
            prefix = (slot,) if known[name].axes[0] == "seed" else ()
            for block in _blocks(run.tables[name].lazy, known[name].dtype, prefix, rows[name]):
                if name == "recorded":
                    block["start"] -= steps.start
                yield Entry(slot, {name: [block]})
        has_ended = status != UNFINISHED
        if not (same_task or has_ended):  # Its merit says nothing about the new task.
            position = position._replace(best=None)
        checkpoint = checkpoint_tables(position, status, has_ended and run.uses_best[slot])
        for name in ("final", "last") if has_ended else ():
            row = _blocks(run.tables[name].lazy, known[name].dtype, (), range(slot, slot + 1))
            checkpoint[name] = list(row)
        yield Entry(slot, checkpoint)


def warm_starts(source: Run, plan: Plan) -> Iterator[Entry]:
    """Return each seed's first checkpoint: the source's same seed, or else each of its in turn."""
    if source.plan.learner.name != plan.learner.name:
        raise ValueError(f"{source.path} holds {source.plan.learner.name}, not {plan.learner.name}")
    source.check_fits(plan.sim)
    usable = source.usable_seeds
    if not usable:
        raise ValueError(f"{source.path} has no seed to start from: each diverged or never ran")
    for seed in usable[: plan.seeds]:  # Building refuses a state of the wrong size.
        plan.learner.fitted(plan.sim).build(plan.sim.spaces, source.state(seed))
    own = set(usable)

    def first_checkpoint(slot: int, seed: int) -> Entry:
        state = source.state(seed if seed in own else usable[slot % len(usable)])
        state["rngs"] = seed_rngs(seed, Stream.TRAINING)
        return Entry(slot, checkpoint_tables(Position(state), UNFINISHED))

    return map(first_checkpoint, range(plan.seeds), plan.seed_numbers)


def _blocks(
    columns: Mapping[str, h5py.Dataset], dtype: np.dtype, prefix: tuple[int, ...], rows: range
) -> Iterator[Array]:
    size = max(_BLOCK_BYTES // dtype.itemsize, 1)
    for first in rows[::size]:
        block = np.empty(min(size, rows.stop - first), dtype)
        for field, column in columns.items():
            block[field] = column[(*prefix, slice(first, first + len(block)))]
        yield block
