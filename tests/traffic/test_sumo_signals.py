import re
from pathlib import Path

import pytest
from city_files import CROSS_FLOWS, sumo_tool, write_config, write_crossroads

import fastcritic
from fastcritic.registry import make_sim

# One letter for each arm of the crossroads, from the north round to the west.
USUAL = (30, "GrGr"), (3, "yryr"), (30, "rGrG"), (3, "ryry")


def logic(*stages, settings='type="static"', links=(4, 4, 4, 4)):
    phases = ""
    for seconds, arms, *more in stages:
        state = "".join(letter * count for letter, count in zip(arms, links, strict=True))
        phases += f'<phase duration="{seconds}" state="{state}" {"".join(more)}/>'
    return f'<tlLogic id="c" programID="own" {settings}>{phases}</tlLogic>'


def loaded(*stages, **options):
    write_crossroads()
    return make_sim(write_config(additional=logic(*stages, **options)), {}).scenario


def test_a_green_that_runs_on_after_an_amber_is_a_phase():
    stages = (30, "GrGr"), (3, "Gryr"), (20, "Grrr"), (3, "yrrr"), (2, "rrrr"), *USUAL[2:]
    junction = loaded(*stages).junction("c")
    assert (len(junction.phases), junction.clearance) == (3, 5)


def test_a_turn_that_is_green_only_beside_ambers_gets_a_phase():
    junction = loaded(*USUAL[:2], (30, "rGrr"), (3, "ryrG"), (3, "rrry")).junction("c")
    assert junction.sumo.states[-1] == "r" * 12 + "G" * 4


def test_a_programme_that_may_skip_a_phase_still_has_it():
    stages = USUAL[0], (3, "yryr", 'next="0 2"'), *USUAL[2:]
    junction = loaded(*stages, settings='type="actuated"').junction("c")
    assert [stage.seconds for stage in junction.programme] == [30, 3, 30, 3]


def test_a_signal_that_rests_on_red_for_hours_loads():
    junction = loaded((30, "GGGG"), (3, "yyyy"), (10_000, "rrrr")).junction("c")
    assert [stage.seconds for stage in junction.programme] == [30, 10_003]


def test_a_cycle_may_start_with_the_simulation_in_a_file_of_its_own():
    write_crossroads()
    Path("own.xml").write_text(logic(*USUAL, settings='type="static" offset="begin"'))
    trip = '<trip id="t" depart="100" from="n_in" to="s_out"/>'
    config = write_config(trip, begin=100, end=200, **{"additional-files": "own.xml"})
    for engine in "ctm", "sumo":
        (score,) = fastcritic.evaluate(config, controller="plan", engine=engine).runs
        assert score["delay"] < 8


def test_a_stage_for_pedestrians_alone_is_reported():
    write_crossroads("--sidewalks.guess", "--crossings.guess")
    stages = *((seconds, arms + "r") for seconds, arms in USUAL), (15, "rrrrG")
    sim = make_sim(write_config(additional=logic(*stages, links=[4] * 5)), {})
    assert sim.scenario.junction("c").clearance == 3
    assert "1 signals have a stage for pedestrians" in "".join(sim.scenario.notes)


def test_no_controller_may_leave_a_bus_lane_at_red_in_sumo():
    write_crossroads()
    bus_lane = r'(<edge id="(n_in|s_out)"[^>]*)/>', r'\1><lane index="0" allow="bus"/></edge>'
    Path("edges.xml").write_text(re.sub(*bus_lane, Path("edges.xml").read_text()))
    sumo_tool(
        "netconvert", "-n", "nodes.xml", "-e", "edges.xml", "--no-turnarounds", "-o", "net.xml"
    )
    stages = *((seconds, "r" + arms) for seconds, arms in USUAL), (8, "Grrrr"), (3, "yrrrr")
    bus = '<vType id="b" vClass="bus"/><trip id="b" type="b" depart="0" from="n_in" to="s_out"/>'
    config = write_config(bus + CROSS_FLOWS, logic(*stages, links=(3, 3, 4, 4, 5)), end=60)
    assert "a green of its own" in "".join(make_sim(config, {}).scenario.notes)
    with pytest.raises(ValueError, match="lane 'n_in_0' has a green of its own"):
        fastcritic.evaluate(config, controller="fixed-time", settings={"green": 9}, engine="sumo")
    (score,) = fastcritic.evaluate(config, controller="plan", engine="sumo").runs
    assert score["vehicles"] == 31
