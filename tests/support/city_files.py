"""Small CityFlow and SUMO scenarios, written afresh for each test."""

import json
import subprocess
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

import sumo

ARMS = {"n": (0, 300), "e": (300, 0), "s": (0, -300), "w": (-300, 0)}
OPPOSITE = dict(zip("nesw", "swne", strict=True))
VEHICLE = {
    **{"length": 5, "minGap": 2.5, "maxSpeed": 11.11, "headwayTime": 2},
    **{"maxPosAcc": 2, "maxNegAcc": 4.5},
}
CROSS_FLOWS = "".join(
    f'<flow id="{arm}" from="{arm}_in" to="{OPPOSITE[arm]}_out" begin="0" end="600" period="{t}"/>'
    for arm, t in zip(ARMS, (6, 12, 6, 12), strict=True)
)


def cityflow_roadnet():
    """One signal, with straight lanes from four virtual intersections."""

    def road(name, start, end):
        points = [dict(zip("xy", ARMS.get(node, (0, 0)), strict=True)) for node in (start, end)]
        ends = {"startIntersection": start, "endIntersection": end}
        return {"id": name, "points": points, "lanes": [{"maxSpeed": 11.11}], **ends}

    links = [
        {"type": "go_straight", "startRoad": f"{arm}_in", "endRoad": f"{OPPOSITE[arm]}_out"}
        | {"laneLinks": [{"startLaneIndex": 0}]}
        for arm in ARMS
    ]
    stages = (5, []), (30, [0, 2]), (20, [1, 3])
    light = {"lightphases": [{"time": t, "availableRoadLinks": own} for t, own in stages]}
    centre = {"id": "c", "width": 10, "roadLinks": links, "trafficLight": light}
    return {
        "intersections": [centre, *({"id": arm, "virtual": True} for arm in ARMS)],
        "roads": [road(f"{arm}_in", arm, "c") for arm in ARMS]
        + [road(f"{arm}_out", "c", arm) for arm in ARMS],
    }


def cityflow_flow(route=("n_in", "s_out"), **timing):
    return {"vehicle": VEHICLE, "route": list(route), "interval": 10} | timing


def write_cityflow(flows=None, roadnet=None):
    Path("city").mkdir(exist_ok=True)
    Path("city/roadnet.json").write_text(json.dumps(roadnet or cityflow_roadnet()))
    Path("city/flow.json").write_text(json.dumps(flows or [cityflow_flow()]))
    return Path("city")


def sumo_tool(name, *arguments):
    subprocess.run([Path(sumo.SUMO_HOME, "bin", name), *arguments], check=True, capture_output=True)


def sumo_alone(*options):
    """Return the count and the mean travel time of a plain run of the `sumo` program."""
    everyone = "--tripinfo-output.write-unfinished", "--tripinfo-output.write-undeparted"
    output = "--tripinfo-output", "alone.xml", "--time-to-teleport", "-1"
    sumo_tool("sumo", "-c", "town.sumocfg", *output, *everyone, *options)
    trips = ElementTree.parse("alone.xml").findall("tripinfo")
    times = [float(trip.get("duration")) + float(trip.get("departDelay")) for trip in trips]
    return len(trips), fmean(times)


def write_crossroads(*options, more=("", ""), types=None):
    """Write net.xml: a signal "c" with arms such as n_in and n_out, and `more` nodes and edges."""
    kinds = dict.fromkeys(ARMS, "") | {arm: f'type="{kind}"' for arm, kind in (types or {}).items()}
    nodes = [f'<node id="{arm}" x="{x}" y="{y}" {kinds[arm]}/>' for arm, (x, y) in ARMS.items()]
    nodes.append('<node id="c" x="0" y="0" type="traffic_light"/>')
    edges = [
        f'<edge id="{arm}_{way}" from="{start}" to="{end}" numLanes="2" speed="13.89"/>'
        for arm in ARMS
        for way, start, end in (("in", arm, "c"), ("out", "c", arm))
    ]
    Path("nodes.xml").write_text(f"<nodes>{''.join(nodes)}{more[0]}</nodes>")
    Path("edges.xml").write_text(f"<edges>{''.join(edges)}{more[1]}</edges>")
    inputs = "-n", "nodes.xml", "-e", "edges.xml"
    sumo_tool("netconvert", *inputs, "--no-turnarounds", "-o", "net.xml", *options)


def write_config(routes=CROSS_FLOWS, additional=None, **options):
    Path("routes.xml").write_text(f"<routes>{routes}</routes>")
    options = {"net-file": "net.xml", "route-files": "routes.xml", "end": 600} | options
    if additional is not None:
        Path("more.xml").write_text(f"<additional>{additional}</additional>")
        options["additional-files"] = "more.xml"
    lines = "".join(f'<{name} value="{value}"/>' for name, value in options.items())
    Path("town.sumocfg").write_text(f"<configuration>{lines}</configuration>")
    return Path("town.sumocfg")
