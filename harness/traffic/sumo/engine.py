"""Scoring policies and controllers inside SUMO, with episodes side by side."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

from fastcritic.core.scoring import Saved, Score, sizes_of
from fastcritic.learners import Learner
from fastcritic.sims import Simulator, Traffic
from fastcritic.sims.traffic.sumo.config import Config
from fastcritic.support.workers import Job, run_jobs
from fastcritic.traffic.sumo.episode import STUCK_SECONDS, Episode, Outcome, play
from fastcritic.traffic.sumo.outputs import output_prefixes
from fastcritic.traffic.sumo.pilot import Pilot
from fastcritic.traffic.sumo.programmes import sumo_source


def run_episodes(
    episodes: Sequence[Episode],
    threads: int,
    done: Callable[[int, Outcome], None] = lambda index, outcome: None,
) -> list[Outcome]:
    """Return the episodes' outcomes, writing no file. `done` hears of each, in any thread."""
    paths = [sumo_source(episode.sim).config for episode in episodes]
    configs = {path: Config(Path(path)) for path in set(paths)}
    plays = [(own, configs[path], None) for own, path in zip(episodes, paths, strict=True)]
    return _side_by_side(plays, threads, done)


class SumoEngine:
    """Making one compiles the kernels, so that `score` can be timed."""

    def __init__(self, sim: Simulator, learner: Learner, force: bool = False) -> None:
        assert isinstance(sim, Traffic)
        self._sim, self._learner, self._force = sim, learner, force
        Pilot(sim, learner, None)

    def score(
        self, seeds: Sequence[int], states: Iterable[Saved], episodes: int, threads: int
    ) -> list[Score]:
        """Score each saved state on the episodes of its seed, and write the user's outputs."""
        config = Config(Path(sumo_source(self._sim).config))
        every = [
            Episode(self._sim, self._learner, saved, seed, number)
            for seed, saved in zip(seeds, states, strict=True)
            for number in range(episodes)
        ]
        tags = [_tag(episode) if n else "" for n, episode in enumerate(every)]
        prefixes = output_prefixes(config, tags, self._force)
        plays = [(own, config, prefix) for own, prefix in zip(every, prefixes, strict=True)]
        outcomes = _side_by_side(plays, threads, lambda index, outcome: None)
        _warn(outcomes)
        return [
            Score(_means(outcomes[n : n + episodes]), sizes_of(self._learner, every[n].saved or {}))
            for n in range(0, len(every), episodes)
        ]


def _side_by_side(
    plays: Sequence[tuple[Episode, Config, str | None]],
    threads: int,
    done: Callable[[int, Outcome], None],
) -> list[Outcome]:
    """Each thread takes one episode after another, so no more SUMOs than that are in memory."""
    outcomes, waiting = dict[int, Outcome](), enumerate(plays)

    def job() -> Job:
        for index, arguments in waiting:
            outcomes[index] = yield from play(*arguments)
            done(index, outcomes[index])

    threads = max(min(threads, len(plays)), 1)
    run_jobs([job() for _ in range(threads)], threads)
    return [outcomes[index] for index in range(len(plays))]


def _tag(episode: Episode) -> str:
    return f"seed{episode.seed}." + (f"{episode.number}." if episode.number else "")


def _means(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """An episode without buses, say, does not count for their delay."""
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.scores)
    return {n: fmean(own.scores[n] for own in outcomes if n in own.scores) for n in names}


def _warn(outcomes: Sequence[Outcome]) -> None:
    log = logging.getLogger("fastcritic")
    if broken := [breach for outcome in outcomes for breach in outcome.breaches]:
        log.warning("the signals broke their safety times %d times: %s", len(broken), broken[0])
    if locked := sum(bool(outcome.stuck) for outcome in outcomes):
        message = "in %d of %d episodes, vehicles had stood for over %d s at the end"
        log.warning(message, locked, len(outcomes), STUCK_SECONDS)
