import pytest
from networks import GREEN, Stepper, textbook
from pytest import approx


def held_up(*holdups, demand=720):
    roads = {
        "in": {"to": "J", "demand": demand, "turns": {"a": 0.5, "b": 0.5}, "holdups": holdups},
        "a": {"from": "J"},
        "b": {"from": "J"},
    }
    roads["in"]["lane_use"] = [["a"], ["b"]]
    return Stepper(textbook(roads, [["in"]]))


def test_a_barrier_stops_its_turn_while_it_is_down():
    road = held_up({"turns": ["a"], "during": [[100, 150], [140, 200]]})
    road.step(GREEN, 200)
    assert road.groups("in")["departed"] == approx([7, 17], abs=1e-3)
    road.step(GREEN, 100)
    assert road.groups("in")["departed"] == approx([27, 27], abs=1e-3)


def test_a_share_of_capacity_is_taken_throughout():
    road = held_up({"share": 0.6}, demand=3600)
    road.step(GREEN, 130)
    assert road.departed("in") == approx(100 * 2 * 0.2, abs=1e-2)


def test_a_speed_sign_slows_the_road_and_that_is_no_delay():
    road = held_up({"speed": 18, "during": [[0, 300]]})
    road.step(GREEN, 300)
    assert road.of("in", "content") == approx(0.2 * 60, abs=1e-2)
    assert road.totals["road_delay"] == approx(0, abs=1e-2)
    road.step(GREEN, 100)
    assert road.of("in", "content") == approx(0.2 * 30, abs=1e-2)


@pytest.mark.parametrize(
    ("holdup", "fault"),
    [
        ({"turns": ["c"]}, "holdups name 'c'"),
        ({"during": [[9, 3]]}, "ends before it starts"),
        ({"speed": 30, "share": 0.5}, "leave out turns and share"),
    ],
)
def test_a_holdup_that_makes_no_sense_is_refused(holdup, fault):
    with pytest.raises(ValueError, match=fault):
        held_up(holdup)
