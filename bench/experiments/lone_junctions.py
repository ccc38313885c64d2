"""Lone junctions for SUMO, each with a turn that always has a queue."""

import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import sumo

ARMS = {"n": (0, 250), "e": (250, 0), "s": (0, -250), "w": (-250, 0)}
CYCLE, AMBER = 90, 3


class Junction(NamedTuple):
    kind: str
    flows: dict[str, float]
    """Vehicles an hour between two arms. The first come evenly, and the rest come at random."""
    green: int = 0
    left: str = "g"
    """What the signal shows the left turn from north and south, whose road has priority."""


def _both_ways(flow: float) -> dict[str, float]:
    return {"ns": flow, "sn": flow}


JUNCTIONS = {
    f"{turn}, green of {green} s": Junction("traffic_light", {arms: 100 + 24 * green}, green, "G")
    for turn, arms in (("straight", "ns"), ("right", "nw"), ("left", "ne"))
    for green in (6, 10, 20, 40)
} | {
    f"{name}, against {flow}": junction
    for flow in (300, 700)
    for name, junction in {
        "side road, straight": Junction("priority", {"ew": 1000, **_both_ways(flow)}),
        "side road, right": Junction("priority", {"en": 1000, **_both_ways(flow)}),
        "side road, left": Junction("priority", {"es": 1000, **_both_ways(flow)}),
        "main road, left": Junction("priority", {"ne": 1200, "sn": flow}),
        "stop sign": Junction("priority_stop", {"ew": 900, "ns": flow}),
        "left at a green": Junction("traffic_light", {"ne": 600, "sn": flow}, 42),
        "shared lane": Junction("traffic_light", {"ns": 700, "ne": 200, "sn": flow}, 42),
    }.items()
}


def write_junction(folder: Path, junction: Junction, seconds: int) -> Path:
    """Return the configuration. An idle signal stands beside it, as a scenario needs one."""
    parts = defaultdict(list)
    for k, (kind, flows, green, left) in enumerate(
        [junction, Junction("traffic_light", {"ns": 1}, 42)]
    ):
        parts["nodes"].append(f'<node id="{k}" x="{1000 * k}" y="0" type="{kind}"/>')
        for arm, (x, y) in ARMS.items():
            road = f'priority="{1 + (arm in "ns")}" speed="13.89"'
            parts["nodes"].append(f'<node id="{k}{arm}" x="{1000 * k + x}" y="{y}"/>')
            parts["edges"].append(f'<edge id="{k}.{arm}" from="{k}{arm}" to="{k}" {road}/>')
            parts["edges"].append(f'<edge id="{k}-{arm}" from="{k}" to="{k}{arm}" {road}/>')
        for n, ((start, end), flow) in enumerate(flows.items()):
            period = f"exp({flow / 3600})" if n else 3600 / flow
            way = f'from="{k}.{start}" to="{k}-{end}"'
            parts["routes"].append(f'<flow id="{k}_{n}" {way} end="{seconds}" period="{period}"/>')
        stages = (green, f"GG{left}rrr"), (AMBER, "yyyrrr"), (CYCLE - AMBER - green, "rrrrrr")
        phases = "".join(f'<phase duration="{t}" state="{2 * state}"/>' for t, state in stages)
        logic = f'<tlLogic id="{k}" programID="own" type="static">{phases}</tlLogic>'
        parts["additional"] += [logic] if green else []
    for kind, elements in parts.items():
        (folder / f"{kind}.xml").write_text(f"<{kind}>{''.join(elements)}</{kind}>")
    words = "-n", "nodes.xml", "-e", "edges.xml", "-o", "net.xml", "--no-turnarounds"
    netconvert = Path(sumo.SUMO_HOME, "bin", "netconvert")
    subprocess.run([netconvert, *words], cwd=folder, check=True, capture_output=True)
    files = {
        "net-file": "net.xml",
        "route-files": "routes.xml",
        "additional-files": "additional.xml",
    }
    return write_config(folder / "junctions.sumocfg", files | {"end": seconds})


def write_config(path: Path, options: dict[str, object]) -> Path:
    lines = "".join(f'<{name} value="{value}"/>' for name, value in options.items())
    path.write_text(f"<configuration>{lines}</configuration>")
    return path
