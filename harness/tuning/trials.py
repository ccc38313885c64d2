"""Training candidates side by side, as `train` would but with no file, and scoring them."""

import contextlib
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastcritic.core.plan import Plan, make_plan
from fastcritic.core.rollout import Rollout
from fastcritic.core.scoring import merits
from fastcritic.kernels.compiler.jit import Array
from fastcritic.registry import make_learner
from fastcritic.runs.seed_job import SeedTrainer
from fastcritic.storage.checkpoints import Position
from fastcritic.storage.parts import Entry
from fastcritic.support.progress import Advance
from fastcritic.support.workers import Job, run_jobs
from fastcritic.tuning.effort import Stage

Settings = Mapping[str, Any]

# Training gets at least this many episodes for each one that scores it.
_TRAINING_PER_SCORING = 10


class Trials:
    """Each round has seeds that no other had, and all its candidates get the same ones."""

    def __init__(self, plan: Plan, threads: int, advance: Advance, deadline: float) -> None:
        """The `plan` has the defaults, the full length and the first seed."""
        self.plan, self.deadline, self.next_seed = plan, deadline, plan.seed
        self._threads, self._advance = threads, advance
        Rollout(plan.sim, plan.learner)  # Compiles, so that no trial is timed or blamed for that.

    def scores(self, candidates: Sequence[Settings], stage: Stage) -> Array:
        """Return (candidates, seeds) merits: -inf for a failure, and NaN past the deadline."""
        scores = np.full((len(candidates), stage.seeds), -np.inf)
        plans, templates = {}, {}
        for n, settings in enumerate(candidates):
            # Settings that are each in range may not go together, but the defaults must.
            with contextlib.suppress(ValueError) if settings else contextlib.nullcontext():
                plan = self._plan_for(settings, stage)
                plans[n], templates[n] = plan, Rollout(plan.sim, plan.learner)
        self.next_seed += stage.seeds

        def job(n: int, slot: int) -> Job:
            def note(entry: Entry) -> None:
                for final in entry.tables.get("final", ()):
                    merit = merits(self.plan.sim, final).item()
                    scores[n, slot] = merit if math.isfinite(merit) else -np.inf

            scores[n, slot] = np.nan
            trainer = SeedTrainer(plans[n], slot, Position(), templates[n], note)
            with contextlib.closing(trainer.train()) as slices:
                while time.monotonic() < self.deadline and next(slices, True) is None:
                    yield
            self._advance(1)

        run_jobs((job(n, slot) for slot in range(stage.seeds) for n in plans), self._threads)
        return scores

    def shortened(self, settings: Settings, stage: Stage) -> dict[str, Any]:
        """Return settings whose schedules run their whole course in a stage's shorter run."""
        learner, share = self.plan.learner, stage.length / self.plan.length
        lasting = {name: settings.get(name, getattr(learner, name)) for name in learner.schedules}
        return {**settings, **{name: share * value for name, value in lasting.items()}}

    def _plan_for(self, settings: Settings, stage: Stage) -> Plan:
        full = self.plan
        plan = make_plan(
            full.sim,
            make_learner(full.learner, settings),
            episodes=None if full.steps else stage.length,
            steps=stage.length if full.steps else None,
            seed=self.next_seed,
            seeds=stage.seeds,
            record="none",
            eval_every=None,
            final_episodes=None,
        )
        affordable = max(plan.usual_episodes // _TRAINING_PER_SCORING, plan.sim.periodic_episodes)
        return plan.model_copy(update={"final_episodes": min(plan.final_episodes, affordable)})
