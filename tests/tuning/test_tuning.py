import json
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pytest import approx

import fastcritic
from fastcritic.cli import main
from fastcritic.registry import LEARNERS, make_learner, make_sim
from fastcritic.tuning import effort, search
from fastcritic.tuning.space import Axis, SearchSpace
from fastcritic.tuning.verdict import is_better

EXAMPLES = Path(__file__).parents[2] / "examples"
CAR = fastcritic.MountainCar()
SLOW = fastcritic.FuzzyActorCritic(critic_rate=0.01)


@pytest.fixture(autouse=True)
def _few_seeds(monkeypatch):
    monkeypatch.setattr(effort, "_MOST_CHECK_SEEDS", 12)
    monkeypatch.setattr(effort, "_MOST_TRIAL_SEEDS", 2)


def test_a_poor_start_is_improved_and_the_file_gives_the_scores_of_the_check():
    tuning = fastcritic.tune(CAR, SLOW, out="car.toml", trials=40, episodes=60)
    assert tuning.improved
    assert tuning.settings["critic_rate"] > 0.01
    check = json.loads(tuning.to_json())["check"]
    options = {"seed": check["seed"], "seeds": 12, "final_episodes": 6}
    tuned = fastcritic.train(CAR, settings="car.toml", **options)
    assert tuned.final["return"].tolist() == check["winner"]
    start = fastcritic.train(CAR, SLOW, episodes=60, **options)
    assert start.final["return"].tolist() == check["defaults"]


def test_the_result_follows_from_the_seed_and_not_from_the_threads():
    first, second, other = (
        fastcritic.tune(CAR, trials=10, episodes=25, seed=seed, threads=threads)
        for seed, threads in ((0, 1), (0, 3), (1, 3))
    )
    assert first.winner == second.winner != other.winner
    assert first.merits.tolist() == second.merits.tolist()


def test_the_defaults_stay_if_nothing_is_better(capsys):
    line = "tune mountain-car --trials 2 --episodes 2 --set gamma=0.9 --set sim.max_steps=20"
    main([*line.split(), "--out", "car.toml"])
    assert "the defaults are kept" in capsys.readouterr().out
    main(["train", "mountain-car", "--settings", "car.toml", "--set", "noise=1", "--out", "r.h5"])
    plan = fastcritic.load("r.h5").plan
    assert plan.learner.model_dump() == dict(fastcritic.FuzzyActorCritic(gamma=0.9, noise=1))
    assert (plan.episodes, plan.sim.max_steps) == (2, 20)


def test_when_time_is_up_it_stops_and_keeps_the_defaults(monkeypatch):
    monkeypatch.setattr(search, "_SECONDS_ON_TWO_CORES", 0)
    tuning = fastcritic.tune(CAR, SLOW, out="car.toml")
    assert (tuning.improved, tuning.settings["critic_rate"]) == (False, 0.01)
    assert "clock" in str(tuning)


def test_a_users_learner_needs_no_ranges_and_is_found_from_the_files_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("tuned").mkdir()
    name = f"{EXAMPLES}/own_learner.py:Sarsa"
    tuning = fastcritic.tune(CAR, name, out="tuned/s.toml", trials=2, episodes=2)
    assert set(tuning.winner) == {"gamma", "rate", "trace_decay"}
    assert fastcritic.train(CAR, settings="tuned/s.toml").plan.learner.name == "Sarsa"
    shutil.copy(EXAMPLES / "own_learner.py", "near.py")
    text = tuning.chosen.model_copy(update={"learner": "near.py:Sarsa"}).text(Path("tuned"))
    assert tomllib.loads(text)["learner"] == "../near.py:Sarsa"


def test_a_road_network_is_tuned_for_less_delay():
    options = {"trials": 2, "episodes": 1, "settings": {"sim.duration": 300}}
    tuning = fastcritic.tune("intersection", "hladp", **options)
    report = json.loads(tuning.to_json())
    assert (report["metric"], report["check"]["winner"]) == ("delay", (-tuning.merits[1]).tolist())
    assert min(report["check"]["winner"]) > 0


@pytest.mark.parametrize("sim", ["mountain-car", "pendulum", "acrobot", "intersection"])
@pytest.mark.parametrize("name", LEARNERS)
def test_a_search_starts_at_the_tasks_defaults_and_its_ranges_are_valid(name, sim):
    sim = make_sim(sim, {})
    learner = make_learner(name, {}, None, sim)
    space = SearchSpace(learner, sim.spaces, ["gamma"])
    start = space.settings(space.start)
    assert start == approx({key: getattr(learner, key) for key in start}, rel=0.01)
    assert "gamma" not in start
    for end in 0, 1:
        make_learner(learner, space.settings(np.full(len(start), end)))


@given(st.sampled_from([(0.9, 0.9999), (1e-5, 3), (-2, 5), (0.001, 0.5)]), st.floats(0, 1))
def test_a_place_and_its_value_agree(ends, place):
    axis = Axis("x", float, *ends)
    assert axis.place(axis.value(place)) == approx(place, abs=0.01)


def test_long_runs_are_shortened_to_fit_and_a_given_length_is_not():
    plan = search._starting_plan(CAR, None, None, None, None, 10**7, 0)
    fitted, given = (effort.share_out(plan, 10, may_shorten, None) for may_shorten in (True, False))
    assert (fitted.trial.length, fitted.check.length) == (10**6, 4 * 10**6)
    assert fitted.trials * fitted.trial.seconds + fitted.closing_seconds <= 190
    assert given.trial.length == given.check.length == 10**7


def test_the_check_finds_a_lead_as_seldom_as_it_claims_and_sees_past_a_disaster():
    noise = np.random.default_rng(0).normal(size=(300, 2, 6))
    assert 0.01 < np.mean([is_better(*pair) for pair in noise]) < 0.08
    assert is_better(np.arange(6.0) + 10, np.array([-1e9, -np.inf, 1, 2, 3, 4]))


@pytest.mark.parametrize(
    "text",
    [
        "episodes = 3\n[settings]\ngamma = 0.5\n'sim.gravity' = 0.002",
        "\ufeffEpisodes = 3\r\ngamma = 0.5\r\nsim.gravity = 0.002",
    ],
)
def test_a_file_written_by_hand_is_read(text):
    Path("mine.toml").write_text(text, "utf-8")
    plan = fastcritic.train("mountain-car", settings=Path("mine.toml")).plan
    assert (plan.episodes, plan.learner.gamma, plan.sim.gravity) == (3, 0.5, 0.002)
    assert fastcritic.train("mountain-car", settings="mine.toml", steps=9).plan.steps == 9


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tune mountain-car --out taken.toml", "--force"),
        ("tune mountain-car --out new.h5", "should end in .toml"),
        ("tune mountain-car --out no/new.toml", "no folder"),
        ("tune mountain-car --out new.toml --trials 0", "trials=0"),
        ("tune mountain-car --out new.toml --set gama=1", "did you mean 'gamma'"),
        ("tune intersection --out new.toml --learner actuated", "unknown learner"),
        ("train mountain-car --settings taken.toml --learner fuzzy", "is for hladp"),
        ("train mountain-car --settings none.toml", "no file"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(line, cause, capsys):
    Path("taken.toml").write_text("learner = 'hladp'")
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert cause in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [
        ("taken.toml", "learner = 'hladp'")
    ]
