"""SUMO's signal programmes: reading their phases, and writing what shows between two."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from ..files import blaming
from ..roads.scenario import Turn
from .city import Signal
from .sumo_xml import number, time, title

# How freely each state lets a vehicle pass. All but the best green must give way.
_FREEDOM = {"r": 0, "u": 0, "y": 0, "Y": 0, "s": 1, "g": 1, "o": 1, "G": 2, "O": 2}
_CHANGING = set("yYu")
_USUAL_AMBER = 3.0


class Programme(NamedTuple):
    logic: Element
    """The `tlLogic` that SUMO would start with."""
    owner: str
    stages: list[tuple[str, float]]
    """The state and the seconds of each phase, in the order of one cycle."""
    offset: float


def read_programmes(roots: Iterable[tuple[Any, Element]]) -> dict[str, Programme]:
    """Return each signal's last programme in these files, which is the one that SUMO runs."""
    programmes: dict[str, Programme] = {}
    for path, root in roots:
        for logic in root.iter("tlLogic"):
            name, owner = logic.get("id", ""), f"{path}: {title(logic)}"
            with blaming(owner):
                if logic.get("type", "static") not in ("static", "actuated", "delay_based"):
                    raise ValueError(f"its type {logic.get('type')} is not supported")
                offset = time("offset", logic.get("offset", "0"))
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
    phases, order, current = logic.findall("phase"), dict[int, None](), 0
    while current not in order:
        order[current] = None
        following = phases[current].get("next", "").split()
        current = int(following[0]) if following else (current + 1) % len(phases)
        if not 0 <= current < len(phases):
            raise ValueError(f"it has no phase {current}")
    cycle = [phases[n] for n in list(order)[list(order).index(current) :]]
    stages = [(phase.get("state", ""), number(phase, "duration")) for phase in cycle]
    for state, _ in stages:
        if len(state) != len(stages[0][0]) or set(state) - _FREEDOM.keys():
            raise ValueError(f"its state {state!r} has the wrong length or an unknown letter")
    if sum(seconds for _, seconds in stages) < 1:
        raise ValueError("its cycle is shorter than a second")
    return stages


def gives_way(programme: Programme, link: int, rival: int) -> bool:
    """Return whether one link ever has to yield while another is green."""
    return any(
        _FREEDOM[state[link]] == 1 and _FREEDOM[state[rival]] for state, _ in programme.stages
    )


def is_passing(states: Sequence[str]) -> list[bool]:
    """Return which stages only lead to a phase: ambers, and those after one that free no link."""
    passing = [bool(_CHANGING.intersection(state)) for state in states]
    for n in [*range(len(states))] * 2:
        pairs = zip(states[n - 1], states[n], strict=True)
        passing[n] |= passing[n - 1] and all(_FREEDOM[a] >= _FREEDOM[b] for a, b in pairs)
    return passing


def as_signal(
    programme: Programme, links: Mapping[Turn, list[int]], nodes: set[str], begin: float
) -> Signal:
    """A turn is green if any of its links is. The passing stages make up the clearance."""
    states, seconds = zip(*programme.stages, strict=True)
    greens = [{t for t, own in links.items() if any(_FREEDOM[s[n]] for n in own)} for s in states]
    passing = is_passing(states)
    longest: dict[frozenset[Turn], int] = {}
    for n, green in enumerate(map(frozenset, greens)):
        if green and not passing[n] and seconds[n] >= seconds[longest.get(green, n)]:
            longest[green] = n
    if not longest:
        raise ValueError(f"{programme.owner}: it has no green phase")
    is_amber = ["y" in state.lower() for state in states]
    amber = _longest_run(is_amber, seconds) or _USUAL_AMBER
    settings = {
        "clearance": max(_longest_run(passing, seconds), amber),
        "offset": round((programme.offset - begin) % round(sum(seconds))),
        "sumo": {"states": [states[n] for n in longest.values()], "amber": amber},
    }
    stages = list(zip(greens, seconds, strict=True))
    return Signal(nodes, set(links), list(map(set, longest)), stages, settings)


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
