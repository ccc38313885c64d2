import copy
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_array_equal, assert_equal
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.utils import parallel_to_aec

from fastcritic.envs import SimEnv, SimVectorEnv, parallel_env, restore_state, save_state

ARTERIAL = Path(__file__).parents[2] / "examples/arterial.toml"
NAMES = [name for name in gymnasium.registry if name.startswith("fastcritic/")]
CAR, JUNCTION = "fastcritic/MountainCar-v0", "fastcritic/Intersection-v0"


@pytest.mark.filterwarnings(
    "error:.*WARN", "ignore:.*symmetric and normalized", "ignore:.*infinity"
)
@pytest.mark.parametrize("name", NAMES)
def test_gymnasiums_checks_pass(name):
    check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize("name", NAMES)
def test_the_picture_follows_the_state(name):
    env = gymnasium.make(name, render_mode="rgb_array")
    env.reset(seed=0)
    env.action_space.seed(0)
    env.step(action := env.action_space.sample())
    first = env.render()
    for _ in range(7):
        env.step(action)
    assert (first != env.render()).any()


@pytest.mark.parametrize("name", [CAR, JUNCTION])
def test_a_vector_draws_each_copy(name):
    single, many = (make(name, render_mode="rgb_array") for make in (gymnasium.make, two_of))
    single.reset(seed=4)
    many.reset(seed=3)
    single.step(1)
    many.step([0, 1])
    assert [(frame == single.render()).all() for frame in many.render()] == [False, True]


def two_of(name, **options):
    return gymnasium.make_vec(name, 2, **options)


def network():
    return parallel_env(ARTERIAL, duration=300)


def test_pettingzoos_checks_pass():
    parallel_api_test(network())
    parallel_seed_test(network)
    api_test(parallel_to_aec(network()))
    seed_test(lambda: parallel_to_aec(network()))


def test_a_parallel_junction_is_the_single_one():
    single, many = gymnasium.make(JUNCTION, duration=300), parallel_env(duration=300)
    (name,) = many.possible_agents
    assert_array_equal(single.reset(seed=3)[0], many.reset(seed=3)[0][name])
    for action in np.random.default_rng(0).integers(2, size=60):
        *results, info = (part[name] for part in many.step({name: action}))
        expected = single.step(action)
        assert_array_equal(info.pop("action_mask"), single.unwrapped.action_masks())
        assert_equal((*results, info), expected)
    assert info["delay"] > 0
    assert many.agents == []


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        (CAR, {"max_episode_steps": 115}),
        ("fastcritic/Pendulum-v1", {"max_episode_steps": 30}),
        (JUNCTION, {"duration": 200}),
        (JUNCTION, {"duration": 200, "max_episode_steps": 30}),
        (JUNCTION, {"duration": 200, "max_episode_steps": 50}),
    ],
)
def test_a_vector_is_gymnasiums_vector_of_single_ones(name, options, mode):
    ours = gymnasium.make_vec(name, 37, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(name, 37, "sync", {"autoreset_mode": mode}, **options)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    observations, ends = ours.reset(seed=5)[0], np.zeros((2, 37), int)
    assert_array_equal(observations, theirs.reset(seed=5)[0])
    ours.action_space.seed(0)
    for _ in range(250):
        actions = 2 * (observations[:, 1] > 0) if name == CAR else ours.action_space.sample()
        result = ours.step(actions)
        assert data_equivalence(result, theirs.step(actions))
        observations, ended, ends = result[0], result[2] | result[3], ends + result[2:4]
        if mode == AutoresetMode.DISABLED and ended.any():
            with pytest.raises(ResetNeeded):
                ours.step(actions)
            observations = ours.reset(options={"reset_mask": ended})[0]
            assert data_equivalence(observations, theirs.reset(options={"reset_mask": ended})[0])
    assert ends.any(axis=1).tolist() == [name == CAR, True]


def play(env, steps):
    """Return what a few steps give, across the ends of episodes."""
    results = []
    for n in range(steps):
        if hasattr(env, "agents"):
            results.append(
                env.step(dict.fromkeys(env.agents, n % 2)) if env.agents else env.reset()
            )
        elif hasattr(env, "num_envs"):
            results.append(env.step([n % 2] * env.num_envs))
        else:
            results.append(env.step(n % 2))
            results.append(env.reset() if any(results[-1][2:4]) else None)
    return results


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make(CAR, max_episode_steps=50),
        lambda: gymnasium.make(JUNCTION, duration=300),
        lambda: gymnasium.make_vec(CAR, 3, max_episode_steps=50),
        lambda: gymnasium.make_vec(JUNCTION, 2, max_episode_steps=50),
        network,
    ],
)
def test_a_saved_or_copied_environment_has_the_same_future(make):
    env, other = make(), make()
    env.reset(seed=1)
    play(env, 20)
    np.savez("state.npz", **save_state(env))
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    future = play(env, 100)
    for restored in env, other:
        restore_state(restored, np.load("state.npz"))
    for same in env, other, *copies:
        assert_equal(play(same, 100), future)


def test_a_state_from_elsewhere_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        restore_state(gymnasium.make(CAR), save_state(gymnasium.make("fastcritic/CartPole-v1")))


def test_the_time_limit_can_be_raised():
    env = gymnasium.make(CAR, max_episode_steps=300)
    env.reset()
    assert [env.step(1)[3] for _ in range(300)].index(True) == 299


@pytest.mark.parametrize("action", [3, -1, 0.5, None, [0, 1], "1"])
def test_a_bad_choice_is_refused(action):
    env, envs = gymnasium.make(CAR), gymnasium.make_vec(CAR, 1)
    for each, given in (env, action), (envs, [action]):
        each.reset()
        with pytest.raises(ValueError, match="action"):
            each.step(given)


def test_other_misuse_is_refused():
    with pytest.raises(ResetNeeded):
        gymnasium.make(CAR).step(0)
    for make in gymnasium.make, two_of:
        with pytest.warns(UserWarning, match="ignores options"):
            make(CAR).reset(options={"low": 0})
    with pytest.raises(ValueError, match="parallel_env"):
        SimEnv(ARTERIAL)
    with pytest.raises(ValueError, match="Gymnasium's already"):
        SimVectorEnv("gym:MountainCar-v0", 2)
    with pytest.raises(ValueError, match="did you mean 'gravity'"):
        gymnasium.make(CAR, gravty=1)
    for env in (
        gymnasium.make("fastcritic/Pendulum-v1"),
        gymnasium.make_vec("fastcritic/Pendulum-v1"),
    ):
        env.reset()
        with pytest.raises(ValueError, match="action"):
            env.step([np.nan])


def printed(script):
    return subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True)


@pytest.mark.parametrize(
    "script",
    [
        "import gymnasium, fastcritic",
        "import fastcritic.envs, gymnasium",
        "import fastcritic, gymnasium; fastcritic.Spaces",
        f"import gymnasium; gymnasium.make('fastcritic:{CAR}')",
    ],
)
def test_each_way_to_register_the_ids(script):
    assert printed(f"{script}; print(gymnasium.spec('{CAR}').id)") == f"{CAR}\n"


def test_importing_the_package_changes_no_import_and_loads_nothing_large():
    script = """
import sys
finders = list(sys.meta_path)
import fastcritic
print("numba" in sys.modules)
import fastcritic.kernels
print(sys.meta_path == finders, "gymnasium" in sys.modules)
"""
    assert printed(script).split() == ["False", "True", "False"]


@pytest.mark.parametrize("name", [n for n in NAMES if n.partition("/")[2] in gymnasium.registry])
def test_a_counterpart_has_gymnasiums_spaces(name):
    ours, theirs = gymnasium.make(name), gymnasium.make(name.partition("/")[2])
    assert ours.action_space == theirs.action_space
    assert_array_equal(ours.observation_space.low, theirs.observation_space.low, strict=True)
    assert_array_equal(ours.observation_space.high, theirs.observation_space.high, strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_an_id_has_its_simulators_time_limit_and_gymnasiums_threshold(name):
    spec, sim = gymnasium.spec(name), SimEnv(**gymnasium.spec(name).kwargs).sim
    assert spec.max_episode_steps == getattr(sim, "max_steps", None)
    assert spec.reward_threshold == (
        gymnasium.spec(sim.gym_id).reward_threshold if sim.gym_id else None
    )
