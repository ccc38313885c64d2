"""Showing our signals inside SUMO."""

from collections import defaultdict
from typing import Any

from fastcritic.kernels import TrafficState
from fastcritic.sims import Traffic
from fastcritic.traffic.sumo.programmes import change


class Lights:
    """Turns the state of our signals into SUMO's letters, for one episode."""

    def __init__(self, sumo: Any, sim: Traffic, state: TrafficState, untouched: bool) -> None:
        self._sumo, self._signals = sumo, state.signals
        self._junctions = {} if untouched else sim.phasing.junctions
        self._phases = state.signals["phase"].copy()
        self._due: defaultdict[int, dict[str, str]] = defaultdict(dict)

    def show(self, now: int) -> None:
        """Set the lights for the second that starts now, once the agents have been obeyed."""
        rows = zip(self._junctions.items(), self._phases, self._signals, strict=False)
        for (name, junction), old, signal in rows:
            assert junction.sumo
            if now == 0 or signal["phase"] != old:
                start, new = now, signal["phase"]
                for state, seconds in change(
                    junction, old, new, signal["clearance"] * (old != new)
                ):
                    self._due[start][name], start = state, start + seconds
                self._due[start][name] = junction.sumo.states[new]
        self._phases = self._signals["phase"].copy()
        for name, state in self._due.pop(now, {}).items():
            self._sumo.trafficlight.setRedYellowGreenState(name, state)
