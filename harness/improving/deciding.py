"""Spending `improve`'s time: preparing methods, choosing among them, and checking the choice."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from fastcritic.improving.calibration import Calibration, calibrate
from fastcritic.improving.choosing import Record, Search
from fastcritic.improving.corridor import busiest_corridor, close_neighbours
from fastcritic.improving.findings import Improvement
from fastcritic.improving.judges import Judge
from fastcritic.improving.ledger import Ledger
from fastcritic.improving.methods import (
    Method,
    changed,
    delay_in_model,
    forecast,
    own_plan,
    prepare,
)
from fastcritic.improving.surveys import Request
from fastcritic.sims import Traffic
from fastcritic.sims.base import given_settings

# Each stage has seeds of its own, far from those that `evaluate` uses by default.
_CHOOSING_SEEDS, _FRESH_SEEDS, _SEEDS_OF_A_JOB = 10_000, 10_100, 1000
_LEAST_FRESH, _MOST_FRESH, _MOST_CHALLENGERS = 4, 10, 3
# The share of the time by which preparing ends, and the shares of what is then left.
_PREPARING, _SCREENING, _CHECKING = 0.4, 0.35, 0.3
_LEAST_SCREENED = 4


class Decision:
    def __init__(
        self,
        sim: Traffic,
        ledger: Ledger,
        folder: Path,
        seconds: float,
        seed: int,
        threads: int,
        tell: Callable[[str], None],
    ) -> None:
        """`tell` takes news of the progress."""
        self._sim, self._ledger, self._folder, self._tell = sim, ledger, folder, tell
        self._seconds, self._offset, self._threads = seconds, seed * _SEEDS_OF_A_JOB, threads
        self._corridor = busiest_corridor(sim)
        in_sumo = sim.scenario.sumo is not None
        self._judge = Judge(in_sumo, ledger, threads, tell)

    def make(self) -> Improvement:
        self._tell("running the plan")
        first = _CHOOSING_SEEDS + self._offset
        (plan,) = self._observed([own_plan(self._sim)], range(first, first + 2))
        calibration = self._calibrate(plan)
        forecasts = self._prepare(changed(self._sim, **calibration.settings if calibration else {}))
        checks = min(max(int(_CHECKING * self._affordable / 2), _LEAST_FRESH), _MOST_FRESH)

        self._tell("choosing")
        search = Search(self._judge, plan, close_neighbours(self._sim), first)
        waiting = _in_turn_by_kind(forecasts)
        screened = max(int(_SCREENING * self._affordable), _LEAST_SCREENED)

        def has_time() -> bool:
            return self._affordable > 2 * checks + self._threads

        while waiting and (has_time() or not search.records):
            count = self._threads if search.records else screened
            search.add(waiting[:count])
            del waiting[:count]
            search.run(self._threads, has_time)

        self._tell("checking on fresh seeds")
        fresh_plan, challenger = self._check(plan, search, checks)
        others = self._other_methods(search.ranked(), challenger, list(fresh_plan.seen))
        evidence = fresh_plan, challenger, others, [plan, *search.records], forecasts
        given = {n: v for n, v in given_settings(self._sim).items() if n != "scenario"}
        context = calibration, self._corridor, given, self._ledger.seconds
        return Improvement(self._folder, self._judge.in_sumo, *evidence, *context)

    @property
    def _affordable(self) -> float:
        """How many more episodes there is time for."""
        return (self._seconds - self._ledger.seconds) / self._judge.episode_seconds

    def _calibrate(self, plan: Record) -> Calibration | None:
        if not self._judge.in_sumo:
            return None
        self._tell("calibrating our model")
        fit = partial(calibrate, plan.method, plan.observations)
        return self._ledger.step("calibrate", Calibration, fit)

    def _prepare(self, sim: Traffic) -> dict[Method, float]:
        self._tell("tuning and training")
        forecasts: dict[Method, float] = {}
        others = prepare(sim, self._ledger, self._folder / "learners", self._threads, self._seconds)
        for method in itertools.chain([own_plan(sim)], others if sim.signalling.controlled else []):
            expect = partial(forecast, method, self._threads)
            forecasts[method] = self._ledger.step(f"forecast {method.name}", float, expect)
            self._tell(f"  {method.name}: {forecasts[method]:.1f} s in our model")
            families, used = {own.family for own in forecasts}, self._ledger.seconds / self._seconds
            if used > _PREPARING and families >= {"fixed", "responsive", "learned"}:
                break
        return forecasts

    def _check(self, plan: Record, search: Search, count: int) -> tuple[Record, Record | None]:
        """Try the best on fresh seeds. If it shows a fault there, another gets fresh ones too."""
        hopefuls: dict[str, Record] = {}
        for record in search.ranked():
            if record.delay < plan.delay and self._holds_on_recording(record.method, plan.method):
                hopefuls.setdefault(record.method.name, record)
        waiting, first = list(hopefuls.values())[:_MOST_CHALLENGERS], _FRESH_SEEDS + self._offset
        while True:
            methods = [own.method for own in (plan, *waiting[:1])]
            fresh, *challenger = self._observed(methods, range(first, first + count), traced=True)
            is_faulty = any(own.faults(fresh) for own in challenger)
            if not is_faulty or len(waiting) == 1 or self._affordable < 2 * count:
                return fresh, next(iter(challenger), None)
            # Those seeds have now helped to choose, and the report must still show the fault.
            waiting.pop(0).seen.update(challenger[0].seen)
            first += _MOST_FRESH

    def _holds_on_recording(self, method: Method, plan: Method) -> bool:
        """Our own model judges on resampled trips, and `evaluate` replays the recorded ones."""
        if self._judge.in_sumo or not plan.sim.replays:
            return True
        return delay_in_model(method, [0], 1) < delay_in_model(plan, [0], 1)

    def _other_methods(
        self, ranked: list[Record], challenger: Record | None, seeds: Sequence[int]
    ) -> list[Record]:
        """Give the time that is left to the rest, for the report alone."""
        done, others = {challenger.method.name if challenger else ""}, []
        for method in (record.method for record in ranked):
            if method.name not in done and self._affordable > len(seeds):
                done.add(method.name)
                others += self._observed([method], seeds)
        return others

    def _observed(
        self, methods: Sequence[Method], seeds: Sequence[int], traced: bool = False
    ) -> list[Record]:
        requests = [
            Request(method, seed, self._corridor if traced and seed == seeds[0] else None)
            for method in methods
            for seed in seeds
        ]
        seen = iter(self._judge.observe(requests))
        return [Record(method, {seed: next(seen) for seed in seeds}) for method in methods]


def _in_turn_by_kind(forecasts: dict[Method, float]) -> list[Method]:
    """Our model flatters the learners that it trained, so the best of each kind comes first."""
    ranked = sorted((own for own in forecasts if own.family != "plan"), key=forecasts.__getitem__)

    def turn(method: Method) -> int:
        return [own for own in ranked if own.family == method.family].index(method)

    return sorted(ranked, key=lambda own: turn(own) * (3 if own.family == "fixed" else 1))
