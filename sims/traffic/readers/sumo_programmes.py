"""SUMO's signal programmes as its files give them: `tlLogic` of any type, and `WAUT`."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from fastcritic.sims.files import blaming
from fastcritic.sims.traffic.readers.sumo_xml import number, time, title
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN
from fastcritic.sims.traffic.roads.safety import RIGHT_OF_WAY, greens

OFF = "off"
_MOST_SWITCHES = 1000


class SumoPhase(NamedTuple):
    """A `<phase>`, which here is called a stage."""

    state: str
    duration: float
    min_dur: float | None
    max_dur: float | None
    following: list[int]


class Programme(NamedTuple):
    logic: Element
    owner: str
    kind: str
    """Its type, or OFF."""
    stages: list[SumoPhase]
    """A signal that is off has none."""
    offset: float | None
    """None starts the cycle with the simulation."""
    switches: tuple[tuple[float, "Programme"], ...] = ()
    """When a `WAUT` brings in which programme."""
    saved_stage: int | None = None
    """The stage that a saved state starts it in."""

    @property
    def is_actuated(self) -> bool:
        return self.kind in ("actuated", "delay_based", "NEMA")

    def parameter(self, key: str, default: str) -> str:
        given = {param.get("key"): param.get("value", "") for param in self.logic.iter("param")}
        return given.get(key, default)

    def has_link(self, link: int) -> bool:
        return link >= 0 and (self.kind == OFF or link < len(self.stages[0].state))


def read_programmes(roots: Iterable[tuple[Any, Element]], begin: float = 0) -> dict[str, Programme]:
    """Return the programme that each signal starts with: the last loaded, unless a `WAUT` says."""
    loaded: defaultdict[str, dict[str, Programme]] = defaultdict(dict)
    current: dict[str, str] = {}
    timetables: dict[str, Element] = {}
    switched: dict[str, tuple[str, Element]] = {}
    for path, root in roots:
        for logic in root.iter("tlLogic"):
            name, key = logic.get("id", ""), logic.get("programID", "")
            with blaming(owner := f"{path}: {title(logic)}"):
                programme = _programme(logic, owner)
                if programme.stages or programme.kind == OFF:
                    loaded[name][key], current[name] = programme, key
                elif key in loaded[name]:
                    loaded[name][key] = loaded[name][key]._replace(offset=programme.offset)
                else:
                    raise ValueError("it has no phases")
        timetables |= {waut.get("id", ""): waut for waut in root.iter("WAUT")}
        for member in root.iter("wautJunction"):
            with blaming(owner := f"{path}: {title(member)}", KeyError):
                switched[member.attrib["junctionID"]] = owner, timetables[member.attrib["wautID"]]

    programmes = {name: loaded[name][key] for name, key in current.items()}
    for name, (owner, waut) in switched.items():
        with blaming(owner, KeyError):
            own = {OFF: Programme(Element("tlLogic"), owner, OFF, [], 0), **loaded[name]}
            switches = tuple((at, own[key]) for at, key in _switches(waut, begin))
            programmes[name] = switches[0][1]._replace(switches=switches)
    return programmes


def _programme(logic: Element, owner: str) -> Programme:
    kind, start = logic.get("type", "static"), logic.get("offset", "0")
    offset = None if start == "begin" else time("offset", start)
    if OFF in (kind, logic.get("programID")):
        return Programme(logic, owner, OFF, [], offset)
    programme, phases = Programme(logic, owner, kind, [], offset), logic.findall("phase")
    stages = [_stage(phase, (n + 1) % len(phases), kind) for n, phase in enumerate(phases)]
    for state, *_, following in stages:
        if len(state) != len(stages[0].state) or set(state) - RIGHT_OF_WAY.keys():
            raise ValueError(f"its state {state!r} has the wrong length or an unknown letter")
        if strays := set(following) - set(range(len(stages))):
            raise ValueError(f"it has no phase {min(strays)}")
    if stages and not sum(stage.duration for stage in stages):
        raise ValueError("its cycle has no length")
    return programme._replace(stages=_rings(programme, stages) if kind == "NEMA" else stages)


def _stage(phase: Element, usual_next: int, kind: str) -> SumoPhase:
    # A bound of -1 is worked out by the programme's own conditions.
    bounds = [time(key, phase.get(key, "-1")) for key in ("minDur", "maxDur")]
    least, most = (bound if bound >= 0 else None for bound in bounds)
    following = [int(n) for n in phase.get("next", "").split() if n != "-1"] or [usual_next]
    choices = following if kind == "actuated" else following[:1]
    return SumoPhase(phase.get("state", ""), number(phase, "duration"), least, most, choices)


def _rings(programme: Programme, stages: list[SumoPhase]) -> list[SumoPhase]:
    """Stand in for a NEMA controller with stages in which its two rings change together."""
    phases, pairs = programme.logic.findall("phase"), _concurrent(programme)
    states = [_together(stages[n].state for n in pair) for pair in pairs]
    made: list[tuple[str, float, float]] = []
    for pair, state, then in zip(pairs, states, [*states[1:], *states[:1]], strict=True):
        least = max(stages[n].min_dur or 1 for n in pair)
        made.append((state, least, max(least, *(stages[n].max_dur or 0 for n in pair))))
        ending = greens(state) - greens(then)
        for key, letter in ("yellow", "y"), ("red", "r"):
            if seconds := max(number(phases[n], key, 0) for n in pair):
                shown = "".join(letter if n in ending else own for n, own in enumerate(state))
                made.append((shown, seconds, seconds))
    return [
        SumoPhase(state, least, least, most, [(n + 1) % len(made)])
        for n, (state, least, most) in enumerate(made)
    ] or stages


def _concurrent(programme: Programme) -> list[list[int]]:
    """Return the phases that a NEMA controller's rings show side by side, in their order."""
    numbers = {phase.get("name"): n for n, phase in enumerate(programme.logic.iter("phase"))}
    rings = []
    for key in "ring1", "ring2":
        ring = [
            numbers.get(name) for name in programme.parameter(key, "").replace(",", " ").split()
        ]
        # A ring that lacks a phase goes on with its other one on that side of the barrier.
        rings.append([[*ring, None][n ^ 1] if own is None else own for n, own in enumerate(ring)])
    pairs = ([n for n in pair if n is not None] for pair in itertools.zip_longest(*rings))
    return [pair for pair, _ in itertools.groupby(filter(None, pairs))]


def _together(states: Iterable[str]) -> str:
    return "".join(max(own, key=RIGHT_OF_WAY.__getitem__) for own in zip(*states, strict=True))


def _switches(waut: Element, begin: float) -> Iterator[tuple[float, str]]:
    """Yield the programme that is on at `begin`, and then each that follows, with their times."""
    reference, period = (time(key, waut.get(key, "0")) for key in ("refTime", "period"))
    listed = [(reference + number(s, "time"), s.attrib["to"]) for s in waut.iter("wautSwitch")]
    if period > 0:
        first = math.floor(begin / period)
        rounds = range(first, first + min(math.ceil(LONGEST_RUN / period) + 1, _MOST_SWITCHES))
        listed = [(at % period + n * period, key) for at, key in listed for n in rounds]
    listed.sort(key=lambda switch: switch[0])
    yield begin, [waut.attrib["startProg"], *(key for at, key in listed if at <= begin)][-1]
    yield from [(at, key) for at, key in listed if 0 < at - begin < LONGEST_RUN][:_MOST_SWITCHES]
