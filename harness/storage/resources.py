"""Estimating the memory and the disk that training needs, and refusing what cannot fit."""

import math
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import psutil

from fastcritic import kernels
from fastcritic.core.plan import Plan
from fastcritic.storage.bookmarks import size_of
from fastcritic.storage.format import tables

_USUAL_RULES = 1024
"""A rule base seldom grows beyond this, whatever it is allowed."""
_LAYOUT_BYTES = 2**16
_LOG_BYTES = 2**23
_INDEX_BYTES_PER_SEED = 2**11
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


class Needs(NamedTuple):
    """In bytes."""

    memory: int
    file: int
    """The run file. Until that is whole, the journal takes as much again."""


def estimate_needs(plan: Plan, threads: int) -> Needs:
    """Episodes are taken to last until their time limit, and a rule base to fill up."""
    sim, learner, known = plan.sim, plan.learner, tables(plan)
    state = learner.fitted(sim).build(sim.spaces)
    rules = min(getattr(learner, "max_rules", 0), _USUAL_RULES)
    saved = sum(
        (len(rows) or rules) * rows.itemsize * math.prod(rows.shape[1:])
        for rows in learner.save(state).values()
    )
    trajectory = plan.trajectory_bytes
    recorded = plan.usual_episodes // plan.record_every if plan.record_every else 0
    known["episodes"] = known["episodes"].widened(plan.usual_episodes)
    states = 2 if 0 < plan.eval_every < plan.length else 1  # The last, and the best.
    logged = sum((table.width or 0) * table.dtype.itemsize for table in known.values())
    per_seed = states * saved + logged
    file = plan.seeds * per_seed + plan.recorded_seeds * recorded * trajectory

    # A recorded episode stays in memory until it ends, and is copied once on its way out.
    buffers = _LOG_BYTES + 2 * trajectory if recorded else 0
    job = size_of((sim.build(), state, kernels.new_exchange(sim.spaces))) + 3 * saved + buffers
    memory = min(plan.seeds, 2 * threads) * job + plan.seeds * _INDEX_BYTES_PER_SEED
    return Needs(memory, file + _LAYOUT_BYTES)


def check_room(output: Path, needs: Iterable[Needs], written: int = 0) -> None:
    """Refuse runs, trained one after another, that cannot fit. `written` bytes are on disk."""
    memories, files = zip(*needs, strict=True)
    check_memory(max(memories), f"training {output}", "use fewer threads or seeds, or record less")
    needed = sum(files) + max(max(files) - written, 0)
    place = next(path for path in (output, *output.absolute().parents) if path.is_dir())
    free = shutil.disk_usage(place).free
    if needed > free:
        raise OSError(
            f"cannot write {output}: it needs about {_amount(needed)} of disk, and "
            f"{_amount(free)} are free; ask for a shorter run or fewer seeds, or record less"
        )


def check_memory(needed: int, purpose: str, advice: str) -> None:
    limits = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists())
    free = min([psutil.virtual_memory().available, *(int(n) for n in limits if n.isdigit())])
    if needed > free:
        raise MemoryError(
            f"{purpose} needs about {_amount(needed)} of memory, and {_amount(free)} are free; "
            + advice
        )


def _amount(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
