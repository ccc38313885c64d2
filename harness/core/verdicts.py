"""What a run's scores alone would hide: a policy that fell off, or one that never learned."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastcritic.core.reports import score_text
from fastcritic.core.scoring import SIGNS, merits, ranking_metric
from fastcritic.kernels.compiler.jit import Array
from fastcritic.sims import Simulator

_NAMED_SEEDS = 5


class Verdicts:
    """Which policy each seed hands back, and whether it beats random actions."""

    def __init__(
        self,
        sim: Simulator,
        final: Mapping[str, Array],
        last: Mapping[str, Array],
        best_after: Array,
        baselines: Mapping[str, Any],
    ) -> None:
        """`best_after` is 0 where the last policy stands. `baselines` are as the run has them."""
        self._metric = ranking_metric(sim)
        self._final, self._last = final[self._metric], last[self._metric]
        self._best_after, self._controller = best_after, baselines.get("controller")
        self._random = random = baselines.get("random")
        bar = SIGNS[self._metric] * random["mean"] + random["error"] if random else math.nan
        self._leads = merits(sim, final) - bar

    def of(self, slot: int) -> dict[str, Any]:
        """Return what joins a seed's entry in the report."""
        last, lead, after = self._last[slot], self._leads[slot], int(self._best_after[slot])
        scores = self._controller["scores"] if self._controller else []
        beside = {"baseline_score": scores[slot] if slot < len(scores) else None} if scores else {}
        return beside | {
            "policy": "best" if after else "last",
            "best_after": after or None,
            "last_score": float(last) if math.isfinite(last) else None,
            "beats_random": None if math.isnan(lead) else bool(lead > 0),
        }

    def notes(self, seeds: Sequence[int]) -> list[str]:
        fallen, notes = np.flatnonzero(self._best_after), []
        for slot in fallen[:_NAMED_SEEDS]:
            last = float(self._last[slot])
            fate = f"scores {score_text(last)}" if math.isfinite(last) else "diverged"
            score = score_text(float(self._final[slot]))
            notes.append(
                f"Seed {seeds[slot]} hands back its best policy, from episode "
                f"{self._best_after[slot]:,} ({self._metric} {score}). Its last one {fate}."
            )
        if len(fallen) > _NAMED_SEEDS:
            notes.append(f"In all, {len(fallen):,} of {len(seeds):,} seeds hand back their best.")
        if self._random and (failed := np.count_nonzero(self._leads <= 0)):
            who = f"{failed:,} of {len(seeds):,} seeds" if len(seeds) > 1 else "The policy"
            figure = f"{self._metric} {score_text(self._random['mean'])}"
            notes.append(f"{who} did no better than random actions ({figure}).")
        if self._controller:
            theirs = np.array(self._controller["scores"], float)
            ours = self._final[: len(theirs)]
            if (scored := np.isfinite(ours + theirs)).any():
                means = (score_text(scores[scored].mean()) for scores in (theirs, ours))
                notes.append(
                    f"On the same episodes, the scenario's own {self._controller['name']} has a "
                    f"mean {self._metric} of {next(means)}, against {next(means)} here."
                )
        return notes
