import naive
import numpy as np
import pytest
from naive import f32, random_rules, unpack
from numba import njit
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from fastcritic import kernels as k
from fastcritic.kernels.core.tutor import Lesson
from fastcritic.kernels.fuzzy import fitting

X, ALLOWED, WANTED = f32([0.1, -0.2]), np.array([True, False, True]), f32([0.5, 1, -1])
add_gradient = njit(fitting.add_gradient)


def loss(outputs, discrete):
    if discrete:
        return logsumexp(outputs[ALLOWED]) - outputs[2]
    reachable = np.where(np.abs(WANTED) < 1, outputs, WANTED * np.minimum(outputs * WANTED, 1))
    return ((reachable - WANTED) ** 2).sum() / 2


@pytest.mark.parametrize("discrete", [True, False])
def test_the_gradient_matches_finite_differences(discrete):
    rules = random_rules(20, 2, 3, linear=True)
    naive.set_field(rules, "weight", unpack(rules).weight + np.array([0, 3, 0]))
    moments = np.zeros((3, len(rules.blocks)), rules.blocks.dtype)
    work = fitting.Fitting(moments, np.ones(2, bool), k.new_firing(rules), *f32([[0] * 3] * 2))
    lesson = Lesson(X[None], ALLOWED[None], f32([[2]]) if discrete else WANTED[None])
    found, plain = add_gradient(rules, lesson, 0, discrete, work, 0.0), unpack(rules)
    planes = naive.own_outputs(plain, X)[:, 1:]

    def loss_now(field):
        own = planes if field in ("centre", "width") else naive.own_outputs(plain, X)[:, 1:]
        return loss(naive.shares(plain, X) @ own, discrete)

    assert found == pytest.approx(loss_now("weight"), rel=1e-4)
    with np.errstate(divide="ignore"):
        ours = unpack(rules._replace(blocks=moments[fitting.GRADIENT]))
    ours.width = ours.inverse_width / plain.width
    for field in "weight", "slope", "centre", "width":
        parameters = getattr(plain, field)
        gradient = np.zeros_like(parameters)
        for index in np.ndindex(parameters.shape):
            for nudge in 1e-6, -1e-6:
                parameters[index] += nudge
                gradient[index] += loss_now(field) / (2 * nudge)
                parameters[index] -= nudge
        assert np.abs(gradient).max() > 0.01
        assert_allclose(getattr(ours, field), gradient, atol=2e-5, err_msg=field)
