import runpy
from pathlib import Path

import pytest

import fastcritic

ROOT = Path(__file__).parents[2]


def example(name):
    return runpy.run_path(f"{ROOT}/examples/{name}.py", run_name="__main__")


def test_a_loop_of_ones_own_fits_a_sine():
    assert example("own_loop")["error"] < 0.02


def test_sarsa_learns_mountain_car():
    run = fastcritic.train("mountain-car", f"{ROOT}/examples/own_learner.py:Sarsa", seeds=3)
    assert run.final["return"].min() > -120


def test_the_pole_stays_up_in_any_units():
    assert example("gym_training")["run"].final["return"][0] > 150


def test_a_reward_of_ones_own_still_controls_the_junction():
    plan = fastcritic.evaluate("intersection", controller="plan").runs[0]["delay"]
    run = fastcritic.train(f"{ROOT}/examples/own_traffic.py:CalmIntersection", episodes=100)
    assert run.final["delay"][0] < plan


def test_an_embedded_learner_holds_the_level():
    assert max(example("embedded_learner")["misses"][-100:]) < 0.1


def test_a_live_agent_heats_the_room():
    assert example("live_plant")["room"].temperature == pytest.approx(20, abs=0.5)


def test_the_environments_look_ahead_and_drive():
    results = example("environments")
    assert results["returns"][0] == results["returns"][2] != results["returns"][1]
    assert results["arrivals"] >= 1024


def test_advice_becomes_pictures_and_code():
    run = example("readable_policy")["run"]
    assert {"car.gif", "car-policy.png", "car_policy.h"} < {path.name for path in Path().iterdir()}
    assert runpy.run_path("car_policy.py")["act"]([-0.5, 0.02]) == run.policy()([-0.5, 0.02])


def test_learning_beats_the_arterials_own_plan():
    scenario = ROOT / "examples/arterial.toml"
    planned = fastcritic.evaluate(scenario, controller="plan").runs[0]["delay"]
    assert fastcritic.train(scenario).final["delay"][0] < planned
