"""The experiment of Lin and Li (2017), with more baselines and a test of the goal networks."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fastcritic.core.reports import Report, text_table
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Learner, SumoActuated
from fastcritic.pictures.figures import new_figure
from fastcritic.pictures.runs import draw_band, draw_evaluations
from fastcritic.pictures.traffic.queues import draw_density, draw_queues, watch_episode
from fastcritic.registry import CONTROLLERS, fit_sim, make_learner
from fastcritic.runs.evaluation import evaluate
from fastcritic.runs.training import train
from fastcritic.sims import Intersection, Traffic
from fastcritic.storage.run import Run
from fastcritic.support.intervals import estimate, successes
from fastcritic.traffic.tuning import pairing

_METRICS = {"AWQL": "awql", "ATWT, s": "atwt", "arrivals": "arrivals", "AJWT, s": "ajwt"}
_PRINTED = {
    "fixed-time": (29.66, 209, 33962, 96),
    "longest-queue": (20.05, 153, 35603, 74),
    "ga": (16.27, 128, 39008, 75),
    "hladp, L = 0": (14.14, 98, 40058, 70),
    "hladp, L = 1": (9.63, 77, 42360, 58),
}
_GOALS = range(4)
# The preset takes up to 150 updates a step, and its rates have all but faded by then.
_PRESET_EPISODES = 60


def reproduce_hladp(folder: Path, seeds: int) -> tuple[str, dict[str, Figure]]:
    """Return a Markdown report and its figures."""
    sim = Intersection()

    def run(name: str, learner: str, **options: Any) -> Run:
        options |= {"record": "none", "out": folder / f"{name}.h5", "progress": True}
        return train(sim, learner, seeds=seeds, **options).last

    by_goals = [run(f"goals{n}", "hladp", settings={"goals": n}) for n in _GOALS]
    names = [name for name, kind in CONTROLLERS.items() if kind is not SumoActuated]
    reports = {name: evaluate(sim, controller=name, seeds=seeds) for name in names}
    reports |= {f"hladp, L = {n}": by_goals[n].report() for n in _GOALS}
    printed = run("printed", "hladp", preset="paper", episodes=_PRESET_EPISODES)
    reports |= {"hladp, paper preset": printed.report(), "fuzzy": run("fuzzy", "fuzzy").report()}

    report = f"""# Hierarchical adaptive dynamic programming

`intersection`, seeds 0 to {seeds - 1}, each scored on {sim.final_episodes} episodes that no \
training or tuning met.
All rows meet the same arrivals. Brackets hold 95% intervals of the mean over seeds.

## Table 1

{_table(reports)}

As ratios to fixed-time, with the paper's in parentheses. We read its "NN" as L = 0.

{_ratios(reports)}

## Do goal networks help?

{_verdict(reports)}
"""
    figures = {
        "online": _online_curves(sim, reports, seeds),
        "goals": _goal_curves(by_goals),
        "queues": _episode_pictures(sim, reports, by_goals[1]),
    }
    return report, figures


def _column(report: Report, metric: str) -> Array:
    return np.array([entry[metric] for entry in report.runs], float)


def _table(reports: dict[str, Report]) -> str:
    columns = _METRICS | {"longest wait, s": "longest_wait"}
    rows = [
        [name, *(estimate(_column(report, metric), np.mean) for metric in columns.values())]
        for name, report in reports.items()
    ]
    return text_table(["controller", *columns], rows)


def _ratios(reports: dict[str, Report]) -> str:
    def means(name: str) -> Array:
        return np.array([np.nanmean(_column(reports[name], key)) for key in _METRICS.values()])

    rows = []
    for name, printed in _PRINTED.items():
        ours, theirs = means(name) / means("fixed-time"), np.divide(printed, _PRINTED["fixed-time"])
        rows.append([name, *(f"{a:.2f} ({b:.2f})" for a, b in zip(ours, theirs, strict=True))])
    return text_table(["controller", *(title.partition(",")[0] for title in _METRICS)], rows)


def _verdict(reports: dict[str, Report]) -> str:
    delays = [_column(reports[f"hladp, L = {n}"], "delay") for n in _GOALS]
    changes = [100 * (delay / delays[0] - 1) for delay in delays[1:]]
    rows = [
        [n, estimate(change, np.mean, 2), successes(change < 0)]
        for n, change in enumerate(changes, 1)
    ]
    gain = -min(np.nanmean(change) for change in changes)
    answer = f"Yes: at best they cut delay by {gain:.1f}%." if gain > 1 else "No: none gains 1%."
    header = ["L", "delay against L = 0, %", "seeds with less delay"]
    return f"{answer}\n\n{text_table(header, rows)}"


def _tuned(sim: Traffic, report: Report) -> tuple[Any, Learner]:
    return pairing(sim, CONTROLLERS[report.learner](), report.extra["tuned"])


def _online_curves(sim: Traffic, reports: dict[str, Report], seeds: int) -> Figure:
    figure, (ax,) = new_figure(1)
    figure.set_size_inches(8, 4.5)
    learners = {f"hladp, L = {n}": make_learner("hladp", {"goals": n}, sim=sim) for n in (0, 1)}
    learners["hladp, paper preset"] = make_learner("hladp", {}, "paper")
    pairings = {name: (fit_sim(sim, learner), learner) for name, learner in learners.items()}
    pairings["actuated"] = _tuned(sim, reports["actuated"])
    for name, pair in pairings.items():
        episodes = [watch_episode(*pair, seed=seed, training=True) for seed in range(seeds)]
        longest = max(episodes, key=lambda episode: len(episode.times))
        whole = [episode.ajwt for episode in episodes if len(episode.times) == len(longest.times)]
        draw_band(ax, longest.times, np.array(whole), label=name)
    ax.set(
        title="One run that learns online, from nothing", xlabel="time, s", ylabel="AJWT so far, s"
    )
    ax.legend()
    return figure


def _goal_curves(runs: list[Run]) -> Figure:
    figure, (ax,) = new_figure(1)
    figure.set_size_inches(7, 4.5)
    for goals, run in enumerate(runs):
        draw_evaluations(ax, run, "delay", label=f"L = {goals}")
    ax.set_title("Greedy delay, s")
    ax.legend()
    return figure


def _episode_pictures(sim: Traffic, reports: dict[str, Report], run: Run) -> Figure:
    figure, axes = new_figure(4, columns=2)
    figure.set_size_inches(12, 7)
    episodes = {
        "fixed-time": watch_episode(*_tuned(sim, reports["fixed-time"])),
        "hladp": watch_episode(fit_sim(sim, run.plan.learner), run.plan.learner, run.state()),
    }
    for column, (name, episode) in enumerate(episodes.items()):
        draw_queues(axes[column], episode)
        draw_density(axes[2 + column], episode)
        axes[column].set_title(name)
    axes[1].sharey(axes[0])
    axes[0].autoscale()
    return figure
