"""Signals that run their own programmes in our model, under `plan` or because they are left."""

import numpy as np
import pytest
from networks import Stepper
from programmes import junction_sim, logic, play, runs
from pytest import approx

import fastcritic
from fastcritic.registry import make_sim
from fastcritic.traffic.describing import describe_scenario

USUAL = (30, "Gr"), (3, "yr"), (30, "rG"), (3, "ry")
BOUNDS = 'minDur="7" maxDur="40"'
ACTUATED = 'type="actuated"'


def greens(xml, seconds, **settings):
    """Return each run of what our model has open under the signal's own programme."""
    sim = junction_sim(xml, view="programme", arrivals="steady", **settings)
    return runs(play(sim, lambda now: 1, seconds)[1])


def test_fractions_of_a_second_keep_the_cycle():
    stages = (27, "Gr"), (3.7, "yr"), (27, "rG"), (3.7, "ry")
    shown = greens(logic(*stages), 1300, begin=25_200)
    # 25,200 s is 410 cycles and 26 s.
    assert shown[:2] == [("Gr", 1), ("rr", 4)]
    assert sum(seconds for _, seconds in shown[1:81]) == 20 * 61.4


def test_a_stage_that_nothing_leads_back_to_shows_once():
    shown = greens(logic((30, "rr"), *USUAL[:3], (3, "ry", 'next="1"')), 130)
    assert [seconds for _, seconds in shown[:6]] == [30, 30, 3, 30, 3, 30]


def test_an_offset_for_another_programme_leaves_this_one_alone():
    first, offset = logic(*USUAL, name="0"), '<tlLogic id="c" programID="{}" offset="10"/>'
    assert greens(first + logic(*USUAL) + offset.format("0"), 40)[0] == ("Gr", 30)
    assert greens(first + logic(*USUAL) + offset.format("own"), 40)[0] == ("rG", 7)


def test_an_actuated_green_lasts_from_its_minimum_to_its_maximum_as_vehicles_come():
    stages = (3, "Gr", BOUNDS), (3, "yr"), (3, "rG", BOUNDS), (3, "ry")
    shown = greens(logic(*stages, settings=ACTUATED), 200, demand=(1500, 0))
    assert shown[4:8] == [("Gr", 40), ("rr", 3), ("rG", 7), ("rr", 3)]
    shown = greens(logic(*stages, settings=ACTUATED), 400, demand=(450, 450))
    assert all(7 <= seconds < 20 for state, seconds in shown[:-1] if "G" in state)
    shown = greens(logic((9, "Gr", BOUNDS), *USUAL[1:]), 100, demand=(1500, 0))
    assert shown[4] == ("Gr", 9)


@pytest.mark.parametrize("busy", [1, 2])
def test_an_actuated_programme_goes_to_the_next_that_is_called_for(busy):
    stages = [(9, "Grr", BOUNDS), (3, "yrr", 'next="2 4"')]
    stages += [(9, "rGr", BOUNDS), (3, "ryr", 'next="0"'), (9, "rrG", BOUNDS), (3, "rry")]
    demand = [300 * (n == busy) for n in range(3)]
    shown = greens(logic(*stages, settings=ACTUATED), 200, demand=demand)
    assert {state for state, _ in shown[4:]} == {"Grr", "rrr", ["rGr", "rrG"][busy - 1]}


WAUT = (
    logic(*USUAL, name="am")
    + logic((10, "Gr"), *USUAL[1:], name="pm")
    + '<WAUT id="w" refTime="0" startProg="am"><wautSwitch time="92" to="pm"/></WAUT>'
    + '<wautJunction wautID="w" junctionID="c"/>'
)
NEMA = logic(
    (99, "Gr", 'name="2" minDur="6" maxDur="20" yellow="3" red="2"'),
    (99, "rG", 'name="4" minDur="6" maxDur="20" yellow="3" red="2"'),
    settings='type="NEMA"',
    more='<param key="ring1" value="0,2,0,4"/><param key="ring2" value="0,2,0,4"/>',
)


def test_a_waut_switches_programmes_by_the_clock():
    assert [seconds for _, seconds in greens(WAUT, 150)[:8]] == [30, 3, 30, 3, 36, 3, 30, 3]
    assert greens(WAUT, 20, begin=92)[0] == ("Gr", 10)


def test_nema_rings_run_as_actuated_stages():
    assert greens(NEMA, 100, demand=(1500, 0))[4:7] == [("Gr", 20), ("rr", 5), ("rG", 6)]


@pytest.mark.parametrize(
    ("xml", "why"),
    [
        (WAUT, "WAUT"),
        (NEMA, "NEMA"),
        (logic(*USUAL) + logic(name="off"), "switched off"),
        (logic((80, "GG"), (3, "yy"), (5, "rr")), "one phase"),
        (logic(*USUAL, (10_000, "rr")), "would take over"),
        (logic(*USUAL, (20, "oo")), "switched off at times"),
        (logic((20, "rr")), "no green"),
    ],
)
def test_what_cannot_be_controlled_safely_is_left_and_named(xml, why):
    sim = junction_sim(xml, duration=120)
    assert why in sim.signalling.left["c"]
    assert play(sim, lambda now: now % 2, 120) == play(sim, lambda now: 0, 120)
    assert f"'c': {sim.signalling.left['c']}" in describe_scenario(sim, {}, False)
    with pytest.raises(ValueError, match=f"none can learn: .*{why}"):
        fastcritic.train(sim)


def test_a_signal_that_is_left_runs_its_plan_beside_the_agents():
    everyone = make_sim("arterial", {"duration": 600})
    first, *others = everyone.agent_names
    sim = make_sim(everyone, {"uncontrolled": first})
    assert sim.agent_names == others

    def delay(names, controller="max-pressure"):
        settings = {"hold": 0, "weight": 0, "sim.near": 5, "sim.interval": 5} if names else {}
        settings["sim.uncontrolled"] = names
        report = fastcritic.evaluate(everyone, controller=controller, settings=settings, episodes=1)
        return report.runs[0]["delay"]

    assert delay(everyone.agent_names) == approx(delay([], "plan"), rel=0.02)
    assert delay([first]) != approx(delay(everyone.agent_names), rel=0.02)
    roads = Stepper(sim)
    roads.step(1, 60)
    assert roads.state.signals["is_left"].tolist() == [False] * len(others) + [True]
    assert (roads.exchange.reward < 0).all()


def test_a_policy_trained_with_all_signals_runs_with_any_of_them():
    run = fastcritic.train("arterial", episodes=2, settings={"sim.duration": 300})
    names = run.plan.sim.agent_names
    delays = [
        fastcritic.evaluate(run.plan.sim, run, settings={"sim.uncontrolled": left}, episodes=1)
        for left in ([], ",".join(names[1:3]), names)
    ]
    assert len({report.runs[0]["delay"] for report in delays}) == 3
    assert np.isfinite([report.runs[0]["delay"] for report in delays]).all()
    with pytest.raises(ValueError, match="there is no signal 'X'"):
        make_sim(run.plan.sim, {"uncontrolled": "X"})
