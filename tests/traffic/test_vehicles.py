"""Whole vehicles. With instant acceleration they have the cell model's known answers."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, strategies as st
from networks import GREEN, RED, TEXTBOOK, Stepper, one_lane, random_network
from pytest import approx

import fastcritic
from fastcritic import Scenario, Traffic, kernels as k
from fastcritic.sims.traffic.roads.snapshot import in_cells

# 0.15 vehicles a metre, and at 10 m/s 0.5 vehicles a second.
IDEAL = {"spacing": 20 / 3, "headway": 4 / 3, "standing_pace": 10}
IDEAL |= {"acceleration": 1e6, "braking": 1e6}


def town(flows, phases, lengths=(), links=(), detail=(), seconds=3600, holdups=(), **settings):
    """One-lane roads named by their ends, such as "aJ". Each flow is a route, a start and a gap."""
    routes = [[a + b for a, b in pairwise(route)] for route, *_ in flows]
    turns = sorted({turn for route in routes for turn in pairwise(route)})
    names, roads = sorted({name for route in routes for name in route}), {}
    for name in names:
        onward = [target for source, target in turns if source == name]
        roads[name] = {"from": name[0] if name[0].isupper() else None, "demand": 0}
        roads[name] |= (
            {"to": name[1], "turns": dict.fromkeys(onward, 1 / len(onward))} if onward else {}
        )
        roads[name] |= {"holdups": dict(holdups).get(name, [])}
    ways = [source + target[1] for source, target in turns]

    def link(source, target):
        own = {"length": 0, "speed": 10} | dict(links).get(source + target[1], {})
        own |= {key: list(map(ways.index, own.get(key, ()))) for key in ("yields", "crosses")}
        return own | {"lane": names.index(source), "onto": [names.index(target)]}

    lanes = [{"road": name, "length": dict(lengths).get(name, 300), "speed": 10} for name in names]
    _, depart, every = zip(*flows, strict=True)
    scenario = Scenario(
        defaults=TEXTBOOK,
        period=seconds,
        roads=roads,
        junctions={source[1]: {} for source, _ in turns} | {"J": {"phases": [*phases, []]}},
        trips={"routes": routes, "route": range(len(flows)), "depart": depart, "every": every}
        | {"count": [10**6] * len(flows)},
        detail={"lanes": lanes, "links": [link(*turn) for turn in turns], "vehicles": [IDEAL]}
        | dict(detail),
    )
    settings = {"arrivals": "recorded", "view": "phases", "interval": 1} | settings
    return Drive(Traffic(scenario=scenario, **settings))


class Drive(Stepper):
    def lanes(self, road):
        lanes, groups = self.state.flow.roads.lanes, self.network.groups
        own = groups["road"][lanes["group"]] == self.sim.layout.roads.index(road)
        return lanes[np.flatnonzero(own)[0]]

    def passed(self, road):
        return int(self.lanes(road)["head"])

    def entered(self, road):
        return int(self.lanes(road)["tail"])

    def cycles(self, count):
        for _ in range(count):
            self.step(GREEN, 30)
            self.step(RED, 30)

    def metrics(self):
        figures = np.zeros(len(self.sim.metrics))
        k.compile_cached(k.summarise, self.state, figures)(self.state, figures)
        return dict(zip(self.sim.metrics, figures, strict=True))


def signal(every, start=0.5, **options):
    return town([("aJb", start, every)], [["aJ"]], {"Jb": 0}, **options)


def test_free_flow_takes_30_seconds():
    road = signal(1e6)
    road.step(GREEN, 100)
    assert [road.metrics()[name] for name in ("travel_time", "delay")] == approx([30, 0], abs=1e-3)


@pytest.mark.parametrize(("rate", "delay"), [(0.1, 9.375), (0.2, 12.5), (0.24, 14.42)])
def test_a_signal_gives_websters_uniform_delay(rate, delay):
    """A whole vehicle crosses at the start of its 2 s, where a fluid's mean is in the middle."""
    road = signal(1 / rate + 0.007, seconds=12_000, interval=30)
    for _ in range(200):
        road.step(GREEN)
        road.step(RED)
    delayed_share = 0.5 / (1 - 2 * rate)
    result = road.metrics()
    assert result["delay"] == approx(delay - delayed_share, rel=0.03)
    assert result["travel_time"] == approx(30 + result["delay"], rel=3e-3)
    assert result["ajwt"] == approx(result["delay"], rel=1e-3)
    assert result["longest_wait"] == approx(30, abs=0.5)


def test_a_lane_fills_and_its_room_returns_at_the_waves_speed():
    road = signal(2)
    road.step(RED, 200)
    assert (road.entered("aJ"), road.of("aJ", "stopped")) == (45, 45)
    road.step(GREEN, 59)
    assert (road.passed("aJ"), road.entered("aJ")) == (30, 45)
    road.step(GREEN, 2)
    assert road.entered("aJ") == 46


def test_beyond_capacity_fifteen_leave_a_cycle():
    road = signal(10 / 3, detail={"vehicles": [IDEAL | {"caution": 1}]})
    road.cycles(10)
    before = road.passed("aJ")
    road.cycles(10)
    assert road.passed("aJ") - before == 150


@pytest.mark.parametrize("gain", [1, 2])
def test_pulling_away_loses_the_time_to_gain_speed(gain):
    slow = IDEAL | {"acceleration": gain, "standing_pace": 1e-3}
    road = town([("aJb", 0, 1e6)], [["aJ"]], detail={"vehicles": [slow], "entry_speed": [10]})
    road.step(RED, 50)
    road.step(GREEN, 100)
    assert road.metrics()["travel_time"] == approx(50 + 30 + 10 / (2 * gain), abs=0.01)


def test_one_vehicle_at_a_red_blocks_its_shared_lane():
    road = town([("aJb", 0, 4), ("aJc", 41, 1e6)], [["aJ > Jb"], ["aJ > Jc"]])
    road.step(GREEN, 600)
    assert road.passed("aJ") == 11


@pytest.mark.parametrize(("every", "gaps"), [(3, 0), (5, 1), (7, 2)])
def test_a_side_road_takes_the_gaps_that_are_long_enough(every, gaps):
    """It needs 1.7 s to cross and 1 s to spare, after the 1.6 s in which a rival crosses."""
    links = {"aJb": {"length": 10}, "cJd": {"length": 10, "yields": ["aJb"]}}
    road = town([("aJb", 0, every), ("cJd", 10, 2)], [["aJ", "cJ"]], links=links)
    road.step(GREEN, 140)
    major, minor = road.passed("aJ"), road.passed("cJ")
    road.step(GREEN, 10 * every)
    assert (road.passed("aJ") - major, road.passed("cJ") - minor) == (10, 10 * gaps)


def test_equals_take_turns():
    links = {"aJb": {"length": 20, "yields": ["cJd"]}, "cJd": {"length": 20, "yields": ["aJb"]}}
    road = town([("aJb", 0, 2), ("cJd", 0, 2)], [["aJ", "cJ"]], links=links)
    road.step(GREEN, 600)
    assert 80 < road.passed("aJ") < 120
    assert road.passed("cJ") == approx(road.passed("aJ"), abs=1)


@pytest.mark.parametrize(("waits_at", "passed"), [(4, 1), (20, 17)])
def test_one_who_waits_inside_the_junction_may_leave_room_to_pass(waits_at, passed):
    links = {"aJc": {"length": 30, "waits_at": waits_at, "yields": ["dJe"]}}
    flows = [("aJc", 10, 1e6), ("aJb", 14, 3), ("dJe", 0, 2)]
    road = town(flows, [["aJ", "dJ"]], links=links)
    road.step(GREEN, 90)
    assert road.passed("aJ") == passed


@pytest.mark.parametrize("keeps_clear", [True, False])
def test_a_queue_that_stands_in_a_junction_blocks_those_who_cross(keeps_clear):
    links = {"aKJ": {"length": 20, "crosses": ["cKd"], "keeps_clear": keeps_clear}}
    road = town([("aKJb", 0, 2), ("cKd", 0, 5)], [["KJ"]], {"KJ": 30}, links)
    road.step(RED, 50)
    before = road.passed("cK")
    road.step(RED, 30)
    assert road.passed("cK") - before == (6 if keeps_clear else 0)
    assert road.entered("KJ") == (4 if keeps_clear else 7)


@pytest.mark.parametrize(("onto", "passed"), [([0], 4), ([0, 1], 24)])
def test_nobody_changes_lane_past_a_queue_that_fills_the_lane_they_enter(onto, passed):
    """Of the two lanes of KJ, the first is for a turn at red, and the second for one at green."""
    flows = [
        ("aKJb", 0, 1e6),
        ("aKJb", 2, 1e6),
        ("aKJb", 4, 1e6),
        ("aKJb", 6, 1e6),
        ("aKJc", 20, 5),
    ]
    places = ("KJ", 30), ("KJ", 30), ("aK", 300), ("Jb", 300), ("Jc", 300)
    ways = (2, onto), (0, [3]), (1, [4])
    detail = {
        "lanes": [{"road": road, "length": length, "speed": 10} for road, length in places],
        "links": [{"lane": n, "onto": lanes, "length": 0, "speed": 10} for n, lanes in ways],
    }
    road = town(flows, [["KJ > Jc"], ["KJ > Jb"]], detail=detail)
    road.step(GREEN, 150)
    assert road.passed("aK") == passed


def test_two_full_roads_share_the_room_beyond():
    road = town([("aKJb", 0, 2), ("cKJb", 0, 2)], [["KJ"]], {"KJ": 50})
    road.cycles(40)
    assert road.passed("aK") == approx(road.passed("cK"), rel=0.3)


@pytest.mark.parametrize(("parks", "delay"), [(False, 50 + 2 - 10), (True, 0)])
def test_a_stop_takes_its_time_and_holds_up_those_behind_unless_it_parks(parks, delay):
    stops = [{"trip": 0, "place": 0, "seconds": 50, "parks": parks}]
    road = town([("aJb", 0, 1e6), ("aJb", 10, 1e6)], [["aJ"]], detail={"stops": stops})
    road.step(GREEN, 200)
    result = road.metrics()
    assert 2 * result["delay"] == approx(delay, abs=0.01)
    assert 2 * result["travel_time"] == approx(2 * 60 + 50 + delay, abs=0.01)


@pytest.mark.parametrize(
    ("holdup", "passed"),
    [({"during": [[50, 130]]}, 10), ({"share": 0.5}, 25), ({"speed": 18}, 27)],
)
def test_holdups_hold_whole_vehicles_too(holdup, passed):
    road = signal(2, holdups={"aJ": [holdup]})
    road.step(GREEN, 130)
    assert road.passed("aJ") == passed


def saturated(model, **settings):
    if model == "vehicles":
        return signal(1, **settings)
    return Stepper(one_lane(1, **settings))


@pytest.mark.parametrize("model", ["vehicles", "cells"])
@pytest.mark.parametrize(
    ("settings", "a_cycle"),
    [({"capacity_scale": 0.6}, 9), ({"capacity_scale": 1.199}, 18)]
    + [({"startup": 2, "lost_time_scale": scale}, 15 - scale) for scale in (1, 3)],
)
def test_capacity_and_lost_time_can_be_scaled(model, settings, a_cycle):
    road, counts = saturated(model, **settings), []
    for _ in range(8):
        road.step(GREEN, 30)
        road.step(RED, 30)
        counts.append(road.passed("aJ") if model == "vehicles" else road.departed("in"))
    assert counts[-1] - counts[-2] == approx(a_cycle, abs=0.02)


@pytest.mark.parametrize("model", ["vehicles", "cells"])
def test_variation_acts_in_training_alone(model):
    road, drawn = saturated(model, variation=0.3, startup=2), []
    reset = k.compile_cached(k.reset.dispatch(k.TrafficState).py_func, *road._arguments)
    for training in [True] * 30 + [False]:
        road.sim.prepare(road.state, training)
        reset(*road._arguments)
        drawn.append(road.state.conditions[["demand", "capacity", "lag"]].item(0))
    assert np.ptp(drawn, axis=0) == approx([0.55, 0.55, 1.1], rel=0.1)
    assert drawn[-1] == (1, 1, 0)
    usual = saturated(model, startup=2)
    for own in road, usual:
        own.step(GREEN, 100)
    assert road.exchange.observation.tolist() == usual.exchange.observation.tolist()


def test_random_arrivals_are_poisson_and_the_same_under_any_control():
    def counts(action):
        road = signal(10 / 3, seconds=10_000, arrivals="random", interval=10)
        return np.diff([(road.step(action), road.metrics()["vehicles"])[1] for _ in range(1000)])

    arrivals = counts(GREEN)
    assert [arrivals.mean(), arrivals.var()] == approx([3, 3], rel=0.12)
    assert arrivals.tolist() == counts(RED).tolist()


def random_town(seed):
    """A `random_network` with random walks for trips, and every kind of lane, link and vehicle."""
    random, scenario = np.random.default_rng(seed), random_network(seed)
    roads = {name: scenario.road(name) for name in scenario.roads}
    lanes = [(name, use) for name, road in roads.items() for use in road.lane_use or [[]]]
    ways = [(n, target) for n, (_, use) in enumerate(lanes) for target in use]

    def some(count):
        return random.integers(count, size=random.integers(3)).tolist()

    def walk():
        route = [str(random.choice(list(roads)))]
        while roads[route[-1]].turns and random.random() < 0.9:
            route.append(str(random.choice(list(roads[route[-1]].turns))))
        return route

    links = [
        {"lane": n, "onto": [m for m, (name, _) in enumerate(lanes) if name == target]}
        | {"length": 15, "speed": 8, "waits_at": random.choice([0, 6]), "approach": 5}
        | {"yields": some(len(ways)), "crosses": some(len(ways))}
        for n, target in ways
    ]
    detail = {
        "lanes": [
            {"road": name, "length": roads[name].length, "speed": 12, "overtakes": n % 2 == 0}
            for n, (name, _) in enumerate(lanes)
        ],
        "links": links,
        "vehicles": [{}, {"spacing": 2, "top_speed": 5}, {"spacing": 15, "acceleration": 1}],
        "vehicle": random.integers(3, size=20).tolist(),
        "stops": [{"trip": n, "place": 0, "seconds": 30, "parks": n > 0} for n in range(2)],
    }
    trips = {"routes": [walk() for _ in range(20)], "route": range(20), "count": [40] * 20}
    trips |= {"depart": random.uniform(0, 50, 20), "every": random.uniform(3, 30, 20)}
    values = scenario.model_dump(by_alias=True) | {"period": 600, "trips": trips, "detail": detail}
    values["roads"] = {name: road | {"demand": []} for name, road in values["roads"].items()}
    return Scenario(**values)


@given(seed=st.integers(0, 2**32), arrivals=st.sampled_from(["random", "steady", "recorded"]))
def test_random_towns_conserve_vehicles_and_their_time(seed, arrivals):
    sim = Traffic(scenario=random_town(seed), view="phases", arrivals=arrivals, interval=10)
    roads, random, counts = Drive(sim, seed), np.random.default_rng(seed), [0]
    while roads.step(random.integers(4, size=sim.spaces.agents)) == k.RUNNING:
        network, result = in_cells(roads.state), roads.metrics()
        counts.append(network.cells.sum() + network.chains["backlog"].sum())
        assert counts[-1] + result["arrivals"] == result["vehicles"]
    seconds = result["travel_time"] * result["vehicles"]
    assert seconds == approx(10 * np.trapezoid(counts), rel=0.05)
    assert 0 < result["delay"] < result["travel_time"]


@pytest.mark.parametrize(
    ("detail", "fault"),
    [
        ({"vehicle": [1]}, "there is no vehicle 1"),
        ({"start": [0, 0]}, "a value for all 1 trips"),
        ({"links": []}, "no lane leads from 'aJ' to 'Jb'"),
        ({"stops": [{"trip": 0, "place": 2, "seconds": 1}]}, "beyond the end of its route"),
    ],
)
def test_detail_that_does_not_fit_is_refused(detail, fault):
    with pytest.raises(ValueError, match=fault):
        signal(2, detail=detail)


def test_only_a_scenario_with_detail_has_whole_vehicles():
    with pytest.raises(ValueError, match="its model is cells"):
        fastcritic.Intersection(model="vehicles")
