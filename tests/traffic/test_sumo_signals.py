import re
from pathlib import Path

from city_files import CROSS_FLOWS, sumo_tool, write_config, write_crossroads
from pytest import approx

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


def test_a_green_that_runs_on_after_an_amber_belongs_to_the_change():
    stages = (30, "GrGr"), (3, "Gryr"), (20, "Grrr"), (3, "yrrr"), (2, "rrrr"), *USUAL[2:]
    assert loaded(*stages).junction("c").times(1).changes.tolist() == [[0, 28], [3, 0]]


def test_a_turn_that_is_green_only_beside_ambers_gets_a_phase():
    junction = loaded(*USUAL[:2], (30, "rGrr"), (3, "ryrG"), (3, "rrry")).junction("c")
    assert junction.sumo.states[-1] == "r" * 12 + "G" * 4


def test_a_programme_that_may_skip_a_phase_still_has_it():
    stages = USUAL[0], (3, "yryr", 'next="0 2"'), *USUAL[2:]
    assert len(loaded(*stages, settings='type="actuated"').junction("c").phases) == 2


def test_a_cycle_may_start_with_the_simulation_in_a_file_of_its_own():
    write_crossroads()
    Path("own.xml").write_text(logic(*USUAL, settings='type="static" offset="begin"'))
    trip = '<trip id="t" depart="100" from="n_in" to="s_out"/>'
    config = write_config(trip, begin=100, end=200, **{"additional-files": "own.xml"})
    for engine in "ctm", "sumo":
        (score,) = fastcritic.evaluate(config, controller="plan", engine=engine).runs
        assert score["delay"] < 8


def test_a_stage_for_pedestrians_alone_is_a_phase():
    write_crossroads("--sidewalks.guess", "--crossings.guess")
    stages = *((seconds, arms + "r") for seconds, arms in USUAL), (15, "rrrrG")
    sim = make_sim(write_config(additional=logic(*stages, links=[4] * 5)), {})
    assert sim.scenario.junction("c").phases[-1] == []
    assert not sim.signalling.timings.optional.any()


def test_no_controller_may_leave_a_bus_lane_at_red_in_sumo():
    write_crossroads()
    bus_lane = r'(<edge id="(n_in|s_out)"[^>]*)/>', r'\1><lane index="0" allow="bus"/></edge>'
    Path("edges.xml").write_text(re.sub(*bus_lane, Path("edges.xml").read_text()))
    sumo_tool(
        "netconvert", "-n", "nodes.xml", "-e", "edges.xml", "--no-turnarounds", "-o", "net.xml"
    )
    stages = *((seconds, "r" + arms) for seconds, arms in USUAL), (8, "Grrrr"), (3, "yrrrr")
    bus = '<vType id="b" vClass="bus"/><trip id="b" type="b" depart="0" from="n_in" to="s_out"/>'
    config = write_config(bus + CROSS_FLOWS, logic(*stages, links=(3, 3, 4, 4, 5)), end=200)
    settings = {"green": 9}
    report = fastcritic.evaluate(config, controller="fixed-time", settings=settings, engine="sumo")
    assert report.runs[0]["longest_wait"] < 100  # Left at red, the bus would wait for 180 s.


def test_loops_control_about_as_well_in_sumo_as_seeing_every_vehicle():
    write_crossroads()
    config = write_config(end=300)
    given = {"threshold": 0.5, "max_green": 40, "weight": 0, "next": "queue", "sim.near": 3}

    def score(sensors):
        settings = given | {"sim.interval": 2, "sim.sensors": sensors}
        report = fastcritic.evaluate(
            config, controller="actuated", settings=settings, engine="sumo"
        )
        return report.runs[0]

    seeing, counting = score("vehicles"), score("loops")
    assert seeing["delay"] != counting["delay"] == approx(seeing["delay"], rel=0.25)
    assert seeing["breaches"] == counting["breaches"] == 0


def test_a_nema_signal_from_netconvert_is_left_and_runs_about_as_in_sumo():
    write_crossroads("--tls.default-type", "NEMA")
    here, inside = (
        fastcritic.evaluate(write_config(), controller="max-pressure", engine=engine)
        for engine in ("ctm", "sumo")
    )
    assert "1 of 1 signals keep to their own programmes" in inside.notes
    assert here.runs[0]["delay"] == approx(inside.runs[0]["delay"], rel=0.3)


def test_control_takes_over_from_the_stage_of_a_saved_state():
    write_crossroads("--tls.default-type", "actuated")
    # By then its first green has ended early, though by its duration it would still show.
    sumo_tool(
        "sumo", "-c", write_config(end=12), "--save-state.times=11", "--save-state.files=s.xml"
    )
    sumo = make_sim(write_config(begin=11, **{"load-state": "s.xml"}), {}).layout.signals["c"].sumo
    assert sumo.design().first == 1
