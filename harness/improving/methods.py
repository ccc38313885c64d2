"""The ways to run a city's signals that `improve` tries, each made ready in our own model."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from statistics import median
from typing import Any, Literal, Self, cast

from fastcritic.core.scoring import OwnEngine, Saved
from fastcritic.improving.ledger import Ledger
from fastcritic.learners import GeneticPlan, Learner, OwnPlan
from fastcritic.registry import CONTROLLERS, make_sim
from fastcritic.runs.training import train
from fastcritic.sims import Traffic
from fastcritic.storage.run import load
from fastcritic.traffic.tuning import can_decide_every, pairing, tune

Family = Literal["plan", "fixed", "responsive", "learned"]

_CONTROLLERS: dict[str, Family] = {
    "actuated": "responsive",
    "advanced-max-pressure": "responsive",
    "webster": "fixed",
    "ga": "fixed",
    "max-pressure": "responsive",
    "longest-queue": "responsive",
}
# By learner and interval. A shorter interval needs a discount nearer 1 to look as far ahead.
_LEARNERS: dict[tuple[str, int], dict[str, Any]] = {
    ("ppo", 2): {},
    ("hladp", 2): {"gamma": 0.96},
    ("fuzzy", 2): {"gamma": 0.92},
    ("ppo", 1): {"sim.view": "network"},
    ("hladp", 5): {},
}
_TRAINING_SEED, _FORECAST_SEEDS = 1_000_000, range(2_000_000, 2_000_004)
_VARIATION = 0.15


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
            learner = GeneticPlan(**rows)
        return dataclasses.replace(self, sim=sim, learner=learner)


def changed(sim: Traffic, **settings: Any) -> Traffic:
    return cast(Traffic, make_sim(sim, settings))


def own_plan(sim: Traffic) -> Method:
    return Method("plan", "plan", *pairing(sim, OwnPlan(), {}))


def forecast(method: Method, threads: int) -> float:
    """Return the delay that our own model expects, on demand that training never met."""
    engine = OwnEngine(varying(method.sim), method.learner)
    scores = engine.score(_FORECAST_SEEDS, [method.saved] * len(_FORECAST_SEEDS), 1, threads)
    return median(score.means["delay"] for score in scores)


def varying(sim: Traffic) -> Traffic:
    """Return the network with other traffic for each seed."""
    return changed(sim, arrivals="random") if sim.replays else sim


def prepare(sim: Traffic, ledger: Ledger, runs: Path, threads: int) -> Iterator[Method]:
    """Tune or train one method after another, those that most often win first."""
    controllers = (_tuned(sim, name, ledger, threads) for name in _CONTROLLERS)
    given = "interval" in sim.model_fields_set
    variants = {
        (name, sim.interval if given else every): own for (name, every), own in _LEARNERS.items()
    }
    for (name, interval), settings in variants.items():
        yield next(controllers)
        if can_decide_every(sim, interval):
            yield from _trained(
                changed(sim, interval=interval), name, settings, ledger, runs, threads
            )
    yield from controllers


def _tuned(sim: Traffic, name: str, ledger: Ledger, threads: int) -> Method:
    controller = CONTROLLERS[name]()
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
