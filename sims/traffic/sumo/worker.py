"""The program that holds SUMO. It runs by its path, and imports nothing of ours, to start quickly.

SUMO repeats itself only in a process that has not run it before, so this one imports libsumo once
and forks for each simulation. Requests and replies are pickles on standard input and output.
"""

import contextlib
import operator
import os
import pickle
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, count, repeat
from typing import Any, BinaryIO

_VEHICLE_GETTERS = (
    *("getVehicleClass", "getLength", "getMinGap", "getMaxSpeed", "getAccel", "getDecel"),
    *("getTau", "getImperfection", "getSpeedFactor"),
)

Agenda = list[tuple[float, dict[str, str] | None]]
"""Times, each with the states that signals change to then, or else None for a census."""


def _packed(*columns: Iterable[float]) -> bytes:
    rows: list[float] = []
    for column in columns:
        rows += column
    return array("d", rows).tobytes()


class Session:
    """Each public method is a request. `sumo` is libsumo, or a connection of TraCI's."""

    def __init__(self, sumo: Any) -> None:
        self._sumo = sumo
        self._vehicles: dict[str, tuple[int, list[Any]]] = {}
        self._walkers: defaultdict[str, list[list[float]]] = defaultdict(list)
        self._lanes: defaultdict[str, int] = defaultdict(int)
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._lane_of: dict[str, str] = {}

    def enter(self, folder: str, environment: dict[str, str], output: str, errors: str) -> None:
        os.chdir(folder)
        os.environ.update(environment)
        for number, path in (1, output), (2, errors):
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)

    def call(self, name: str, *arguments: Any) -> Any:
        """Return what one of SUMO's functions does, such as "lane.getLength"."""
        return operator.attrgetter(name)(self._sumo)(*arguments)

    def each(self, name: str, names: list[str]) -> dict[str, Any]:
        return dict(zip(names, map(operator.attrgetter(name)(self._sumo), names), strict=True))

    def watch(self, lanes: list[str]) -> None:
        """Number these lanes from 1. Any other is lane 0."""
        self._lanes.update(zip(lanes, count(1)))

    def advance(self, agenda: Agenda, until: float, *wanted: bool) -> tuple[Any, ...]:
        """Go through the agenda and on. Return its censuses, and what `read` gives at the end."""
        step, show = self._sumo.simulationStep, self._sumo.trafficlight.setRedYellowGreenState
        censuses = []
        for time, states in agenda:
            if time > self._sumo.simulation.getTime():
                step(time)
            if states is None:
                censuses.append(self.read(False, True, False)[1])
            for name, state in (states or {}).items():
                show(name, state)
        step(until)
        return censuses, *self.read(*wanted)

    def read(self, sightings: bool, census: bool, survey: bool) -> tuple[Any, ...]:
        """Return what `sight_vehicles`, `count_losses` and `Survey` take, each if it is wanted."""
        vehicle = self._sumo.vehicle
        names = vehicle.getIDList()
        on = list(map(vehicle.getLaneID, names))
        lanes = list(map(self._lanes.__getitem__, on))
        seen = counted = surveyed = None
        if sightings:
            watched = list(compress(names, lanes))
            positions = map(vehicle.getLanePosition, watched)
            seen = _packed(filter(None, lanes), positions, map(vehicle.getSpeed, watched))
        if census or survey:
            known, numbers = len(self._numbers), list(map(self._numbers.__getitem__, names))
            new = compress(names, map(operator.ge, numbers, repeat(known)))
            losses, waits = map(vehicle.getTimeLoss, names), map(vehicle.getDepartDelay, new)
            counted = _packed(numbers, lanes, losses, waits), len(names), len(self._numbers)
        if survey:
            moved = map(operator.ne, on, map(self._lane_of.get, names))
            ahead = {
                self._numbers[name]: [signal[:3] for signal in vehicle.getNextTLS(name)]
                for name in compress(names, moved)
            }
            self._lane_of = dict(zip(names, on, strict=True))
            places = _packed(map(vehicle.getLanePosition, names), map(vehicle.getSpeed, names))
            surveyed = places, ahead
        return seen, counted, surveyed

    def limit_memory(self, most: int) -> None:
        """A flow of a billion vehicles must fail here, and not bring the machine down."""
        with contextlib.suppress(ImportError, ValueError):  # Not everywhere, nor past a lower one.
            import resource

            resource.setrlimit(resource.RLIMIT_DATA, (most, most))

    def record(self, until: float, crossings: set[str], most: int) -> tuple[Any, int, int]:
        """Run on, noting each vehicle that sets off and when each crossing has someone on it.

        Return when the last of these vehicles was due, how many travellers are under way or
        waiting to be, and how many SUMO knows to be still to come.
        """
        simulation, vehicle, person = self._sumo.simulation, self._sumo.vehicle, self._sumo.person
        latest = None
        for name in set(vehicle.getIDList()) - self._vehicles.keys():  # Those of a saved state.
            self._note(name)
        while (before := simulation.getTime()) < until:
            simulation.step()
            if int(simulation.getParameter("", "stats.vehicles.waiting")) > most:
                return None, most + 1, 0
            present = set(simulation.getDepartedIDList()) - set(simulation.getArrivedIDList())
            for name in present:
                self._note(name)
                latest = max(latest or 0, before - vehicle.getDepartDelay(name))
            for crossing in crossings.intersection(map(person.getRoadID, person.getIDList())):
                spans = self._walkers[crossing]
                if not spans or spans[-1][1] < before:
                    spans.append([before, before])
                spans[-1][1] = simulation.getTime()
        waiting = simulation.getPendingVehicles()
        for delay in map(vehicle.getDepartDelay, waiting):
            latest = max(latest or 0, before - delay)
        due = len(vehicle.getIDList()) + len(waiting) + person.getIDCount()
        return latest, due, simulation.getMinExpectedNumber() - due

    def recorded(self, undeparted: list[str]) -> tuple[Any, ...]:
        """Return the vehicles noted, the routes of these that never set off, and the crossings."""
        vehicle, routes = self._sumo.vehicle, {}
        for name in undeparted:
            self._note(name)
            try:
                if not vehicle.isRouteValid(name):
                    vehicle.rerouteTraveltime(name)
            except self._sumo.TraCIException:
                pass  # Its route is cut short where it breaks.
            routes[name] = vehicle.getRoute(name)
        return self._vehicles, routes, dict(self._walkers)

    def _note(self, name: str) -> None:
        vehicle = self._sumo.vehicle
        traits = {getter: getattr(vehicle, getter)(name) for getter in _VEHICLE_GETTERS}
        # No getter tells a cyclist's desiredMaxSpeed, but it shows where the lane allows more.
        if lane := vehicle.getLaneID(name):
            limit = self._sumo.lane.getMaxSpeed(lane) * traits["getSpeedFactor"]
            if 0 < (allowed := vehicle.getAllowedSpeed(name)) < 0.999 * limit:
                traits["getMaxSpeed"] = allowed
        self._vehicles[name] = max(vehicle.getRouteIndex(name), 0), list(traits.values())


def serve(sumo: Any, requests: BinaryIO, replies: BinaryIO) -> None:
    """Answer requests until one is None. A reply is SUMO's complaint, or None, and a result."""
    session, reply = Session(sumo), tuple[Any, Any]((None, None))
    while True:
        replies.write(pickle.dumps(reply))
        replies.flush()
        if (request := pickle.load(requests)) is None:
            return
        try:
            reply = None, getattr(session, request[0])(*request[1:])
        except (sumo.TraCIException, sumo.FatalTraCIError) as error:
            reply = str(error), None


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    import libsumo

    while requests.read(1):
        if not hasattr(os, "fork") or not (child := os.fork()):
            serve(libsumo, requests, replies)
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            sys.exit(abs(os.waitstatus_to_exitcode(status)))
        replies.write(b".")
        replies.flush()


if __name__ == "__main__":
    main()
