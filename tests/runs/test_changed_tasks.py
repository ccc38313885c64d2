"""A run meets a task that is not quite the one that it learned on."""

import json
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from run_files import contents

import fastcritic
from fastcritic import kernels as k
from fastcritic.cli import main
from fastcritic.learners.base import action_bounds
from fastcritic.runs import tasks

RELEASED = Path(__file__).parents[1] / "released/format-1"
WORLD = {"gravity": 0.0025}


class Car(fastcritic.Simulator):
    """The built-in car's kernels, with declared ranges of its own and a constant from outside."""

    top_speed: float = 0.07

    @property
    def spaces(self):
        return k.Spaces(("x", "v"), (-1.2, -self.top_speed), (0.6, self.top_speed), choices=3)

    def build(self):
        return fastcritic.MountainCar(gravity=WORLD["gravity"]).build()


class NeedyCar(Car):
    top_speed: float


@pytest.fixture(scope="module")
def car(tmp_path_factory):
    return fastcritic.train(Car(), "fuzzy", episodes=100, out=tmp_path_factory.mktemp("c") / "r.h5")


def score(*arguments, **options):
    report = fastcritic.evaluate(*arguments, **options)
    return report.runs[0]["eval_return"], " ".join(report.notes)


def test_evaluate_takes_the_runs_settings_unless_they_are_given(trained, caplog):
    settings = {"sim.gravity": 0.001, "sim.max_steps": 150}
    run = fastcritic.train("mountain-car", episodes=50, settings=settings)
    taken = "Taken from the run: sim.gravity=0.001, sim.max_steps=150."
    for sim in "mountain-car", fastcritic.MountainCar():
        assert score(sim, run) == (run.final["return"][0], taken)
    heavier, notes = score("mountain-car", run, settings={"sim.gravity": 0.0025})
    assert -150 <= heavier < run.final["return"][0]
    assert notes.endswith("differs from the run's: sim.gravity is 0.0025, not 0.001.")
    assert score(fastcritic.MountainCar(gravity=0.0025), run) == (heavier, notes)
    assert "it is mountain-car-paper, not mountain-car;" in score("mountain-car-paper", run)[1]
    assert not score("mountain-car", trained)[1]
    fastcritic.train("mountain-car", init=run, episodes=1)
    assert "sim.gravity is 0.0025, not 0.001; sim.max_steps is 200, not 150." in caplog.text


def test_settings_are_taken_by_networks_environments_and_classes_that_need_them():
    for sim, settings in [
        ("grid", {"sim.rows": 1, "sim.columns": 2, "sim.duration": 60, "sim.demand_scale": 2}),
        ("gym:MountainCar-v0", {"sim.max_steps": 20, "sim.goal_velocity": 0.01}),
        (NeedyCar, {"sim.top_speed": 0.1}),
    ]:
        learner = "hladp" if sim == "grid" else "fuzzy"
        run = fastcritic.train(sim, learner, episodes=1, final_episodes=2, settings=settings)
        report = fastcritic.evaluate(sim, run.path, episodes=2)
        assert report.runs[0]["eval_return"] == run.final["return"][0]
        assert "differs" not in str(report)


def test_other_declared_ranges_do_not_rescale_a_policy(car):
    wider = Car(top_speed=0.7)
    result, notes = score(wider, car)
    assert result == car.final["return"][0]
    assert "the policy keeps its own" in notes
    same, other = (fastcritic.train(sim, init=car, episodes=20) for sim in (Car(), wider))
    other = fastcritic.resume(other, episodes=30)
    assert_equal(other.state(), fastcritic.resume(same, episodes=30).state())
    assert str(fastcritic.rules(other)) == str(fastcritic.rules(same.path))
    seen = np.random.default_rng(0).uniform((-1.2, -0.07), (0.6, 0.07), (50, 2))
    saved = fastcritic.Agent(car).save()
    for agent in (
        fastcritic.Agent(car, settings={"sim.top_speed": 0.7}),
        fastcritic.Agent(wider.spaces, car.plan.learner, saved=saved),
    ):
        assert_array_equal(agent.policy().value(seen), car.policy().value(seen))


@pytest.mark.parametrize("name", ["fuzzy", "continuous"])
def test_nor_those_of_a_released_run_or_of_its_actions(name):
    run = fastcritic.load(RELEASED / f"{name}.h5")
    spaces, learner = run.plan.sim.spaces, run.plan.learner
    other = spaces._replace(high=(9.0, 9.0), action_high=(5.0,) * len(spaces.action_high))
    ours, theirs = (learner.build(each, run.state()) for each in (spaces, other))
    assert_equal((ours.scaling, ours.action_bounds), (theirs.scaling, theirs.action_bounds))


@pytest.mark.parametrize("elsewhere", [False, True])
def test_resume_does_not_splice_two_tasks_unasked(car, monkeypatch, capsys, elsewhere):
    Path("r.h5").write_bytes(car.path.read_bytes())

    def move_machines():
        with h5py.File("r.h5", "r+") as file:
            other = {"task": "rounded otherwise", "machine": tasks._machine() | {"cpu": "other"}}
            file.attrs["fingerprints"] = json.dumps(
                car.fingerprints | other if elsewhere else car.fingerprints
            )

    move_machines()
    fastcritic.resume("r.h5", episodes=101).close()
    move_machines()
    monkeypatch.setitem(WORLD, "gravity", 0.002)
    assert "its code or data has changed" in score(Car(), "r.h5")[1]
    with pytest.raises(SystemExit):
        main(["resume", "r.h5", "--episodes=102"])
    assert "Car has changed since r.h5 was made; add --force" in capsys.readouterr().err
    main(["resume", "r.h5", "--episodes=102", "--force"])
    assert list(fastcritic.resume("r.h5", episodes=103).finished) == [103]


class Odd(NamedTuple):
    bounds: np.ndarray  # (2, 0)
    nothing: np.ndarray  # (0, 3)
    offsets: np.ndarray
    records: np.ndarray
    flags: np.ndarray
    waves: np.ndarray


@k.act.register(Odd)
def act(odd, exchange, rng, training):
    if training:
        odd.records[1].visits += 1
        odd.offsets[1, 0] += exchange.observation[0, 0]
    exchange.action[0, 0] = odd.records[1].visits % 3


class OddLearner(fastcritic.Learner):
    def allocate(self, spaces, seed):
        record = np.dtype([("flag", "?"), ("visits", "i8"), ("pair", "f4", 2)], align=True)
        arrays = np.zeros((0, 3)), np.zeros((2, 3), order="F"), np.zeros(2, record)
        return Odd(action_bounds(spaces), *arrays, np.ones(3, bool), np.full(2, 1j))


def test_a_learner_with_odd_arrays_saves_and_resumes():
    options = {"seeds": 2, "eval_every": 2, "final_episodes": 1, "record": "none"}
    fastcritic.train("mountain-car", OddLearner(), episodes=3, out="r.h5", **options)
    whole = fastcritic.train("mountain-car", OddLearner(), episodes=5, **options)
    assert_equal(contents(fastcritic.resume("r.h5", episodes=5)), contents(whole))
    state = whole.last.state(1)
    assert (state["bounds"].shape, state["nothing"].shape) == ((2, 0), (0, 3))
    assert list(state["records"]["visits"]) == [0, 5 * 201]
    assert np.flatnonzero(state["offsets"]).tolist() == [3]
