from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, strategies as st
from networks import GREEN, RED, Stepper, one_lane, random_network, textbook
from pytest import approx

import fastcritic
from fastcritic import Intersection, Traffic, kernels as k
from fastcritic.core.rollout import Rollout, seed_rngs
from fastcritic.kernels.traffic import views
from fastcritic.learners import (
    Actuated,
    AdvancedMaxPressure,
    GeneticPlan,
    LongestQueue,
    MaxPressure,
    Webster,
)
from fastcritic.traffic.genetic import evolve
from fastcritic.traffic.grid_search import search_grid

CONTROLS = {
    "random": lambda random, signals: random.integers(-1, 6, len(signals)),
    "stubborn": lambda random, signals: np.zeros(len(signals)),
    "keeping": lambda random, signals: signals["phase"],
    "flapping": lambda random, signals: signals["phase"] == 0,
    "broken": lambda random, signals: np.nan,
}


@pytest.mark.parametrize("control", CONTROLS)
@given(
    seed=st.integers(0, 2**32),
    interval=st.sampled_from([1, 5]),
    view=st.sampled_from(["phases", "relative"]),
)
def test_no_controller_breaks_the_timings(control, seed, interval, view):
    sim = Traffic(scenario=random_network(seed), view=view, interval=interval, duration=300)
    roads, junctions = Stepper(sim), sim.layout.signals.values()
    signals, movements = roads.state.signals, roads.network.movements
    random, changes = np.random.default_rng(seed), 0
    for now in range(0, 300, interval):
        before, was_red = signals.copy(), np.isinf(movements["opens_at"])
        allowed, action = roads.exchange.allowed.copy(), CONTROLS[control](random, signals)
        roads.step(action)
        for old, new, mask, junction in zip(before, signals, allowed, junctions, strict=True):
            changed = new["phase"] != old["phase"]
            assert mask[new["phase"] if view == "phases" else int(changed)]
            if changed:
                changes += 1
                assert now >= old["green_from"] + junction.min_green - 1e-4
                assert not old["cyclic"] or new["phase"] == (old["phase"] + 1) % old["phases"]
            own = slice(new["first_movement"], new["end_movement"])
            red_for = now + junction.clearance - movements["closed_at"][own][was_red[own]]
            assert (red_for <= new["max_red"] + 1e-3).all()
    assert changes or not np.isinf(movements["opens_at"]).any()


def test_a_change_costs_clearance_and_startup_but_not_for_a_turn_green_in_both():
    roads = {name: {"to": "J", "demand": 1800, "turns": {name * 2: 1}} for name in "abc"}
    roads |= {name * 2: {"from": "J"} for name in "abc"}
    road = Stepper(textbook(roads, [["a", "c"], ["b", "c"]], clearance=3, startup=1.5))
    road.step(0, 100)
    before = [road.departed(name) for name in "abc"]
    road.step(1, 20)
    passed = np.subtract([road.departed(name) for name in "abc"], before)
    assert passed == approx([0, 0.5 * (20 - 4.5), 0.5 * 20], abs=1e-3)


def test_detectors_count_queues_and_approaching_vehicles():
    road = Stepper(one_lane(0.2))

    def measures():
        values = road.exchange.observation[0, views.FIRST_MEASURE :]
        return dict(zip(views.PHASE_MEASURES, values, strict=False))

    road.step(GREEN, 100)
    assert measures() == approx(
        {"queue": 0, "longest": 0, "pressure": 0, "near": 1, "moving": 1}, abs=1e-4
    )
    road.step(RED, 400)
    jammed = {"queue": 45, "longest": 45, "pressure": 45, "near": 7.5, "moving": 0}
    assert measures() == approx(jammed, abs=1e-3)
    # The reward is the delay over 100 s for each vehicle that arrives in 5 s.
    assert road.exchange.reward[0] == approx(
        -(45 + road.of("in", "backlog")) / (0.2 * 5 * 100), rel=1e-4
    )


@pytest.mark.parametrize(
    ("controller", "green_time", "phase"),
    [
        (LongestQueue(), 12, 1),
        (LongestQueue(hold=15), 12, 0),
        (MaxPressure(), 12, 2),
        (MaxPressure(weight=4), 12, 0),
        (AdvancedMaxPressure(weight=2), 12, 2),
        (AdvancedMaxPressure(weight=5), 12, 0),
        (Actuated(threshold=2), 12, 0),
        (Actuated(threshold=4), 12, 3),
        (Actuated(threshold=2, max_green=30), 30, 3),
    ],
)
def test_each_rule_picks_its_phase(controller, green_time, phase):
    spaces = Intersection(view="phases").spaces
    exchange = k.new_exchange(spaces)
    # Queue, longest, pressure, near and moving.
    measures = [[1, 1, 1, 3, 2], [9, 9, 2, 0, 0], [8, 4, 8, 0, 0], [12, 6, 5, 0, 0]]
    exchange.observation[0] = [0, 0, green_time, *np.ravel(measures)]
    k.act(controller.build(spaces), exchange, k.seed_rng(0), False)
    assert exchange.action[0, 0] == phase


def test_websters_plan_follows_his_formula():
    loads = np.array([780 * 0.75, 780 * 0.25, 600 * 0.75, 600 * 0.25]) / 1800 * 0.9
    cycle = (1.5 * 16 + 5) / (1 - loads.sum())
    timings = Intersection(view="clock", demand_scale=0.9).signalling.timings
    assert Webster().green_times(timings)[0] == approx(loads / loads.sum() * (cycle - 16) + 2, 1e-5)


@pytest.mark.parametrize("order", ["free", "cyclic"])
def test_a_plan_too_long_for_max_red_shrinks_and_keeps_its_order(order):
    sim = Intersection(view="clock", interval=1, order=order, duration=900)
    watched = Rollout(sim, GeneticPlan(greens="[[60, 20, 45, 20]]")).watch(seed_rngs(0, 0))
    shown = [
        (phase, len(list(run))) for phase, run in groupby(s.signals["phase"][0] for s in watched)
    ]
    assert shown[4:20] == [(0, 55), (1, 20), (2, 42), (3, 20)] * 4


def test_the_least_green_outlasts_the_startup_loss():
    settings = {"green": 1, "sim.startup": 5}
    report = fastcritic.evaluate(
        "intersection", controller="fixed-time", settings=settings, episodes=1
    )
    assert report.runs[0]["arrivals"] > 500


def test_returns_and_waits_do_not_depend_on_the_interval():
    def totals(interval):
        road = Stepper(one_lane(0.2, interval=interval))
        road.step(GREEN, 600 // interval)
        rewards = [(road.step(RED), road.exchange.reward[0])[1] for _ in range(600 // interval)]
        return sum(rewards), road.totals["longest_wait"]

    assert totals(600) == approx(totals(1), rel=1e-4)


def test_the_genetic_algorithm_finds_an_optimum_far_from_its_founder():
    target, bounds = np.array([3, 40, 17, 58, 25, 9]), (np.zeros(6), np.full(6, 60))
    cost, random = (lambda genomes: abs(genomes - target).sum(axis=1)), np.random.default_rng(0)
    assert evolve(cost, *bounds, np.full((1, 6), 30), 32, 60, random).tolist() == target.tolist()


def test_controllers_rank_as_engineers_expect_and_learners_keep_up():
    def score(name):
        settings = {"sim.interval": 5}  # The learners'.
        return fastcritic.evaluate("intersection", controller=name, settings=settings).runs[0]

    names = fastcritic.catalogue()["controllers"].keys() - {"sumo-actuated"}
    delay = {name: score(name)["delay"] for name in names}
    assert delay["actuated"] < delay["advanced-max-pressure"] < delay["max-pressure"]
    assert max(delay["max-pressure"], delay["longest-queue"], delay["ga"]) < delay["fixed-time"]
    assert delay["ga"] < 1.02 * min(delay["webster"], delay["plan"])
    assert fastcritic.train("intersection").final["delay"][0] < 1.02 * delay["actuated"]
    assert fastcritic.train("intersection", "fuzzy", episodes=150).final["delay"][0] < delay["ga"]


def test_tuning_leaves_given_settings_alone():
    settings = {"threshold": 0.7, "weight": 0, "sim.near": 6, "sim.interval": 5}
    report = fastcritic.evaluate(
        "intersection", controller="actuated", settings=settings, episodes=2
    )
    assert list(report.extra["tuned"]) == ["max_green", "next"]
    assert report.extra["simulated_seconds"] == 12_000


def test_tuning_tries_each_interval_that_the_timings_allow_and_both_rules_for_the_next_phase():
    def tuned(**settings):
        settings |= {"threshold": 1.5, "max_green": 120, "weight": 1, "sim.near": 3}
        sim = Intersection(duration=3000)
        return fastcritic.evaluate(sim, controller="actuated", settings=settings, episodes=2)

    best, slow = tuned(), tuned(next="queue", **{"sim.interval": 10})
    assert best.extra["tuned"]["sim.interval"] < 5
    assert best.runs[0]["delay"] < 0.9 * slow.runs[0]["delay"]
    assert tuned(next="claim").runs[0]["delay"] != tuned(next="queue").runs[0]["delay"]
    # Four phases of 12 s fit within this, but not if they are rounded up to 20 s.
    assert tuned(**{"sim.min_green": 10, "sim.max_red": 50}).extra["tuned"]["sim.interval"] < 10


def test_the_search_follows_a_diagonal_valley_within_its_budget():
    tried = []

    def cost(options):
        tried.extend(options)
        return [100 * abs(own["x"] - own["y"]) + abs(own["x"] - 7) for own in options]

    grid, start = {"x": range(10), "y": range(10)}, {"x": 2, "y": 2}
    assert search_grid(cost, grid, start, lambda option: 1, 100) == {"x": 7, "y": 7}
    tried.clear()
    search_grid(cost, grid, start, lambda option: 2, 50)
    assert len(tried) == 25


def test_a_plan_says_that_it_keeps_its_own_interval():
    report = fastcritic.evaluate(Intersection(interval=10), controller="plan", episodes=1)
    assert report.notes == ["a plan is timed to the second, so sim.interval is 1, not 10"]
    assert report.runs[0]["eval_steps"] == 6000


def test_a_policy_keeps_its_view_and_serves_other_networks():
    run = fastcritic.train("intersection", "fuzzy", episodes=10, settings={"sim.interval": 4})
    (again,) = fastcritic.evaluate("intersection", run).runs
    assert again["delay"] == run.final["delay"][0]
    city = Traffic(scenario=random_network(5))
    assert city.spaces.agents > 1
    assert fastcritic.evaluate(city, run, episodes=1).runs[0]["eval_steps"] == 600 / 4


@pytest.mark.parametrize("learner", ["fuzzy", "hladp"])
def test_a_network_of_signals_trains_and_its_run_stands_alone(learner):
    city = Traffic(scenario=random_network(5))
    run = fastcritic.load(fastcritic.train(city, learner, episodes=20).path)
    assert run.plan.sim.scenario == city.scenario
    steps = run.trajectory()
    assert steps["reward"].sum() == approx(run.episodes["return"][0, -1], rel=1e-5)
    assert run.policy()(steps["observation"][0]).shape == (city.spaces.agents,)
    assert fastcritic.evaluate(run.plan.sim, run).runs[0]["delay"] == run.final["delay"][0]
    assert fastcritic.plot(run).axes[0].get_ylabel() == "delay"
