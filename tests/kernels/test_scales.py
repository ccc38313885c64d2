import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcritic import HLADP, Spaces, kernels as k


@numba.njit
def fitted(scales, observations, scaling):
    for observation in observations:
        k.track_inputs(scales, observation)
    k.fit_scaling(scales, 1.0, scaling)


def window(values, low, high):
    """Return what is mapped onto ±1."""
    scaling = np.zeros((2, 1), np.float32)
    fitted(k.new_scales(Spaces(("x",), (low,), (high,), 2)), np.float32(values)[:, None], scaling)
    centre, gain = np.float64(scaling[:, 0])
    return centre - 1 / gain, centre + 1 / gain


NOISE = np.random.default_rng(0).normal(size=20_000)


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ([], (-100, 100)),
        (30 + NOISE, (27.75, 32.25)),
        (np.where(np.arange(len(NOISE)) % 5, 0, NOISE), (-2.25, 2.25)),
        ([*1e9 * NOISE[:20], *NOISE], (-2.25, 2.25)),
        (np.geomspace(1, 1e30, 1000), (-100, 100)),
        ([7] * 10, (-93, 107)),
        ([100] + [-100] * 999, (-200, 0)),
    ],
    ids=["unseen", "narrow", "at a set point", "wild at first", "running away", "constant", "flag"],
)
def test_an_inputs_window(values, wanted):
    assert_allclose(window(values, -100, 100), wanted, atol=0.2)


@numba.njit
def scaled(scales, rewards, settings):
    return [k.scaled_reward(scales, reward, False, settings[0]) for reward in rewards]


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("mean", [-1, 5])
def test_rewards_of_any_size_come_out_alike(unit, mean):
    settings = HLADP(running_scales=True, reward_scale=0.5).as_record()
    scales = k.new_scales(Spaces(("x",), (0,), (1,), 2))
    rewards = np.array(scaled(scales, unit * (mean + NOISE), settings))[1000:]
    assert np.sqrt(np.mean(rewards**2)) == pytest.approx(0.5, rel=0.03)
    assert rewards.mean() == pytest.approx(-0.5 / 2**0.5 if mean < 0 else 0, abs=0.02)
