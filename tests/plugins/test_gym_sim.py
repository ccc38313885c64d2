import gc
import json
import random
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from numpy.testing import assert_array_equal

import fastcritic
from fastcritic.cli import main
from fastcritic.kernels.core.hosted import global_generators
from fastcritic.registry import task_defaults


class Corridor(gymnasium.Env):
    """Walk to the middle. Observations have an odd shape and scale, and choices start at -1."""

    observation_space = Box(-np.inf, np.inf, (2, 1), np.float64)
    action_space = Discrete(3, start=-1)
    open: ClassVar[set[int]] = set()

    def __init__(self, fails_after=None, mirrored=False):
        self.fails_after, self.sign, self.steps = fails_after, -1 if mirrored else 1, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.open.add(id(self))
        self.place = self.np_random.uniform(-5, 5)
        return self.seen(), {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        if self.steps == self.fails_after:
            raise RuntimeError("the plant broke")
        self.place = np.clip(self.place + 0.5 * self.sign * np.sum(action), -5, 5)
        return self.seen(), -100 * abs(self.place), False, False, {}

    def seen(self):
        return np.array([[5e4 + 1e3 * self.place], [7.0]])

    def close(self):
        self.open.discard(id(self))


class Throttled(Corridor):
    action_space = Box(-0.7, 0.7, (1, 2), np.float64)


gymnasium.register("tests/Corridor-v0", Corridor, max_episode_steps=20)
CORRIDOR, LEFT, RIGHT = "gym:tests/Corridor-v0", [[4.7e4], [7]], [[5.3e4], [7]]


def test_it_learns_unbounded_inputs_and_answers_in_the_environments_encoding(capsys):
    main(f"train {CORRIDOR} --learner fuzzy --episodes 200 --set sim.mirrored=True --json".split())
    run = fastcritic.load(json.loads(capsys.readouterr().out)["out"])
    assert run.plan.sim.options == {"mirrored": True}
    assert (run.policy()(LEFT), run.policy()(RIGHT)) == (-1, 1)
    assert run.final["return"][0] > -1500
    assert "THEN action -1" in str(fastcritic.rules(run))


def test_it_learns_boxes_of_actions_from_an_object_without_a_time_limit():
    assert fastcritic.from_gymnasium(Throttled()).max_steps == 1000
    run = fastcritic.train(Throttled(), steps=20_000, settings={"sim.max_steps": 20})
    assert run.episodes["steps"].max() == 20
    left, right = run.policy()(LEFT), run.policy()(RIGHT)
    assert left in Throttled.action_space
    assert left.sum() > 0.5 > -0.5 > right.sum()


def test_threads_and_checkpoints_change_nothing():
    whole = fastcritic.train(CORRIDOR, episodes=30, seeds=2, threads=2)
    half = fastcritic.train(CORRIDOR, episodes=10, seed=1, threads=1)
    resumed = fastcritic.resume(half, episodes=30)
    assert_array_equal(resumed.episodes["return"][0], whole.episodes["return"][1])


def test_a_policy_keeps_the_ranges_that_it_learned_with():
    run = fastcritic.train(
        CORRIDOR, episodes=50, settings={"sim.low": "3e4,0", "sim.high": "9e4,9"}
    )
    assert run.plan.sim.spaces.low == (3e4, 0)
    assert fastcritic.evaluate(CORRIDOR, run).runs[0]["eval_return"] == run.final["return"][0]


def test_a_run_of_our_counterpart_is_scored_in_gymnasium_itself(trained):
    report = fastcritic.evaluate("gym:MountainCar-v0", trained, episodes=10)
    assert all(-110 < entry["eval_return"] < -85 for entry in report.runs)


def test_an_environments_error_comes_through_and_environments_are_closed():
    with pytest.raises(RuntimeError, match="the plant broke"):
        fastcritic.train(CORRIDOR, settings={"sim.fails_after": 2500})
    gc.collect()
    assert not Corridor.open


def test_a_run_file_does_not_import_the_environments_module():
    Path("mine.py").write_text(
        "import gymnasium; print('imported')\n"
        "gymnasium.register('Mine-v0', gymnasium.spec('MountainCar-v0').entry_point)"
    )

    def printed(line):
        words = [sys.executable, "-m", "fastcritic", *line.split()]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout

    assert "imported" in printed(
        "train gym:mine:Mine-v0 --learner fuzzy --episodes 1 --set sim.max_steps=9 --out r.h5"
    )
    assert "imported" not in printed("rules r.h5")


def with_spaces(**spaces):
    return type("Odd", (Corridor,), spaces)


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        ("Nothing-v0", {}, "doesn't exist.*--import"),
        ("Hopper-v2", {}, "gym:Hopper-v2: "),
        ("MountainCar-v0", {"colour": 1}, "colour"),
        ("MountainCar-v0", {"low": [0]}, "low has 1 entries, not 2"),
        (with_spaces(action_space=MultiDiscrete([9] * 9)), {}, "the limit is 4,096"),
        (with_spaces(action_space=Box(0, 3, (), int)), {}, "or a Box of floats"),
        (with_spaces(observation_space=Box(0, 1, (3,))), {}, "has 2 numbers, not 3"),
        (dict, {}, "not a simulator or a Gymnasium environment"),
    ],
)
def test_what_does_not_fit_is_explained(source, settings, cause):
    with pytest.raises(ValueError, match=cause):
        fastcritic.from_gymnasium(source, **settings)


def test_max_steps_can_raise_the_environments_own_limit():
    longer = fastcritic.from_gymnasium("tests/Corridor-v0", max_steps=35)
    run = fastcritic.train(longer, episodes=2, final_episodes=1, settings={"sim.mirrored": True})
    assert run.episodes["steps"].tolist() == [[35, 35]]


def test_an_environment_from_make_has_a_counterpart_unless_wrapped_and_keeps_its_changes(trained):
    env = gymnasium.make("MountainCar-v0")
    assert fastcritic.evaluate(env, trained, episodes=1).runs[0]["eval_return"] > -130
    env.unwrapped.force = 0
    assert fastcritic.evaluate(env, trained, episodes=1).runs[0]["eval_return"] == -200
    assert fastcritic.from_gymnasium(gymnasium.wrappers.ClipReward(env, 0, 1)).counterpart is None


@pytest.mark.parametrize("limit", [5, 35])
def test_max_steps_replaces_the_limit_of_an_object_however_it_is_wrapped(limit):
    env = gymnasium.wrappers.ClipReward(gymnasium.make("tests/Corridor-v0"), -1, 0)
    run = fastcritic.train(env, episodes=2, final_episodes=1, settings={"sim.max_steps": limit})
    assert run.episodes["steps"].tolist() == [[limit, limit]]
    assert run.episodes["return"].min() >= -limit


def test_an_objects_long_limit_is_kept():
    sim = fastcritic.from_gymnasium(gymnasium.wrappers.TimeLimit(Corridor(), 2100))
    assert fastcritic.train(sim, episodes=1, final_episodes=1).episodes["steps"].item() == 2100


@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize("as_object", [False, True])
def test_a_counterparts_defaults_apply_only_while_the_task_is_its_own(changed, as_object):
    ours, options = fastcritic.CartPole(), {"sutton_barto_reward": changed}
    source = gymnasium.make("CartPole-v1", **options) if as_object else "CartPole-v1"
    sim = fastcritic.from_gymnasium(source, **({} if as_object else options))
    assert (task_defaults(sim, "fuzzy") != task_defaults(ours, "fuzzy")) == changed
    assert sim.spaces == ours.spaces


class Draughty(Corridor):
    """Draws from the global generators, even when it is made."""

    def __init__(self):
        super().__init__()
        self.draught = np.random.uniform(0, 0.1)  # noqa: NPY002

    def step(self, action):
        self.place += self.draught * (np.random.normal() + random.random())  # noqa: NPY002
        return super().step(action)


def test_an_environment_that_draws_from_np_random_repeats_and_leaves_the_programs_draws(caplog):
    sim, before = fastcritic.from_gymnasium(Draughty, max_steps=40), repr(global_generators())
    whole = fastcritic.train(sim, episodes=60, seeds=2, threads=2, final_episodes=2)
    assert repr(global_generators()) == before
    random.seed(np.random.rand())  # noqa: NPY002
    half = fastcritic.train(sim, episodes=10, seed=1, threads=1, final_episodes=2)
    resumed = fastcritic.resume(half, episodes=60)
    assert_array_equal(resumed.episodes["return"][0], whole.episodes["return"][1])
    assert "seed" not in caplog.text


def test_an_environment_that_ignores_its_seed_gets_a_warning(caplog):
    class Wayward(Corridor):
        def reset(self, *, seed=None, options=None):
            return super().reset()

    fastcritic.from_gymnasium(Wayward)
    assert "does not follow its seed" in caplog.text
