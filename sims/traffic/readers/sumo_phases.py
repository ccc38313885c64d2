"""Finding the phases in a SUMO programme: the states that a controller may rest in."""

import re
from collections import Counter
from typing import NamedTuple

from fastcritic.sims.traffic.readers.sumo_programmes import Programme, SumoPhase
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN
from fastcritic.sims.traffic.roads.safety import (
    RIGHT_OF_WAY,
    USUAL_GREEN,
    SumoStage,
    gains,
    greens,
    is_changing,
)
from fastcritic.sims.traffic.roads.signal import SHORTEST_STAGE

# Greens that start further ahead of the rest than this are a phase, and no head start.
_LONGEST_LEAD = 6


class Cycle(NamedTuple):
    """The stages that recur. Those that follow one another with the same state are joined."""

    stages: list[SumoStage]
    longest: list[float]
    """Each one's `maxDur`, or its duration."""
    places: dict[int, int]
    """Where the programme's stages went."""


def find_cycle(programme: Programme, start: int) -> Cycle:
    listed = programme.stages
    recurring = min((_reached(listed, n) for n in sorted(_reached(listed, start))), key=len)
    ways_in = Counter(m for n in recurring for m in listed[n].following)
    joined = {
        n: m
        for n in recurring
        for m in listed[n].following
        if len(listed[n].following) == ways_in[m] == 1 and listed[n].state == listed[m].state
    }
    runs = [[n] for n in sorted(recurring - set(joined.values())) or [min(recurring)]]
    for run in runs:
        while joined.get(run[-1], run[0]) != run[0]:
            run.append(joined[run[-1]])
    places = {n: place for place, run in enumerate(runs) for n in run}

    stages, longest = [], []
    for run in runs:
        parts = [listed[n] for n in run]
        times = [_least(part, programme.is_actuated) for part in parts]
        stated = [
            min(part.min_dur or 0, seconds)
            for part, seconds in zip(parts, times, strict=True)
            if part.min_dur is None or part.min_dur != part.max_dur
        ]
        following = tuple(places[n] for n in parts[-1].following)
        seconds = min(max(sum(times), SHORTEST_STAGE), LONGEST_RUN)
        stages.append(SumoStage(parts[0].state, seconds, max(stated, default=None), following))
        longest.append(sum(p.duration if p.max_dur is None else p.max_dur for p in parts))
    return Cycle(stages, longest, places)


def _reached(stages: list[SumoPhase], start: int) -> set[int]:
    found, frontier = {start}, [start]
    while frontier:
        frontier += (new := set(stages[frontier.pop()].following) - found)
        found |= new
    return found


def _least(stage: SumoPhase, is_actuated: bool) -> float:
    """Only a green is cut to its `minDur`."""
    if stage.min_dur is None:
        return stage.duration
    least = stage.min_dur if is_actuated else min(stage.min_dur, stage.duration)
    return (
        least
        if greens(stage.state) and not is_changing(stage.state)
        else max(least, stage.duration)
    )


def find_phases(cycle: Cycle) -> list[str]:
    """A phase gives some link more than the stage before it, and is neither brief nor a head start.

    Whatever else the programme ever shows a green gets a phase too.
    """
    stages, longest = cycle.stages, cycle.longest
    gaining = {m for s in stages for m in s.following if gains(s.state, stages[m].state)}

    def is_head_start(stage: SumoStage) -> bool:
        pairs = (zip(stage.state, stages[n].state, strict=True) for n in stage.following)
        return all(RIGHT_OF_WAY[a] <= RIGHT_OF_WAY[b] for own in pairs for a, b in own)

    phases = {
        n: stage.state
        for n, stage in enumerate(stages)
        if n in gaining and not is_changing(stage.state) and longest[n] >= USUAL_GREEN
        if longest[n] > _LONGEST_LEAD or not is_head_start(stage)
    }
    served = set().union(*map(greens, phases.values()))
    for n in sorted(range(len(stages)), key=lambda n: (is_changing(stages[n].state), -longest[n])):
        if greens(stages[n].state) - served:
            phases[n] = re.sub("[yYu]", "r", stages[n].state)
            served |= greens(phases[n])
    return list(dict.fromkeys(phases[n] for n in sorted(phases)))
