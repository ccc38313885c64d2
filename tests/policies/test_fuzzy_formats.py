import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcritic
from fastcritic import HLADP, FuzzyActorCritic, Policy, Rules, Spaces

NAMES = "cos", "x'\n[Rules] #: θ", "x Rules", "2 ü"
CONTINUOUS = Spaces(NAMES, (-1, 0, 100, 0), (1, 5, 101, 1e-3), 0, (-1, 2), (3, 2.5), units=NAMES)
CONTINUOUS = CONTINUOUS._replace(action_names=("is", "cos"))
DISCRETE = CONTINUOUS._replace(choices=2, action_low=(), action_high=())


def random_policy(spaces, linear):
    """Each rule ignores the last input, and the first rule ignores them all."""
    random, span = np.random.default_rng(0), np.subtract(spaces.high, spaces.low)
    widths = span * random.uniform(0.3, 0.6, (6, 4))
    widths[:, -1] = widths[0] = widths[3, 1] = np.inf
    centres = random.uniform(spaces.low, spaces.high, (6, 4))
    weights = random.uniform(spaces.action_low or -1, spaces.action_high or 1, (6, 2))
    slopes = linear * random.normal(size=(6, 2, 4)) / span
    rules = Rules(spaces, centres, widths, weights, np.zeros(6), slopes)
    return Policy(FuzzyActorCritic(linear=linear, min_firing=1e-15), spaces, rules.to_saved())


def by_fuzzylite(path, points):
    if not shutil.which("fuzzylite"):
        pytest.skip("needs the fuzzylite program")
    np.savetxt("in.fld", points, "%.12f")
    options = "-decimals", "9", "-dheader", "false", "-dinputs", "false"
    subprocess.run(["fuzzylite", "-i", path, "-o", "out.fld", "-d", "in.fld", *options], check=True)
    return np.loadtxt("out.fld")


def by_the_book(path, points):
    """Evaluate a FIS file as MATLAB's manual describes a Sugeno system."""
    *_, rules = sections = re.split(r"\n\[(?:Input\d+|Output\d+|Rules)\]\n", Path(path).read_text())
    terms = [re.findall(r"^MF\d+='\w+':'\w+',\[(.*)\]$", text, re.M) for text in sections[1:-1]]
    terms = [[np.array(term.split(), float) for term in each] for each in terms]
    sums, strength, inputs = 0, 0, points.shape[1]
    for line in rules.splitlines():
        places = [int(place) - 1 for place in re.findall(r"\d+", line.removesuffix("(1) : 1"))]
        firing = np.ones((len(points), 1))
        for i in np.flatnonzero(np.array(places[:inputs]) >= 0):
            width, centre = terms[i][places[i]]
            firing *= np.exp(-((points[:, [i]] - centre) ** 2) / (2 * width**2))
        planes = np.array([terms[k][places[k]] for k in range(inputs, len(places))]).T
        sums += firing * (points[:, : len(planes) - 1] @ planes[:-1] + planes[-1])
        strength += firing
    return sums / strength


@pytest.mark.parametrize(
    ("path", "outputs"),
    [("a.fll", by_fuzzylite), ("a.fis", by_fuzzylite), ("2 'b'.FIS", by_the_book)],
)
@pytest.mark.parametrize("spaces", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
@pytest.mark.parametrize("linear", [False, True])
def test_other_tools_act_as_the_policy_does(path, outputs, spaces, linear):
    policy = random_policy(spaces, linear)
    fastcritic.export(policy, path)
    points = np.float32(np.random.default_rng(1).uniform(spaces.low, spaces.high, (300, 4)))
    theirs, ours = outputs(path, np.float64(points)), policy(points)
    if spaces.choices:
        assert (theirs.argmax(axis=1).tolist(), set(ours)) == (ours.tolist(), {0, 1})
    else:
        clipped = theirs if path == "a.fll" else theirs.clip(spaces.action_low, spaces.action_high)
        assert_allclose(clipped, ours, atol=1e-4)


def test_fuzzylite_follows_rules_that_barely_fire():
    spaces = Spaces(("x",), (0,), (1,), action_low=(0,), action_high=(9,))
    learner = FuzzyActorCritic(rules=["IF x is 0 ± 0.1 THEN action 0 is 1 + x"])
    fastcritic.export(Policy(learner, spaces, {}), "far.fll")
    assert_allclose(by_fuzzylite("far.fll", np.array([[0.1], [0.9]])), [1.1, 1.9], rtol=1e-5)


def test_names_are_made_safe_and_stay_distinct():
    fastcritic.export(random_policy(CONTINUOUS, True), "oven.fll")
    names = re.findall(r"^\w+Variable: (.*)", Path("oven.fll").read_text("ascii"), re.M)
    assert names == ["cos_", "x_Rules", "x_Rules_2", "x2_u", "is_", "cos__2"]


def test_a_network_must_be_distilled_first():
    with pytest.raises(ValueError, match="hladp has no fuzzy rules; `distil`"):
        fastcritic.export(Policy(HLADP(), DISCRETE, None), "policy.fll")
    assert not list(Path().iterdir())
