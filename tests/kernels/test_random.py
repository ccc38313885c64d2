import numpy as np
import pytest
from naive import f32
from numba import njit
from scipy import stats

from fastcritic import kernels as k


@njit
def normals(rng, count):
    return np.array([k.normal(rng) for _ in range(count)])


def test_bits_and_uniforms_are_numpys():
    generator = np.random.SFC64(np.random.SeedSequence(7, spawn_key=(2,)))
    rng = k.seed_rng(7, 2)
    assert [k.random_bits(rng) for _ in range(50)] == generator.random_raw(50).tolist()
    expected = np.random.Generator(generator).uniform(-2, 3, 50)
    np.testing.assert_allclose([k.uniform(rng, -2.0, 3.0) for _ in range(50)], expected, atol=1e-15)


def test_normals_are_normal_out_to_the_tails():
    sample = normals(k.seed_rng(0), 4_000_000)
    edges = np.concatenate([[-np.inf], np.arange(-4.25, 4.3, 0.25), [np.inf]])
    expected = np.diff(stats.norm.cdf(edges)) * len(sample)
    assert stats.chisquare(np.histogram(sample, edges)[0], expected).pvalue > 0.001


def test_greedy_choice_obeys_the_mask_and_draws_nothing():
    rng, outputs = k.seed_rng(0), f32([1, 3, 2])
    assert k.choose_discrete(outputs, np.array([True, True, True]), 0.0, rng) == 1
    assert k.choose_discrete(outputs, np.array([True, False, True]), 0.0, rng) == 2
    np.testing.assert_array_equal(rng, k.seed_rng(0))


def test_noisy_choice_has_the_gaussian_odds():
    rng, outputs, allowed = k.seed_rng(0), f32([0, 1]), np.ones(2, bool)
    wins = sum(k.choose_discrete(outputs, allowed, 2.0, rng) for _ in range(20_000))
    assert stats.binomtest(wins, 20_000, stats.norm.cdf(1 / (2 * 2**0.5))).pvalue > 0.001


def test_continuous_choice_maps_onto_the_bounds():
    bounds, draws, action = f32([[0, -2, 1], [10, 2, 2]]), f32([9, 9, 9]), f32([0, 0, 0])
    k.choose_continuous(f32([0, 5, -5]), bounds, 0.0, k.seed_rng(0), draws, action)
    assert (action.tolist(), draws.tolist()) == ([5, 2, 1], [0, 0, 0])
    k.choose_continuous(f32([0, 0, 0]), bounds, 0.1, k.seed_rng(0), draws, action)
    np.testing.assert_allclose(draws, normals(k.seed_rng(0), 3), rtol=1e-5)
    np.testing.assert_allclose(action, [5, 0, 1.5] + 0.1 * draws * [5, 2, 0.5], rtol=1e-5)


@pytest.mark.parametrize(("value", "noise"), [(0, 0.5), (np.log(3) / 2, 0.25), (-1e6, 1), (1e6, 0)])
def test_noise_falls_as_value_rises(value, noise):
    assert k.noise_from_value(float(value)) == pytest.approx(noise)
