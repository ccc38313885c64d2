"""The arrays with which the kernels run a network's signals, under control or on programmes."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.signals import CHANGE, PHASE_TIMES, SIGNAL, WAIT, Control
from fastcritic.kernels.traffic.stages import CUE, STAGE, WATCHED, Staging
from fastcritic.sims.traffic.roads.changes import Change, seconds_of
from fastcritic.sims.traffic.roads.elements import Turn
from fastcritic.sims.traffic.roads.layout import OUTSIDE, lay_out, set_ranges
from fastcritic.sims.traffic.roads.phasing import make_phasing
from fastcritic.sims.traffic.roads.safety import RIGHT_OF_WAY
from fastcritic.sims.traffic.roads.scenario import Junction, Scenario
from fastcritic.sims.traffic.roads.signal import SHORTEST_STAGE, Cue, PhaseTimes, Stage


class Terms(NamedTuple):
    """What a simulator asks of its signals. None leaves each its own."""

    left: frozenset[str]
    """Those that run their own programmes."""
    interval: int
    phases: int | None
    clearance: float | None
    min_green: float | None
    startup: float | None
    max_red: float | None
    order: str | None


class Controls(NamedTuple):
    """Signals are in the layout's order."""

    junctions: dict[str, Junction]
    times: dict[str, PhaseTimes]
    signals: Array
    control: Control


class _Tables:
    """`Staging`, as it grows."""

    def __init__(self) -> None:
        self.stages: list[tuple[Any, ...]] = []
        self.lights: list[int] = []
        self.successors: list[int] = []
        self.cues: list[tuple[float, float, int]] = []

    def add(
        self,
        lights: Iterable[int],
        seconds: float = np.inf,
        successors: Sequence[int] = (),
        extension: float = 0,
        goal: int = 0,
    ) -> int:
        """Add a stage, and return its index."""
        span = len(self.successors), len(self.successors) + len(successors)
        self.stages.append((seconds, extension, len(self.lights), *span, goal))
        self.lights += lights
        self.successors += successors
        return len(self.stages) - 1

    def staging(self) -> Staging:
        arrays = np.array(self.lights, np.uint8), np.array(self.successors, np.uint32)
        return Staging(np.array(self.stages, STAGE), *arrays, np.array(self.cues, CUE), np.zeros(1))


def make_controls(scenario: Scenario, terms: Terms) -> Controls:
    layout = scenario.derived(lay_out)
    phasing = scenario.derived(make_phasing, terms.phases, terms.left)
    given = {name: getattr(terms, name) for name in ("startup", "max_red", "order")}
    given = {name: value for name, value in given.items() if value is not None}
    junctions = {name: j.model_copy(update=given) for name, j in phasing.junctions.items()}
    times = {
        name: junction.times(terms.interval, terms.clearance, terms.min_green)
        for name, junction in junctions.items()
    }
    signals, tables = _signals(junctions, layout.group_ranges, layout.network.groups), _Tables()
    changes: list[tuple[int, float, float]] = []
    for signal, (name, junction) in zip(signals, junctions.items(), strict=True):
        own = slice(signal["first_movement"], signal["end_movement"])
        turns, movements = layout.turns[own], phasing.movements[own]
        signal["first_change"], signal["first_cue"] = len(changes), len(tables.cues)
        if name in terms.left:
            signal["is_left"] = True
            first = _add_programme(tables, scenario, name, junction, turns, movements["group"])
            changes += [(first, 0, 0)] * (len(junction.phases) ** 2 + 1)
        elif junction.sumo:
            signal["first"], made = _add_sumo_changes(tables, junction, turns, terms.clearance)
            changes += made
        else:
            changes += _add_plain_changes(tables, movements["green"], times[name].changes)
        tables.cues.append((np.inf, 0, 0))

    phases = np.zeros(signals["phases"].sum(), PHASE_TIMES)
    for field, name in ("min_green", "min_greens"), ("approach", "approaches"), ("hold", "holds"):
        phases[field] = np.concatenate([getattr(own, name) for own in times.values()])
    set_ranges(signals, "wait", [len(waits) for waits in phasing.waits])
    waits = np.array([(*wait, np.inf) for own in phasing.waits for wait in own], WAIT)
    control = Control(phases, np.array(changes, CHANGE), waits, tables.staging())
    return Controls(junctions, times, signals, control)


def _signals(junctions: dict[str, Junction], group_ranges: Array, groups: Array) -> Array:
    signals = np.zeros(len(junctions), SIGNAL)
    for name in "startup", "max_red", "max_gap":
        signals[name] = [getattr(junction, name) for junction in junctions.values()]
    signals["cyclic"] = [junction.order == "cyclic" for junction in junctions.values()]
    signals["phases"] = [len(junction.phases) for junction in junctions.values()]
    signals["first_phase"] = signals["phases"].cumsum() - signals["phases"]
    first, end = signals["first_group"], signals["end_group"] = group_ranges[:-1], group_ranges[1:]
    signals["first_movement"] = groups["first_movement"][first]
    signals["end_movement"] = groups["end_movement"][end - 1]
    return signals


def _add_plain_changes(
    tables: _Tables, masks: Array, seconds: Array
) -> list[tuple[int, float, float]]:
    """Each change ends the old greens at once, and starts the new ones after its seconds."""
    stages = [tables.add((masks >> np.uint64(p) & 1).tolist()) for p in range(len(seconds))]
    rows = (zip(stages, row, row, strict=True) for row in seconds.tolist())
    return [*(change for row in rows for change in row), (stages[0], 0, 0)]


def _add_sumo_changes(
    tables: _Tables, junction: Junction, turns: list[Turn], clearance: float | None
) -> tuple[int, list[tuple[int, float, float]]]:
    """Each change goes through the states that SUMO will show. Also return the first phase."""
    assert junction.sumo
    made, count = junction.sumo.design(clearance), len(junction.phases)
    links = {(source, target): own for source, target, own in junction.sumo.links}

    def lights(state: str) -> list[bool]:
        return [t not in links or any(RIGHT_OF_WAY[state[n]] for n in links[t]) for t in turns]

    def add(change: Change, phase: int) -> tuple[int, float, float]:
        stage = stages[phase]
        for state, seconds in reversed(change):
            stage = tables.add(lights(state), seconds, [stage])
        return stage, 0, seconds_of(change)

    stages = [tables.add(lights(state)) for state in junction.sumo.states[:count]]
    pairs = product(range(count), range(count))
    changes = [add(made.changes.get((old, new), []), new) for old, new in pairs]
    first, opening = made.opening_among(count)
    return first, [*changes, add(opening, first)]


def _add_programme(
    tables: _Tables,
    scenario: Scenario,
    name: str,
    junction: Junction,
    turns: list[Turn],
    groups: Array,
) -> int:
    """Add the stages and cues of a signal's own programme or plan, and return its first stage."""
    stages = junction.programme or _as_programme(scenario, name, junction)
    first = len(tables.stages)
    bypassing = scenario.turns_named(name, junction.always_green)
    bypassing |= {turn for turn in turns if turn[1] == OUTSIDE}
    following = [stage.next or [(n + 1) % len(stages)] for n, stage in enumerate(stages)]
    lights = []
    for stage in stages:
        green = scenario.turns_named(name, stage.green)
        calls = green if stage.calls is None else scenario.turns_named(name, stage.calls)
        is_green, is_call, is_free = (
            np.array([turn in own for turn in turns]) for own in (green, calls, bypassing)
        )
        # A detector cannot tell a lane's turns apart, so it serves only if all of them call.
        doubtful = groups[~is_call & ~is_free]
        is_watched = np.isin(groups, np.setdiff1d(groups[is_call], doubtful))
        lights.append(np.where(is_watched & (is_green | is_free), WATCHED, is_green | is_free))
    for n, stage in enumerate(stages):
        goal = n
        for _ in stages:
            if WATCHED in lights[goal]:
                break
            goal = following[goal][0]
        successors, extension = [first + m for m in following[n]], stage.longest - stage.seconds
        tables.add(lights[n].tolist(), stage.seconds, successors, max(extension, 0), first + goal)
    cues = junction.cues or [_cue_at_start(stages, junction.offset)]
    tables.cues += [(cue.at, cue.seconds, first + cue.stage) for cue in cues]
    return first


def _as_programme(scenario: Scenario, name: str, junction: Junction) -> list[Stage]:
    """Spell a plan out as stages: each green that it gives, after the clearance before it."""
    shown = [
        (p, seconds) for p, seconds in zip(junction.phases, junction.plan, strict=False) if seconds
    ]
    if not shown:
        raise ValueError(f"junctions.{name} has no plan to be left on")
    stages = []
    for (before, _), (phase, seconds) in zip([shown[-1], *shown], shown, strict=False):
        kept = scenario.turns_named(name, before) & scenario.turns_named(name, phase)
        stages += [(list(map(" > ".join, kept)), junction.clearance), (phase, seconds)]
    return [Stage(green=g, seconds=max(s, SHORTEST_STAGE)) for g, s in stages if s]


def _cue_at_start(stages: list[Stage], offset: int) -> Cue:
    ends = list(accumulate(stage.seconds for stage in stages))
    position = -offset % ends[-1]
    stage = next((n for n, end in enumerate(ends) if position < end), len(ends) - 1)
    return Cue(at=0, stage=stage, seconds=ends[stage] - position)
