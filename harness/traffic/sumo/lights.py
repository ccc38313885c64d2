"""Showing our signals inside SUMO, and checking what it showed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fastcritic.kernels import TrafficState
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.roads.changes import Change, timed
from fastcritic.sims.traffic.roads.safety import find_breaches


class Lights:
    """Turns the phases of the signals that we control into SUMO's states, for one episode."""

    def __init__(self, sim: Traffic, state: TrafficState) -> None:
        """The state has just been reset."""
        self._signals = list(sim.signalling.controlled_in_sumo.items())
        self._designs = [sumo.design(sim.clearance) for _, sumo in self._signals]
        self._phases = state.signals["phase"][: len(self._signals)]
        self._before = self._phases.tolist()
        self._due: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for n, design in enumerate(self._designs):
            self._schedule(n, design.opening_among(state.signals["phases"][n])[1], 0)

    def show(self, now: int) -> dict[str, str]:
        """Return the states that start in this second, once the agents have been obeyed."""
        if (phases := self._phases.tolist()) != self._before:
            for n, (old, new) in enumerate(zip(self._before, phases, strict=True)):
                if old != new:
                    self._schedule(n, self._designs[n].changes[old, new], now)
            self._before = phases
        return self._due.pop(now, {})

    def _schedule(self, n: int, change: Change, now: int) -> None:
        name, sumo = self._signals[n]
        for second, state in timed(change, sumo.states[self._phases[n]], now):
            self._due[second][name] = state


def breaches(sim: Traffic, shown: Mapping[str, Sequence[tuple[float, str]]]) -> Iterator[str]:
    """Say where SUMO's log breaks the safety times of the programmes that we took over.

    It has each state of a signal, after the seconds into the episode from which it showed.
    """
    for name, sumo in sim.signalling.controlled_in_sumo.items():
        log = [*shown[name], (sim.episode_seconds, shown[name][-1][1])]
        # A longer `sim.max_red` is a breach only for those whom no detector sees.
        max_red = sim.scenario.junction(name).max_red if sumo.serves_others else math.inf
        for rule, link, time in find_breaches(sumo.design().links, log, max_red):
            yield f"{rule} at signal {name!r}, link {link}, after {time:g} s"
