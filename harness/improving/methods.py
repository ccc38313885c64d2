"""The ways to run a city's signals that `improve` tries, each made ready in our own model."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, Literal, Self, cast

from fastcritic.core.scoring import OwnEngine, Saved
from fastcritic.improving.ledger import Ledger
from fastcritic.learners import GeneticPlan, Learner, OwnPlan, Webster
from fastcritic.registry import CONTROLLERS, make_sim
from fastcritic.runs.training import train
from fastcritic.sims import Traffic
from fastcritic.storage.run import load
from fastcritic.traffic.tuning import can_decide_every, pairing, tune

Family = Literal["plan", "fixed", "responsive", "learned"]

_CONTROLLERS: dict[str, Family] = {
    "actuated": "responsive",
    "webster": "fixed",
    "advanced-max-pressure": "responsive",
    "max-pressure": "responsive",
    "ga": "fixed",
    "longest-queue": "responsive",
}
# By learner and interval. A shorter interval needs a discount nearer 1 to look as far ahead.
_LEARNERS: dict[tuple[str, int], dict[str, Any]] = {
    ("ppo", 2): {},
    ("hladp", 2): {"gamma": 0.96},
    ("ppo", 1): {"sim.view": "network"},
    ("fuzzy", 2): {"gamma": 0.92},
    ("hladp", 5): {},
}
_TRAINING_SEED, _FORECAST_SEEDS = 1_000_000, range(2_000_000, 2_000_004)
_VARIATION = 0.15
_GENETIC_SHARE = 0.05
"""Of the job's time."""


@dataclasses.dataclass(frozen=True, eq=False)
class Method:
    """A frozen policy or a tuned controller, and the network as it needs it."""

    name: str
    family: Family
    sim: Traffic
    learner: Learner
    saved: Saved = dataclasses.field(default_factory=dict)
    source: Path | None = None
    """The run that trained it."""

    @property
    def key(self) -> str:
        return repr((self.name, sorted(self.sim.uncontrolled)))

    @property
    def controlled(self) -> list[str]:
        return [] if self.family == "plan" else self.sim.signalling.controlled

    def leaving(self, signals: Iterable[str]) -> Self:
        """Return it with these signals, too, on their own programmes."""
        left = sorted({*self.sim.uncontrolled, *signals})
        sim, learner = changed(self.sim, uncontrolled=left), self.learner
        if isinstance(learner, GeneticPlan):
            kept = [self.controlled.index(name) for name in sim.signalling.controlled]
            rows = {n: [getattr(learner, n)[k] for k in kept] for n in ("greens", "offsets")}
            learner = GeneticPlan.model_validate(rows)
        return dataclasses.replace(self, sim=sim, learner=learner)


def changed(sim: Traffic, **settings: Any) -> Traffic:
    return cast(Traffic, make_sim(sim, settings))


def own_plan(sim: Traffic) -> Method:
    return Method("plan", "plan", *pairing(sim, OwnPlan(), {}))


def forecast(method: Method, threads: int) -> float:
    """Return the delay that our own model expects, on demand that training never met."""
    resampled = dataclasses.replace(method, sim=varying(method.sim))
    return delay_in_model(resampled, _FORECAST_SEEDS, threads)


def delay_in_model(method: Method, seeds: Sequence[int], threads: int) -> float:
    engine = OwnEngine(method.sim, method.learner)
    scores = engine.score(seeds, [method.saved] * len(seeds), 1, threads)
    return median(score.means["delay"] for score in scores)


def varying(sim: Traffic) -> Traffic:
    """Return the network with other traffic for each seed."""
    return changed(sim, arrivals="random") if sim.replays else sim


def prepare(
    sim: Traffic, ledger: Ledger, runs: Path, threads: int, seconds: float
) -> Iterator[Method]:
    """Tune or train one method after another, those that most often win first."""
    controllers = (_tuned(sim, name, ledger, threads, seconds) for name in _CONTROLLERS)
    for (name, interval), settings in _learners_for(sim).items():
        yield next(controllers)
        if can_decide_every(sim, interval):
            timed = changed(sim, interval=interval)
            yield from _trained(timed, name, settings, ledger, runs, threads)
    yield from controllers


def _learners_for(sim: Traffic) -> dict[tuple[str, int], dict[str, Any]]:
    """A user's own interval leaves each learner one form: that for the nearest."""
    if "interval" not in sim.model_fields_set:
        return _LEARNERS
    nearest_last = sorted(_LEARNERS, key=lambda own: -abs(own[1] - sim.interval))
    return {(name, sim.interval): _LEARNERS[name, every] for name, every in nearest_last}


def _tuned(sim: Traffic, name: str, ledger: Ledger, threads: int, seconds: float) -> Method:
    controller = CONTROLLERS[name]()
    if isinstance(controller, GeneticPlan):
        one_plan = ledger.durations["tune webster"] / len(Webster.grid["peak_weight"])
        affordable = int(_GENETIC_SHARE * seconds / one_plan / controller.population)
        controller = GeneticPlan(generations=min(affordable, controller.generations))
    sim = changed(sim, **controller.sim_settings)
    choices = ledger.step(f"tune {name}", dict, lambda: tune(sim, controller, threads))
    return Method(name, _CONTROLLERS[name], *pairing(sim, controller, choices))


def _trained(
    sim: Traffic,
    learner: str,
    settings: Mapping[str, Any],
    ledger: Ledger,
    runs: Path,
    threads: int,
) -> Iterator[Method]:
    """Yield the best of a seed for each thread, unless all diverge."""
    name, path = f"{learner}, every {sim.interval} s", runs / f"{learner}-{sim.interval}s.h5"
    if "variation" not in sim.model_fields_set:
        sim = changed(sim, variation=_VARIATION)

    def seeds() -> list[int]:
        options: dict[str, Any] = {"seed": _TRAINING_SEED, "seeds": threads, "threads": threads}
        options |= {"settings": settings, "record": "none", "out": path, "force": True}
        with train(sim, learner, **options) as run:
            return sorted(run.usable_seeds, key=lambda seed: forecast(of_seed(seed), threads))

    def of_seed(seed: int) -> Method:
        with load(path) as run:
            fitted = changed(sim, **run.plan.sim.interface_settings())
            return Method(name, "learned", fitted, run.plan.learner, run.state(seed), path)

    yield from map(of_seed, ledger.step(f"train {name}", list, seeds)[:1])
