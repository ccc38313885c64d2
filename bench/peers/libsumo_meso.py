"""libsumo's mesoscopic mode on a junction like `intersection`, stepped every 5 s.

It runs its own fixed plan and reads no detector, which is its quickest way to run. Prints simulated
seconds per second, then how many vehicles set off.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import libsumo
import sumo

ARMS = {"north": (0, 1, 780), "east": (1, 0, 600), "south": (0, -1, 780), "west": (-1, 0, 600)}
PROFILE = 1.0, 0.85, 0.7, 0.55, 0.4, 0.4, 0.55, 0.7, 0.85, 1.0
# Going clockwise from an arm: its left turn, straight on and its right turn, with their lanes.
TURNS = (1, 0.25, 1), (2, 0.6, 0), (3, 0.15, 0)
SECONDS, ROUNDS = 6000, 7


def write_network(folder: Path) -> None:
    names, road = list(ARMS), 'numLanes="2" speed="13.89"'
    parts: dict[str, list[str]] = {
        "nodes": ['<node id="c" x="0" y="0" type="traffic_light"/>'],
        "edges": [],
        "connections": [],
        "routes": [],
    }
    for name, (x, y, _) in ARMS.items():
        parts["nodes"].append(f'<node id="{name}" x="{300 * x}" y="{300 * y}"/>')
        parts["edges"].append(f'<edge id="{name}" from="{name}" to="c" {road}/>')
        parts["edges"].append(f'<edge id="to_{name}" from="c" to="{name}" {road}/>')
    for period, factor in enumerate(PROFILE):
        for arm, (name, (*_, demand)) in enumerate(ARMS.items()):
            for turn, share, lane in TURNS:
                way = f'from="{name}" to="to_{names[(arm + turn) % 4]}"'
                if period == 0:
                    parts["connections"].append(
                        f'<connection {way} fromLane="{lane}" toLane="{lane}"/>'
                    )
                when = f'begin="{600 * period}" end="{600 * period + 600}"'
                gaps = f'period="exp({demand * factor * share / 3600})"'
                parts["routes"].append(f'<flow id="{name}{period}.{turn}" {when} {gaps} {way}/>')
    for kind, elements in parts.items():
        (folder / f"{kind}.xml").write_text(f"<{kind}>{''.join(elements)}</{kind}>")
    inputs = "-n", "nodes.xml", "-e", "edges.xml", "-x", "connections.xml"
    options = "--no-turnarounds", "--tls.left-green.time", "15", "-o", "net.xml"
    subprocess.run(
        [Path(sumo.SUMO_HOME, "bin", "netconvert"), *inputs, *options], cwd=folder, check=True
    )


def episode(folder: Path) -> tuple[float, int]:
    files = "-n", str(folder / "net.xml"), "-r", str(folder / "routes.xml")
    libsumo.start(
        ["sumo", *files, "--mesosim", "--meso-junction-control", "--no-warnings", "--no-step-log"]
    )
    started = time.perf_counter()
    for now in range(5, SECONDS + 1, 5):
        libsumo.simulationStep(now)
    speed = SECONDS / (time.perf_counter() - started)
    vehicles = int(libsumo.simulation.getParameter("", "stats.vehicles.inserted"))
    libsumo.close()
    return speed, vehicles


with tempfile.TemporaryDirectory() as name:
    write_network(Path(name))
    print(*max(episode(Path(name)) for _ in range(ROUNDS)))
