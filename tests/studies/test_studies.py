import csv
import dataclasses
import html
import json
import shutil
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from numpy.testing import assert_array_equal, assert_equal
from pytest import approx
from run_files import contents

import fastcritic
from fastcritic.cli import main
from fastcritic.runs import seed_job
from fastcritic.storage.journal import claim
from fastcritic.studies import controller_scores
from fastcritic.studies.arms import expand
from fastcritic.studies.plots import draw_task
from fastcritic.studies.report import StudyReport
from fastcritic.studies.study import as_study
from fastcritic.support import intervals

STUDY = """
sims = ["mountain-car"]
learners = ["fuzzy"]
seeds = 8
episodes = 60
eval_every = 5
target = -110

[settings]
sim.max_steps = 180

[grid]
critic_rate = [0.002, 0.76, 50]
"""
SMALL = {"sims": "mountain-car", "seeds": 3, "episodes": 20, "eval_every": 5, "fresh_seeds": 0}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "rates.toml").write_text(STUDY)
    return fastcritic.sweep(folder / "rates.toml", folder / "out")


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(StudyReport, "write", lambda report: None)


@pytest.fixture
def started_at(monkeypatch):
    """Collects the seed and the count of episodes from which each seed's training starts."""
    starts, initialise = [], seed_job.SeedTrainer.__init__

    def watched(trainer, plan, slot, position, *rest):
        starts.append((plan.seed + slot, position.episodes))
        initialise(trainer, plan, slot, position, *rest)

    monkeypatch.setattr(seed_job.SeedTrainer, "__init__", watched)
    return starts


def arms_of(text):
    Path("study.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return expand(as_study("study.toml"))


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_statistics_follow_from_plain_training_runs(report):
    options = {"seeds": 8, "episodes": 60, "eval_every": 5}
    slow, usual = (
        fastcritic.train(
            "mountain-car", settings={"critic_rate": r, "sim.max_steps": 180}, **options
        )
        for r in (0.002, 0.76)
    )
    returns, row = usual.final["return"], report.rows[1]
    assert row.iqm.value == approx(np.sort(returns)[2:6].mean())
    assert returns.min() <= row.iqm.low < row.iqm.value < row.iqm.high <= returns.max()
    assert row.success.value == np.mean(returns >= -110)
    firsts = [
        next((5 * (n + 1) for n, score in enumerate(curve) if score >= -110), np.inf)
        for curve in usual.evaluations["return"]
    ]
    assert row.to_solve.value == sorted(firsts)[4]
    gains = returns - slow.final["return"]
    margin = 2.3646 * gains.std(ddof=1) / 8**0.5  # Student's t for 7 degrees of freedom.
    assert row.difference == approx(
        (gains.mean(), gains.mean() - margin, gains.mean() + margin), 1e-3
    )
    assert [row.verdict for row in report.rows[:2]] == ["baseline", "better"]


def test_a_diverged_seed_counts_as_the_worst_score(report):
    baseline, _, runaway = report.rows
    assert (runaway.iqm, runaway.success.value, runaway.outcome.diverged.sum()) == (None, 0, 8)
    assert runaway.difference.value == approx(-180 - baseline.outcome.final["return"].mean())


def test_the_best_setting_is_scored_again_on_seeds_that_did_not_choose_it(report):
    baseline, best = report.rescored
    assert [baseline.arm.setting, best.arm.setting] == ["critic_rate=0.002", "critic_rate=0.76"]
    assert not set(best.arm.plan.seed_numbers) & set(range(8))
    options = {"seed": best.arm.plan.seed, "seeds": 8, "episodes": 60}
    again = fastcritic.train("mountain-car", settings=best.arm.settings, **options)
    assert_array_equal(best.outcome.final["return"], again.final["return"])


def test_the_files_say_what_the_report_does(report):
    summary, seeds = (read_csv(report.folder / name) for name in ("summary.csv", "seeds.csv"))
    assert [line["stage"] for line in summary] == ["search"] * 3 + ["fresh"] * 2
    assert float(summary[1]["iqm_low"]) == report.rows[1].iqm.low
    assert (summary[2]["iqm"], summary[2]["episodes_to_solve"]) == ("", "")
    run = fastcritic.load(report.folder / summary[1]["file"])
    assert [float(line["return"]) for line in seeds[8:16]] == run.final["return"].tolist()
    assert float(summary[1]["rules"]) == run.sizes["rules"].mean()
    assert f"{report.rows[1].iqm.value:.2f} [" in (report.folder / "report.md").read_text()
    assert (report.folder / "task-1.png").read_bytes()[1:4] == b"PNG"
    greedy = draw_task(report.rows).axes[2].lines[1]
    assert_array_equal(greedy.get_ydata(), np.median(run.evaluations["return"], axis=0))


def test_paired_differences_find_nothing_as_often_as_they_claim():
    noise = np.random.default_rng(0).normal(size=(400, 4))
    assert 0.025 < np.mean([intervals.paired_mean(row)[1] < 0.05 for row in noise]) < 0.075
    assert intervals.paired_mean([0, 0, 0]) == ((0, 0, 0), 1)


def test_running_again_does_only_what_is_missing(started_at, no_report):
    def sweep(**changes):
        started_at.clear()
        return fastcritic.sweep(SMALL | changes, "out", threads=1)

    sweep()
    assert started_at == [(0, 0), (1, 0), (2, 0)]
    sweep()
    sweep(seeds=2)
    assert started_at == []
    sweep(grid={"gamma": [fastcritic.FuzzyActorCritic().gamma, 0.9]})
    assert len(started_at) == 3
    sweep(seeds=5)
    assert started_at == [(3, 0), (4, 0)]
    (row,) = sweep(seeds=6, episodes=45).rows
    assert started_at == [*((seed, 20) for seed in range(5)), (5, 0)]
    whole = fastcritic.train("mountain-car", seeds=6, episodes=45, eval_every=5, record="none")
    assert_equal(contents(row.outcome.path), contents(whole))


def test_an_interrupted_study_goes_on_where_it_stopped(started_at, no_report, monkeypatch):
    study, train = SMALL | {"grid": {"gamma": [0.9, 0.99]}}, seed_job.SeedTrainer.train

    def interrupted_at_the_fifth(trainer):
        if len(started_at) == 5:
            raise KeyboardInterrupt
        return train(trainer)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as stop:  # noqa: PT012
        patch.setattr(seed_job.SeedTrainer, "train", interrupted_at_the_fifth)
        patch.setattr("fastcritic.support.workers._TURN_SECONDS", 60)
        fastcritic.sweep(study, "out", threads=1)
    assert stop.value.__notes__ == ["the work so far is kept: run the study again to go on"]
    started_at.clear()
    resumed = fastcritic.sweep(study, "out", threads=1)
    assert started_at == [(1, 0), (2, 0)]
    assert resumed.summary() == fastcritic.sweep(study, "whole").summary()


def test_controllers_are_paired_with_learners_and_tuned_once(monkeypatch, no_report):
    given, evaluate = [], controller_scores.evaluate

    def watched(sim, **options):
        given.append((options["seed"], options["seeds"], options["settings"]))
        return evaluate(sim, **options)

    monkeypatch.setattr(controller_scores, "evaluate", watched)
    study = SMALL | {"sims": "intersection", "learners": "hladp", "controllers": "webster"}
    study |= {"episodes": 2, "final_episodes": 2, "baseline": "webster"}
    fastcritic.sweep(study, "out")
    learned, timed = fastcritic.sweep(study | {"seeds": 5}, "out").rows
    direct = fastcritic.evaluate("intersection", controller="webster", seeds=5, episodes=2)
    assert given == [(0, 3, {}), (3, 2, direct.extra["tuned"])]
    delays = [entry["delay"] for entry in direct.runs]
    assert (timed.verdict, timed.outcome.final["delay"].tolist()) == ("baseline", delays)
    assert learned.difference.value == approx(np.mean(learned.outcome.final["delay"] - delays))


def test_a_setting_goes_to_the_methods_that_have_it():
    arms = arms_of("""
        sims = ["intersection", "mountain-car"]
        learners = ["fuzzy", "hladp"]
        controllers = ["actuated"]
        settings = { gamma = 0.5, hladp.gamma = 0.6 }
        grid = { units = [4, 8] }
        variants.near = { actuated.sim.near = 9 }
    """)
    assert [(arm.task.label, arm.label) for arm in arms[:5]] == [
        ("intersection", label)
        for label in ("fuzzy", "hladp units=4", "hladp units=8", "actuated", "actuated near")
    ]
    assert [arm.plan.learner.gamma for arm in arms[5:]] == [0.5, 0.6, 0.6]
    assert (arms[4].plan.sim.near, arms[2].plan.learner.units) == (9, 8)


def test_other_dynamics_are_another_task_and_are_not_compared(no_report):
    report = fastcritic.sweep(SMALL | {"grid": {"sim.gravity": [0.001, 0.003]}}, "out")
    assert [(row.arm.task.label, row.verdict) for row in report.rows] == [
        ("mountain-car sim.gravity=0.001", "baseline"),
        ("mountain-car sim.gravity=0.003", "baseline"),
    ]


def test_a_random_search_covers_its_ranges_and_keeps_its_draws_as_it_grows():
    text = """
        sims = "mountain-car"
        samples = {}
        [random]
        actor_rate = {{ low = 1e-4, high = 1, log = true }}
        max_rules = {{ low = 30, high = 32, integer = true }}
        sum_on_merge = [true, false]
    """
    baseline, *learners = [arm.plan.learner for arm in arms_of(text.format(200))]
    assert baseline == arms_of("sims = 'mountain-car'")[0].plan.learner
    rates = np.log10([learner.actor_rate for learner in learners])
    assert np.histogram(rates, 4, (-4, 0))[0] == approx([50] * 4, abs=20)
    assert {learner.max_rules for learner in learners} == {30, 31, 32}
    assert {learner.sum_on_merge for learner in learners} == {True, False}
    assert [arm.plan.learner for arm in arms_of(text.format(7))[1:]] == learners[:7]


@pytest.mark.parametrize(
    "saved",
    [
        STUDY.encode("utf-8-sig"),
        STUDY.encode("utf-16"),
        STUDY.replace("\n", "  \r\n\r\n").encode(),
        f"# café\n{STUDY}".encode("cp1252"),
        STUDY.replace("\n", "\r").encode(),
        STUDY.upper().encode(),
        STUDY.replace('["fuzzy"]', '"Fuzzy"').replace("sim.max_steps", '"sim.max_steps"').encode(),
    ],
)
def test_a_study_reads_the_same_however_it_was_saved(saved):
    described = [(arm.task, arm.label, arm.file_name) for arm in arms_of(STUDY)]
    assert [(arm.task, arm.label, arm.file_name) for arm in arms_of(saved)] == described


@pytest.mark.parametrize(
    ("line", "targets"),
    [("", [-110, 475]), ("target = 5", [5, 5]), ("target.Cart-Pole = 5", [-110, 5])],
)
def test_a_target_is_for_every_simulator_or_for_one(line, targets):
    arms = arms_of(f"sims = ['mountain-car', 'cart-pole']\n{line}")
    assert [arm.task.target for arm in arms] == targets


def test_a_scenario_is_found_from_the_studys_own_folder():
    Path("studies/nets").mkdir(parents=True)
    shutil.copy(files("fastcritic.data") / "intersection.toml", "studies/nets/Town.toml")
    Path("studies/town.toml").write_text(r"sims = ['nets\Town.toml']")
    (arm,) = expand(as_study("studies/town.toml"))
    assert (arm.method, arm.task.metric, arm.task.sign) == ("hladp", "delay", -1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sim = 'mountain-car'", "did you mean 'sims'"),
        ("sims = 'mountain-cart'", "did you mean 'mountain-car'"),
        ("sims = []", "at least 1"),
        ("sims = ['cart-pole', 'Cart-Pole']", "twice"),
        ("sims = [", "study.toml"),
        ("episode = 5", "did you mean 'episodes'"),
        ("steps = 5\nepisodes = 5", "either in episodes or in steps"),
        ("seeds = 0", "seeds=0"),
        ("seeds = 3\nSeeds = 4", "letter case"),
        ("learners = 'fuzy'", "did you mean 'fuzzy'"),
        ("controllers = 'actuated'", "need a traffic scenario"),
        ("grid.gama = [1]", "did you mean 'gamma'"),
        ("grid.sim.gravty = [0]", "did you mean 'sim.gravity'"),
        ("variants.x.fuzy.gamma = 1", "did you mean 'fuzzy.gamma'"),
        ("grid.gamma = 0.9", "should be a list"),
        ("grid.gamma = [0.9, 2]", "gamma=2"),
        ("grid.gamma = [1]\nsettings.gamma = 1", "two places"),
        ("grid.gamma = [1]\nvariants.x.gamma = 1", "two places"),
        ("random.gamma = { low = 0, hihg = 1 }", "did you mean 'high'"),
        ("random.gamma = { low = 0, high = 1, log = true }", "above 0"),
        ("random.gamma = 1", "low and high"),
        ("samples = 5", "no table [random]"),
        ("metric = 'retrun'", "did you mean 'return'"),
        ("metric = 'steps'", "needs better"),
        ("baseline = 'fuzy'", "did you mean 'fuzzy'"),
        ("target = ''", "valid number"),
        ("seeds =\xa05", r"'seeds =\xa05'"),
        ("target.mountaincar = 1", "did you mean 'mountain-car'"),
        (f"grid.noise = {[*range(200)]}\ngrid.overlap = {[*range(200)]}", "40,000 combinations"),
        (f"settings.{'a.' * 3000}a = 1", "more than 32 parts"),
        ("".join(f"settings.a{n} = 1\n" for n in range(1001)), "more than 1,000 settings"),
        ("seeds = 1_000_000\nepisodes = 1_000_000_000", "of disk"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_study_gets_one_line_and_leaves_nothing(text, cause, capsys):
    Path("study.toml").write_text(
        text if text.startswith("sim") else f"sims = 'mountain-car'\n{text}"
    )
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", "study.toml", "--out", "out"])
    errors = capsys.readouterr().err
    assert cause in errors
    assert (errors.count("\n"), Path("out").exists()) == (1, False)


def test_a_users_names_stay_text(capsys):
    name = r"=1+1 | $\nonsense$ <img src=x> [a](http://b) *c* _d_ `e` &lt; # www.f.org g@h.org"
    text = f"sims = 'mountain-car'\nepisodes = 2\nname = '{name}'\nvariants.'{name}'.noise = 0"
    Path("study.toml").write_text(text)
    main(["sweep", "study.toml", "--out", "out", "--json"])
    assert json.loads(capsys.readouterr().out)["rows"][1]["setting"] == name
    assert read_csv(Path("out/summary.csv"))[1]["setting"] == f"'{name}"
    page = MarkdownIt().enable("table").render(Path("out/report.md").read_text())
    assert f"<h1>{html.escape(name)}</h1>" in page
    assert f">{html.escape(name)}</td>" in page


def test_a_sweep_replaces_and_deletes_only_what_it_wrote():
    two_tasks = SMALL | {"episodes": 2, "grid": {"sim.gravity": [0.001, 0.002]}}
    fastcritic.sweep(two_tasks, "out")
    for copy in "task-1 copy.png", "task-7.png":
        shutil.copy("out/task-1.png", Path("out", copy))
    Path("out/report.md").write_text("my notes")
    fastcritic.sweep(two_tasks | {"grid": {"sim.gravity": [0.002]}}, "out")
    assert sorted(path.name for path in Path("out").glob("*.[mp]*")) == [
        *("report-kept-1.md", "report.md", "task-1 copy.png", "task-1.png", "task-7.png")
    ]
    assert Path("out/report-kept-1.md").read_text() == "my notes"


def test_runs_are_found_after_the_learner_has_gained_a_setting(started_at, no_report):
    (row,) = fastcritic.sweep(SMALL, "out").rows
    row.outcome.path.rename("out/runs/mountain-car-fuzzy-0123456789abcdef-3x20.h5")
    started_at.clear()
    assert fastcritic.sweep(SMALL, "out").rows[0].iqm == row.iqm
    fastcritic.sweep(SMALL | {"episodes": 25}, "out")
    assert sorted(started_at) == [(0, 20), (1, 20), (2, 20)]


def test_a_study_in_steps_is_extended_and_counts_the_steps_to_solve(started_at):
    study = SMALL | {"episodes": None, "steps": 4000, "eval_every": 1000, "target": -150}
    fastcritic.sweep(study, "out")
    started_at.clear()
    report = fastcritic.sweep(study | {"steps": 12_000}, "out")
    assert min(episodes for _, episodes in started_at) >= 20
    (record,) = report.summary()
    with fastcritic.load(report.rows[0].outcome.path) as run:
        firsts = 1000 * (1 + (run.evaluations["return"] >= -150).argmax(axis=1))
        assert run.steps.min() >= record["steps"] == 12_000
    assert (record["steps_to_solve"], record["episodes_to_solve"]) == (np.median(firsts), None)
    assert "steps to solve" in str(report)


def test_a_study_can_judge_the_last_policy_in_place_of_the_best(no_report):
    study = SMALL | {"seeds": 10, "eval_every": 1}
    best, last = (fastcritic.sweep(study | {"policy": p}, "out").rows[0] for p in ("best", "last"))
    with fastcritic.load(best.outcome.path) as run:
        assert run.uses_best.any()
        assert_array_equal(best.outcome.final["return"], run.final["return"])
        assert_array_equal(last.outcome.final["return"], run.last.final["return"])


def test_thousands_of_seeds_are_scored_on_as_few_episodes_as_in_training():
    study = as_study(SMALL | {"seeds": 4000, "fresh_seeds": 20_000})
    (arm,) = expand(study)
    assert (arm.plan.final_episodes, arm.on_fresh_seeds(study).plan.final_episodes) == (25, 10)


def test_a_folder_is_refused_if_it_is_in_use_or_holds_anothers_report():
    Path("out").mkdir()
    with (
        claim(Path("out/runs"), Path("out")),
        pytest.raises(FileExistsError, match="being written"),
    ):
        fastcritic.sweep(SMALL, "out")
    Path("out/report.md").write_text("precious")
    with pytest.raises(FileExistsError, match="not from a study"):
        fastcritic.sweep(SMALL, "out")
    assert Path("out/report.md").read_text() == "precious"


def test_a_run_that_was_extended_by_hand_is_not_taken_for_the_studys(no_report):
    (row,) = fastcritic.sweep(SMALL, "out").rows
    fastcritic.resume(row.outcome.path, episodes=30)
    with pytest.raises(ValueError, match="changed outside"):
        fastcritic.sweep(SMALL, "out")


def test_every_shipped_study_compares_settings_that_differ():
    shipped = list((files("fastcritic.data") / "studies").iterdir())
    assert shipped
    for path in shipped:
        arms = expand(as_study(path.stem))
        assert len({arm.file_name for arm in arms}) == len(arms) > 1


def test_a_gymnasium_task_takes_its_options_and_has_its_threshold():
    arms = arms_of("""
        sims = "gym:MountainCar-v0"
        settings.sim = { low = [-2, -1], high = [2, 1] }
        grid.sim.goal_velocity = [0, 0.01]
    """)
    assert [arm.plan.sim.options["goal_velocity"] for arm in arms] == [0, 0.01]
    assert {arm.plan.sim.spaces.low for arm in arms} == {(-2, -1)}
    assert [arm.task.target for arm in arms] == [-110, None]


@pytest.mark.parametrize("sim", ["mountain-car", "gym:MountainCar-v0"])
def test_a_changed_task_has_no_target_by_default(sim):
    arms = arms_of(f"sims = '{sim}'\ngrid.sim.max_steps = [100, 200]")
    assert [arm.task.target for arm in arms] == [None, -110]


def test_nor_has_one_that_was_changed_in_python():
    (arm,) = expand(as_study({"sims": [fastcritic.MountainCar(gravity=0.001)]}))
    assert arm.task.target is None


def test_rules_and_environments_are_found_from_the_studys_own_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("studies").mkdir()
    Path("studies/hill.py").write_text(
        "import gymnasium as g; g.register('Hill-v0', g.spec('MountainCar-v0').entry_point)"
    )
    Path("studies/car.rules").write_text(rule := "IF anything THEN action 1")
    Path("studies/s.toml").write_text(
        "sims = 'gym:hill:Hill-v0'\nlearners = 'fuzzy'\nsettings.rules = 'car.rules'"
    )
    (arm,) = expand(as_study("studies/s.toml"))
    assert (arm.plan.sim.id, arm.plan.learner.rules) == ("Hill-v0", (rule,))


def test_a_grid_in_python_may_hold_arrays_and_ranges():
    grid = {"gamma": np.linspace(0.5, 0.9, 2), "max_rules": range(8, 10), "noise": (0,)}
    settings = [arm.settings for arm in expand(as_study(SMALL | {"grid": grid}))]
    assert json.dumps(settings[3]) == '{"gamma": 0.9, "max_rules": 9, "noise": 0}'


def test_the_report_says_when_rows_trained_for_different_lengths(report):
    first, second = report.rows[:2]
    arm = dataclasses.replace(second.arm, plan=second.arm.plan.lasting(4000))
    longer = dataclasses.replace(second, outcome=second.outcome._replace(arm=arm))
    mixed = StudyReport("mixed", report.folder, [first, longer], [])
    assert ("4,000 |" in str(mixed), "episodes |" in str(report)) == (True, False)
    assert [record["episodes"] for record in mixed.summary()] == [60, 4000]
