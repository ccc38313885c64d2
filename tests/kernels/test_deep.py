import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

from fastcritic import PPO, Spaces, kernels as k
from fastcritic.kernels.compiler.vectors import load, store
from fastcritic.kernels.networks import deep, surrogate

SAMPLES, CLIP = 32, 0.2


def slopes(loss, array, step=1e-6):
    """Return the central differences of a loss that reads this float64 array."""
    result = np.zeros(array.shape)
    for place, middle in np.ndenumerate(array):
        for sign in 1, -1:
            array[place] = middle + sign * step
            result[place] += sign * loss() / (2 * step)
        array[place] = middle
    return result


def naive_outputs(layers, x):
    for weights, biases in layers[:-1]:
        x = np.tanh(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]


@pytest.mark.parametrize(
    ("inputs", "layers", "units", "outputs"), [(1, 1, 3, 1), (5, 3, 32, 3), (18, 2, 40, 70)]
)
def test_a_network_matches_numpy_and_finite_differences(inputs, layers, units, outputs):
    random, learner = np.random.default_rng(0), PPO(layers=layers, units=units, minibatch=SAMPLES)
    state = learner.build(Spaces(("x",) * inputs, (0,) * inputs, (1,) * inputs, outputs))
    net, work, samples = state.nets[0], state.work, state.samples
    for array in sum(learner.matrices(state), ()):
        array[:] = random.normal(0, 0.3, array.shape)
    samples[:] = random.normal(size=samples.shape)
    exact = [tuple(own.astype(float) for own in layer) for layer in learner.matrices(state)]
    x, errors = np.float64(samples[:, :inputs]), random.normal(size=(SAMPLES, outputs))

    k.deep_forward(net, samples, work)
    k.deep_predict(net, samples[7], state.activity[0], state.outputs[0])
    assert_allclose(work.outputs.T, naive_outputs(exact, x), atol=2e-5)
    assert_allclose(state.outputs[0], work.outputs[:, 7], atol=1e-5)

    work.outputs[:] = errors.T
    k.deep_backward(net, samples, work)
    ours = learner.matrices(state._replace(nets=(net._replace(weights=net.gradient),)))
    for gradient, array in zip(sum(ours, ()), sum(exact, ()), strict=True):
        wanted = slopes(lambda: (naive_outputs(exact, x) * errors).sum(), array)
        assert_allclose(gradient, wanted, atol=2e-4)
    assert np.count_nonzero(net.gradient) == sum(array.size for array in sum(ours, ()))


def test_tanh_is_close_everywhere_and_keeps_nan():
    @numba.njit
    def apply(values):
        for block in range(len(values) // k.LANES):
            store(values, block, deep.tanh(load(values, block)))

    z = np.float32([*np.linspace(-12, 12, 4092), 1e30, -np.inf, np.nan, 0])
    apply(values := z.copy())
    assert_allclose(values, np.tanh(z), rtol=0, atol=2e-6)


def test_adam_follows_its_equations():
    random, net = np.random.default_rng(0), k.new_deep_net(3, 1, 32, 2)
    weights = momentum = power = 0
    for count, size in enumerate([1, 0.001, 0.01, 30], 1):
        net.gradient[:] = gradient = size * random.normal(size=net.gradient.shape)
        k.adam_step(net, 0.1, count, 0.5)
        gradient *= min(0.5 / np.linalg.norm(gradient), 1)
        momentum, power = 0.9 * momentum + 0.1 * gradient, 0.999 * power + 0.001 * gradient**2
        weights -= 0.1 * momentum / (1 - 0.9**count) / np.sqrt(power / (1 - 0.999**count))
    assert_allclose(net.weights, weights, atol=1e-3)


def clipped_loss(log_chance, facts):
    ratio, advantage = np.exp(log_chance - facts[surrogate.LOG_CHANCE]), facts[surrogate.ADVANTAGE]
    assert 0.2 < np.mean(abs(ratio - 1) > CLIP) < 0.8
    return -np.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage).mean()


def test_the_gradient_for_choices_is_that_of_the_loss():
    random = np.random.default_rng(0)
    logits, facts = random.normal(0, 2, (4, SAMPLES)), random.normal(size=(7, SAMPLES))
    taken = random.permuted(np.tile([[1], [0], [0], [-1]], SAMPLES), axis=0)

    def logs():
        return log_softmax(np.where(taken < 0, -1e3, logits), axis=0)

    def loss():
        entropy = -(np.exp(logs()) * logs()).sum(axis=0).mean()
        return clipped_loss((logs() * (taken == 1)).sum(axis=0), facts) - 0.3 * entropy

    facts[surrogate.TAKEN :], logits[taken < 0] = taken, 500
    facts[surrogate.LOG_CHANCE] = (logs() * (taken == 1)).sum(0) + random.normal(0, 0.3, SAMPLES)
    surrogate.choice_gradient(ours := np.float32(logits), np.float32(facts), CLIP, 0.3)
    assert_allclose(ours, slopes(loss, logits), atol=2e-6)
    assert_array_equal(ours[taken < 0], 0)


def test_the_gradients_for_continuous_actions_and_values_are_those_of_the_losses():
    random, log_noise = np.random.default_rng(0), np.array([-1, 0.2])
    means, facts = random.normal(size=(2, SAMPLES)), random.normal(size=(5, SAMPLES))
    facts[surrogate.TAKEN :] = means + random.normal(0, 0.5, means.shape)

    def log_chance():
        draws = (facts[surrogate.TAKEN :] - means) / np.exp(log_noise)[:, None]
        return -(draws**2).sum(axis=0) / 2 - log_noise.sum()

    def loss():
        excess = means - means.clip(-1, 1)
        return clipped_loss(log_chance(), facts) + 0.4 * (excess**2).sum(axis=0).mean() / 2

    facts[surrogate.LOG_CHANCE] = log_chance() + random.normal(0, 0.3, SAMPLES)
    ours, noise, given = np.float32(means), np.ones(2, np.float32), np.float32(facts)
    surrogate.gaussian_gradient(ours, given, CLIP, 0.4, np.float32(log_noise), noise)
    assert_allclose(ours, slopes(loss, means), atol=1e-5)
    assert_allclose(noise, slopes(loss, log_noise), atol=1e-5)

    def value_loss():
        return ((means[0] - facts[surrogate.TARGET]) ** 2).mean() / 2

    ours = np.float32(means)
    assert surrogate.value_gradient(ours, given) == pytest.approx(value_loss())
    assert_allclose(ours[0], slopes(value_loss, means[0]), atol=1e-6)
