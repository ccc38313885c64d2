"""Scoring functions and random actions, and what a run's report sets beside its policies."""

import json
from pathlib import Path

import numpy as np
import pytest

import fastcritic
from fastcritic.cli import main
from fastcritic.core.plan import make_plan
from fastcritic.learners import MaxPressure, Webster
from fastcritic.registry import fit_sim
from fastcritic.runs.training import run_plan

SHORT_JUNCTION = {"sim.duration": 600}


def test_a_function_meets_the_same_episodes_as_a_run(trained):
    report = fastcritic.evaluate("mountain-car", trained.policy(11), seed=11)
    assert report.runs[0]["eval_return"] == trained.final["return"][1]


def test_a_function_is_named_on_the_command_line_and_a_class_starts_afresh(capsys):
    Path("pumps.py").write_text(
        "def pump(seen): return 2 if seen[1] >= 0 else 0\n"
        "class Tiring:\n"
        "    steps = 0\n"
        "    def __call__(self, seen):\n"
        "        self.steps += 1\n"
        "        return pump(seen) if self.steps < 200 else 1\n"
    )
    reports = []
    for name in "pumps.py:pump", "pumps:Tiring", "random":
        main(["evaluate", "mountain-car", f"--controller={name}", "--episodes=5", "--json"])
        reports.append(json.loads(capsys.readouterr().out))
    assert [report["learner"] for report in reports] == ["pump", "Tiring", "random"]
    pump, tiring, random = (report["runs"][0]["eval_return"] for report in reports)
    assert random == -200 < -130 < pump == tiring


def test_a_function_gets_gymnasiums_observations_and_masks():
    seen = []

    def first_allowed(observation, allowed):
        seen.append((type(observation), allowed.all()))
        return np.argmax(allowed)

    assert fastcritic.evaluate("gym:FrozenLake-v1", first_allowed, episodes=1).steps == len(seen)
    assert set(seen) == {(int, True)}


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda seen: 3, "returns 3, not a choice from 0 to 2"),
        (lambda seen: 0.5, "not a choice"),
        (lambda seen: [0, 1], "not an action of size 1"),
        (lambda seen: None, "not a finite number"),
        (lambda: 0, "should take one observation"),
    ],
)
def test_a_function_that_gives_no_action_is_refused(function, cause):
    with pytest.raises(ValueError, match=cause):
        fastcritic.evaluate("mountain-car", function)


def test_a_run_that_did_no_better_than_random_says_so(trained):
    idle = fastcritic.train("mountain-car", episodes=5, settings={"actor_rate": 0})
    assert "The policy did no better than random actions (return -200.00)." in str(idle)
    assert [entry["beats_random"] for entry in idle.report().runs] == [False]
    assert [entry["beats_random"] for entry in trained.report().runs] == [True] * 3
    assert not trained.report().notes


def test_a_road_networks_own_plan_is_scored_on_the_same_episodes():
    both = {"seed": 3, "seeds": 2, "settings": SHORT_JUNCTION}
    run = fastcritic.train("intersection", episodes=2, final_episodes=2, **both)
    plan = fastcritic.evaluate("intersection", controller="plan", episodes=2, **both)
    delays = [entry["delay"] for entry in plan.runs]
    assert [entry["baseline_score"] for entry in run.report().runs] == delays
    assert f"own plan has a mean delay of {np.mean(delays):.2f}" in str(run)
    assert all(" in our own model: " in str(report) for report in (run, plan))


@pytest.mark.parametrize("controller", [MaxPressure(), Webster()])
def test_a_controller_can_be_kept_as_a_run(controller):
    sim = fit_sim(fastcritic.Intersection(duration=600), controller)
    logged = {"record": "none", "eval_every": 0, "final_episodes": 2}
    run = run_plan(make_plan(sim, controller, episodes=1, seed=0, seeds=1, **logged), "r.h5")
    main(["show", "r.h5"])
    (entry,) = fastcritic.evaluate("intersection", "r.h5", episodes=2).runs
    assert entry["delay"] == run.final["delay"][0] > 0
