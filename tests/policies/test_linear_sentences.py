import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcritic
from fastcritic import FuzzyActorCritic, MountainCar, Policy, Rules, Spaces

CAR = MountainCar().spaces
OVEN = Spaces(
    ("heat", "heat - 2", "door"),
    (1000, -1, 0),
    (1002, 1, 0.01),
    action_low=(0, -5),
    action_high=(10, 5),
    action_names=("gas", "fan"),
    action_units=("l/s", ""),
)


def own_outputs(rules, x):
    values = rules.values + np.vecdot(rules.value_slopes, x - rules.centres)
    return np.column_stack([values, rules.intercepts + rules.slopes @ x])


def test_a_linear_sentence_is_in_the_simulators_units():
    saved = {
        "centre": [[0, 0, 0]],
        "inverse_width": [[2, 1e-3, 1e-3]],
        "weight": [[0.2, 0]],
        "value": [-7],
        "slope": [[[-1, 0, 0], [0, 0.5, 0.01]]],
        "value_slope": [[0, 3, 0]],
    }
    rules = Rules.from_saved(OVEN, {name: np.float32(rows) for name, rows in saved.items()})
    assert str(rules) == (
        "IF heat is medium (1001.000 ± 0.5) THEN gas is 5011.00 l/s - 5 * heat "
        "AND fan is -0.05 + 2.5 * heat - 2 + 10 * door [value -7 + 3 * heat - 2]"
    )


@pytest.mark.parametrize("spaces", [OVEN, OVEN._replace(choices=2, action_low=(), action_high=())])
def test_linear_rules_survive_sentences_scaling_and_tiling(spaces):
    random, span = np.random.default_rng(0), np.subtract(spaces.high, spaces.low)
    x, *centres = random.uniform(spaces.low, spaces.high, (6, 3))
    slopes = random.normal(size=(5, 3, 3)) / span
    heights, widths = random.normal(size=(5, 3)), [[0.3, np.inf, 0.002]] * 5
    rules = Rules(
        spaces, centres, widths, heights[:, 1:], heights[:, 0], slopes[:, 1:], slopes[:, 0]
    )
    read, scaled = Rules.parse(spaces, str(rules)), Rules.from_saved(spaces, rules.to_saved())
    for same in read, scaled, rules.tiled(0.5, 100)[::2]:
        assert_allclose(own_outputs(same, x), own_outputs(rules, x), atol=0.01)


def test_a_users_linear_rule_needs_no_setting():
    learner = FuzzyActorCritic(rules=["if anything then push right scores 2*velocity"])
    policy = Policy(learner, CAR, {})
    assert [policy([-0.5, speed]) for speed in (-1e-4, 1e-4)] == [0, 2]


@pytest.mark.parametrize(
    ("action", "intercept", "slopes"),
    [
        ("-door", 0, [0, 0, -1]),
        ("3×heat+1e1 l/s+-2", 8, [3, 0, 0]),
        ("heat - 2 - 2", -2, [0, 1, 0]),
    ],
)
def test_ways_to_write_a_sum(action, intercept, slopes):
    rules = Rules.parse(OVEN, f"IF anything THEN gas is {action}")
    assert (rules.intercepts[0, 0], rules.slopes[0, 0].tolist()) == (intercept, slopes)


@pytest.mark.parametrize(
    ("action", "cause"),
    [("2 * wind", "one of heat"), ("2 +", "a number or one of"), ("door * 2", "the end")],
)
def test_a_bad_sum_is_refused(action, cause):
    with pytest.raises(ValueError, match=f"line 1: expected {cause}"):
        Rules.parse(OVEN, f"IF anything THEN gas is {action}")


def test_linear_rules_learn_resume_exactly_and_grow_from_constant_ones(trained):
    options = {"settings": {"linear": True}, "seeds": 3}
    whole = fastcritic.train("mountain-car", **options)
    resumed = fastcritic.resume(
        fastcritic.train("mountain-car", episodes=9, **options), episodes=500
    )
    for name, rows in whole.state().items():
        assert_array_equal(resumed.state()[name], rows)
    assert fastcritic.rules(whole).is_linear
    assert np.median(whole.final["return"]) > -110

    grown = fastcritic.train("mountain-car", init=trained, episodes=5, **options)
    assert np.median(grown.final["return"]) > -110
    with pytest.raises(ValueError, match="linear rules, and linear=false"):
        fastcritic.train("mountain-car", init=whole, settings={"linear": False})
