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
from fastcritic.sims.traffic.readers.sumo_programmes import Programme, read_programmes
from fastcritic.sims.traffic.readers.sumo_xml import read_xml
from fastcritic.sims.traffic.roads.changes import seconds_of
from fastcritic.sims.traffic.roads.scenario import SumoSource
from fastcritic.sims.traffic.roads.signal import SumoSignal
from fastcritic.sims.traffic.sumo.config import Config


def sumo_source(sim: object) -> SumoSource:
    if not isinstance(sim, Traffic) or sim.scenario.sumo is None:
        raise ValueError("SUMO needs a scenario that was read from a .sumocfg")
    return sim.scenario.sumo


def as_programmes(sim: Traffic, plan: TimedController) -> bytes:
    """Return an additional file in which every controlled signal follows the plan."""
    begin, logics = sumo_source(sim).begin, []
    rows = sim.signalling.controlled_in_sumo.items(), *plan.schedule(sim.signalling.timings)
    for (name, sumo), ends, offset in zip(*rows, strict=False):
        lengths, start = np.diff(ends, prepend=0), (begin + offset) % ends[-1]
        logic = Element("tlLogic", id=name, type="static", programID=plan.name, offset=f"{start:g}")
        shown, changes = np.flatnonzero(lengths).tolist(), sumo.design(sim.clearance).changes
        for before, phase in zip([shown[-1], *shown[:-1]], shown, strict=True):
            change = changes.get((before, phase), [])
            for state, seconds in (
                *change,
                (sumo.states[phase], lengths[phase] - seconds_of(change)),
            ):
                SubElement(logic, "phase", duration=str(seconds), state=state)
        logics.append(logic)
    return _additional_file(logics)


def as_actuated(sim: Traffic, controller: SumoActuated) -> bytes:
    """Return an additional file that puts the scenario's own programmes under SUMO's actuation."""
    config, logics = Config(Path(sumo_source(sim).config)), []
    programmes = read_programmes([(config.net, read_xml(config.net)), *config.additional_roots()])
    for name, junction in sim.layout.signals.items():
        if junction.sumo and name not in sim.signalling.left:
            logic = _actuated(programmes[name], junction.sumo, junction.max_red, controller)
            SubElement(logic, "param", key="max-gap", value=f"{controller.max_gap:g}")
            logics.append(logic)
    return _additional_file(logics)


def _actuated(
    programme: Programme, sumo: SumoSignal, max_red: float, controller: SumoActuated
) -> Element:
    """Give each phase the bounds that it lacks, within the times that keep the signal safe."""
    logic, stages = copy.deepcopy(programme.logic), programme.stages
    logic.attrib.update(type="actuated", programID=controller.name)
    min_greens = dict(zip(sumo.states, sumo.design().min_greens, strict=True))
    phases = {
        n: stage
        for n, stage in enumerate(stages)
        if stage.state in min_greens and stage.state != stages[n - 1].state
    }
    added = {n: controller.max_green - s.duration for n, s in phases.items() if s.max_dur is None}
    room = max_red - sum(stage.max_dur or stage.duration for stage in stages)
    wanted = sum(max(seconds, 0) for seconds in added.values())
    share = max(room, 0) / wanted if sumo.serves_others and wanted > max(room, 0) else 1
    for n, element in enumerate(logic.findall("phase")):
        if n in phases:
            least = max(controller.min_green, min_greens[stages[n].state])
            most = math.floor(stages[n].duration + min(added.get(n, 0), share * added.get(n, 0)))
            element.attrib.setdefault("minDur", f"{least:g}")
            element.attrib.setdefault("maxDur", f"{max(most, least):g}")
    return logic


def _additional_file(logics: Iterable[Element]) -> bytes:
    root = Element("additional")
    root.extend(logics)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"
