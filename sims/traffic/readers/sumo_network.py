"""SUMO's road network, read by sumolib, as streets and turns."""

import math
import xml.sax
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

from fastcritic.sims.files import blaming, read_xml_bytes
from fastcritic.sims.traffic.readers.city import Crossing, Street
from fastcritic.sims.traffic.readers.sumo_xml import sumo_module
from fastcritic.sims.traffic.roads.elements import Turn
from fastcritic.sims.traffic.sumo.plan_run import VehicleType

Connection = Any
"""sumolib's: from one lane to another."""


class _Reader(xml.sax.ContentHandler):
    """Hands a network to sumolib, names the element that it trips on, and keeps the programmes."""

    def __init__(self) -> None:
        self.sumolib = sumo_module("sumolib").net.NetReader(withPedestrianConnections=True)
        self.programmes = TreeBuilder()
        self.programmes.start("net", {})
        self.options: dict[tuple[str, str], dict[str, str]] = {}

    def startElement(self, name: str, attrs: Any) -> None:
        if name in ("tlLogic", "phase", "param"):
            self.programmes.start(name, dict(attrs))
        try:
            self.sumolib.startElement(name, attrs)
            if name == "connection" and ("visibility" in attrs or "keepClear" in attrs):
                lanes = (f"{attrs[end]}_{attrs[f'{end}Lane']}" for end in ("from", "to"))
                self.options[next(lanes), next(lanes)] = dict(attrs)
        except (LookupError, ValueError, AttributeError) as error:
            cause = (
                f"it lacks {error}, or names one that is missing"
                if isinstance(error, KeyError)
                else error
            )
            which = attrs.get("id") or attrs.get("from", "")
            raise ValueError(f"<{name}> {which!r}: {cause}") from None

    def endElement(self, name: str) -> None:
        if name in ("tlLogic", "phase", "param"):
            self.programmes.end(name)
        self.sumolib.endElement(name)


class SumoNetwork:
    def __init__(self, path: Path) -> None:
        content, reader = read_xml_bytes(path), _Reader()
        with blaming(path, xml.sax.SAXException, LookupError):
            xml.sax.parseString(content, reader)
        self.path, self._net, self._options = path, reader.sumolib.getNet(), reader.options
        self._indexed = cache(_indexed)
        self.programmes: Element = reader.programmes.end("net")
        self.edges = {edge.getID(): edge for edge in self._net.getEdges(withInternal=False)}
        for name, edge in self.edges.items():
            measures = [n for lane in edge.getLanes() for n in (lane.getLength(), lane.getSpeed())]
            if not measures or not all(0 < measure < math.inf for measure in measures):
                raise ValueError(
                    f"{path}: <edge> {name!r}: it needs lanes with a length and a speed"
                )

    def turns(self, kinds: Collection[str]) -> dict[Turn, list[Connection]]:
        """Return each turn's connections, for the first of these classes that may make it."""
        found = {}
        for name, edge in self.edges.items():
            for target, own in edge.getOutgoing().items():
                usable = ([c for c in own if allows(c, kind)] for kind in kinds)
                if target.getID() in self.edges and (best := next(filter(None, usable), None)):
                    found[name, target.getID()] = best
        return found

    def streets(
        self, turns: Mapping[Turn, list[Connection]], kinds: Collection[str], vehicle: VehicleType
    ) -> dict[str, Street]:
        """Keep the lanes of the commonest class that an edge admits, and any that a turn needs."""
        uses = defaultdict(set)
        for (_, target), connections in turns.items():
            for connection in connections:
                uses[connection.getFromLane()].add(target)
        streets = {}
        for name, edge in self.edges.items():
            kind = next((kind for kind in kinds if edge.allows(kind)), None)
            if kind is not None:
                lanes = [
                    lane for lane in edge.getLanes()[::-1] if lane.allows(kind) or lane in uses
                ]
                speed = fmean(_cruise(lane.getSpeed(), vehicle) for lane in lanes)
                ends = edge.getFromNode().getID(), edge.getToNode().getID()
                shape = lanes[len(lanes) // 2].getShape()
                streets[name] = Street(
                    *ends, edge.getLength(), speed, [uses[n] for n in lanes], shape
                )
        return streets

    def crossing(self, connection: Connection, vehicle: VehicleType) -> Crossing:
        """Its time is that on the lanes inside the junction, and that lost in slowing for them."""
        inside = list(self.inside(connection))
        speeds = [_cruise(lane.getSpeed(), vehicle) for lane in inside]
        seconds = sum(lane.getLength() / speed for lane, speed in zip(inside, speeds, strict=True))
        road_speed = _cruise(connection.getToLane().getSpeed(), vehicle)
        speed = min([road_speed, *speeds])
        slowest = 0 if connection.getState() in "sw" else speed
        lost = (road_speed - slowest) ** 2 / road_speed / max(vehicle.accel, 0.1)
        return Crossing(seconds + lost, speed)

    def conflicts(self, node: str) -> Iterator[tuple[Connection, Connection]]:
        """Yield each connection at a junction with each one that has the right of way over it."""
        junction = self._net.getNode(node)
        indexed = self._indexed(junction)
        for connection, index in indexed.items():
            responses = junction._prohibits[index][::-1]
            yield from ((connection, rival) for rival, n in indexed.items() if responses[n] == "1")

    def foes(self, connection: Connection) -> list[Connection]:
        """Return the connections that cross or join one."""
        indexed = self._indexed(junction := connection.getJunction())
        foes = junction._foes[indexed[connection]][::-1] if indexed else ""
        return [foe for foe, n in indexed.items() if foes[n] == "1"]

    def has_foes(self, connection: Connection) -> bool:
        """Return whether any two ways meet at a connection's junction."""
        return any("1" in foes for foes in connection.getJunction()._foes.values())

    def options(self, connection: Connection) -> Mapping[str, str]:
        """Return a connection's attributes, if it has any that sumolib drops."""
        lanes = connection.getFromLane().getID(), connection.getToLane().getID()
        return self._options.get(lanes, {})

    def crossings_ahead(self, connection: Connection) -> list[str]:
        """Return the pedestrians' crossings to which a connection gives way."""
        junction = connection.getJunction()
        if not junction.hasFoes():
            return []
        responses = junction._prohibits[junction.getLinkIndex(connection)][::-1]
        inside = [lane.rpartition("_")[0] for lane in junction.getInternal()]
        pairs = zip(inside, responses, strict=False)
        return [edge for edge, yields in pairs if yields == "1" and "_c" in edge]

    def inside(self, connection: Connection) -> Iterator[Any]:
        seen = set()
        while (name := connection.getViaLaneID()) and name not in seen:
            seen.add(name)
            lane = self._net.getLane(name)
            yield lane
            connection = lane.getOutgoing()[0]


def _indexed(junction: Any) -> dict[Connection, int]:
    """Return each connection's place in the right of way, which sumolib searches for each time."""
    return {
        own: junction.getLinkIndex(own)
        for own in (junction.getConnections() if junction.hasFoes() else ())
        if not (own.getFrom().isSpecial() or own.getTo().isSpecial())
    }


def turn_of(connection: Connection) -> Turn:
    return connection.getFrom().getID(), connection.getTo().getID()


def allows(connection: Connection, kind: str) -> bool:
    lanes = connection.getFromLane(), connection.getToLane()
    return connection.allows(kind) and all(lane.allows(kind) for lane in lanes)


def _cruise(limit: float, vehicle: VehicleType) -> float:
    """In Krauss's model a driver falls short each second by up to sigma times the acceleration."""
    top = min(limit * vehicle.speedFactor, vehicle.maxSpeed)
    return max(top - vehicle.sigma * vehicle.accel / 2, top / 2, 0.1)
