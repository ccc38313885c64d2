"""What signals learn from loops, and from their neighbours."""

import pytest
from networks import GREEN, RED, TEXTBOOK, Stepper, one_lane
from pytest import approx

from fastcritic import Scenario, Traffic
from fastcritic.kernels.traffic import views


def readings(road):
    values = road.exchange.observation[0, views.FIRST_MEASURE :]
    return dict(zip(views.PHASE_MEASURES, values, strict=False))


@pytest.mark.parametrize("interval", [1, 5])
def test_loops_estimate_the_queue_as_far_back_as_the_advance_loop(interval):
    seen, counted = (
        Stepper(one_lane(0.2, sensors=sensors, interval=interval))
        for sensors in ("vehicles", "loops")
    )

    def after(action, seconds):
        for road in seen, counted:
            road.step(action, seconds // interval)
        return readings(seen), readings(counted)

    truth, estimate = after(GREEN, 100)
    assert estimate == approx(truth, abs=0.01)
    truth, estimate = after(RED, 30)
    assert estimate["queue"] == approx(30 * 0.2, abs=0.01)
    assert estimate == approx(truth, abs=1.2)
    truth, estimate = after(RED, 300)
    assert (truth["queue"], estimate["queue"]) == approx((45, 100 * 0.15), abs=0.1)
    truth, estimate = after(GREEN, 10)
    assert estimate["moving"] > 2
    assert seen.exchange.reward == approx(counted.exchange.reward)


def two_signals(**settings):
    """A main road runs through A and then, 100 m on, through B. Each has a side road."""
    roads = {
        "west": {"to": "A", "demand": 720, "turns": {"link": 1}},
        "link": {"from": "A", "to": "B", "length": 100, "turns": {"east": 1}},
        "east": {"from": "B"},
    }
    for name in "AB":
        roads |= {f"{name} in": {"to": name, "demand": 90, "turns": {f"{name} out": 1}}}
        roads |= {f"{name} out": {"from": name}}
    junctions = {
        name: {"phases": [[main], [f"{name} in"]], "plan": [900, 10]}
        for name, main in (("A", "west"), ("B", "link"))
    }
    scenario = Scenario(defaults=TEXTBOOK, roads=roads, junctions=junctions)
    return Stepper(Traffic(scenario=scenario, arrivals="steady", view="network", **settings))


def seen_by(roads, agent):
    return dict(zip(views.NETWORK_INPUTS, roads.exchange.observation[agent], strict=True))


def test_a_signal_sees_its_neighbours_phases_platoons_and_room():
    roads = two_signals()
    roads.step(views.KEEP, 20)
    first, second = seen_by(roads, 0), seen_by(roads, 1)
    assert (first["green upstream green"], first["green downstream green"]) == approx((0.5, 1))
    assert (second["green upstream green"], second["next upstream green"]) == approx((1, 0.5))
    # One vehicle is near A, and the main road is loaded to 0.4.
    assert (second["green platoon"], second["green load"]) == approx((1 / 4, 0.4 / 0.6), abs=1e-3)
    assert first["code 0"] != second["code 0"]

    roads.step([views.KEEP, views.SWITCH])
    roads.step(views.KEEP, 30)
    first, second = seen_by(roads, 0), seen_by(roads, 1)
    assert (first["green downstream green"], first["green fullest ahead"]) == approx(
        (0, 1 / 1.5), abs=0.01
    )
    assert second["next upstream queue"] > 0.5


def test_a_neighbour_on_its_programme_shows_its_traffic_but_not_its_phase():
    both, alone = two_signals(), two_signals(uncontrolled="A")
    for roads in both, alone:
        roads.step(views.KEEP, 20)
    assert seen_by(alone, 0) == approx(seen_by(both, 1) | {"green upstream green": 0.5}, abs=1e-4)
