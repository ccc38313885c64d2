"""The safe way from each of a SUMO signal's phases to each other, in whole seconds."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, groupby, permutations, takewhile
from typing import NamedTuple

from fastcritic.sims.traffic.roads.safety import (
    GREEN,
    RED_AMBER,
    RIGHT_OF_WAY,
    Link,
    SumoStage,
    find_breaches,
    gains,
    greens,
    is_changing,
    read_links,
)

Change = list[tuple[str, int]]
"""The states on the way to a phase, with their seconds."""

_USUAL_AMBER = 3
# A longer pause after an amber is a stage for someone else, and no all-red.
_LONGEST_ALL_RED = 3


class Design(NamedTuple):
    links: list[Link]
    changes: dict[tuple[int, int], Change]
    min_greens: list[float]
    """Each phase's, as far as the programme asks for one."""
    first: int
    opening: Change
    """A run starts with this, on the way to the phase `first`."""

    def opening_among(self, phases: int) -> tuple[int, Change]:
        """Return `first` and `opening` for a signal that uses only so many of its phases."""
        return (self.first, self.opening) if self.first < phases else (0, [])


def seconds_of(change: Change) -> int:
    return sum(seconds for _, seconds in change)


def timed(change: Change, then: str, start: int = 0) -> list[tuple[int, str]]:
    """Return each state of a change, and then the phase's, with the second at which it starts."""
    starts = accumulate((seconds for _, seconds in change), initial=start)
    return list(zip(starts, [*(state for state, _ in change), then], strict=True))


@lru_cache(maxsize=4096)
def design(
    stages: tuple[SumoStage, ...], phases: tuple[str, ...], start: int | None, clearance: int | None
) -> Design:
    """Take the programme's own changes, and make up the rest from its links' rules.

    It is in the stage `start` when a run begins. A `clearance` is the length of every change.
    """
    links = read_links(stages, phases)
    own: dict[tuple[int, int], Change] = {}
    for stage in stages if clearance is None else ():
        if stage.state in phases:
            for new, change in _ways(stages, phases, links, stage.following, stage.state).items():
                own.setdefault((phases.index(stage.state), new), change)
    all_red = _all_red(stages, phases)
    leads = [_leads(phases, own, new) for new in range(len(phases))]
    changes = {
        (old, new): own[old, new]
        if (old, new) in own
        else _made_up(links, phases[old], phases[new], leads[new], all_red, clearance)
        for old, new in permutations(range(len(phases)), 2)
    }
    openings = {} if start is None else _ways(stages, phases, links, (start,), stages[start].state)
    first, opening = next(iter(openings.items()), (0, []))
    opening = opening if clearance is None else []

    min_greens = []
    for new, state in enumerate(phases):
        needs = [stage.minimum or 0 for stage in stages if stage.state == state]
        needs += [links[n].min_green for n in greens(state)]
        arrivals = [[(phases[old], 0), *way] for (old, to), way in changes.items() if to == new]
        arrivals += [opening] * (new == first)
        needs += [_unfinished(links, way, state) for way in arrivals if clearance is None]
        min_greens.append(max(needs, default=0))
    return Design(links, changes, min_greens, first, opening)


def _ways(
    stages: Sequence[SumoStage],
    phases: Sequence[str],
    links: Sequence[Link],
    firsts: Sequence[int],
    before: str,
) -> dict[int, Change]:
    """Return how the programme passes from these stages to each phase that it reaches next."""
    ways: dict[int, Change] = {}
    paths, seen = [[n] for n in firsts], set(firsts)
    for *passed, last in paths:  # The list grows as it is searched.
        if (state := stages[last].state) not in phases:
            paths += [[*passed, last, n] for n in stages[last].following if n not in seen]
            seen.update(stages[last].following)
            continue
        change = [(stages[n].state, math.ceil(stages[n].seconds)) for n in passed]
        # A programme may break the minimum green that it states elsewhere.
        if not any(find_breaches(links, [(0, before), *timed(change, state)])):
            ways.setdefault(phases.index(state), change)
    return ways


def _all_red(stages: Sequence[SumoStage], phases: Sequence[str]) -> int:
    """Return the programme's longest pause after an amber."""
    pauses = [
        pause.seconds
        for stage in stages
        for pause in (stages[n] for n in stage.following if is_changing(stage.state))
        if not (
            is_changing(pause.state) or pause.state in phases or gains(stage.state, pause.state)
        )
    ]
    return math.ceil(min(max(pauses, default=0), _LONGEST_ALL_RED))


def _leads(
    phases: Sequence[str], own: Mapping[tuple[int, int], Change], new: int
) -> dict[int, int]:
    """Return the seconds by which the programme lets links start ahead of this phase."""
    leads: dict[int, int] = {}
    for old, change in ((old, change) for (old, to), change in own.items() if to == new):
        calm = list(takewhile(lambda stage: not is_changing(stage[0]), reversed(change)))
        for n in greens(phases[new]) - greens(phases[old]):
            letters = "".join(state[n] * seconds for state, seconds in calm)
            leads[n] = max(leads.get(n, 0), len(letters) - len(letters.lstrip(GREEN)))
    return leads


def _made_up(
    links: Sequence[Link],
    old: str,
    new: str,
    leads: Mapping[int, int],
    all_red: int,
    clearance: int | None,
) -> Change:
    """Each green that must end does so as late as lets it clear before any link gains."""
    endings = {
        n: _ending(links, n, old[n], new[n], all_red, clearance)
        for n in greens(old)
        if RIGHT_OF_WAY[new[n]] < RIGHT_OF_WAY[old[n]]
    }
    starting = greens(new) - greens(old)
    warnings = {n: math.ceil(links[n].red_amber) for n in starting}
    needed = max([0, *map(len, endings.values()), *warnings.values()])
    cleared = needed if clearance is None else clearance
    length = cleared + max((leads.get(n, 0) for n in starting), default=0)

    def letters(n: int) -> str:
        if n in endings:
            so_far = endings[n].rjust(cleared, old[n])
            return so_far.ljust(length, _after(links[n], old[n], new[n]))
        if n in starting:
            start = length - leads.get(n, 0)
            return (RED_AMBER * min(warnings[n], start)).rjust(start, old[n]).ljust(length, new[n])
        return min(old[n], new[n], key=RIGHT_OF_WAY.__getitem__) * length

    states = map("".join, zip(*map(letters, range(len(old))), strict=True))
    return [(state, len(list(run))) for state, run in groupby(states)]


def _has_amber(link: Link, old: str, new: str) -> bool:
    """Return whether a link shows amber as it loses right of way."""
    if new in GREEN and old + new in link.steps:
        return False
    return link.longest_amber > 0 or link.steps.isdisjoint({old + new, old + "r"})


def _after(link: Link, old: str, new: str) -> str:
    """Return what a link shows once its green and any amber are over."""
    if _has_amber(link, old, new):
        return "s" if new == "s" and "ys" in link.steps else "r"
    return new if old + new in link.steps else "r"


def _ending(
    links: Sequence[Link], n: int, old: str, new: str, all_red: int, clearance: int | None
) -> str:
    """Return a link's letter in each second from the end of its green until it has cleared."""
    link, after, amber = links[n], _after(links[n], old, new), ""
    needed = math.ceil(link.clearance)
    if _has_amber(link, old, new):
        usual = max(other.longest_amber for other in links) or _USUAL_AMBER
        amber = ("Y" if old + "Y" in link.steps else "y") * math.ceil(link.longest_amber or usual)
        needed = max(needed, len(amber) + all_red)
    elif after != new:
        needed = max(needed, 1)
    seconds = needed if clearance is None else clearance
    return amber.ljust(seconds, after)[:seconds]


def _unfinished(links: Sequence[Link], way: Change, phase: str) -> float:
    """Return how long a phase must last for the links that ended on the way to it to clear."""
    ended, left = set(greens(phase)), [0.0]
    elapsed = accumulate((seconds for _, seconds in reversed(way)), initial=0)
    for (state, _), since in zip(reversed(way), elapsed, strict=False):
        left += [links[n].clearance - since for n in greens(state) - ended if links[n].rivals]
        ended |= greens(state)
    return max(left)
