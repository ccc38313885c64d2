"""The vehicles of SUMO's run, as the flows and the drivers of a scenario."""

from collections import Counter
from collections.abc import Collection, Container, Sequence
from itertools import pairwise, takewhile

import numpy as np

from fastcritic.sims.traffic.readers.city import Flow
from fastcritic.sims.traffic.roads.elements import Turn
from fastcritic.sims.traffic.sumo.plan_run import PlanRun, Vehicle, VehicleType


def is_train(vehicle: VehicleType) -> bool:
    """Return whether it keeps off the roads, so that no signal of ours holds it up."""
    return vehicle.kind.startswith(("rail", "subway", "ship"))


def fleet(vehicles: Sequence[Vehicle]) -> tuple[list[str], VehicleType]:
    """Return the classes of vehicle, the commonest first, and the mean of those on the road."""
    kinds = Counter(vehicle.type.kind for vehicle in vehicles)
    types = [vehicle.type for vehicle in vehicles]
    on_road = [own for own in types if not is_train(own)]
    means = np.mean([own[1:] for own in on_road or types], axis=0)
    return [kind for kind, _ in kinds.most_common()], VehicleType("", *means.tolist())


def as_flows(
    vehicles: Sequence[Vehicle], streets: Container[str], turns: Container[Turn], notes: list[str]
) -> list[Flow]:
    """Return one for each vehicle. SUMO lets a route jump, or break if told to ignore that."""
    routes, broken = {}, set()
    for whole in {vehicle.route for vehicle in vehicles}:
        known = [name for name in whole if name in streets]  # Not a district's connectors.
        steps = takewhile(turns.__contains__, pairwise(known))
        routes[whole] = known[0], *(target for _, target in steps)
        if len(routes[whole]) < len(known):
            broken.add(whole)
    if lost := [vehicle.trip.name for vehicle in vehicles if vehicle.route in broken]:
        notes.append(
            f"{len(lost):,} trips have a gap in their route ({_some(lost)}). Here they end at it;"
            " in SUMO they block their lane there, unless they jump"
        )
    return [Flow(routes[vehicle.route], max(vehicle.trip.due, 0)) for vehicle in vehicles]


def demand_notes(run: PlanRun) -> list[str]:
    """Return what a user should know of SUMO's run."""
    unknown = set(run.routeless) - {vehicle.trip.name for vehicle in run.vehicles}
    counts = {
        "vehicles or flows are out of order in their file: SUMO alone drops them, but here and"
        " with --engine sumo they drive": run.unsorted,
        f"trips have no route, and are left out as in SUMO: {_some(unknown)}": len(unknown),
        "vehicles crash and are removed in SUMO, and here drive on": sum(
            vehicle.trip.removal == "collision" for vehicle in run.vehicles
        ),
        "pedestrians walk only in SUMO; here they just hold up turns at their crossings": (
            run.scores.get("pedestrians", 0)
        ),
        "stops last as long as they did under the plan": len(run.stops),
    }
    return [f"{round(count):,} {note}" for note, count in counts.items() if count]


def _some(names: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(names)[:3])) + ", ..." * (len(names) > 3)
