"""Writing signal programmes as SUMO's `tlLogic`."""

import copy
import math
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from fastcritic.learners.controllers import SumoActuated, TimedController
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.readers.sumo_signals import between, is_passing, read_programmes
from fastcritic.sims.traffic.readers.sumo_xml import number, read_xml
from fastcritic.sims.traffic.roads.scenario import Junction, SumoSource
from fastcritic.sims.traffic.sumo.config import Config


def sumo_source(sim: object) -> SumoSource:
    if not isinstance(sim, Traffic) or sim.scenario.sumo is None:
        raise ValueError("SUMO needs a scenario that was read from a .sumocfg")
    return sim.scenario.sumo


def check_switchable(sim: Traffic) -> None:
    """Refuse signals whose phases would keep some of SUMO's vehicles at red for good."""
    for name, junction in sim.phasing.junctions.items():
        if junction.sumo and junction.sumo.stranded:
            raise ValueError(
                f"signal {name!r}: lane {junction.sumo.stranded[0]!r} has a green of its own that"
                " no phase gives, so SUMO can run only plan and sumo-actuated there"
            )


def change(junction: Junction, old: int, new: int, clearance: float) -> list[tuple[str, int]]:
    """Return the states, with their seconds, that lead from one phase to another."""
    assert junction.sumo
    states = junction.sumo.states
    return between(states[old], states[new], math.ceil(clearance), junction.sumo.amber)


def as_programmes(sim: Traffic, plan: TimedController) -> bytes:
    """Return an additional file in which every signal follows the plan, with its clearances."""
    check_switchable(sim)
    begin, timings, logics = sumo_source(sim).begin, sim.spaces.timings, []
    rows = sim.phasing.junctions.items(), *plan.schedule(timings), timings.clearance
    for (name, junction), ends, offset, clearance in zip(*rows, strict=True):
        assert junction.sumo
        lengths, start = np.diff(ends, prepend=0), (begin + offset) % ends[-1]
        logic = Element("tlLogic", id=name, type="static", programID=plan.name, offset=f"{start:g}")
        shown = np.flatnonzero(lengths).tolist()
        for before, phase in zip([shown[-1], *shown[:-1]], shown, strict=True):
            stages = change(junction, before, phase, clearance) if before != phase else []
            green = junction.sumo.states[phase], lengths[phase] - sum(s for _, s in stages)
            for state, seconds in [*stages, green]:
                SubElement(logic, "phase", duration=str(seconds), state=state)
        logics.append(logic)
    return _additional_file(logics)


def as_actuated(sim: Traffic, controller: SumoActuated) -> bytes:
    """Return an additional file that puts the scenario's own programmes under SUMO's actuation."""
    config, logics = Config(Path(sumo_source(sim).config)), []
    roots = (config.net, read_xml(config.net)), *config.additional_roots()
    for programme in read_programmes(roots).values():
        logic = copy.deepcopy(programme.logic)
        logic.attrib.update(type="actuated", programID=controller.name)
        phases = logic.findall("phase")
        stages = [(phase.attrib["state"], number(phase, "duration")) for phase in phases]
        for phase, passing in zip(phases, is_passing(stages), strict=True):
            if not passing:
                phase.attrib.setdefault("minDur", f"{controller.min_green:g}")
                phase.attrib.setdefault("maxDur", f"{controller.max_green:g}")
        SubElement(logic, "param", key="max-gap", value=f"{controller.max_gap:g}")
        logics.append(logic)
    return _additional_file(logics)


def _additional_file(logics: Iterable[Element]) -> bytes:
    root = Element("additional")
    root.extend(logics)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"
