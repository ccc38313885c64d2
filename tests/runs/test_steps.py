import json

import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import fastcritic
from fastcritic.cli import main
from fastcritic.core.plan import default_length, make_plan


@pytest.mark.parametrize("steps", [1, 200, 201, 30_000])
def test_each_seed_stops_with_the_episode_that_reaches_the_steps(trained, steps, capsys):
    main(["train", "mountain-car", f"--steps={steps}", "--seed=10", "--seeds=3", "--json"])
    report = json.loads(capsys.readouterr().out)
    run, ends = fastcritic.load(report["out"]), trained.episodes["steps"].cumsum(axis=1)
    assert_array_equal(run.finished, (ends < steps).sum(axis=1) + 1)
    assert_array_equal(run.steps, ends[range(3), run.finished - 1])
    assert report["steps"] == run.steps.sum()
    assert run.episodes["return"].shape == (3, run.finished.max())
    for ours, theirs, count in zip(
        run.episodes["return"], trained.episodes["return"], run.finished, strict=True
    ):
        assert_array_equal(ours[:count], theirs[:count])
        assert np.isnan(ours[count:]).all()


def test_evaluations_come_at_the_end_of_the_episode_that_reaches_each_point():
    by_steps = fastcritic.train("mountain-car", steps=35_000)
    every = fastcritic.train("mountain-car", steps=35_000, eval_every=1)
    assert by_steps.plan.evaluation_points == range(10_000, 30_001, 10_000)
    assert every.plan.evaluation_points == range(1, every.finished[0] + 1)
    after = np.searchsorted(every.episodes["steps"][0].cumsum(), by_steps.plan.evaluation_points)
    assert_array_equal(by_steps.evaluations["return"], every.evaluations["return"][:, after])
    with xarray.open_dataset(by_steps.path, group="evaluations", engine="h5netcdf") as scores:
        assert scores["return"].sel(step=20_000) == by_steps.evaluations["return"][0, 1]


def test_curves_go_by_steps_or_by_episodes():
    run = fastcritic.train("mountain-car", steps=30_000, record="none")
    steps, returns = run.episodes["steps"][0], run.episodes["return"][0]
    ax = fastcritic.plot(run).axes[0]
    assert ax.get_xlabel() == "step"
    assert_allclose(
        ax.lines[0].get_ydata(), returns.repeat(steps)[:30_000].reshape(500, -1).mean(1)
    )
    assert list(ax.lines[1].get_xdata()) == [10_000, 20_000, 30_000]
    ax = fastcritic.plot(run, by="episodes").axes[0]
    assert_allclose(ax.lines[0].get_ydata(), returns)
    assert ax.lines[1].get_xydata()[-1].tolist() == [len(steps), run.evaluations["return"][0, -1]]


@pytest.mark.parametrize(
    ("length", "cause"), [({"steps": 0}, "steps=0"), ({"steps": 5, "episodes": 5}, "either")]
)
def test_a_bad_length_is_refused(length, cause):
    with pytest.raises(ValueError, match=cause):
        fastcritic.train("mountain-car", **length)


def test_the_nearest_class_decides_the_default_length():
    class InSteps(fastcritic.MountainCar):
        def default_steps(self, learner):
            return 1234

    class InEpisodes(InSteps):
        def default_episodes(self, learner):
            return 12

    assert default_length(fastcritic.MountainCar(), "fuzzy") == (500, None)
    assert default_length(InEpisodes(), "fuzzy") == (12, None)
    open_ = dict.fromkeys(["episodes", "record", "eval_every", "final_episodes"])
    assert make_plan(InSteps(), fastcritic.HLADP(), seed=0, seeds=1, **open_).steps == 1234
