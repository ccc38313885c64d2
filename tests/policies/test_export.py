import ctypes
import runpy
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcritic
from fastcritic import HLADP, PPO, FuzzyActorCritic, Policy, Rules, Spaces

NASTY = 'x"""\nraise SystemExit \\', "*/ #error $p ??/", "θ\u2028\r"
DISCRETE = Spaces(NASTY, (-1, 0, 10), (1, 5, 1000), 3, first_choice=-1, action_names=NASTY)
CONTINUOUS = Spaces(NASTY, DISCRETE.low, DISCRETE.high, 0, (-1, 2), (3, 2.5), units=NASTY)
LEARNERS = (
    FuzzyActorCritic(),
    FuzzyActorCritic(linear=True),
    HLADP(units=20),
    HLADP(running_scales=True),
    PPO(layers=3, units=20),
)


def in_c(policy):
    """Return the header's policy as a function, having compiled it as strict C."""
    fastcritic.export(policy, "2 my-policy.h")
    call = "policy_2_my_policy_act(x, {})"
    body = f"*y = {call.format('mask')}" if policy.spaces.choices else call.format("y")
    source = f"void act(float *x, unsigned char *mask, float *y) {{ {body}; }}"
    Path("main.c").write_text(f'#include "2 my-policy.h"\n{source}\n')
    strict = "cc", "-Wall", "-pedantic", "-Werror", "main.c"
    subprocess.run([*strict, "-std=c99", "-shared", "-fPIC", "-o", "main.so", "-lm"], check=True)
    library = ctypes.CDLL(str(Path("main.so").resolve()))

    def act(observation, allowed=(1, 1, 1)):
        arrays = np.float32(observation), np.uint8(allowed), np.zeros(2, np.float32)
        library.act(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))
        return arrays[2][0] if policy.spaces.choices else arrays[2]

    return act


def in_python(policy):
    fastcritic.export(policy, "policy.py")
    assert Path("policy.py").read_text().count("\nimport ") == 1
    return runpy.run_path("policy.py")["act"]


def random_policy(learner, spaces, random):
    if not isinstance(learner, FuzzyActorCritic):
        state = learner.build(spaces)
        for weights, biases in learner.matrices(state) if isinstance(learner, PPO) else ():
            weights[:], biases[:] = (random.normal(0, 0.3, a.shape) for a in (weights, biases))
        if learner.running_scales:
            state.scaling[:] *= 1.3
        return Policy(learner, spaces, learner.save(state))
    span, centres = (
        np.subtract(spaces.high, spaces.low),
        random.uniform(spaces.low, spaces.high, (70, 3)),
    )
    weights = random.uniform(spaces.action_low or -1, spaces.action_high or 1, (70, spaces.outputs))
    rules = Rules(spaces, centres, span * random.uniform(0.03, 0.2, (70, 3)), weights, np.zeros(70))
    if learner.linear:
        rules = replace(rules, slopes=random.normal(0, 0.2, rules.slopes.shape) / span)
    return Policy(learner, spaces, rules.to_saved())


@pytest.mark.parametrize("exported", [in_python, in_c])
@pytest.mark.parametrize("spaces", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.name)
def test_an_export_acts_as_the_policy_does_even_out_of_range(learner, spaces, exported):
    random = np.random.default_rng(0)
    policy = random_policy(learner, spaces, random)
    act, low, span = exported(policy), spaces.low, np.subtract(spaces.high, spaces.low)
    points = np.float32(low + span * random.normal(0.5, [[0.3], [3]] * 1000, (2000, 3)))
    if spaces.choices:
        masks = random.permuted([[True, True, False], [True] * 3] * 1000, axis=1)
        ours, theirs = (list(map(each, points, masks)) for each in (policy, act))
        assert (ours, set(ours)) == (theirs, {-1, 0, 1})
    else:
        ours, theirs = (np.array(list(map(each, points))) for each in (policy, act))
        assert_allclose(ours, theirs, atol=5e-3)
        assert ours.std(axis=0).min() > 0.02


@pytest.mark.parametrize("exported", [in_python, in_c])
def test_an_export_of_a_run_takes_its_actions(trained, exported):
    policy, seen = trained.policy(), [trained.trajectory(episode=n) for n in trained.recorded()]
    points, act = np.concatenate([steps["observation"][:, 0] for steps in seen]), exported(policy)
    assert np.mean([act(x) != policy(x) for x in points]) < 1e-3


def test_nothing_is_overwritten_unasked(trained):
    fastcritic.export(trained.path, "policy.py")
    with pytest.raises(FileExistsError):
        fastcritic.export(trained, "policy.py", seed=11)
    with pytest.raises(ValueError, match=r"\.py, \.h, \.fll or \.fis"):
        fastcritic.export(trained, "policy.c")
