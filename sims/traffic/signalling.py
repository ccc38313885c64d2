"""The signals of a road network under a simulator's settings, and what their agents see."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from fastcritic.kernels import Spaces, Timings
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic import views
from fastcritic.kernels.traffic.detectors import Detectors
from fastcritic.kernels.traffic.neighbours import Neighbours
from fastcritic.kernels.traffic.signals import Control
from fastcritic.sims.traffic.roads.control import Terms, make_controls
from fastcritic.sims.traffic.roads.elements import Seconds
from fastcritic.sims.traffic.roads.layout import lay_out
from fastcritic.sims.traffic.roads.phasing import make_phasing
from fastcritic.sims.traffic.roads.scenario import Scenario
from fastcritic.sims.traffic.roads.sensing import find_neighbours, lay_loops
from fastcritic.sims.traffic.roads.signal import SumoSignal
from fastcritic.sims.traffic.roads.timetable import Timetable

View = Literal["network", "detailed", "relative", "compact", "phases", "clock", "programme"]

_RELATIVE_VIEWS = {
    "network": views.NETWORK_INPUTS,
    "detailed": views.DETAILED_INPUTS,
    "relative": views.RELATIVE_INPUTS,
    "compact": views.COMPACT_INPUTS,
}
_VIEWS = dict.fromkeys(_RELATIVE_VIEWS, views.RELATIVE_VIEW) | {
    "phases": views.PHASES_VIEW,
    "clock": views.CLOCK_VIEW,
    "programme": views.CLOCK_VIEW,
}


def _names(given: Any) -> Any:
    """Read a list of names as a command line gives it: in JSON, or with commas between."""
    if isinstance(given, str):
        return json.loads(given) if given.startswith("[") else re.findall(r"[^,\s][^,]*", given)
    return given


class SignalSettings(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True)

    interval: int = Field(default=5, ge=1, le=600)
    """Seconds between decisions."""
    view: View = "detailed"
    """What agents observe: network, detailed, relative or compact, to keep or switch; phases or
    clock, to choose a phase; or programme, in which signals that have one follow it."""
    near: float = Field(default=5.0, gt=0, le=60)
    """Vehicles count as near within this many seconds of the stop line."""
    sensors: Literal["vehicles", "loops"] = "vehicles"
    """Signals see every vehicle, or only the counts of stop-line and advance loops."""
    phases: int | None = Field(default=None, ge=1)
    """Use only so many of each signal's phases, from the first."""
    clearance: Seconds | None = None
    """Seconds between greens, in place of the scenario's."""
    startup: Seconds | None = None
    """Seconds lost at the start of a green, in place of the scenario's."""
    min_green: Seconds | None = None
    """The shortest green, in place of the scenario's."""
    max_red: Seconds | None = None
    """The longest red, in place of the scenario's."""
    order: Literal["free", "cyclic"] | None = None
    """Whether phases must keep their order, in place of the scenario's."""
    uncontrolled: Annotated[tuple[str, ...], BeforeValidator(_names)] = ()
    """The names of the signals to leave on their own programmes, such as A,B."""


class Signalling:
    """Agents come first among the kernels' signals, and those on their programmes after them."""

    def __init__(
        self,
        settings: SignalSettings,
        scenario: Scenario,
        timetable: Timetable,
        demand_scale: float,
        seconds: int,
    ) -> None:
        self._settings, self._layout = settings, scenario.derived(lay_out)
        self._timetable, self._demand_scale, self._seconds = timetable, demand_scale, seconds
        signals = self._layout.signals
        if strangers := sorted(set(settings.uncontrolled) - signals.keys()):
            raise ValueError(f"uncontrolled: there is no signal {strangers[0]!r}")
        self.left = {name: j.left_because for name, j in signals.items() if j.left_because}
        """The signals that no controller may touch, and why."""
        self.left |= dict.fromkeys(settings.uncontrolled, "sim.uncontrolled names it")
        follows = [
            name for name, j in signals.items() if j.programme and settings.view == "programme"
        ]
        running = frozenset([*self.left, *follows])
        self.controlled = [name for name in signals if name not in running]
        # The loop needs an agent, and a plan is rewarded for all its signals.
        is_watching = settings.view == "programme" or not self.controlled
        self.agents = list(signals) if is_watching else self.controlled

        terms = Terms(running, *(getattr(settings, name) for name in Terms._fields[1:]))
        self.controls = scenario.derived(make_controls, terms)
        self.phasing = scenario.derived(make_phasing, settings.phases, running)
        self.view_kind = _VIEWS[settings.view]
        for name in self.controlled:
            needed = self.controls.times[name].least_max_red
            if self.controls.junctions[name].max_red < needed:
                raise ValueError(f"junctions.{name}: its phases need a max_red of {needed:g} s")

    @property
    def controlled_in_sumo(self) -> dict[str, SumoSignal]:
        found = {name: self._layout.signals[name].sumo for name in self.controlled}
        if lacking := [name for name, sumo in found.items() if sumo is None]:
            raise ValueError(
                f"signal {lacking[0]!r} lacks its programme's safety times; give the .sumocfg"
            )
        return {name: sumo for name, sumo in found.items() if sumo}

    def shortfalls(self) -> Iterator[str]:
        """Say where the user's settings cut the safety times of SUMO programmes short."""
        signals = {name: self._layout.signals[name].sumo for name in self.controlled}
        designs = {name: sumo.design() for name, sumo in signals.items() if sumo}
        for setting, own in {
            "clearance": {name: max(k.clearance for k in d.links) for name, d in designs.items()},
            "min_green": {name: max(design.min_greens) for name, design in designs.items()},
        }.items():
            given = getattr(self._settings, setting)
            if cut := [name for name in own if given is not None and given < own[name]]:
                worst = max(cut, key=own.__getitem__)
                yield (
                    f"sim.{setting} is below the programme's at {len(cut)} of {len(own)} signals:"
                    f" {worst!r} has {own[worst]:g} s"
                )

    def build(self) -> tuple[Array, Control]:
        """Return new `SIGNAL` records, and their control."""
        signals, control = self.controls.signals.copy(), self.controls.control
        ranges = self._layout.group_ranges
        arriving = np.add.reduceat(self._mean_flows[: ranges[-1]], ranges[:-1])
        signals["mean_flow"] = np.maximum(arriving, 0.01)
        control = control._replace(
            phases=control.phases.copy(),
            waits=control.waits.copy(),
            staging=control.staging._replace(due=np.zeros(1)),
        )
        return signals[self._order], control

    def detectors(self) -> Detectors:
        """Return new ones, with the loops and the neighbours that the settings ask for."""
        settings, usual = self._settings, self.phasing.detectors
        detectors = usual._replace(
            near_seconds=settings.near, ahead=usual.ahead.copy(), measures=usual.measures.copy()
        )
        if settings.sensors == "loops":
            loops = lay_loops(self._layout, self.phasing, settings.near, settings.interval)
            detectors = detectors._replace(loops=loops)
        return (
            detectors._replace(neighbours=self._neighbours)
            if settings.view == "network"
            else detectors
        )

    @cached_property
    def spaces(self) -> Spaces:
        agents, view = len(self.agents), self._settings.view
        if names := _RELATIVE_VIEWS.get(view):
            return Spaces(names, (0.0,) * len(names), (1.0,) * len(names), 2, agents=agents)
        phases = int(self.controls.signals["phases"][self._is_agent].max())
        highs = {"time": self._seconds, "phase": phases, "green time": 60}
        if view == "phases":
            highs |= {f"{name} {p}": 40 for p in range(phases) for name in views.PHASE_MEASURES}
        bounds = (0.0,) * len(highs), tuple(map(float, highs.values()))
        return Spaces(tuple(highs), *bounds, phases, agents=agents)

    @cached_property
    def timings(self) -> Timings:
        """What classical controllers know of the agents' signals."""
        everyone, is_agent = self.controls.signals, self._is_agent
        signals = everyone[is_agent]
        shape = len(signals), int(signals["phases"].max())
        plan, is_needed = np.full(shape, np.nan), np.zeros(shape, bool)
        changes, times = np.zeros((*shape, shape[1])), np.zeros((3, *shape))
        waits = (own for own, flag in zip(self.phasing.waits, is_agent, strict=True) if flag)
        junctions = [self.controls.junctions[name] for name in self.agents]
        for n, (name, junction, own) in enumerate(zip(self.agents, junctions, waits, strict=True)):
            count, greens = len(junction.phases), [0] if signals["is_left"][n] else junction.plan
            changes[n, :count, :count], *by_phase = self.controls.times[name]
            times[:, n, :count] = by_phase
            plan[n, : len(greens)] = greens
            is_needed[n, [home for _, home in own]] = True
        peak_flows = self._timetable.flows.max(axis=0) * self._demand_scale
        return Timings(
            tuple(self.agents),
            signals["phases"].astype(np.int64),
            changes,
            min_green=times[0],
            approach=times[1],
            hold=times[2],
            startup=signals["startup"],
            max_red=signals["max_red"],
            plan=plan,
            offsets=np.array([junction.offset for junction in junctions], np.int64),
            optional=~is_needed & (is_needed.any(axis=1) & ~signals["cyclic"])[:, None],
            mean_loads=self._loads(self._mean_flows)[is_agent, : shape[1]],
            peak_loads=self._loads(peak_flows)[is_agent, : shape[1]],
        )

    @cached_property
    def _is_agent(self) -> Array:
        agents = set(self.agents)
        return np.array([name in agents for name in self._layout.signals])

    @cached_property
    def _order(self) -> Array:
        return np.argsort(~self._is_agent, kind="stable")

    @cached_property
    def _neighbours(self) -> Neighbours:
        return find_neighbours(self._layout, self.phasing, self._mean_flows, self._order.argsort())

    @cached_property
    def _mean_flows(self) -> Array:
        flows = np.average(self._timetable.flows, axis=0, weights=self._timetable.periods)
        return flows * self._demand_scale

    def _loads(self, flows: Array) -> Array:
        """Return each phase's largest ratio of flow to capacity, over the groups it answers for."""
        network, movements = self._layout.network, self.phasing.movements
        movements = movements[movements["home"] >= 0]
        ratios = flows[movements["group"]] / network.groups["capacity"][movements["group"]]
        signal = np.searchsorted(self._layout.group_ranges, movements["group"], side="right") - 1
        loads = np.zeros((len(self._layout.signals), self.controls.signals["phases"].max()))
        np.maximum.at(loads, (signal, movements["home"]), ratios)
        return loads
