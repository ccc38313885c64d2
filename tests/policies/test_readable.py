from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from pytest import approx

import fastcritic
from fastcritic import FuzzyActorCritic, MountainCar, Pendulum, Policy, Rules, Spaces
from fastcritic.cli import main
from fastcritic.pictures import policies
from fastcritic.pictures.policies import Slice
from fastcritic.registry import make_learner

CAR = MountainCar().spaces
SWING = "IF velocity is low THEN push left", "IF velocity is high THEN push right"


def test_a_sentence_is_in_the_simulators_units():
    saved = {
        "centre": [[0.5, -1]],
        "inverse_width": [[10, 2]],
        "weight": [[0, 1, 2]],
        "value": [-7],
    }
    rules = Rules.from_saved(CAR, {name: np.float32(rows) for name, rows in saved.items()})
    assert str(rules) == (
        "IF position is high (0.150 ± 0.09 m) AND velocity is very low (-0.0700 ± 0.035 m/step) "
        "THEN push right [weights 0 1 2, value -7]"
    )


def test_printed_rules_seed_the_same_policy(trained, capsys):
    main(["rules", str(trained.path), "--seed", "11"])
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == trained.episodes["rules"][1, -1]
    seeded, policy = Policy(FuzzyActorCritic(rules=lines), CAR, {}), trained.policy(11)
    points = np.random.default_rng(0).uniform(CAR.low, CAR.high, (2000, 2))
    assert np.mean([seeded(x) == policy(x) for x in points]) > 0.99
    assert np.median([abs(seeded.value(x) - policy.value(x)) for x in points]) < 0.05


def test_the_most_used_rules_come_first(trained, capsys):
    shares = fastcritic.rules(trained).shares(trained.trajectory()["observation"][:, 0])
    assert shares.sum() == approx(1)
    assert shares[: len(shares) // 2].sum() > 0.9
    main(["rules", str(trained.path), "--top", "3"])
    assert capsys.readouterr().out.splitlines() == fastcritic.rules(trained).sentences()[:3]


def test_advice_helps_at_first_and_costs_nothing_later(trained):
    Path("advice.txt").write_text("\r\n\r\n".join(["# Swing ±", *SWING]).upper(), "utf-8-sig")
    run = fastcritic.train("mountain-car", seed=10, seeds=3, settings={"rules": "advice.txt"})
    Path("advice.txt").unlink()
    assert len(fastcritic.load(run.path).plan.learner.rules) == 5
    first, unaided = (each.episodes["return"][:, :5].mean() for each in (run, trained))
    assert first > unaided + 40
    assert np.median(run.final["return"]) > -105


@pytest.mark.parametrize(
    ("sentence", "centres", "widths"),
    [
        ("if position is VERY HIGH then coast", [0.42, 0], [0.18, np.inf]),
        ("IF velocity IS about 1e-2+-.005, THEN coast.", [-0.3, 0.01], [np.inf, 0.005]),
        ("IF velocity is low (0.03 m/step) and position is 0 THEN coast", [0, 0.03], [0.18, 0.014]),
        ("IF\tanything  THEN coast  # always", [-0.3, 0], [np.inf, np.inf]),
    ],
)
def test_ways_to_write_a_rule(sentence, centres, widths):
    rules = Rules.parse(CAR, [sentence])
    for same in rules, Rules.parse(CAR, rules.sentences()), Rules.from_saved(CAR, rules.to_saved()):
        assert_allclose([same.centres[0], same.widths[0]], [centres, widths], atol=1e-6)
        assert same.weights.argmax() == 1


def test_a_continuous_rule_gives_its_amount():
    spaces = Pendulum().spaces._replace(action_low=(-1,), action_high=(3,))
    learner = FuzzyActorCritic(rules=["IF spin is 2 rad/s THEN torque is 2.5 N m [value 3]"])
    policy = Policy(learner, spaces, {})
    assert (policy([0, 0, 2])[0], policy.value([0, 0, 2])) == approx((2.5, 3))


def test_awkward_names_survive():
    names, actions = ("a", "a AND b (x) THEN", "anything"), ("go", "go  [far]")
    spaces = Spaces(names, (0,) * 3, (1,) * 3, 2, action_names=actions)
    rules = Rules(spaces, [[0.1, 0.2, 0.3]], [[0.1] * 3], [[0, 1]], [0])
    assert Rules.parse(spaces, rules.sentences()).sentences() == rules.sentences()


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        ("velocity is low THEN coast", "expected IF"),
        ("IF speed is low THEN coast", "one of position, velocity"),
        ("IF position is big THEN coast", "a number or one of"),
        ("IF position is 30 cm THEN coast", "not 'cm THEN"),
        ("IF position is 0,5 THEN coast", "AND or THEN"),
        ("IF position is 0 ± 0 THEN coast", "above 0"),
        ("IF position is low OR velocity is low THEN coast", "AND or THEN"),
        ("IF position is low AND position is high THEN coast", "twice"),
        ("IF position is low THEN brake", "one of push left"),
        ("IF position is low THEN coast [weights 1 0 0]", "favour push left"),
        ("IF position is low THEN coast [weights 0 1]", "2 weights for 3"),
        ("IF position is low THEN coast gently", "the end of the rule"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(sentence, cause):
    with pytest.raises(ValueError, match=f"line 2: .*{cause}"):
        fastcritic.train("mountain-car", settings={"rules": ["", sentence]}, out="run.h5")
    assert not list(Path().iterdir())


def test_bad_arrays_are_refused():
    with pytest.raises(ValueError, match=r"weights have shape \(1, 2\), not \(1, 3\)"):
        Rules(CAR, [[0, 0]], [[1, 1]], [[0, 0]], [0])
    with pytest.raises(ValueError, match="centres must be finite"):
        Rules.parse(CAR, ["IF position is 1e999 THEN coast"])


def test_a_slice_holds_the_policy_where_its_axes_say(trained):
    cut, policy = Slice(trained, 11, ["velocity", "position"]), trained.policy(11)
    point = cut.grids[1][30], cut.grids[0][100]
    assert (cut.actions[30, 100, 0], cut.values[30, 100]) == (policy(point), policy.value(point))


def test_pictures_are_drawn(trained):
    main(["plot", str(trained.path), "--policy", "--input", "velocity", "--out", "line.svg"])
    assert "membership" in Path("line.svg").read_text("utf-8")
    main(["animate", str(trained.path), "--out", "car.gif"])
    assert 80 < Image.open("car.gif").n_frames < 125
    with pytest.raises(ValueError, match="did you mean 'velocity'"):
        fastcritic.plot_policy(trained, inputs="velocty")


def test_rules_can_be_given_as_text_or_as_the_rules_of_a_run(trained):
    learned, text = fastcritic.rules(trained), "\n".join(SWING)
    assert make_learner("fuzzy", {"rules": text}).rules == SWING
    assert len(Rules.parse(CAR, text)) == 2
    assert FuzzyActorCritic(rules=learned).rules == tuple(learned.sentences())
    assert str(learned[-1]) == learned.sentences()[-1]


def test_plots_use_the_simulators_words_and_keep_to_its_ranges(trained, monkeypatch):
    *_, velocity, action, _ = fastcritic.plot(trained).axes
    assert velocity.get_ylabel() == "velocity, m/step"
    assert tuple(label.get_text() for label in action.get_yticklabels()) == CAR.action_names
    monkeypatch.setattr(policies, "recent_observations", lambda *_: np.array([[9.0, 9.0]]))
    monkeypatch.setattr(policies, "_POINTS", 5)
    assert fastcritic.plot_policy(trained).axes[1].get_ylim() == approx((-0.07, 0.07))


def test_a_plot_draws_all_of_six_inputs():
    run = fastcritic.train("acrobot", "fuzzy", episodes=1, record="all", final_episodes=1)
    lines = [line.get_ydata() for ax in fastcritic.plot(run).axes for line in ax.lines]
    inputs = run.trajectory()["observation"][:, 0].T
    assert [any(np.array_equal(line, seen) for line in lines) for seen in inputs] == [True] * 6
