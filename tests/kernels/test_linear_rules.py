import naive
import numpy as np
import pytest
from hypothesis import given, strategies as st
from naive import f32, share_list, unpack
from numpy.testing import assert_allclose

from fastcritic import kernels as k

X = f32([0.1, -0.2])


def linear_rules(count, seed=0, **options):
    return naive.random_rules(count, 2, 3, seed, linear=True, **options)


def features(plain, x, slope_rate):
    """Return what each height and slope multiplies, and the direction in which each learns."""
    share, lever = naive.shares(plain, x)[:, None], x - plain.centre
    width = np.minimum(plain.width, 1)
    rate = slope_rate / (1 + slope_rate * ((lever / width) ** 2).sum(axis=1, keepdims=True))
    return np.append(share, share * lever), np.append(share, share * rate * lever / width**2)


@given(count=st.integers(1, 300), seed=st.integers(0, 2**32), sort=st.booleans())
def test_inference_matches_the_equations(count, seed, sort):
    rules = linear_rules(count, seed, widths=(0.7, 1.5))
    plain = unpack(rules)
    if sort:
        k.sort_rules(rules)
    expected = naive.shares(plain, X) @ naive.own_outputs(plain, X)
    assert_allclose(naive.outputs_at(rules, X), expected, atol=5e-5)


@pytest.mark.parametrize("decay", [0.0, 0.8])
def test_critic_equals_the_online_lambda_return(decay):
    random, rules, rate, gamma = np.random.default_rng(0), linear_rules(40), 0.7, 0.95
    path, rewards = f32(random.normal(0, 0.1, (13, 2)).cumsum(axis=0)), random.normal(size=12)
    plain = unpack(rules)
    terms, directions = zip(*(features(plain, x, 0.5) for x in path), strict=True)

    trace, stale = k.new_firing(rules), naive.outputs_at(rules, path[0])[0]
    for x, ahead, reward in zip(path, path[1:], rewards, strict=False):
        share, next_value = share_list(rules, x), naive.outputs_at(rules, ahead)[0]
        value, overlap = k.review(rules, share, trace)
        error = k.td_error(reward, gamma, value, next_value)
        drift = value - stale
        k.update_critic(rules, share, trace, rate, gamma * decay, error, drift, overlap, 0.5)
        stale = next_value

    start, learned = (np.append(each.value, each.value_slope) for each in (plain, unpack(rules)))
    expected = naive.lambda_return_values(start, terms, rewards, rate, gamma, decay, directions)
    assert_allclose(learned, expected, atol=1e-4)


def test_the_actor_moves_one_output_and_never_overshoots_far_away():
    rules = linear_rules(40, widths=(0.5, 1.5))
    before = unpack(rules)
    k.update_actor(rules, share_list(rules, X), 1, 0.3, 0.5)
    after = unpack(rules)
    moved = np.append((after.weight - before.weight)[:, 1], (after.slope - before.slope)[:, 1])
    assert_allclose(moved, 0.3 * features(before, X, 0.5)[1], atol=1e-6)

    far = [40, -30]
    outputs = naive.outputs_at(rules, far)
    k.update_actor(rules, share_list(rules, far), 1, 0.3, 0.5)
    assert_allclose(naive.outputs_at(rules, far) - outputs, [0, 0, 0.6, 0], atol=0.01)


@pytest.mark.parametrize("field", ["centre", "width"])
def test_shapes_follow_the_finite_difference_gradient_and_planes_stay(field):
    rules, step = linear_rules(20), 0.01
    plain = unpack(rules)
    parameters, own = getattr(plain, field), naive.own_outputs(plain, X)
    gradient = np.zeros_like(parameters)
    for index in np.ndindex(parameters.shape):
        for nudge in 1e-6, -1e-6:
            parameters[index] += nudge
            gradient[index] += naive.shares(plain, X) @ own[:, 0] / (2 * nudge)
            parameters[index] -= nudge

    k.update_shapes(rules, share_list(rules, X), X, naive.value(plain, X), -1, step, step, 1e-3)
    assert_allclose((getattr(unpack(rules), field) - parameters) / step, gradient, atol=1e-4)
    assert_allclose(naive.own_outputs(unpack(rules), X), own, atol=1e-5)


def test_a_merged_rule_is_the_mean_of_two_planes():
    rules = linear_rules(30)
    before = unpack(rules)
    k.merge_rules(rules, 20, 3, False)
    for x in X, [0.9, 0.9], [-0.9, 1]:
        expected = naive.own_outputs(before, x)[[3, 20]].mean(axis=0)
        assert_allclose(naive.own_outputs(unpack(rules), x)[3], expected, atol=1e-5)


def test_rules_on_one_plane_are_twins_though_their_heights_differ():
    rules = linear_rules(2)
    naive.set_field(rules, "value_slope", [[30, -20]] * 2)
    naive.set_field(rules, "value", unpack(rules).centre @ [30, -20])
    assert np.ptp(unpack(rules).value) > 1
    assert k.find_twin(rules, 0, 10.0, 0.01) == 1


def test_a_new_rule_is_level_until_it_inherits_the_slopes_around_it():
    rules = linear_rules(21)
    k.merge_rules(rules, 0, 1, False)  # This leaves old slopes in the free column.
    before, share = unpack(rules), share_list(rules, X)
    k.insert_rule(rules, X, 0.3, 0.0, f32([0, 0, 0]))
    assert not unpack(rules).slope[-1].any()
    k.inherit_slopes(rules, share, 0.5)
    for name in naive.SLOPES:
        expected = 0.5 * np.tensordot(naive.shares(before, X), getattr(before, name), 1)
        assert_allclose(getattr(unpack(rules), name)[-1], expected, atol=1e-5)
