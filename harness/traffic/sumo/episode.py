"""One episode inside SUMO: we decide here, and SUMO moves the vehicles in a process of its own."""

import math
from collections import Counter, defaultdict
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastcritic.core.scoring import Saved
from fastcritic.kernels.traffic.flow import CENSUS_SECONDS
from fastcritic.learners import Learner
from fastcritic.learners.controllers import SumoActuated
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.sumo import accounts
from fastcritic.sims.traffic.sumo.accounts import RoadCount, Shown, Trip
from fastcritic.sims.traffic.sumo.config import Config
from fastcritic.sims.traffic.sumo.launch import Launch
from fastcritic.sims.traffic.sumo.process import Sumo, sumo_process
from fastcritic.sims.traffic.sumo.worker import Agenda
from fastcritic.traffic.sumo.lights import breaches
from fastcritic.traffic.sumo.outputs import copy_trips
from fastcritic.traffic.sumo.pilot import Pilot
from fastcritic.traffic.sumo.programmes import as_actuated, sumo_source
from fastcritic.traffic.sumo.survey import Details, Survey

STUCK_SECONDS = 300
"""A vehicle that has stood for this long is locked up. SUMO alone would teleport it."""

_SUMO_DEFAULT_SEED, _SEED_STRIDE = 23423, 10_007
# SUMO never runs on for longer than this unasked, so that Ctrl-C is heard.
_MOST_AHEAD = 30


class Episode(NamedTuple):
    sim: Traffic
    """As fitted to the learner."""
    learner: Learner
    saved: Saved | None = None
    seed: int = 0
    number: int = 0
    """Which of its seed's episodes. Seed 0's first is the one that SUMO runs unasked."""
    details: bool = False
    traced: Sequence[str] = ()
    """With `details`, the roads on which to trace every vehicle."""
    trace_every: int = 1


class Outcome(NamedTuple):
    scores: dict[str, float]
    """The return, the steps, the simulator's metrics, and what only SUMO can count."""
    breaches: list[str]
    """Where the signals that we controlled broke their programmes' safety times."""
    stuck: dict[str, int]
    """The vehicles locked up at the end, by the next signal on their way, or ""."""
    shown: dict[str, list[Shown]]
    details: Details | None


def play(episode: Episode, config: Config, prefix: str | None) -> Generator[None, None, Outcome]:
    """Run an episode, and yield at times. With a `prefix`, write the user's outputs too."""
    sim = episode.sim
    if not sim.replays:
        raise ValueError("SUMO replays the scenario's own demand, so leave out sim.arrivals")
    pilot = Pilot(sim, episode.learner, episode.saved)
    with config.blaming_files(), sumo_process(config.path.parent) as sumo:
        launch = _start(episode, config, sumo, prefix)
        lanes = pilot.watch(sumo.ask, episode.details)
        tracing = episode.traced, episode.trace_every
        survey = Survey(sumo.ask, sim, lanes, *tracing) if episode.details else None
        reward = yield from _drive(sim, pilot, sumo, survey, config.begin)

        stuck, waiting = _stuck(sumo), sumo.call("simulation.getPendingVehicles")
        origins = {name: route[0] for name, route in sumo.each("vehicle.getRoute", waiting).items()}
        teleports = int(sumo.call("simulation.getParameter", "", "stats.teleports.total"))
        trips, side_scores = launch.close()
        counts = accounts.read_road_counts(launch.written("edgeData"))
        shown = accounts.read_shown(launch.written("timedEvent"), config.begin)
        if prefix:
            copy_trips(config, launch, prefix)

    _charge_waits(sim, pilot, trips, origins)
    reward += pilot.tell(sim.episode_seconds, None)
    _take_totals(sim, pilot, trips, counts)
    logs = {name: [(change.time, change.state) for change in own] for name, own in shown.items()}
    broken = list(breaches(sim, logs))
    scores = {"return": reward, "steps": math.ceil(sim.episode_seconds / sim.interval)}
    scores |= dict(zip(sim.metrics, pilot.figures(), strict=True))
    scores |= {"breaches": len(broken), "stuck": stuck.total(), "teleports": teleports}
    details = survey.details(counts) if survey else None
    return Outcome(scores | side_scores, broken, dict(stuck), shown, details)


def _start(episode: Episode, config: Config, sumo: Sumo, prefix: str | None) -> Launch:
    """The configuration keeps its end, which is also that of its flows. We just stop sooner."""
    sim, launch, additionals = episode.sim, Launch(config, sumo, prefix), []
    approaches = sim.layout.network.groups["road"][: sim.layout.group_ranges[-1]]
    roads = sim.layout.roads if episode.details else {sim.layout.roads[r] for r in approaches}
    launch.add_output("edgeData", "file", id="fastcritic", edges=" ".join(sorted(roads)))
    launch.add_output("timedEvent", "dest", type="SaveTLSSwitchStates")
    if isinstance(episode.learner, SumoActuated):
        additionals.append(sumo.scratch / "actuated.add.xml")
        additionals[0].write_bytes(as_actuated(sim, episode.learner))
    first = int(config.options.get("seed", _SUMO_DEFAULT_SEED)) + _SEED_STRIDE * episode.seed
    options: dict[str, Any] = {
        "seed": (first + episode.number + 2**31) % 2**32 - 2**31,
        "scale": float(config.options.get("scale", 1)) * sim.demand_scale,
    }
    if not sumo_source(sim).is_sorted:
        options["route-steps"] = 0
    launch.start(options if prefix else options | {"no-warnings": True}, additionals)
    return launch


def _drive(
    sim: Traffic, pilot: Pilot, sumo: Sumo, survey: Survey | None, begin: float
) -> Generator[None, None, float]:
    """Return the sum of the rewards. We run ahead, and SUMO catches up when we need to look."""
    reward, end, interval = 0.0, sim.episode_seconds, sim.interval
    agenda: Agenda = []
    for now in range(1, end + 1):
        if states := pilot.act(now - 1):
            agenda.append((begin + now - 1, states))
        is_decision, is_census = now % interval == 0, now % CENSUS_SECONDS == 0 or now == end
        is_sighting, seen = is_decision and pilot.watches, None
        if is_sighting or survey or now % _MOST_AHEAD == 0 or now == end:
            wanted = is_sighting, is_census, survey is not None
            censuses, seen, counted, surveyed = sumo.ask("advance", agenda, begin + now, *wanted)
            agenda = []
            for census in (*censuses, counted) if counted else censuses:
                pilot.count(*census)
            if survey:
                survey.take(now, *counted, *surveyed)
            yield
        elif is_census:
            agenda.append((begin + now, None))
        if is_decision and pilot.controls:
            reward += pilot.tell(now, seen)
    return reward


def _stuck(sumo: Sumo) -> Counter[str]:
    waits = sumo.each("vehicle.getWaitingTime", sumo.call("vehicle.getIDList"))
    names = [name for name, seconds in waits.items() if seconds >= STUCK_SECONDS]
    return Counter(
        own[0][0] if own else "" for own in sumo.each("vehicle.getNextTLS", names).values()
    )


def _charge_waits(
    sim: Traffic, pilot: Pilot, trips: list[Trip], origins: Mapping[str, str]
) -> None:
    """Charge the waits outside the network, all at once, to the roads that they were for."""
    waits = defaultdict[str, float](float)
    for trip in trips:
        waits[origins.get(trip.name) or trip.first_lane.rpartition("_")[0]] += trip.wait
    network = pilot.state.network
    groups = network.groups[network.roads["first_group"][:-1]]
    network.chains["waited"][groups["block"], groups["column"]] = [
        waits[r] for r in sim.layout.roads
    ]


def _take_totals(
    sim: Traffic, pilot: Pilot, trips: list[Trip], counts: Mapping[str, RoadCount]
) -> None:
    """SUMO's own accounts are exact, where the census only samples."""
    rows = [(trip.duration, trip.loss, trip.wait, trip.has_arrived) for trip in trips]
    duration, loss, wait, arrived = np.array(rows).reshape(-1, 4).T
    totals, network = pilot.state.totals[0], pilot.state.network
    totals["demanded"], totals["arrived"] = len(trips), arrived.sum()
    totals["presence"], totals["road_delay"] = duration.sum(), loss.sum()
    totals["outside_delay"] = wait.sum()
    totals["longest_wait"] = wait.max(initial=totals["longest_wait"])
    entered = [counts[name].vehicles if name in counts else 0 for name in sim.layout.roads]
    network.groups["entered"][network.roads["first_group"][:-1]] = entered
