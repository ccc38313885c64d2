"""Signals made from SUMO programmes without SUMO, and what they show."""

from itertools import groupby
from xml.etree import ElementTree

from networks import Stepper

from fastcritic import Scenario, Traffic
from fastcritic.sims.traffic.readers.sumo_programmes import read_programmes
from fastcritic.sims.traffic.readers.sumo_signals import SignalLink, as_signal
from fastcritic.traffic.sumo.lights import Lights


def logic(*stages, settings='type="static"', name="own", more=""):
    """Each stage is its seconds, its state, and any further attributes."""
    phases = "".join(
        f'<phase duration="{t}" state="{s}" {"".join(rest)}/>' for t, s, *rest in stages
    )
    return f'<tlLogic id="c" programID="{name}" {settings}>{phases}{more}</tlLogic>'


def junction_sim(xml, demand=(300, 300), begin=0, **settings):
    """A signal whose first links each lead from a road inN to outN. No traffic is in the rest."""
    root = ElementTree.fromstring(f"<additional>{xml}</additional>")
    links = [SignalLink(n, (f"in{n}", f"out{n}"), f"in{n}_0") for n in range(len(demand))]
    signal = as_signal(read_programmes([("more.xml", root)], begin)["c"], links, {"c"}, begin)
    roads = {f"out{n}": {"from": "c"} for n in range(len(demand))}
    for n, rate in enumerate(demand):
        roads[f"in{n}"] = {"to": "c", "demand": rate, "turns": {f"out{n}": 1}, "length": 100}
    phases = [[" > ".join(turn) for turn in phase] for phase in signal.phases]
    junctions = {"c": {"phases": phases, **signal.settings}}
    source = {"config": "town.sumocfg", "begin": begin}
    scenario = Scenario(roads=roads, junctions=junctions, sumo=source)
    return Traffic(scenario=scenario, **{"view": "clock", "interval": 1} | settings)


def play(sim, choose, seconds):
    """Return, for each second, the state for SUMO and which turns our model has open."""
    roads = Stepper(sim.model_copy(update={"interval": 1}))
    lights, states, opens, state = Lights(sim, roads.state), [], [], None
    order = [sim.layout.turns.index(turn) for turn in sorted(sim.layout.turns)]
    for now in range(seconds):
        roads.step(choose(now))
        states.append(state := lights.show(now).get("c", state))
        is_open = roads.network.movements["opens_at"][order] < float("inf")
        opens.append("".join("G" if flag else "r" for flag in is_open))
    return states, opens


def runs(seconds):
    return [(value, len(list(run))) for value, run in groupby(seconds)]
