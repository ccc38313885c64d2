import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_equal
from run_files import contents

import fastcritic
from fastcritic.runs.best import is_clearly_better

# The rates of centres and widths grow with age, until they wreck a policy that had learned.
WRECKING = {"shape_end": 100, "shape_half_life": 800, "fade_power": 16}
OPTIONS = {"settings": WRECKING, "record": "none", "eval_every": 100}


@pytest.fixture(scope="module")
def fallen(tmp_path_factory):
    out = tmp_path_factory.mktemp("fallen") / "run.h5"
    return fastcritic.train("mountain-car", episodes=1200, out=out, **OPTIONS)


def test_a_run_that_fell_off_hands_back_its_best_policy_and_says_so(fallen):
    (entry,) = json.loads(fallen.report().to_json())["runs"]
    assert entry["policy"] == "best"
    assert (
        entry["last_score"] == fallen.last.final["return"][0] < -150 < -110 < entry["eval_return"]
    )
    assert f"best policy, from episode {entry['best_after']:,}" in str(fallen)
    curve = fallen.evaluations["return"][0]
    assert curve[entry["best_after"] // 100 - 1] == curve.max()
    then = fastcritic.train("mountain-car", episodes=entry["best_after"], **OPTIONS).last
    assert_equal(fallen.state(), then.state())
    assert_equal((fallen.final, fallen.sizes), (then.final, then.sizes))


def test_commands_use_the_best_policy_and_the_last_stays_reachable(fallen):
    unevaluated = fastcritic.train("mountain-car", episodes=1200, **OPTIONS | {"eval_every": 0})
    assert_equal(fallen.last.state(), unevaluated.state())
    for run in fallen, fallen.last:
        (entry,) = fastcritic.evaluate("mountain-car", run).runs
        assert entry["eval_return"] == run.final["return"][0]
        assert_equal(run.policy().saved, run.state())
    exported = []
    for run in fallen, fallen.last:
        fastcritic.export(run, "policy.py", force=True)
        exported.append(Path("policy.py").read_text())
    assert exported[0] != exported[1]


@pytest.mark.parametrize("first", [100, 1100])
def test_resuming_goes_on_from_the_last_state_and_remembers_the_best(fallen, first):
    fastcritic.train("mountain-car", episodes=first, out="r.h5", **OPTIONS)
    assert_equal(contents(fastcritic.resume("r.h5", episodes=1200)), contents(fallen))


def test_a_seed_that_diverges_hands_back_what_it_had_before():
    settings = {"critic_end": 1000, "rate_half_life": 600, "fade_power": 16}
    run = fastcritic.train("mountain-car", episodes=1000, settings=settings)
    assert (run.status, run.usable_seeds, run.last.usable_seeds) == (["diverged"], [0], [])
    assert run.final["return"][0] > -110
    assert run.policy()([-0.5, 0]) in range(3)
    assert "Its last one diverged" in str(run)


def test_a_policy_that_holds_is_handed_back_as_it_is(trained):
    assert [entry["policy"] for entry in trained.report().runs] == ["last"] * 3
    assert_equal(trained.final, trained.last.final)


def test_a_lead_counts_if_it_is_beyond_chance_or_comes_from_disasters():
    random, steady = np.random.default_rng(0), np.full(50, -100.0)
    noisy = random.normal(-100, 20, (400, 2, 50))
    assert np.mean([is_clearly_better(*pair) for pair in noisy]) < 0.05
    assert np.mean([is_clearly_better(ours + 20, theirs) for ours, theirs in noisy]) > 0.95
    assert not is_clearly_better(steady + 0.5, steady)
    assert is_clearly_better(steady, np.append(steady[1:], -1e6))
