import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastcritic
from fastcritic import FuzzyActorCritic, MountainCar, Policy
from fastcritic.cli import main


@pytest.fixture(scope="module")
def distilled(trained, tmp_path_factory):
    with fastcritic.distil(trained, tmp_path_factory.mktemp("distilled") / "rules.h5") as run:
        yield run


def test_a_few_rules_score_as_hundreds_did(trained, distilled):
    assert distilled.sizes["rules"].max() <= 16 < trained.sizes["rules"].min()
    assert (distilled.final["return"] > trained.final["return"] - 1).all()
    assert [run["teacher_score"] for run in distilled.report().runs] == [*trained.final["return"]]
    scored = fastcritic.evaluate("mountain-car", distilled).runs
    assert [run["eval_return"] for run in scored] == [*distilled.final["return"]]


def test_the_sentences_are_the_policy(distilled):
    rules, seen = fastcritic.rules(distilled), distilled.trajectory()["observation"][:, 0]
    read = fastcritic.Rules.parse(rules.spaces, str(rules)).to_saved()
    policy = Policy(FuzzyActorCritic(linear=True, min_firing=1e-8), MountainCar().spaces, read)
    assert np.mean(policy(seen) == distilled.policy()(seen)) > 0.97


def test_the_critic_is_fitted_and_learning_goes_on_without_collapse(distilled):
    steps, gamma = distilled.trajectory(), distilled.plan.learner.gamma
    returns = -(1 - gamma ** np.arange(len(steps["value"]), 0, -1)) / (1 - gamma)
    assert np.abs(distilled.policy().value(steps["observation"][:, 0]) - returns).mean() < 10

    more = fastcritic.train("mountain-car", init=distilled, seed=10, seeds=3, episodes=2000)
    assert (more.last.final["return"] > distilled.final["return"] - 2).all()
    assert not np.allclose(more.last.state()["slope"], distilled.state()["slope"], atol=1e-3)


def test_the_command_keeps_to_its_limit_and_repeats_itself(trained, capsys):
    command = ["distil", str(trained.path), "--rules", "2", "--out", "two.h5", "--json"]
    main([*command, "--threads", "1"])
    assert max(run["rules"] for run in json.loads(capsys.readouterr().out)["runs"]) <= 2
    first = fastcritic.load("two.h5").state(11)
    with pytest.raises(FileExistsError):
        fastcritic.distil(trained, "two.h5")
    main([*command, "--threads", "2", "--force"])
    assert_array_equal(fastcritic.load("two.h5").state(11)["slope"], first["slope"])


def test_bad_requests_are_refused_and_write_nothing(trained):
    with pytest.raises(ValueError, match="rules=0"):
        fastcritic.distil(trained, "rules.h5", rules=0)
    lost = fastcritic.train("mountain-car", settings={"critic_rate": 1e6}, episodes=9, out="nan.h5")
    with pytest.raises(ValueError, match="each seed diverged"):
        fastcritic.distil(lost, "rules.h5")
    assert list(Path().iterdir()) == [Path("nan.h5")]
