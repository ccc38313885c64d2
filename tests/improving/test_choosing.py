"""The search and the verdict, on made-up episodes of an arterial with signals A to D."""

from pathlib import Path

import pytest
from pytest import approx

from fastcritic import Arterial
from fastcritic.improving.choosing import Record, Search, fault
from fastcritic.improving.corridor import busiest_corridor, close_neighbours
from fastcritic.improving.findings import Improvement, gain
from fastcritic.improving.methods import Method, own_plan
from fastcritic.improving.observations import Observation, Service
from fastcritic.improving.report.tables import level_of_service
from fastcritic.learners import Actuated, GeneticPlan
from fastcritic.traffic.tuning import pairing

SIM = Arterial(columns=4)
A, B, C, D = SIGNALS = list(SIM.layout.signals)
APART = {name: set() for name in SIGNALS}


def method(name="actuated"):
    return Method(name, "responsive", *pairing(SIM, Actuated(), {}))


def episode(delays, stuck=(), breaches=()):
    """Each of 100 vehicles loses so many seconds at each signal."""
    signals = {name: Service(100, 100 * delays.get(name, 10), 0, 0, 0) for name in SIGNALS}
    scores = {"delay": sum(own.mean_delay for own in signals.values()), "vehicles": 100}
    return Observation(scores | {"longest_wait": 90}, [*breaches], dict(stuck), signals, [])


class Judge:
    def __init__(self, rule):
        self.rule = rule

    def observe(self, requests):
        return [self.rule(own.method.name, own.method.controlled, own.seed) for own in requests]


def searched(rule, names=("actuated",), neighbours=APART):
    search = Search(Judge(rule), Record(own_plan(SIM), {0: episode({})}), neighbours, 0)
    search.add([method(name) for name in names])
    search.run(2, lambda: True)
    return search.ranked()


def test_a_signal_that_loses_stays_on_its_programme():
    best = searched(lambda name, own, seed: episode({n: 14 if n == C else 5 for n in own}))[0]
    assert (best.method.controlled, best.delay) == ([A, B, D], 25)


def test_close_signals_that_lock_up_on_one_seed_both_stay_on_their_programmes():
    def rule(name, own, seed):
        if seed == 3 and (A in own or B in own):
            return episode({A: 90, B: 60, C: 30}, stuck={A: 12, C: 3})
        return episode(dict.fromkeys(own, 5))

    best = searched(rule, neighbours=APART | {A: {B}, B: {A}})[0]
    assert best.method.controlled == [C, D]


def test_a_breach_rules_out_even_the_quickest_method():
    def rule(name, own, seed):
        quick = name == "rash"
        return episode(dict.fromkeys(own, 2 if quick else 8), breaches=["amber"] * quick)

    assert [record.method.name for record in searched(rule, ["rash", "safe"])] == ["safe"]


def test_the_plans_lock_up_excuses_only_one_at_the_same_signal():
    plan = [episode({}, stuck={A: 40})]
    assert fault(episode({}, stuck={A: 45}), plan) is None
    assert fault(episode({}, stuck={B: 5}), plan) == "it locked up"


@pytest.mark.parametrize(
    ("delays", "stuck", "words"),
    [
        ([4, 5, 5, 6], {}, "beats the plan"),
        ([2, 14, 3, 13], {}, "its gain was not clear"),
        ([4, 5, 5, 6], {A: 1}, "it locked up"),
    ],
)
def test_only_a_clear_gain_without_a_fault_replaces_the_plan(delays, stuck, words):
    plan = Record(own_plan(SIM), dict.fromkeys(range(4), episode({})))
    rival = Record(method(), {n: episode({A: delay}, stuck) for n, delay in enumerate(delays)})
    found = Improvement(
        Path(), True, plan, rival, [], [plan], {}, None, busiest_corridor(SIM), {}, 0
    )
    assert gain(rival, plan).value == approx((10 - sum(delays) / 4) / 40)
    assert words in found.verdict
    assert found.chosen is (rival.method if words == "beats the plan" else plan.method)


def test_a_retimed_plan_keeps_each_signals_own_greens_when_others_are_left():
    greens = [[10 + n, 10, 20, 10] for n in range(4)]
    plan = GeneticPlan(greens=greens, offsets=[0, 5, 10, 15])
    left = Method("ga", "fixed", *pairing(SIM, plan, {})).leaving([B]).learner
    assert ([row[0] for row in left.greens], left.offsets) == ([10, 12, 13], (0, 10, 15))


def test_the_corridor_is_the_main_road_and_only_short_roads_make_neighbours():
    ends = [SIM.scenario.road(name).end for name in busiest_corridor(SIM).roads]
    assert ends[:-1] in (SIGNALS, SIGNALS[::-1])
    assert close_neighbours(SIM) == APART
    assert close_neighbours(Arterial(columns=4, spacing=40))[B] == {A, C}


def test_levels_of_service_end_at_the_manuals_limits():
    assert "".join(map(level_of_service, [0, 10, 10.1, 35, 55, 80, 80.1])) == "AABCDEF"
