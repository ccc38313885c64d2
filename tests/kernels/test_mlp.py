"""The network kernels, and every gradient through the goal chain, against finite differences."""

import numpy as np
import pytest
from naive import f32
from naive_hladp import chain_signals, finite_differences, outputs_of, random_mlp, weights_of
from numpy.testing import assert_allclose

from fastcritic import kernels as k

X = f32([0.3, -0.8, 1.0])


def passes(mlp, errors):
    hidden, delta = np.zeros((2, len(mlp) * k.LANES), np.float32)
    outputs = np.zeros(len(errors), np.float32)
    k.forward(mlp, X, hidden, outputs)
    k.backward(mlp, hidden, errors, delta)
    return outputs, hidden, delta


@pytest.mark.parametrize("units", [1, 16, 37])
def test_forward_backward_and_a_step_match_finite_differences(units):
    mlp, errors, x = random_mlp(units, 3, 2), f32([0.7, -1.1]), X.astype(float)
    weights = weights_of(mlp)
    outputs, hidden, delta = passes(mlp, errors)
    assert_allclose(outputs, outputs_of(weights, x), atol=2e-5)

    def loss():
        return outputs_of(weights, x) @ errors

    gradients = [k.input_gradient(mlp, delta, i) for i in range(3)]
    assert_allclose(gradients, finite_differences(loss, x), atol=2e-5)
    k.sgd_step(mlp, X, hidden, errors, delta, 0.5)
    for before, after in zip(weights, weights_of(mlp), strict=True):
        assert_allclose((before - after) / 0.5, finite_differences(loss, before), atol=2e-5)
        assert not after[units:].any()


def test_rmsprop_matches_its_definition():
    mlp, random = random_mlp(20, 3, 2), np.random.default_rng(0)
    powers = [0, 0]
    for _ in range(5):
        errors, before = f32(random.normal(size=2)), weights_of(mlp)
        _, hidden, delta = passes(mlp, errors)
        k.rmsprop_step(mlp, X, hidden, errors, delta, 0.01, 0.9)
        for layer, gradient in enumerate([np.outer(delta, X), np.outer(hidden, errors)]):
            powers[layer] = 0.9 * powers[layer] + 0.1 * (gradient.astype(float) ** 2 + 1e-16)
            change = before[layer] - weights_of(mlp)[layer]
            assert_allclose(change, 0.01 * gradient / powers[layer] ** 0.5, rtol=3e-3, atol=1e-7)


@pytest.mark.parametrize("z", [-1e30, -200.0, -3.0, 0.0, 0.5, 200.0, 1e30, np.nan])
def test_the_activation_holds_for_any_input(z):
    mlp, hidden, output = k.new_mlp(1, 3, 2), np.zeros(k.LANES, np.float32), f32([0, 0])
    mlp["input"][0, 0, 0] = 1
    k.forward(mlp, f32([z, 0, 0]), hidden, output)
    assert_allclose([hidden[0], k.squash(z)], np.tanh(z / 2), atol=3e-6)


def test_only_a_layer_past_the_limit_is_rescaled():
    mlp = random_mlp(20, 3, 2)
    mlp["input"][1, 2, 3] = -4
    inputs, outputs = weights_of(mlp)
    k.limit_weights(mlp, 1.5)
    assert_allclose(weights_of(mlp)[0], inputs / 4)
    assert_allclose(weights_of(mlp)[1], outputs)


@pytest.mark.parametrize("goals", [0, 1, 3])
def test_gradients_through_the_chain_match_finite_differences(goals):
    chain, inputs = random_mlp(18, 3 + 2 + 1, 1, goals + 1), np.array([*X, 0.4, -0.6])
    work, networks = k.new_pass(chain), [weights_of(mlp) for mlp in chain]

    def critic():
        return chain_signals(networks, inputs)[0]

    k.chain_forward(chain, X, f32(inputs[3:]), work)
    assert_allclose(work.signals[:-1], chain_signals(networks, inputs), atol=2e-5)
    k.chain_backward(chain, work)
    gradients = [k.chain_input_gradient(chain, work, i) for i in range(5)]
    assert_allclose(gradients, finite_differences(critic, inputs), atol=2e-5)
    for m, (first, second) in enumerate(networks):
        expected = finite_differences(critic, first), finite_differences(critic, second)
        assert abs(expected[1]).max() > 1e-3
        assert_allclose(np.outer(work.delta[m], work.inputs[m]), expected[0], atol=2e-5)
        assert_allclose(np.outer(work.hidden[m], work.errors[m]), expected[1], atol=2e-5)


def by_matrices(weights, x):
    return (
        weights.output @ np.tanh((weights.hidden @ x + weights.hidden_bias) / 2)
        + weights.output_bias
    )


def test_weights_go_in_and_out_as_matrices_and_a_step_follows_their_gradients():
    random, errors = np.random.default_rng(0), f32([0.7, -1.1])
    weights = k.Weights(*(random.uniform(-1, 1, shape) for shape in [(20, 3), 20, (2, 20), 2]))
    mlp = k.network_from(*weights)
    outputs, hidden, delta = passes(mlp, errors)
    assert_allclose(outputs, by_matrices(weights, X), atol=2e-5)
    k.sgd_step(mlp, X, hidden, errors, delta, 0.5)
    for before, after in zip(weights, k.network_weights(mlp), strict=True):
        gradient = finite_differences(lambda: by_matrices(weights, X) @ errors, before)
        assert_allclose((before - after) / 0.5, gradient, atol=2e-5)
    with pytest.raises(ValueError, match=r"shapes \[\(3, 20\)"):
        k.network_from(weights.hidden.T, *weights[1:])


def test_a_network_without_biases_shows_its_weights_too():
    mlp = random_mlp(20, 3, 2)
    assert_allclose(by_matrices(k.network_weights(mlp), X), passes(mlp, X[:2])[0], atol=2e-5)


def test_a_new_network_learns_a_curve_that_needs_biases():
    mlp, output = k.new_network(20, 1, 1), f32([0])
    hidden, delta, losses = k.new_hidden(mlp), k.new_hidden(mlp), []
    for x in f32(np.random.default_rng(0).uniform(-1, 1, (6000, 1))):
        k.forward(mlp, x, hidden, output)
        errors = output - (1 + x**2)
        k.backward(mlp, hidden, errors, delta)
        k.rmsprop_step(mlp, x, hidden, errors, delta, 0.003, 0.99)
        losses.append(errors[0] ** 2)
    assert np.mean(losses[-500:]) < 0.005
