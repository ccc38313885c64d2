import naive
import numpy as np
import pytest
from hypothesis import given, strategies as st
from naive import f32, random_rules, share_list, unpack
from numpy.testing import assert_allclose, assert_array_equal

from fastcritic import kernels as k

seeds, counts = st.integers(0, 2**32), st.integers(1, 300)
points = st.lists(st.floats(-1, 1, width=32), min_size=2, max_size=2).map(f32)


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (2, 3), (7, 5)])
@given(count=counts, seed=seeds)
def test_inference_matches_the_equations(inputs, outputs, count, seed):
    rules = random_rules(count, inputs, outputs, seed, widths=(0.7, 1.5))
    plain, x = unpack(rules), f32(np.random.default_rng(seed + 1).uniform(-1, 1, inputs))
    firing = k.new_firing(rules)
    strength, nearest = k.fire(rules, x, firing)

    expected = naive.firing(plain, x)
    assert_allclose(naive.dense(rules, firing), expected, rtol=2e-5, atol=1e-14)
    assert_allclose([strength, np.exp(-nearest / 2)], [expected.sum(), expected.max()], rtol=2e-5)
    share = naive.shares(plain, x)
    assert_allclose(
        naive.outputs_at(rules, x), [share @ plain.value, *share @ plain.weight], atol=3e-5
    )


@given(count=counts, seed=seeds, x=points, sort=st.booleans())
def test_skipping_blocks_drops_only_rules_below_the_cut(count, seed, x, sort):
    rules = random_rules(count, 2, 3, seed, min_firing=0.01, widths=(0.05, 0.15))
    if sort:
        k.sort_rules(rules)
    plain, firing = unpack(rules), k.new_firing(rules)
    k.fire(rules, x, firing)

    assert_allclose(naive.dense(rules, firing), naive.cut_firing(plain, x, 0.01), rtol=1e-3)


def test_sorting_keeps_every_rule_and_leaves_few_blocks_firing():
    rules = random_rules(2000, 2, 3, min_firing=0.01, widths=(0.02, 0.03))

    def rows():
        return sorted(map(tuple, np.column_stack(list(vars(unpack(rules)).values()))))

    def listed_blocks():
        return share_list(rules, [0.1, 0.2])["count"][0]

    before = rows()
    assert listed_blocks() > 100
    k.sort_rules(rules)
    assert rows() == before
    assert listed_blocks() <= 9


@pytest.mark.parametrize(("inputs", "outputs", "width"), [(2, 3, 0.01), (7, 5, 0.12)])
def test_searches_miss_nothing_among_thousands_of_sorted_rules(inputs, outputs, width):
    rules = random_rules(5000, inputs, outputs, min_firing=0.01, widths=(width, 2 * width))
    k.sort_rules(rules)
    for rule in range(0, 4000, 400):
        k.merge_rules(rules, rule, rule + 1, False)
    plain, firing = unpack(rules), k.new_firing(rules)
    shapes = np.hstack([plain.centre, plain.width])
    for rule, x in enumerate(f32(np.random.default_rng(1).uniform(-1.2, 1.2, (60, inputs)))):
        k.fire(rules, x, firing)
        assert_allclose(naive.dense(rules, firing), naive.cut_firing(plain, x, 0.01), rtol=1e-3)
        assert firing["count"][0] < len(rules.blocks) / 4
        nearest = np.linalg.norm(plain.centre - x, axis=1).min()
        assert k.distance_to_centres(rules, x) == pytest.approx(nearest, rel=1e-5)
        apart = np.linalg.norm(shapes - shapes[rule * 80], axis=1)
        apart[rule * 80] = np.inf
        twin = apart.argmin() if apart.min() < 3 * width else -1
        assert k.find_twin(rules, rule * 80, 3 * width, 100.0) == twin


def test_a_pruned_trace_lists_only_blocks_that_fired_lately():
    rules = random_rules(2000, 2, 3, min_firing=0.01, widths=(0.02, 0.03))
    k.sort_rules(rules)
    trace, last = k.new_firing(rules), share_list(rules, [0.5, 0.5])
    for share in [share_list(rules, [-0.5, -0.5])] + [last] * 12:
        k.update_critic(rules, share, trace, 0.1, 0.5, 1.0, 0.0, 0.0)
    k.prune_trace(trace)
    fired = last["block"][last["phi"].any(axis=1)]
    assert set(trace["block"][: trace["count"][0]]) == set(fired)
    assert not np.delete(trace["phi"], fired, axis=0).any()


@pytest.mark.parametrize("distance", [30.0, 1e3, 1e6])
def test_far_from_every_rule_the_nearest_decides(distance):
    rules, x = random_rules(40, 2, 3), np.array([distance, -distance])
    plain = unpack(rules)
    nearest = (((x - plain.centre) / plain.width) ** 2).sum(axis=1).argmin()
    assert_allclose(
        naive.outputs_at(rules, x), [plain.value[nearest], *plain.weight[nearest]], 1e-5
    )


def test_an_empty_base_gives_zeros_and_nan_stays_visible():
    assert_array_equal(naive.outputs_at(k.new_rules(1, 2, 3), [0, 0]), 0)
    assert np.isnan(naive.outputs_at(random_rules(5, 2, 3), [np.nan, 0])).all()


@pytest.mark.parametrize("decay", [0.0, 0.8])
def test_critic_equals_the_online_lambda_return(decay):
    random, rules, rate, gamma = np.random.default_rng(0), random_rules(40, 2, 3), 0.7, 0.95
    path, rewards = f32(random.normal(0, 0.1, (13, 2)).cumsum(axis=0)), random.normal(size=12)
    plain = unpack(rules)
    features = [naive.shares(plain, x) for x in path]

    trace, stale = k.new_firing(rules), naive.outputs_at(rules, path[0])[0]
    for x, ahead, reward in zip(path, path[1:], rewards, strict=False):
        share, next_value = share_list(rules, x), naive.outputs_at(rules, ahead)[0]
        value, overlap = k.review(rules, share, trace)
        error = k.td_error(reward, gamma, value, next_value)
        k.update_critic(rules, share, trace, rate, gamma * decay, error, value - stale, overlap)
        stale = next_value

    expected = naive.lambda_return_values(plain.value, features, rewards, rate, gamma, decay)
    assert_allclose(unpack(rules).value, expected, atol=1e-4)


@pytest.mark.parametrize("field", ["centre", "width"])
def test_shapes_follow_the_finite_difference_gradient_of_the_value(field):
    rules, x, step = random_rules(20, 2, 3), f32([0.1, -0.2]), 0.01
    plain = unpack(rules)
    parameters = getattr(plain, field)
    gradient = np.zeros_like(parameters)
    for index in np.ndindex(parameters.shape):
        for nudge in 1e-6, -1e-6:
            parameters[index] += nudge
            gradient[index] += naive.value(plain, x) / (2 * nudge)
            parameters[index] -= nudge

    k.update_shapes(rules, share_list(rules, x), x, naive.value(plain, x), -1, step, step, 1e-3)
    assert_allclose((getattr(unpack(rules), field) - parameters) / step, gradient, atol=1e-4)


def test_widths_stop_at_the_floor():
    rules, x = random_rules(20, 2, 3), f32([0.1, -0.2])
    k.update_shapes(rules, share_list(rules, x), x, 0.0, -1, 0.0, 1e6, 0.05)
    assert unpack(rules).width.min() == pytest.approx(0.05)


def test_a_full_base_refuses_a_rule():
    rules = k.new_rules(k.LANES, 2, 3)
    added = [
        k.insert_rule(rules, f32([n, 0]), 1.0, 0.0, f32([0, 0, 0])) for n in range(k.LANES + 1)
    ]
    assert added == [True] * k.LANES + [False]
    assert_array_equal(unpack(rules).centre[:, 0], range(k.LANES))


@given(count=counts, seed=seeds, x=points)
def test_searches_match_brute_force(count, seed, x):
    rules = random_rules(count, 2, 3, seed)
    plain, rule = unpack(rules), seed % count
    assert k.strongest_rule(share_list(rules, x)) == naive.firing(plain, x).argmax()
    nearest = np.linalg.norm(plain.centre - x, axis=1).min()
    assert k.distance_to_centres(rules, x) == pytest.approx(nearest, rel=1e-5)

    shapes = np.hstack([plain.centre, plain.width])
    apart = np.linalg.norm(shapes - shapes[rule], axis=1)
    apart[rule] = apart[abs(plain.value - plain.value[rule]) > 1] = np.inf
    assert k.find_twin(rules, rule, 0.4, 1.0) == (apart.argmin() if apart.min() < 0.4 else -1)


@pytest.mark.parametrize(
    ("mean", "mean_square", "signed", "strained"),
    [
        (0.1, 1.0, True, True),
        (-0.1, 1.0, True, False),
        (-0.1, 1.0, False, True),
        (0.5, 1.0, False, False),
        (1e-4, 5e-3, False, False),
    ],
)
def test_strain_needs_large_errors_that_cancel(mean, mean_square, signed, strained):
    rules = random_rules(1, 2, 3)
    naive.set_field(rules, "mean_error", [mean])
    naive.set_field(rules, "mean_square_error", [mean_square])
    assert k.is_strained(rules, 0, 3.0, 0.01, signed) == strained


@given(count=st.integers(2, 50), summed=st.booleans(), data=st.data())
def test_merging_replaces_two_rules_and_keeps_the_rest(count, summed, data):
    rules = random_rules(count, 2, 3)
    pair = data.draw(st.lists(st.integers(0, count - 1), min_size=2, max_size=2, unique=True))
    before = unpack(rules)
    k.merge_rules(rules, *pair, summed)
    after, kept = unpack(rules), min(pair)

    assert sorted(np.delete(after.value, kept)) == sorted(np.delete(before.value, pair))
    for field, scale in ("centre", 1), ("value", 1), ("weight", 1 + summed):
        expected = scale * getattr(before, field)[pair].mean(axis=0)
        assert_allclose(getattr(after, field)[kept], expected, atol=1e-6)
    # The column that was freed must have gone silent.
    x = after.centre[0]
    assert naive.outputs_at(rules, x)[0] == pytest.approx(naive.value(after, x), abs=1e-4)
