"""The cases with known answers use 10 m/s, 0.15 vehicles/m and 0.5 vehicles/s on a 300 m lane."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from networks import GREEN, RED, Stepper, one_lane, random_network, textbook
from pytest import approx

import fastcritic
from fastcritic import Traffic, kernels as k
from fastcritic.kernels.traffic.ctm import MOVEMENT

WAVE = 0.5 / (0.15 - 0.5 / 10)


def under_plan(sim):
    return fastcritic.evaluate(sim, controller="plan", episodes=1).runs[0]


def test_free_flow_takes_30_seconds():
    road = Stepper(one_lane(0.2))
    road.step(GREEN, 30)
    assert road.departed("in") == approx(0)
    road.step(GREEN)
    assert road.departed("in") == approx(0.2)
    assert road.totals["road_delay"] == approx(0, abs=1e-4)


@pytest.mark.parametrize(("rate", "delay"), [(0.1, 9.375), (0.2, 12.5), (0.25, 15)])
def test_a_signal_gives_websters_uniform_delay(rate, delay):
    result = under_plan(one_lane(rate, seconds=120_000, junction={"plan": [30, 30]}))
    assert result["delay"] == approx(delay, rel=2e-3)
    assert result["travel_time"] == approx(31 + delay, rel=2e-3)
    assert result["ajwt"] == approx(delay, rel=2e-3)
    assert result["awql"] == approx(rate * delay, rel=2e-3)
    assert result["longest_wait"] == approx(30, abs=7.5)


def test_a_queues_tail_moves_back_at_the_shock_speed_and_fills_the_lane():
    road = Stepper(one_lane(0.2))
    road.step(GREEN, 60)
    assert road.cells("in") == approx([0.2] * 30)

    def tail():
        return -10 * np.interp(-(1.5 + 0.2) / 2, -road.cells("in"), np.arange(30) + 0.5)

    road.step(RED, 52)
    start = tail()
    road.step(RED, 104)
    assert (tail() - start) / 104 == approx(-1.538, abs=0.005)
    road.step(RED, 189 - 156)
    assert road.of("in", "backlog") == 0
    road.step(RED, 61)
    # The backlog has grown as if since the lane filled.
    assert 250 - road.of("in", "backlog") / 0.2 == approx(195, abs=0.01)


def test_fifteen_jammed_vehicles_leave_in_30_seconds():
    road = Stepper(one_lane(0))
    road.network.cells[road.cell_indices("in")[:10]] = 1.5
    road.step(GREEN, 29)
    assert road.departed("in") == approx(14.5, abs=1e-3)
    road.step(GREEN)
    assert road.departed("in") == approx(15, abs=1e-3)


def test_beyond_capacity_fifteen_leave_a_cycle_and_three_stay():
    road, counts = Stepper(one_lane(0.3)), []
    for _ in range(40):
        road.step(GREEN, 30)
        road.step(RED, 30)
        counts.append((road.departed("in"), road.of("in", "backlog")))
    assert np.subtract(counts[-1], counts[-2]) == approx([15, 3], abs=1e-3)


def merge(first, second, supply, **junction):
    roads = {
        "a": {"to": "J", "demand": first * 3600, "turns": {"out": 1}},
        "b": {"to": "J", "demand": second * 3600, "turns": {"out": 1}},
        "out": {"from": "J", "capacity": supply * 3600},
    }
    road = Stepper(textbook(roads, [["a", "b"]], junction=junction))
    road.step(GREEN, 600)
    return road.network.wakes[:2]


def test_a_merge_shares_supply_by_capacity():
    assert merge(0.5, 0.5, 0.6) == approx([0.3, 0.3], abs=1e-5)
    assert merge(0.1, 0.5, 0.5) == approx([0.1, 0.4], abs=1e-5)


def test_a_yielding_turn_loses_capacity_to_the_opposing_flow():
    assert merge(0.5, 0.1, 1.0, give_way={"a": ["b"]}) == approx([0.5 * (1 - 0.1 / 0.4), 0.1], 1e-4)


@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 1)), min_size=1, max_size=8),
    st.floats(0, 1),
)
def test_rationing_is_water_filling(feeders, scarcity):
    movements = np.zeros(len(feeders), MOVEMENT)
    movements["flow"], movements["priority"] = wanted, priority = np.array(feeders).T
    supply, low, high = scarcity * wanted.sum(), 0, 100
    for _ in range(60):
        level = (low + high) / 2
        low, high = (
            (level, high) if np.minimum(wanted, level * priority).sum() < supply else (low, level)
        )
    k.ration(movements, np.arange(len(feeders), dtype=np.uint32), supply)
    assert movements["flow"] == approx(np.minimum(wanted, level * priority), abs=1e-4)


def diverge(shares, phases, **narrow):
    roads = {
        "in": {"to": "J", "demand": 1800, "turns": dict(zip("ab", shares, strict=True))},
        "a": {"from": "J"},
        "b": {"from": "J", **narrow},
    }
    return Stepper(textbook(roads, phases))


def test_a_diverge_is_first_in_first_out():
    road = diverge([0.6, 0.4], [["in"]], capacity=360)
    road.step(GREEN, 300)
    assert road.network.wakes[:2] == approx([0.15, 0.10], abs=1e-5)


def test_a_red_turn_blocks_a_shared_lane_once_a_whole_vehicle_waits():
    road = diverge([0.98, 0.02], [["in > a"], ["in > b"]])
    road.step(GREEN, 600)
    assert road.departed("in") == approx(49, abs=0.01)


def test_a_queue_spills_back_through_the_junction_behind():
    roads = {
        "far": {"to": "K", "demand": 720, "turns": {"in": 1}},
        "in": {"from": "K", "to": "J", "length": 100, "turns": {"out": 1}},
        "out": {"from": "J"},
    }
    scenario = one_lane(0).scenario.model_dump(exclude={"roads", "junctions"})
    junctions = {"J": {"phases": [["in"], []]}, "K": {}}
    scenario = fastcritic.Scenario(**scenario, roads=roads, junctions=junctions)
    road = Stepper(Traffic(scenario=scenario, view="phases", arrivals="steady"))
    road.step(RED, 200)
    assert [road.cells("in").sum(), road.cells("far").sum()] == approx([15, 45], abs=1e-3)
    assert road.of("far", "backlog") == approx(200 - 60, abs=1e-2)


def test_cells_match_a_plain_implementation():
    road, cells, backlog = Stepper(one_lane(0.35)), np.zeros(30), 0.0
    for phase in np.random.default_rng(0).integers(2, size=60).repeat(10):
        sending, receiving = np.minimum(cells, 0.5), np.minimum(0.5, WAVE / 10 * (1.5 - cells))
        backlog += 0.35
        flows = np.minimum([*sending, backlog], [0.5 * (phase == GREEN), *receiving])
        cells, backlog = cells + np.diff(flows), backlog - flows[-1]
        road.step(phase)
        assert road.cells("in") == approx(cells, abs=1e-4)
    assert road.of("in", "backlog") == approx(backlog, abs=1e-2)
    assert backlog > 1


@given(seed=st.integers(0, 2**32), arrivals=st.sampled_from(["random", "steady"]))
def test_random_networks_conserve_vehicles(seed, arrivals):
    sim = Traffic(scenario=random_network(seed), view="phases", arrivals=arrivals)
    roads, random = Stepper(sim, seed), np.random.default_rng(seed)
    cells, chains, totals = roads.network.cells, roads.network.chains, roads.totals
    while roads.step(random.integers(4, size=sim.spaces.agents)) == k.RUNNING:
        inside = sum(array.sum(dtype=float) for array in (cells, chains["held"], chains["backlog"]))
        assert inside + totals["arrived"] == approx(totals["demanded"], rel=1e-5, abs=1e-4)
        assert cells.min() > -1e-5
    assert 0 < totals["arrived"] < totals["demanded"]


def test_a_day_of_gridlock_loses_no_vehicle():
    roads = Stepper(fastcritic.Intersection(duration=86_400, demand_scale=3, interval=20))
    assert roads.step(1, 4320) == k.TRUNCATED
    network, totals = roads.network, roads.totals
    places = network.cells, network.chains["held"], network.chains["backlog"]
    inside = sum(array.sum(dtype=float) for array in places)
    assert inside > 50_000
    assert inside + totals["arrived"] == approx(totals["demanded"], abs=0.1)


def test_random_arrivals_are_poisson_and_the_same_under_any_control():
    def counts(action):
        road = Stepper(one_lane(0.3, seconds=20_000, arrivals="random", interval=10))
        return np.diff([(road.step(action), road.totals["demanded"])[1] for _ in range(2000)])

    arrivals = counts(GREEN)
    assert [arrivals.mean(), arrivals.var()] == approx([3, 3], rel=0.08)
    assert arrivals.tolist() == counts(RED).tolist()


def test_metrics_count_the_trips_that_never_finish():
    result = under_plan(one_lane(0.2, seconds=1000, junction={"plan": [1, 2000]}))
    assert (result["vehicles"], result["arrivals"]) == approx((200, 0), abs=0.01)
    assert result["travel_time"] == approx(500, abs=1)
    assert result["delay"] > 490
    assert result["longest_wait"] == approx(1000 - 30, abs=5)
    assert result["outside_queue"] == approx(0.2 * 775**2 / 2 / 1000, rel=0.01)
