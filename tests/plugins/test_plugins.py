import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tanks import TANK, python, tank

import fastcritic
from fastcritic import Study, kernels as k
from fastcritic.cli import main
from fastcritic.envs import SimEnv
from fastcritic.plugins.probe import run_probe
from fastcritic.registry import make_learner, make_sim
from fastcritic.studies.arms import expand

EXAMPLES = Path(__file__).parents[2] / "examples"
CAR, SARSA = f"{EXAMPLES}/own_simulator.py:MyCar", f"{EXAMPLES}/own_learner.py:Sarsa"


def first_reward(sim):
    env = SimEnv(sim)
    env.reset()
    return env.step(0)[1]


def test_a_users_car_trains_as_ours_does(trained):
    run = fastcritic.train(CAR, "fuzzy", episodes=500, seed=10, seeds=3, threads=2)
    assert_array_equal(run.episodes["return"], trained.episodes["return"])
    assert type(run.plan.sim).__name__ == "MyCar"
    heavy = fastcritic.evaluate(CAR, run, settings={"sim.gravity": "0.01"}, episodes=1)
    assert heavy.runs[0]["eval_return"] == -200


def test_a_users_learner_resumes_exactly():
    whole, half = (fastcritic.train("mountain-car", SARSA, episodes=n) for n in (150, 100))
    half = fastcritic.resume(half, episodes=150)
    saved = half.state()
    assert_array_equal(half.episodes["return"], whole.episodes["return"])
    assert len(set(half.episodes["return"][0, 100:])) > 5
    slower = fastcritic.train("mountain-car", init=half, episodes=1, settings={"rate": 0})
    assert_array_equal(slower.state()["weights"], saved["weights"])


def test_a_study_keeps_its_runs_only_while_the_code_stays():
    def files(source):
        study = Study(sims=[tank(source)["Tank"]()], learners=[SARSA], seeds=2)
        return [cell.file_name for cell in expand(study)]

    assert files(TANK) == files(TANK + "# A comment.") != files(TANK.replace("0.25", "0.5"))


def test_a_users_learner_is_swept():
    study = {"sims": "mountain-car", "learners": SARSA, "grid": {"rate": [0, 0.1]}, "seeds": 2}
    fastcritic.sweep(study | {"episodes": 200, "fresh_seeds": 0}, "out")
    runs = map(fastcritic.load, Path("out/runs").glob("*.h5"))
    assert {run.plan.learner.rate: run.final["return"].min() > -200 for run in runs} == {
        0: False,
        0.1: True,
    }


def test_reading_a_run_imports_nothing_until_asked():
    source = (EXAMPLES / "own_learner.py").read_text("utf-8")
    Path("loud.py").write_text(f"open('imported', 'w').close()\n{source}", "utf-8")

    def command(line):
        return python("-m", "fastcritic", *line.split())

    report = command("train mountain-car --learner loud:Sarsa --episodes 50 --out r.h5 --json")
    Path("imported").unlink()
    runs = json.loads(report.stdout)["runs"]
    assert json.loads(command("show r.h5 --json").stdout)["runs"] == runs
    assert "--import loud" in command("evaluate mountain-car --run r.h5").stderr
    assert not Path("imported").exists()
    scored = command("evaluate mountain-car --run r.h5 --import loud --json")
    assert json.loads(scored.stdout)["runs"][0]["eval_return"] == runs[0]["eval_return"]


def test_a_policy_outlives_its_simulators_code():
    run = fastcritic.train(CAR, "fuzzy", episodes=100, out="r.h5")
    script = "import fastcritic as f; run = f.load('r.h5'); print(run.policy()([-0.5, 0.02]))\n"
    result = python("-c", script + "print(run.plan.to_json()); run.plan.sim.build()")
    assert result.stdout.splitlines() == [str(run.policy()([-0.5, 0.02])), run.plan.to_json()]
    assert "own_simulator:MyCar, which is not imported" in result.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            "tank.level[0] +=",
            "tank.levl[0] +=",
            r"tank.py:17: Unknown attribute 'levl' of type Water,",
        ),
        ("= PRIZE", "= PRICE", r"tank.py:18: .*'PRICE' is not defined"),
        ("= PRIZE", "= 'much'", r"tank.py:18: Numba cannot compile setitem"),
        ("= PRIZE", "= k.uniform(rng)", r"tank.py:18: .*missing a required argument"),
        ("= PRIZE", "= k.uniform(0, 0, 1)", r"tank.py:18: Numba cannot compile"),
        ("= PRIZE", "= np.random.rand()", r"tank.py:18: .*not follow the seed; .*kernels.uniform"),
        ("np.zeros(1), 0.5", "np.random.rand(1), 0.5", r"`build`: .*default_rng\(0\)"),
        ("= PRIZE", "= PRIZE; import os", r"tank.py:18: .*IMPORT_NAME"),
        ("tank.level[0] +=", "tank.leak +=", r"tank.py:17: Water.leak cannot be assigned"),
        ("observation[0, 0]", "observation[0, 1]", r"tank.py:13: index 1 is out of bounds"),
        ("tank.level[0] = exchange.observation[0, 0]", "tank.level[0]", "`reset` leaves level"),
        ("exchange.reward[0] = PRIZE", "pass", "`step` leaves the reward unset"),
        ("    return k.TERMINATED", "    _ = k.TERMINATED", "`step` returns None, not RUNNING"),
        ("def step(tank, exchange, rng)", "def step(tank, exchange)", "tank.py.*step"),
        ("@k.step.register(Water)", "", "nothing is registered with `step`"),
        ("np.zeros(1), 0.5", "[0.0], 0.5", "Water.level is a list"),
        ("Water(np.zeros(1), 0.5)", "np.zeros(1)", "not a NamedTuple"),
        ("(0.0,), (1.0,)", "(0.0,), (np.inf,)", "level needs a finite range"),
        ("(0.0,), (1.0,)", "(0.0, 0.0), (1.0,)", "low has 2 entries, not 1"),
        ("(0.0,), (1.0,)", "(0.0), (1.0)", "low=0.0: should be a flat tuple"),
        (", choices=2", "", "either a number of choices"),
        ("    def build", "    metrics = ('cost',)\n    def build", "`summarise` that writes"),
        ("def build", "def biuld", "must define build"),
    ],
)
def test_a_mistake_gets_one_line_about_it(right, wrong, message):
    assert right in TANK
    with pytest.raises(ValueError, match=message) as caught:
        make_sim(tank(TANK.replace(right, wrong))["Tank"], {})
    assert "\n" not in str(caught.value)
    assert len(str(caught.value)) < 300


def test_a_late_bad_index_stops_the_loop():
    late = TANK.replace("= PRIZE", "= tank.level[int(exchange.value[0] > 0)]")
    state, exchange = tank(late)["Tank"]().build(), k.new_exchange(k.Spaces(("x",), (0,), (1,), 2))
    step = k.compile_cached(k.step, state, exchange, rng := k.seed_rng(0))
    assert step(state, exchange, rng) == k.RUNNING
    exchange.value[0] = 1
    with pytest.raises(ValueError, match=r"tank.py: index is out of bounds, in .*step"):
        step(state, exchange, rng)


def test_the_probe_lets_go_of_a_choice_that_closes():
    closing = """= exchange.allowed[0, int(exchange.action[0, 0])]
    exchange.allowed[0, :] = True
    exchange.allowed[0, int(exchange.action[0, 0])] = False"""
    assert run_probe(tank(TANK.replace("= PRIZE", closing))["Tank"]()).rewards.all()


def test_a_users_step_may_allocate():
    assert first_reward(tank(TANK.replace("= PRIZE", "= np.ones(3).sum()"))["Tank"]()) == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere:Tank", "No module named 'nowhere'"),
        ("nowhere.py:Tank", "no file nowhere.py"),
        ("broken:Tank", r"broken.py:2: ZeroDivisionError"),
        (CAR + "t", "did you mean 'MyCar'"),
        (SARSA, "unknown Simulator 'Sarsa'"),
    ],
)
def test_a_bad_name_is_explained(name, message, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("broken.py").write_text("x = 0\ny = 1 / x")
    with pytest.raises((ValueError, OSError), match=message):
        make_sim(name, {})


def test_a_rewritten_junction_differs_only_as_asked():
    calm = SimEnv(f"{EXAMPLES}/own_traffic.py:CalmIntersection", duration=300, switch_cost=2)
    plain, mean = SimEnv("intersection", duration=300), 0.0
    assert calm.reset(seed=0)[0].tolist() == [*plain.reset(seed=0)[0], 0]
    for action in [0, 0, 1] * 20:
        (seen, reward, *rest), (inner, inner_reward, *inner_rest) = (
            calm.step(action),
            plain.step(action),
        )
        mean += 0.1 * (inner_reward - mean)
        assert [*seen, reward] == pytest.approx([*inner, -mean, inner_reward - 2 * action])
        assert rest == inner_rest
    assert rest[-1]["delay"] > 0


def test_importing_the_kernels_loads_nothing_beyond_numba():
    script = "import sys, numba; numba.njit(lambda: 0)(); known = set(sys.modules)\n"
    new = python(
        "-c", script + "import fastcritic.kernels; print(*set(sys.modules) - known)"
    ).stdout
    assert {name.partition(".")[0] for name in new.split()} <= {"fastcritic", "numba"}
    assert "fastcritic.kernels" in new.split()


def test_a_name_may_be_an_objects_and_a_learner_may_be_a_class(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("ready.py").write_text(
        "import fastcritic as f\nheavy, hasty = f.MountainCar(gravity=0.003), f.HLADP(gamma=0.5)"
    )
    assert make_sim("ready:heavy", {}).gravity == 0.003
    assert make_learner("ready:hasty", {"units": 5}) == fastcritic.HLADP(gamma=0.5, units=5)
    assert make_learner(fastcritic.HLADP, {}) == fastcritic.HLADP()


def test_a_simulator_whose_episodes_never_end_gets_one_warning(caplog):
    endless = tank(TANK.replace("tank.level[0] > 1", "tank.level[0] < 0"))["Tank"]
    make_learner("fuzzy", {}, sim=make_sim(endless, {}))
    make_sim(endless, {})
    assert caplog.text.count("Tank: no episode ended in 2,000 steps") == 1


def test_naming_an_edited_file_again_runs_the_new_code(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    rewards = []
    for prize in "1.0", "2.0":
        Path("edited.py").write_text(TANK.replace("PRIZE = 1.0", f"PRIZE = {prize}"))
        rewards.append(first_reward("edited.py:Tank"))
    assert rewards == [1, 2]


def test_list_gives_the_settings_of_a_users_class(capsys):
    main(["list", CAR])
    main(["list", SARSA])
    assert {"gravity = 0.0025", "tiles = 8"} < set(capsys.readouterr().out.splitlines())


@pytest.mark.parametrize(
    ("state", "message"),
    [({}, "returns a dict, not a NamedTuple"), (k.Spaces(np.zeros(()), 0, 0), "names has no axis")],
)
def test_a_learners_state_must_be_one_that_can_be_saved(state, message):
    class Odd(fastcritic.Learner):
        def allocate(self, spaces, seed):
            return state

    with pytest.raises(ValueError, match=message):
        fastcritic.train("mountain-car", Odd)


def test_a_study_can_give_a_setting_that_has_no_default(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("sized.py").write_text(TANK.replace("    def build", "    size: int\n    def build"))
    cells = expand(Study(sims="sized:Tank", grid={"sim.size": [3, 4]}))
    assert [cell.plan.sim.size for cell in cells] == [3, 4]


def test_list_shows_the_defaults_that_train_uses(capsys):
    main(["list", CAR])
    shown = capsys.readouterr().out.partition("fuzzy has these defaults:")[2].partition("Here,")[0]
    listed = dict(pair.split("=") for pair in shown.split())
    used = fastcritic.train(CAR, "fuzzy", episodes=1, final_episodes=1).plan.learner
    assert listed
    assert (
        make_learner("fuzzy", listed)
        == used
        != make_learner("fuzzy", {}, sim=fastcritic.CartPole())
    )


def test_a_draw_is_refused_in_a_learner_and_through_a_helper(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    source = (EXAMPLES / "own_learner.py").read_text("utf-8")
    helper = (
        "import numba\nfrom random import random\ndraw = numba.njit(lambda: random())\nTILINGS, "
    )
    compiled = source.replace("TILINGS, ", helper, 1).replace("k.uniform(rng, 0.0, 1.0)", "draw()")
    Path("drawing.py").write_text(compiled, "utf-8")
    with pytest.raises(ValueError, match=r"drawing.py:\d+: .* not follow the seed; .*random\(\)"):
        fastcritic.train("mountain-car", "drawing.py:Sarsa")
    first = source.replace("np.zeros(spaces.choices, np.float32)", "np.random.rand(spaces.choices)")
    Path("random_start.py").write_text(first, "utf-8")
    with pytest.raises(ValueError, match=r"`allocate`: .*default_rng\(seed\)"):
        fastcritic.train("mountain-car", "random_start.py:Sarsa")
