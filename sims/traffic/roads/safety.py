"""What a SUMO programme promises each of its links, and whether a sequence keeps those promises.

A *link* is one letter of a state: a lane's way through the junction, or a crossing.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler.jit import Array

GREEN, AMBER, RED_AMBER = "Gg", "yY", "u"
RIGHT_OF_WAY = {"r": 0, "u": 0, "y": 0, "Y": 0, "s": 1, "o": 2, "g": 2, "O": 3, "G": 3}
"""How freely each letter lets a vehicle pass. All but the most must give way."""
USUAL_GREEN = 5
"""No green is cut below this many seconds, unless the programme's own is shorter."""

_ROUNDING = 0.01


class SumoStage(NamedTuple):
    state: str
    seconds: float
    """The least for which the programme shows it."""
    minimum: float | None
    """Its `minDur`, or 0. A stage that is fixed to one length says nothing of a minimum green."""
    following: tuple[int, ...]


class Link(NamedTuple):
    """Times are in seconds, and the shortest in the programme unless their names say otherwise."""

    steps: frozenset[str]
    """Each letter with one that follows it, such as "Gy"."""
    rivals: frozenset[int]
    """The links that are never green together with it."""
    min_green: float
    amber: float
    longest_amber: float
    red_amber: float
    clearance: float
    """From the end of its green to a rival's, or to a phase that gives another link more."""

    def may_step(self, old: str, new: str) -> bool:
        """Return whether the programme has this step, or it is one that needs no leave."""
        if old + new in self.steps or old not in GREEN:
            return True
        if new in AMBER:  # A crossing goes straight to red.
            return self.longest_amber > 0 or old + "r" not in self.steps
        return RIGHT_OF_WAY[new] >= RIGHT_OF_WAY[old]


class Breach(NamedTuple):
    rule: str
    link: int
    time: float


def greens(state: str) -> set[int]:
    return {n for n, letter in enumerate(state) if letter in GREEN}


def is_changing(state: str) -> bool:
    return not set(state).isdisjoint(AMBER + RED_AMBER)


def gains(old: str, new: str) -> bool:
    """Return whether any link gets a green, or a better one."""
    pairs = zip(old, new, strict=True)
    return any(b in GREEN and RIGHT_OF_WAY[b] > RIGHT_OF_WAY[a] for a, b in pairs)


def read_links(stages: Sequence[SumoStage], phases: Collection[str]) -> list[Link]:
    """Return each link's rules. Every stage must lead to every other."""
    letters, apart = np.array([list(stage.state) for stage in stages]), _times_apart(stages)
    green, amber, red_amber = (np.isin(letters, list(own)) for own in (GREEN, AMBER, RED_AMBER))
    rivals = ~(green.T @ green) & np.outer(green.any(axis=0), green.any(axis=0))
    opposed = green @ rivals
    old, new = np.array([(n, m) for n, stage in enumerate(stages) for m in stage.following]).T
    gives_more = np.array(
        [[to.state in phases and gains(stages[n].state, to.state) for to in stages] for n in old]
    )
    minima = {
        n: stage.minimum
        for n, stage in enumerate(stages)
        if stage.minimum is not None and not is_changing(stage.state)
    }

    def waits(steps: Array, until: Array) -> list[float]:
        """From each of these steps to the nearest stage for which `until` holds, if any does."""
        times = np.where(until, apart[new[steps]], np.inf).min(axis=1)
        return times[np.isfinite(times)].tolist()

    def link(n: int) -> Link:
        starts, ends = green[new, n] > green[old, n], green[new, n] < green[old, n]
        stated = min((least for m, least in minima.items() if green[m, n]), default=0)
        ambers = waits(ends, ~amber[:, n])
        warnings = waits(red_amber[new, n] > red_amber[old, n], ~red_amber[:, n])
        return Link(
            steps=frozenset(np.char.add(letters[old, n], letters[new, n]).tolist()),
            rivals=frozenset(np.flatnonzero(rivals[n]).tolist()),
            min_green=max(stated, min([USUAL_GREEN, *waits(starts, ~green[:, n])])),
            amber=min(ambers, default=0),
            longest_amber=max(ambers, default=0),
            red_amber=min(warnings, default=0),
            clearance=min(waits(ends, opposed[:, n] | gives_more[ends]), default=0),
        )

    return [link(n) for n in range(letters.shape[1])]


def _times_apart(stages: Sequence[SumoStage]) -> Array:
    """Return the least seconds from the start of each stage to that of each (Floyd, 1962)."""
    apart = np.full((len(stages), len(stages)), np.inf)
    for n, stage in enumerate(stages):
        apart[n, list(stage.following)], apart[n, n] = stage.seconds, 0
    for via in range(len(stages)):
        apart = np.minimum(apart, apart[:, via, None] + apart[via])
    return apart


def find_breaches(
    links: Sequence[Link], shown: Sequence[tuple[float, str]], max_red: float = math.inf
) -> Iterator[Breach]:
    """Check states, each with the time from which it showed. What came before is unknown."""
    since, ended = [-math.inf] * len(links), [-math.inf] * len(links)
    for (_, before), (now, after) in pairwise(shown):
        changed = [n for n in range(len(links)) if before[n] != after[n]]
        for n in changed:
            link, old, new, lasted = links[n], before[n], after[n], now - since[n] + _ROUNDING
            if not link.may_step(old, new):
                yield Breach("step", n, now)
            if old in GREEN and new not in GREEN:
                since[n] = ended[n] = now
                if lasted < link.min_green:
                    yield Breach("minimum green", n, now)
            elif old in AMBER and new not in AMBER and lasted < link.amber:
                yield Breach("amber", n, now)
        for n in (n for n in changed if after[n] in GREEN and before[n] not in GREEN):
            since[n], rivals = now, links[n].rivals
            if now - max(ended[n], shown[0][0]) > max_red + _ROUNDING:
                yield Breach("maximum red", n, now)
            if any(after[m] in GREEN for m in rivals):
                yield Breach("conflict", n, now)
            if cut := [m for m in rivals if now - ended[m] + _ROUNDING < links[m].clearance]:
                yield Breach("clearance", min(cut), now)
    now, last = shown[-1]
    for n, link in enumerate(links):
        is_waiting = last[n] not in GREEN and any(step[0] in GREEN for step in link.steps)
        if is_waiting and now - max(ended[n], shown[0][0]) > max_red + _ROUNDING:
            yield Breach("maximum red", n, now)
