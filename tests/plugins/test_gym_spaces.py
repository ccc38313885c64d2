"""Gymnasium's categories, tuples, dictionaries, combined actions and masks."""

import ctypes
import runpy
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.testing import assert_array_equal

import fastcritic
from fastcritic.plugins.encoding import Encoding
from fastcritic.plugins.gym_spaces import read_spaces

NESTED = Dict(
    door=Discrete(3, start=-1),
    rest=Tuple([Box(0, 1, (2,)), MultiDiscrete([2, 3], start=[5, 0]), MultiBinary(2)]),
)
SPACES = [
    Discrete(5, start=2),
    MultiDiscrete([[2, 3], [4, 2]]),
    MultiBinary((2, 2)),
    Tuple([Discrete(3), Discrete(2)]),
    Tuple([Box(0, 1, (2,)), Box(0, 1, ())]),
    NESTED,
]


class Doors(gymnasium.Env):
    """Name the door that is shown, and keep off the second action's last value, which is masked."""

    observation_space = NESTED
    action_space = MultiDiscrete([3, 2], start=[-1, 10], dtype=np.int32)
    mask = np.int8([1, 1, 1]), np.int8([1, 0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.door = int(self.np_random.integers(-1, 2))
        rest = np.float32(self.np_random.random(2)), np.array([5, 2]), np.int8([0, 1])
        self.seen = {"door": self.door, "rest": rest}
        return self.seen, {"action_mask": self.mask}

    def step(self, action):
        assert action in self.action_space
        assert action[1] == 10
        nothing = np.zeros(5, np.int8)
        return self.seen, float(action[0] == self.door), True, False, {"action_mask": nothing}


gymnasium.register("tests/Doors-v0", Doors, disable_env_checker=True)


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    out = tmp_path_factory.mktemp("doors") / "run.h5"
    return fastcritic.train("gym:tests/Doors-v0", "fuzzy", episodes=500, out=out)


def encoding_of(space):
    return Encoding(read_spaces(type("Odd", (Doors,), {"observation_space": space}))[0])


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_inputs_are_gymnasiums_flattened_observations_alone_or_in_any_batch(space):
    space.seed(0)
    encoding, samples = encoding_of(space), [space.sample() for _ in range(2)]
    flat = [flatten(space, sample) for sample in samples]
    assert len(set(encoding.spaces.names)) == len(flat[0])
    assert_array_equal(encoding.inputs(samples[0]), flat[0])
    assert_array_equal(encoding.inputs(samples), flat)
    as_from_a_vector = concatenate(space, samples, create_empty_array(space, 2))
    assert_array_equal(encoding.inputs(as_from_a_vector), flat)


def test_a_tuple_may_come_as_a_list():
    assert encoding_of(SPACES[3]).inputs([2, 0]).tolist() == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("space", "observation", "cause"),
    [
        (SPACES[0], 1, "out of range"),
        (SPACES[0], 2.5, "out of range"),
        (NESTED, {"door": 0}, r"observation\['rest'\]\[0\] is missing"),
        (SPACES[4], ([0, 0, 0], 0), r"observation\[0\] has shape \(3,\), not \(2,\)"),
        (Discrete(10**9), 0, "the limit is 4,096"),
        (gymnasium.spaces.Text(3), "", "hold a Text"),
    ],
)
def test_a_bad_observation_is_explained(space, observation, cause):
    with pytest.raises(ValueError, match=cause):
        encoding_of(space).inputs(observation)


def test_a_run_takes_raw_observations_and_gives_gymnasiums_actions(doors):
    assert doors.final["return"][0] == 1
    assert fastcritic.evaluate("gym:tests/Doors-v0", doors.path).runs[0]["eval_return"] == 1
    policy, seen = (
        fastcritic.load(doors.path).policy(),
        [Doors().reset(seed=n)[0] for n in range(9)],
    )
    expected = [[observation["door"], 10] for observation in seen]
    assert [policy(observation, Doors.mask).tolist() for observation in seen] == expected
    assert policy(seen, Doors.mask).tolist() == expected
    assert policy(seen[0], [0, 1, 0, 0, 1]).tolist() == [0, 11]
    assert fastcritic.plot_policy(doors).axes


def test_an_agent_speaks_the_same_encoding(doors):
    agent, env = fastcritic.Agent(doors), Doors()
    for seed in range(50):
        observation, info = env.reset(seed=seed)
        observation, reward, *ends, info = env.step(agent.act(observation, info["action_mask"]))
        agent.learn(reward, observation, *ends, info["action_mask"])
    assert agent.save()["episodes"] == doors.state()["episodes"] + 50


def test_exports_speak_the_same_encoding(doors):
    fastcritic.export(doors, "doors.py")
    fastcritic.export(doors, "doors.h")
    Path("main.c").write_text(
        '#include "doors.h"\nvoid act(float *x, unsigned char *m, int *y) { doors_act(x, m, y); }\n'
    )
    strict = "cc", "-Wall", "-pedantic", "-Werror", "-std=c99", "main.c"
    subprocess.run([*strict, "-shared", "-fPIC", "-o", "doors.so", "-lm"], check=True)
    in_c, in_python = ctypes.CDLL(str(Path("doors.so").resolve())), runpy.run_path("doors.py")
    policy = doors.policy()
    with pytest.raises(ValueError, match="out of range"):
        in_python["act"](Doors().reset()[0] | {"door": 2})
    for seed in range(20):
        seen, mask = Doors().reset(seed=seed)[0], ([1, seed % 2, 1], [seed % 3 > 0, 1])
        numbers = np.float32(np.hstack([seen["door"], *seen["rest"]]))
        arrays = numbers, np.uint8(np.hstack(mask)), np.zeros(2, np.intc)
        in_c.act(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))
        assert arrays[2].tolist() == in_python["act"](seen, mask).tolist()
        assert arrays[2].tolist() == policy(seen, mask).tolist()
