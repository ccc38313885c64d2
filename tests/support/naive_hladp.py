"""Slow, obvious float64 versions of the network kernels."""

import numpy as np

from fastcritic import kernels as k


def random_mlp(units, inputs, outputs, *shape):
    mlp, random = k.new_mlp(units, inputs, outputs, *shape), np.random.default_rng(units)
    in_use = (np.arange(mlp.shape[-1] * k.LANES) < units).reshape(-1, 1, k.LANES)
    for field in "input", "output":
        mlp[field] = random.uniform(-1, 1, mlp[field].shape) * in_use
    return mlp


def weights_of(mlp):
    """Return both layers with the hidden unit first."""
    return [
        np.concatenate(mlp[field].swapaxes(1, 2)).astype(float) for field in ("input", "output")
    ]


def squash(z):
    return (1 - np.exp(-z)) / (1 + np.exp(-z))


def outputs_of(weights, x):
    return squash(weights[0] @ x) @ weights[1]


def chain_signals(networks, inputs):
    """Return J, then s_1 to s_L (eqs. 6 to 10)."""
    signals = [0.0]
    for weights in reversed(networks):
        (output,) = outputs_of(weights, np.append(inputs, signals[0]))
        signals.insert(0, output if weights is networks[0] else squash(output))
    return np.array(signals[:-1])


def finite_differences(function, parameters):
    """Return the gradient of `function()` in an array that it reads."""
    gradient = np.zeros_like(parameters)
    for index in np.ndindex(parameters.shape):
        original = parameters[index]
        for nudge in 1e-6, -1e-6:
            parameters[index] = original + nudge
            gradient[index] += function() / (2 * nudge)
        parameters[index] = original
    return gradient
