"""A SUMO network's signals: their programmes for our model, and whether they can be controlled."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fastcritic.kernels.traffic.signals import MAX_PHASES
from fastcritic.sims.traffic.readers.city import Signal
from fastcritic.sims.traffic.readers.sumo_phases import find_cycle, find_phases
from fastcritic.sims.traffic.readers.sumo_programmes import OFF, Programme, SumoPhase
from fastcritic.sims.traffic.readers.sumo_xml import number, time
from fastcritic.sims.traffic.roads import signal as described
from fastcritic.sims.traffic.roads.changes import seconds_of
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN, Turn
from fastcritic.sims.traffic.roads.safety import GREEN, RIGHT_OF_WAY
from fastcritic.sims.traffic.roads.signal import MOST_STAGES, SHORTEST_STAGE, SumoSignal

_USUAL_INTERVAL, _USUAL_MAX_RED, _LONGEST_MAX_RED, _LONGEST_CHANGE = 5, 120, 3600, 300


class SignalLink(NamedTuple):
    letter: int
    """Its place in a state."""
    turn: Turn
    lane: str
    is_side_turn: bool = False
    """A turn to the kerb or a U-turn, which seldom holds a lane up."""
    has_one_lane: bool = False


def read_signals(
    path: Path, turns: Mapping[Turn, list[Any]], programmes: Mapping[str, Programme], begin: float
) -> dict[str, Signal]:
    """`turns` has sumolib's connections. Rail signals and barriers have no programme."""
    links: defaultdict[str, list[SignalLink]] = defaultdict(list)
    signal_at: dict[str, str] = {}
    sharing: set[str] = set()
    for turn, connections in turns.items():
        for own in connections:
            name, letter, node = own.getTLSID(), own.getTLLinkIndex(), own.getJunction()
            if not name or letter < 0 or node.getType().startswith("rail_"):
                continue
            if name not in programmes:
                raise ValueError(
                    f"{path}: <connection> {turn[0]!r}: there is no <tlLogic> {name!r}"
                )
            if not programmes[name].has_link(letter):
                raise ValueError(f"{programmes[name].owner}: its states have no link {letter}")
            if (first := signal_at.setdefault(node.getID(), name)) != name:
                sharing |= {first, name}
                continue
            flags = own.getDirection() in "rRtT", own.getFrom().getLaneNumber() == 1
            links[name].append(SignalLink(letter, turn, own.getFromLane().getID(), *flags))

    nodes = defaultdict(set)
    for node, name in signal_at.items():
        nodes[name].add(node)
    return {
        name: as_signal(programmes[name], own, nodes[name], begin, name in sharing)
        for name, own in links.items()
    }


def gives_way(programme: Programme, link: int, rival: int) -> bool:
    """Return whether one link ever has to yield while another is green."""
    return programme.kind == OFF or any(
        state[link] in "sgo" and RIGHT_OF_WAY[state[rival]] for state, *_ in programme.stages
    )


def as_signal(
    programme: Programme,
    links: list[SignalLink],
    nodes: set[str],
    begin: float,
    shares_node: bool = False,
) -> Signal:
    turns = {link.turn for link in links}
    control = _control(programme, links, begin, shares_node)
    if isinstance(control, str):
        phases, settings = [turns], dict[str, Any](left_because=control)
    else:
        phases, settings = [_green(links, state) for state in control["sumo"].states], control
    settings |= _own_running(programme, links, set.union(*phases), begin)
    return Signal(nodes, turns, phases, [], settings)


def _green(links: Iterable[SignalLink], state: str) -> set[Turn]:
    """A turn is green if any of its links is."""
    return {link.turn for link in links if RIGHT_OF_WAY[state[link.letter]]}


def _control(
    programme: Programme, links: list[SignalLink], begin: float, shares_node: bool
) -> dict[str, Any] | str:
    """Return the settings with which the signal is safe to control, or why there are none."""
    if fault := "it shares a junction with another signal" if shares_node else _oddity(programme):
        return fault
    start = _position(programme, begin, begin)[0]
    cycle = find_cycle(programme, start)
    states = find_phases(cycle)
    if len(states) < 2:
        return "it has one phase, so there is nothing to choose" if states else "it has no green"
    if len(states) > MAX_PHASES:
        return f"it has more than {MAX_PHASES} phases"
    letters = defaultdict(list)
    for link in links:
        letters[link.turn].append(link.letter)
    sumo = SumoSignal(
        states=tuple(states),
        stages=tuple(cycle.stages),
        start=cycle.places.get(start),
        links=[(*turn, own) for turn, own in letters.items()],
    )
    if max(map(seconds_of, sumo.design().changes.values())) > _LONGEST_CHANGE:
        return f"a change of phase would take over {_LONGEST_CHANGE} s"
    # No detector speaks for a crossing, so it waits no longer than the programme could make it.
    limit = max(sum(cycle.longest), _USUAL_MAX_RED) if sumo.serves_others else math.inf
    limit = math.floor(min(limit, _LONGEST_MAX_RED))
    for order in "free", "cyclic":
        trial = described.Signal(phases=[[]] * len(states), order=order, sumo=sumo)
        if (needed := trial.times(_USUAL_INTERVAL).least_max_red) <= limit:
            max_red = min(max(2 * needed, _USUAL_MAX_RED), limit)
            return {"sumo": sumo, "order": order, "max_red": max_red}
    return f"its changes and minimum greens would keep some link at red for over {limit:g} s"


def _oddity(programme: Programme) -> str:
    if programme.switches:
        return "a WAUT switches its programmes by the clock"
    if programme.kind == OFF:
        return "it is switched off"
    if programme.kind not in ("static", "actuated", "delay_based"):
        return f"its type is {programme.kind}"
    if len(programme.stages) > MOST_STAGES:
        return f"it has more than {MOST_STAGES} stages"
    columns = map(set, zip(*(stage.state for stage in programme.stages), strict=True))
    is_blinking = any(len(letters) > 1 and letters & set("oO") for letters in columns)
    return "some of its lights are switched off at times" if is_blinking else ""


def _position(programme: Programme, now: float, begin: float) -> tuple[int, float]:
    """Return the stage in which SUMO starts a programme, and the seconds left of its duration.

    It counts through the stages as they are listed, whatever their `next`.
    """
    lengths = [round(1000 * stage.duration) for stage in programme.stages]
    since = now - (begin if programme.offset is None else programme.offset)
    position, stage = round(1000 * since) % max(sum(lengths), 1), 0
    while stage + 1 < len(lengths) and position >= lengths[stage]:
        position, stage = position - lengths[stage], stage + 1
    if programme.saved_stage in set(range(len(lengths))) - {stage}:
        stage, position = programme.saved_stage or 0, 0
    return stage, (lengths[stage] - position) / 1000


def _own_running(
    programme: Programme, links: list[SignalLink], kept: set[Turn], begin: float
) -> dict[str, Any]:
    """Return the stages and cues with which our model runs the signal as SUMO would."""
    stages: list[dict[str, Any]] = []
    cues, firsts = [], dict[int, int]()
    width = max(link.letter for link in links) + 1
    for at, one in programme.switches or [(begin, programme)]:
        first = firsts.setdefault(id(one.logic), len(stages))
        if one.kind == OFF:
            one = one._replace(stages=[SumoPhase("o" * width, LONGEST_RUN, None, None, [0])])
        if first == len(stages):
            stages += [_stage(one, stage, links, kept, first) for stage in one.stages]
        stage, left = _position(one, at, begin)
        left = stages[first + stage]["seconds"] if one.is_actuated else min(left, LONGEST_RUN)
        cues.append({"at": at - begin, "stage": first + stage, "seconds": left})
    gap = time("max-gap", programme.parameter("max-gap", "3"))
    if programme.kind == "NEMA":
        gap = max(number(phase, "vehext", 2) for phase in programme.logic.iter("phase"))
    return {"programme": stages, "cues": cues, "max_gap": min(max(gap, 0.1), 60)}


def _stage(
    programme: Programme, stage: SumoPhase, links: list[SignalLink], kept: set[Turn], first: int
) -> dict[str, Any]:
    seconds = longest = stage.duration
    if programme.is_actuated and stage.min_dur is not None:
        seconds, longest = stage.min_dur, math.inf
    if programme.is_actuated and stage.max_dur is not None:
        longest = stage.max_dur
    calls = _calls(programme, stage.state, links) if longest > seconds else set()
    return {
        "green": _named(_green(links, stage.state) & kept),
        "seconds": min(max(seconds, SHORTEST_STAGE), LONGEST_RUN),
        "longest": min(longest, LONGEST_RUN),
        "calls": _named(calls & kept),
        "next": [first + n for n in stage.following],
    }


def _calls(programme: Programme, state: str, links: Sequence[SignalLink]) -> set[Turn]:
    """SUMO heeds a lane's loop only if a vehicle that stands on it is sure to be let go."""
    if programme.kind != "actuated":
        return _green(links, state)
    led = {link.lane for link in links if state[link.letter] == "G"}

    def is_sure(link: SignalLink) -> bool:
        if state[link.letter] != "g":
            return state[link.letter] in GREEN
        is_never_protected = all(stage.state[link.letter] != "G" for stage in programme.stages)
        return link.has_one_lane or link.is_side_turn or (is_never_protected and link.lane in led)

    doubtful = {link.lane for link in links if not is_sure(link)}
    return {link.turn for link in links if link.lane not in doubtful}


def _named(turns: Iterable[Turn]) -> list[str]:
    return [" > ".join(turn) for turn in sorted(turns)]
