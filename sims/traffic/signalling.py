"""The signals of a road network under a simulator's settings, and what their agents see."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fastcritic.kernels import Spaces, Timings
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic import views
from fastcritic.kernels.traffic.signals import SIGNAL
from fastcritic.sims.traffic.roads.elements import Seconds
from fastcritic.sims.traffic.roads.layout import lay_out
from fastcritic.sims.traffic.roads.phasing import make_phasing
from fastcritic.sims.traffic.roads.scenario import Scenario
from fastcritic.sims.traffic.roads.timetable import Timetable

View = Literal["detailed", "relative", "compact", "phases", "clock", "programme"]

_RELATIVE_VIEWS = {
    "detailed": views.DETAILED_INPUTS,
    "relative": views.RELATIVE_INPUTS,
    "compact": views.COMPACT_INPUTS,
}
_VIEWS = dict.fromkeys(_RELATIVE_VIEWS, views.RELATIVE_VIEW) | {
    "phases": views.PHASES_VIEW,
    "clock": views.CLOCK_VIEW,
    "programme": views.CLOCK_VIEW,
}
_TIMES = "clearance", "startup", "min_green", "max_red"


class SignalSettings(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    interval: int = Field(5, ge=1, le=600)
    """Seconds between decisions."""
    view: View = "detailed"
    """What agents observe: detailed, relative or compact, to keep or switch; or phases, clock or
    programme, to choose a phase."""
    near: float = Field(5.0, gt=0, le=60)
    """Vehicles count as near within this many seconds of the stop line."""
    phases: int | None = Field(None, ge=1)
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


class Signalling:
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
        self.phasing = scenario.derived(make_phasing, settings.view == "programme", settings.phases)
        self.view_kind = _VIEWS[settings.view]

    def check(self) -> None:
        for name, signal in zip(self._layout.signals, self.signals, strict=True):
            needed = (signal["phases"] - 1) * signal["hold"] + signal["clearance"]
            if signal["phases"] > 1 and signal["max_red"] < needed:
                raise ValueError(f"junctions.{name}: its phases need a max_red of {needed:g} s")

    @cached_property
    def _mean_flows(self) -> Array:
        flows = np.average(self._timetable.flows, axis=0, weights=self._timetable.periods)
        return flows * self._demand_scale

    @cached_property
    def signals(self) -> Array:
        layout, groups = self._layout, self._layout.network.groups
        junctions = self.phasing.junctions.values()

        def timing(name: str) -> list[Any]:
            """A programme that is being followed keeps its own stages, whatever is set."""
            own, is_spelt_out = getattr(self._settings, name), name != "startup"
            return [
                getattr(j, name) if own is None or (j.programme and is_spelt_out) else own
                for j in junctions
            ]

        signals = np.zeros(len(layout.signals), SIGNAL)
        for name in _TIMES:
            signals[name] = timing(name)
        # A green that passed no vehicle would make nonsense of the maximum red.
        least = np.where(np.isfinite(signals["max_red"]), signals["startup"] + 1, 0)
        signals["min_green"] = np.maximum(signals["min_green"], least)
        signals["cyclic"] = np.equal(timing("order"), "cyclic")
        signals["phases"] = [len(junction.phases) for junction in junctions]
        signals["first_phase"] = signals["phases"].cumsum() - signals["phases"]
        steps = np.ceil((signals["clearance"] + signals["min_green"]) / self._settings.interval)
        signals["hold"] = np.maximum(steps, 1) * self._settings.interval
        first, end = layout.group_ranges[:-1], layout.group_ranges[1:]
        signals["first_group"], signals["end_group"] = first, end
        signals["first_movement"] = groups["first_movement"][first]
        signals["end_movement"] = groups["end_movement"][end - 1]
        arriving = np.add.reduceat(self._mean_flows[: end[-1]], first)
        signals["mean_flow"] = np.maximum(arriving, 0.01)
        return signals

    @cached_property
    def spaces(self) -> Spaces:
        signals = self.signals
        if names := _RELATIVE_VIEWS.get(self._settings.view):
            return Spaces(names, (0.0,) * len(names), (1.0,) * len(names), 2, agents=len(signals))
        phases = int(signals["phases"].max())
        highs = {"time": self._seconds, "phase": phases, "green time": 60}
        if self._settings.view == "phases":
            highs |= {f"{name} {p}": 40 for p in range(phases) for name in views.PHASE_MEASURES}
        bounds = (0.0,) * len(highs), tuple(map(float, highs.values()))
        return Spaces(tuple(highs), *bounds, phases, agents=len(signals), timings=self._timings())

    def _timings(self) -> Timings:
        junctions, signals = self.phasing.junctions, self.signals
        plan = np.full((len(signals), signals["phases"].max()), np.nan)
        for row, junction in zip(plan, junctions.values(), strict=True):
            row[: len(junction.plan)] = junction.plan
        peak_flows = self._timetable.flows.max(axis=0) * self._demand_scale
        is_needed = self._loads(np.ones_like(peak_flows), plan.shape) > 0
        return Timings(
            names=tuple(junctions),
            phases=signals["phases"].astype(np.int64),
            plan=plan,
            offsets=np.array([junction.offset for junction in junctions.values()], np.int64),
            optional=~is_needed
            & is_needed.any(axis=1, keepdims=True)
            & ~signals["cyclic"][:, None],
            mean_loads=self._loads(self._mean_flows, plan.shape),
            peak_loads=self._loads(peak_flows, plan.shape),
            **{name: signals[name] for name in _TIMES},
        )

    def _loads(self, flows: Array, shape: tuple[int, ...]) -> Array:
        """Return each phase's largest ratio of flow to capacity, over the groups it answers for."""
        network, movements = self._layout.network, self.phasing.movements
        movements = movements[movements["home"] >= 0]
        ratios = flows[movements["group"]] / network.groups["capacity"][movements["group"]]
        signal = np.searchsorted(self._layout.group_ranges, movements["group"], side="right") - 1
        loads = np.zeros(shape)
        np.maximum.at(loads, (signal, movements["home"]), ratios)
        return loads
