"""Which learner a task gets when none is named."""

from typing import ClassVar

import pytest

import fastcritic
from fastcritic.registry import default_learner, make_sim
from fastcritic.studies.arms import expand

LAKE = "gym:FrozenLake-v1"


@pytest.mark.parametrize(
    ("sim", "settings", "preset", "learner"),
    [
        (LAKE, ["gamma"], None, "ppo"),
        (LAKE, [], "frugal", "ppo"),
        (LAKE, ["gamma", "rules"], None, "fuzzy"),
        (LAKE, [], "paper", "fuzzy"),
        ("intersection", ["max_rules"], "paper", "hladp"),
    ],
)
def test_what_only_fuzzy_has_chooses_it_over_ppo(sim, settings, preset, learner):
    assert default_learner(make_sim(sim, {}), settings, preset) == learner


def test_a_run_too_short_for_ppo_gets_fuzzy():
    lake = make_sim(LAKE, {})
    assert [default_learner(lake, [], episodes=n) for n in (500, 50_000)] == ["fuzzy", "ppo"]


def test_train_and_studies_choose_alike():
    untuned = fastcritic.from_gymnasium("MountainCar-v0", goal_velocity=0.001)
    advice = {"rules": "IF velocity is high THEN push right"}
    run = fastcritic.train(untuned, settings=advice, episodes=1, final_episodes=1)
    arms = expand(fastcritic.Study(sims=[LAKE], grid={"MAX_RULES": [16, 32]}))
    assert [run.plan.learner.name, *(arm.method for arm in arms)] == ["fuzzy"] * 3


def test_a_class_with_defaults_for_fuzzy_alone_gets_it_unless_it_says_otherwise():
    class Tuned(fastcritic.Simulator):
        learner_defaults: ClassVar = {"fuzzy": {"gamma": 0.9}}

    class Both(fastcritic.Simulator):
        learner_defaults: ClassVar = {"fuzzy": {}, "ppo": {}}

    class Decided(Tuned):
        default_learner = "ppo"

    assert [kind.default_learner for kind in (Tuned, Both, Decided)] == ["fuzzy", "ppo", "ppo"]
