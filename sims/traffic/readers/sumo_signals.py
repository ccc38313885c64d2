"""SUMO's signal programmes: reading their phases, and writing what shows between two."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from fastcritic.sims.files import blaming
from fastcritic.sims.traffic.readers.city import Signal
from fastcritic.sims.traffic.readers.routing import join_waypoints
from fastcritic.sims.traffic.readers.sumo_xml import number, time, title
from fastcritic.sims.traffic.roads.scenario import Turn

# How freely each state lets a vehicle pass. All but the best green must give way.
_FREEDOM = {"r": 0, "u": 0, "y": 0, "Y": 0, "s": 1, "g": 1, "o": 1, "G": 2, "O": 2}
_CHANGING = set("yYu")
_USUAL_AMBER = 3.0
# Greens that run on for longer than this after another's amber are a phase, and no clearance.
_LONGEST_OVERLAP = 6.0


class Programme(NamedTuple):
    logic: Element
    """The `tlLogic` that SUMO would start with."""
    owner: str
    stages: list[tuple[str, float]]
    """The state and the seconds of each phase, in the order of one cycle."""
    offset: float | None
    """None starts the cycle with the simulation."""


def read_programmes(roots: Iterable[tuple[Any, Element]]) -> dict[str, Programme]:
    """Return each signal's last programme in these files, which is the one that SUMO runs."""
    programmes: dict[str, Programme] = {}
    for path, root in roots:
        for logic in root.iter("tlLogic"):
            name, owner = logic.get("id", ""), f"{path}: {title(logic)}"
            with blaming(owner):
                if logic.get("type", "static") not in ("static", "actuated", "delay_based"):
                    raise ValueError(f"its type {logic.get('type')} is not supported")
                start = logic.get("offset", "0")
                offset = None if start == "begin" else time("offset", start)
                if logic.find("phase") is not None:
                    programmes[name] = Programme(logic, owner, _cycle(logic), offset)
                elif name in programmes and logic.get("programID") == programmes[name].logic.get(
                    "programID"
                ):
                    programmes[name] = programmes[name]._replace(offset=offset)
                else:
                    raise ValueError("a programme without phases is not supported")
    return programmes


def _cycle(logic: Element) -> list[tuple[str, float]]:
    phases = logic.findall("phase")
    listed = [(phase.get("state", ""), number(phase, "duration")) for phase in phases]
    for state, _ in listed:
        if len(state) != len(listed[0][0]) or set(state) - _FREEDOM.keys():
            raise ValueError(f"its state {state!r} has the wrong length or an unknown letter")
    following = [
        [int(m) for m in phase.get("next", "").split()] or [(n + 1) % len(phases)]
        for n, phase in enumerate(phases)
    ]
    if strays := {m for own in following for m in own} - set(range(len(phases))):
        raise ValueError(f"it has no phase {min(strays)}")
    has_choice = logic.get("type") == "actuated" and max(map(len, following)) > 1
    stages = [listed[n] for n in (_tour(listed, following) if has_choice else _loop(following))]
    if sum(seconds for _, seconds in stages) < 1:
        raise ValueError("its cycle is shorter than a second")
    return stages


def _loop(following: list[list[int]]) -> list[int]:
    """Return the phases that recur, if each leads to the first of those that may follow it."""
    order, current = dict[int, int](), 0
    while current not in order:
        order[current], current = len(order), following[current][0]
    return list(order)[order[current] :]


def _tour(listed: list[tuple[str, float]], following: list[list[int]]) -> list[int]:
    """Return the quickest round of the greens in their order, for a programme that may choose."""
    greens = [
        str(n)
        for n, (state, _) in enumerate(listed)
        if "g" in state.lower() and _CHANGING.isdisjoint(state)
    ]
    if len(greens) < 2:
        return _loop(following)
    seconds = {(str(n), str(m)): listed[m][1] for n, own in enumerate(following) for m in own}
    (tour,) = join_waypoints({(*greens, greens[0]): "its phases"}, seconds).values()
    return list(map(int, tour[:-1]))


def gives_way(programme: Programme, link: int, rival: int) -> bool:
    """Return whether one link ever has to yield while another is green."""
    return any(
        _FREEDOM[state[link]] == 1 and _FREEDOM[state[rival]] for state, _ in programme.stages
    )


def is_passing(stages: Sequence[tuple[str, float]]) -> list[bool]:
    """Return which stages only lead to a phase: ambers, and those after one that free no link."""
    freedoms = np.array([[_FREEDOM[letter] for letter in state] for state, _ in stages])
    switched = freedoms[:, ~freedoms.all(axis=0)]
    passing = [bool(_CHANGING.intersection(state)) for state, _ in stages]
    for n in [*range(len(stages))] * 2:
        if passing[n - 1] and not (switched[n].any() and stages[n][1] > _LONGEST_OVERLAP):
            passing[n] |= bool((freedoms[n - 1] >= freedoms[n]).all())
    return passing


def as_signal(
    programme: Programme,
    links: Mapping[Turn, list[int]],
    driven: Mapping[int, str],
    nodes: set[str],
    begin: float,
) -> Signal:
    """A turn is green if any of its links is. The passing stages make up the clearance.

    `driven` has the lane of each link that any class of vehicle may take on its route.
    """
    states, seconds = zip(*programme.stages, strict=True)
    greens = [{t for t, own in links.items() if any(_FREEDOM[s[n]] for n in own)} for s in states]
    passing = is_passing(programme.stages)
    longest: dict[frozenset[Turn], int] = {}
    for n, green in enumerate(map(frozenset, greens)):
        if green and not passing[n] and seconds[n] >= seconds[longest.get(green, n)]:
            longest[green] = n
    for n in sorted(range(len(states)), key=lambda n: -seconds[n]):
        if greens[n].difference(*longest):  # A turn may be green only while others change.
            longest[frozenset(greens[n])] = n
    if not longest:
        raise ValueError(f"{programme.owner}: it has no green phase")
    is_amber = ["y" in state.lower() for state in states]
    amber = _longest_run(is_amber, seconds) or _USUAL_AMBER
    shown = [re.sub("[yYu]", "r", states[n]) for n in longest.values()]
    stranded = {lane for n, lane in driven.items() if _frees(states, n) and not _frees(shown, n)}
    start = 0 if programme.offset is None else programme.offset - begin
    settings = {
        "clearance": max(_longest_run(passing, seconds), amber),
        "offset": round(start % round(sum(seconds))),
        "sumo": {"states": shown, "amber": amber, "stranded": sorted(stranded)},
    }
    stages = list(zip(greens, seconds, strict=True))
    return Signal(nodes, set(links), list(map(set, longest)), stages, settings)


def _frees(states: Iterable[str], link: int) -> bool:
    return any(_FREEDOM.get(state[link : link + 1]) for state in states)


def skips_stages(programme: Programme, signal: Signal) -> bool:
    """Return whether a stage that is no clearance serves only others, such as pedestrians."""
    passing = is_passing(programme.stages)
    return any(not (green or flag) for (green, _), flag in zip(signal.stages, passing, strict=True))


def _longest_run(flags: Sequence[bool], seconds: Sequence[float]) -> float:
    """Return the most seconds for which the flags stay set, going round the cycle."""
    runs = groupby([*zip(flags, seconds, strict=True)] * 2, lambda stage: stage[0])
    return max((sum(length for _, length in run) for flag, run in runs if flag), default=0)


def between(old: str, new: str, clearance: int, amber: float) -> list[tuple[str, int]]:
    """Return the states from one phase to another, with their seconds: amber, then red."""

    def state(ending: str) -> str:
        pairs = zip(old, new, strict=True)
        return "".join(
            ending if _FREEDOM[a] and not _FREEDOM[b] else min(a, b, key=_FREEDOM.__getitem__)
            for a, b in pairs
        )

    warning = min(round(amber), clearance)
    stages = (state("y"), warning), (state("r"), clearance - warning)
    return [(shown, seconds) for shown, seconds in stages if seconds]
