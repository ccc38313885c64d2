"""Signal control on a road network, with one agent at each signal."""

import logging
import math
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fastcritic.kernels import Spaces, TrafficState, aligned_zeros
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.ctm import Network
from fastcritic.kernels.traffic.fleet import Fleet
from fastcritic.kernels.traffic.flow import (
    CENSUS_SECONDS,
    CONDITIONS,
    RANDOM,
    RECORDED,
    STEADY,
    TOTALS,
)
from fastcritic.kernels.traffic.fluid import Fluid
from fastcritic.kernels.traffic.simulator import TRAFFIC_METRICS
from fastcritic.sims.base import Simulator
from fastcritic.sims.traffic.defaults import network_defaults, ppo_defaults
from fastcritic.sims.traffic.readers.scenario_files import read_scenario
from fastcritic.sims.traffic.roads.cached_model import CachedModel
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN
from fastcritic.sims.traffic.roads.fleet import fresh_fleet, make_fleet
from fastcritic.sims.traffic.roads.holdups import list_holdups
from fastcritic.sims.traffic.roads.layout import Layout, lay_out
from fastcritic.sims.traffic.roads.phasing import Phasing
from fastcritic.sims.traffic.roads.scenario import Scenario
from fastcritic.sims.traffic.roads.timetable import Timetable, make_fluid, make_timetable
from fastcritic.sims.traffic.signalling import Signalling, SignalSettings

_ARRIVALS = {"random": RANDOM, "steady": STEADY, "recorded": RECORDED}
_MOST_COUNTS = 2**28
_PPO_INTERVAL = 2
# So many cells take as long to step as a group, and so many groups a few times as long as learning.
_CELLS_PER_GROUP, _GROUPS_PER_SIGNAL = 40, 200


class Traffic(Simulator, SignalSettings, CachedModel):
    """Any road network. In place of this name, give the path of a TOML, CityFlow or SUMO one."""

    name = "traffic"
    default_learner = "hladp"
    metrics: ClassVar[tuple[str, ...]] = TRAFFIC_METRICS
    interface: ClassVar[tuple[str, ...]] = "view", "interval", "near", "sensors"
    is_tuned = True
    has_signals = True
    decision_seconds = 3e-6
    objectives: ClassVar[tuple[str, ...]] = "delay", "longest_wait"
    file_readers: ClassVar[Mapping[str, Callable[[Path], Any]]] = {"scenario": read_scenario}
    training_decisions: ClassVar[int] = 1_200_000

    scenario: Scenario = Field(repr=False)
    """The roads, junctions and demand."""
    demand_scale: float = Field(default=1.0, ge=0, le=100)
    """Multiplies all demand."""
    arrivals: Literal["random", "steady", "recorded"] | None = None
    """A Poisson stream, an even flow, or the scenario's trips. By default a learner trains on the
    first, and is scored on the trips if there are any."""
    duration: int | None = Field(default=None, ge=1, le=LONGEST_RUN)
    """Seconds in an episode. By default, the scenario's periods; after them, the last goes on."""
    model: Literal["cells", "vehicles"] | None = None
    """How traffic flows. By default as whole vehicles, if the scenario describes them."""
    capacity_scale: float = Field(default=1.0, ge=0.25, le=2)
    """Multiplies the capacity of every lane and turn."""
    lost_time_scale: float = Field(default=1.0, ge=0, le=4)
    """Multiplies the time that traffic loses at the start of a green. The signals do not change."""
    variation: float = Field(default=0.0, ge=0, le=0.5)
    """In training, each episode draws its demand, capacity and lost time within this share."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.layout.signals:
            raise ValueError(
                "junctions: none has a signal's phases, so there is nothing to control"
            )
        counts = 0 if self.drives_vehicles else self._censuses * self.layout.network.approaches
        if counts > _MOST_COUNTS:
            raise ValueError("the episode is too long for this network; shorten sim.duration")
        if self.arrivals == "recorded" and not self.scenario.trips:
            raise ValueError("it has no recorded trips, so its arrivals are random or steady")
        if self.model == "vehicles" and not self.scenario.detail:
            raise ValueError("it does not describe its lanes and vehicles, so its model is cells")
        _ = self.signalling  # It checks the timings.
        return self

    @property
    def label(self) -> str:
        return self.scenario.name

    @property
    def drives_vehicles(self) -> bool:
        return self.scenario.detail is not None and self.model != "cells"

    @property
    def layout(self) -> Layout:
        return self.scenario.derived(lay_out)

    @property
    def episode_seconds(self) -> int:
        return self.duration or sum(self.scenario.periods)

    @cached_property
    def timetable(self) -> Timetable:
        return self.scenario.derived(make_timetable, self.episode_seconds)

    @cached_property
    def signalling(self) -> Signalling:
        return Signalling(
            self, self.scenario, self.timetable, self.demand_scale, self.episode_seconds
        )

    @property
    def phasing(self) -> Phasing:
        return self.signalling.phasing

    @property
    def replays(self) -> bool:
        """Whether it is scored on recorded trips, which are the same in every episode."""
        return self.scenario.trips is not None and self.arrivals in (None, "recorded")

    @property
    def baseline(self) -> str | None:
        """A subclass that changes what signals see cannot serve a classical controller."""
        has_plans = all(signal.plan or signal.programme for signal in self.layout.signals.values())
        return "plan" if has_plans and type(self).build is Traffic.build else None

    @property
    def vehicles(self) -> float:
        """How many set off in an episode, on average."""
        ends = np.cumsum(self.timetable.periods).clip(max=self.episode_seconds)
        ends[-1] = self.episode_seconds
        return self.demand_scale * np.diff(ends, prepend=0) @ self.timetable.starting.sum(axis=1)

    def default_episodes(self, learner: str) -> int:
        return self._episodes_for(self.training_decisions)

    @property
    def periodic_episodes(self) -> int:
        return 1 if self.replays else self._episodes_for(6_000)

    @property
    def final_episodes(self) -> int:
        return 1 if self.replays else min(self._episodes_for(60_000), 100)

    @property
    def spaces(self) -> Spaces:
        return self.signalling.spaces

    @property
    def usual_steps(self) -> int:
        return math.ceil(self.episode_seconds / self.interval)

    @property
    def agent_names(self) -> list[str]:
        return list(self.signalling.agents)

    def is_same_place(self, other: Simulator) -> bool:
        """A copy under another name, or another hour's demand, still has the same signals."""
        theirs = other.layout.signals.keys() if isinstance(other, Traffic) else None
        return super().is_same_place(other) or self.layout.signals.keys() == theirs

    def defaults(self, learner: str) -> dict[str, Any]:
        """The more signals share a learner, the fewer episodes it gets, and the sooner it fades."""
        if learner == "ppo":
            interval = self.interval if "interval" in self.model_fields_set else _PPO_INTERVAL
            seconds = self.default_episodes(learner) * self.episode_seconds * len(self.agent_names)
            return ppo_defaults(interval, seconds) | super().defaults(learner)
        # Rates fade only between episodes, so they start lower if one outlasts their half-life.
        pace = min(self.training_decisions / 10 / (len(self.layout.signals) * self._censuses), 1)
        half_life = self.default_episodes(learner) / 10
        return network_defaults(learner, pace, half_life) | super().defaults(learner)

    def totals(self, episodes: int) -> dict[str, int]:
        return {"simulated_seconds": episodes * self.episode_seconds}

    def build(self) -> TrafficState:
        phasing = self.phasing
        network = _fresh_copy(self.timetable.network._replace(movements=phasing.movements))
        network.chains["lead"][network.groups["block"], network.groups["column"]] = phasing.leads
        signals, control = self.signalling.build()
        return TrafficState(
            network=network,
            signals=signals,
            control=control,
            flow=self._flow(),
            conditions=self._conditions(signals),
            holdups=self.scenario.derived(list_holdups),
            detectors=self.signalling.detectors(),
            totals=np.zeros(1, TOTALS),
            duration=self.episode_seconds,
            interval=self.interval,
            view_kind=self.signalling.view_kind,
        )

    def check_training(self) -> None:
        if not self.signalling.controlled:
            why = "; ".join(dict.fromkeys(self.signalling.left.values())) or "sim.view is programme"
            raise ValueError(f"every signal keeps to its programme, so none can learn: {why}")
        for note in self.signalling.shortfalls():
            logging.getLogger("fastcritic").warning(note)

    def prepare(self, state: TrafficState, training: bool) -> None:
        state.conditions["variation"] = self.variation if training else 0
        if self.replays and self.arrivals is None:
            state.conditions["arrivals"] = RANDOM if training else RECORDED

    def _flow(self) -> Fluid | Fleet:
        if not self.drives_vehicles:
            return make_fluid(self.timetable, self.episode_seconds, self.demand_scale)
        fleet = self.scenario.derived(make_fleet, self.episode_seconds)
        return fresh_fleet(fleet, self.demand_scale, self.demand_scale * (1 + self.variation))

    def _conditions(self, signals: Array) -> Array:
        conditions = np.zeros(1, CONDITIONS)
        conditions["arrivals"] = _ARRIVALS[self.arrivals or "random"]
        conditions["usual_capacity"] = self.capacity_scale
        conditions["usual_lost_time"] = self.lost_time_scale
        conditions["startup"] = signals["startup"].mean()
        return conditions

    def _episodes_for(self, decisions: int) -> int:
        """Return how many episodes hold that many decisions of 5 s, counting every signal's.

        Where signals are few and far between, the roads set the count, so that it takes no longer.
        """
        network = self.layout.network
        roads = (len(network.groups) + len(network.cells) / _CELLS_PER_GROUP) / _GROUPS_PER_SIGNAL
        size = max(len(self.layout.signals), roads)
        return max(round(5 * decisions / self.episode_seconds / size), 1)

    @property
    def _censuses(self) -> int:
        return math.ceil(self.episode_seconds / CENSUS_SECONDS)


def _paper_scenario() -> Scenario:
    return Scenario(**read_scenario(Path(str(files("fastcritic.data") / "intersection.toml"))))


class Intersection(Traffic):
    """HL-ADP's junction: four phases, and random arrivals from peak to off-peak to peak."""

    name = "intersection"

    # Its phases share no turn and it has no neighbours, so a smaller learner does as well.
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "hladp": {
            "sim.view": "relative",
            "units": 16,
            "critic_rate": 0.012,
            "actor_rate": 0.0016,
            "goal_rate": 0.005,
        }
    }
    training_decisions: ClassVar[int] = 600_000

    scenario: Scenario = Field(default_factory=_paper_scenario, repr=False)
    """The roads, junctions and demand."""


def _fresh_copy(network: Network) -> Network:
    def copy(array: Array) -> Any:
        copied = aligned_zeros(array.shape, array.dtype)
        copied[:] = array
        return copied

    changing = set(Network._fields) - {"feeders", "rivals", "choices", "approaches"}
    return network._replace(**{name: copy(getattr(network, name)) for name in changing})
