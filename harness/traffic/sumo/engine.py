"""Scoring a policy or a controller inside SUMO, through the same kernels as in the cell model."""

import contextlib
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fastcritic import kernels
from fastcritic.core.rollout import score_dtype
from fastcritic.core.scoring import Saved, Score, as_score
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic import simulator as traffic
from fastcritic.learners import Learner
from fastcritic.learners.controllers import SumoActuated
from fastcritic.sims import Simulator, Traffic
from fastcritic.sims.traffic.readers.sumo_xml import sumo_module
from fastcritic.sims.traffic.sumo.config import Config
from fastcritic.traffic.sumo.detectors import SumoDetectors
from fastcritic.traffic.sumo.lights import Lights
from fastcritic.traffic.sumo.programmes import as_actuated, sumo_source

_SUMO_DEFAULT_SEED, _SEED_STRIDE = 23423, 10_007
_PREFIX = "fastcritic."
_OPTIONS = {
    # No vehicle may vanish, and every one is counted.
    "time-to-teleport": -1,
    "max-depart-delay": -1,
    "route-steps": 0,
    "tripinfo-output.write-unfinished": True,
    "tripinfo-output.write-undeparted": True,
    "mesosim": False,
    "random": False,
    "human-readable-time": False,
    # Outputs that the user's own files ask for must not overwrite those of the user's own runs.
    "output-prefix": _PREFIX,
    "verbose": False,
    "no-warnings": True,
    "no-step-log": True,
    "duration-log.statistics": False,
}
# These go back to SUMO's defaults where a configuration sets them. Older versions lack some.
_RESTORED = {
    "time-to-teleport.highways": 0,
    "time-to-teleport.disconnected": -1,
    "time-to-teleport.bidi": -1,
    "device.tripinfo.probability": -1,
    "output.format": "xml",
    "precision": 2,
    "remote-port": 0,
}
# libsumo holds one simulation in each process.
_IN_USE = threading.Lock()


class SumoEngine:
    def __init__(self, sim: Simulator, learner: Learner) -> None:
        assert isinstance(sim, Traffic)
        self._sim, self._learner = sim, learner

    def score(
        self, seeds: Sequence[int], states: Iterable[Saved], episodes: int, threads: int
    ) -> list[Score]:
        """Score each saved state on the episodes of its seed, one simulation at a time."""
        sim, learner = self._sim, self._learner
        return [
            as_score(SumoRollout(sim, learner, saved).score(seed, episodes), learner, saved)
            for seed, saved in zip(seeds, states, strict=True)
        ]


class SumoRollout:
    """The cell model's state keeps the signals and the totals, while SUMO moves the vehicles."""

    def __init__(self, sim: Traffic, learner: Learner, saved: Mapping[str, Array] | None) -> None:
        self._source, self._sumo = sumo_source(sim), sumo_module("libsumo")
        if not sim.replays:
            raise ValueError("SUMO replays the scenario's own demand, so leave out sim.arrivals")
        self._sim, self._learner = sim, learner
        self._config = Config(Path(self._source.config))
        self._state, self._exchange = sim.build(), kernels.new_exchange(sim.spaces)
        if isinstance(self._state, kernels.Wrapped):
            raise ValueError("SUMO cannot run a reward or an observation of your own")
        rng, pair = kernels.seed_rng(0), (self._state, self._exchange)
        self._reset = _bound(kernels.reset, *pair, rng)
        self._obey, self._tell = (
            _bound(traffic.obey_agents, *pair),
            _bound(traffic.tell_agents, *pair),
        )
        acting = learner.build(sim.spaces, saved), self._exchange, rng
        self._decide = partial(kernels.compile_cached(kernels.decide, *acting, True), *acting)
        self._figures = np.zeros(len(sim.metrics))
        self._summarise = _bound(kernels.summarise, self._state, self._figures)

    def score(self, seed: int, episodes: int) -> Array:
        """Return one `score_dtype` row. Seed 0's first episode is the one SUMO runs unasked."""
        first = int(self._config.options.get("seed", _SUMO_DEFAULT_SEED)) + _SEED_STRIDE * seed
        rows = [self._episode((first + episode) % 2**31) for episode in range(episodes)]
        return np.array([tuple(np.mean(rows, axis=0))], score_dtype(self._sim))

    def _episode(self, seed: int) -> list[float]:
        self._reset()
        with tempfile.TemporaryDirectory() as name:
            with self._running(Path(name), seed):
                reward, steps = self._drive()
            self._take_totals(Path(name))
        self._summarise()
        return [reward, steps, *self._figures]

    @contextlib.contextmanager
    def _running(self, folder: Path, seed: int) -> Iterator[None]:
        sumo, config = self._sumo, self._source.config
        restored = {name: _RESTORED[name] for name in _RESTORED.keys() & self._config.options}
        options = {
            **_OPTIONS,
            **restored,
            "configuration-file": config,
            "seed": seed,
            "scale": self._sim.demand_scale,
            "end": self._source.begin + self._sim.episode_seconds,
            "tripinfo-output": folder / "trips.xml",
            "edgedata-output": folder / "edges.xml",
        }
        if isinstance(self._learner, SumoActuated):
            (logics := folder / "actuated.xml").write_bytes(as_actuated(self._sim, self._learner))
            files = *self._config.additionals, logics
            options["additional-files"] = ",".join(map(str, files))
        with _IN_USE:
            if sumo.simulation.isLoaded():
                raise OSError(
                    "libsumo is running another simulation in this process; close it first"
                )
            try:
                sumo.start(["sumo", *(f"--{name}={value}" for name, value in options.items())])
                yield
            except (sumo.TraCIException, sumo.FatalTraCIError) as error:
                raise ValueError(f"{config}: SUMO stopped: {error}") from None
            finally:
                sumo.close()

    def _drive(self) -> tuple[float, int]:
        sim, sumo, totals = self._sim, self._sumo, self._state.totals[0]
        detectors, reward, steps = SumoDetectors(sumo, sim), 0.0, 0
        lights = Lights(sim, self._state)
        for now in range(sim.episode_seconds):
            if now % sim.interval == 0:
                self._decide(now == 0)
                self._obey()
            for name, state in lights.show(now).items():
                sumo.trafficlight.setRedYellowGreenState(name, state)
            sumo.simulationStep(self._source.begin + now + 1)
            totals["time"] = now + 1
            is_last = now + 1 == sim.episode_seconds
            is_decision = is_last or (now + 1) % sim.interval == 0
            is_watched = is_decision and sim.view not in ("clock", "programme")
            if is_last or is_watched or (now + 1) % traffic.CENSUS_SECONDS == 0:
                detectors.read(self._state)
            if is_decision:
                self._tell()
                reward, steps = reward + self._exchange.reward.sum(), steps + 1
        return reward, steps

    def _take_totals(self, folder: Path) -> None:
        """SUMO's own accounts are exact, where the detectors only sample."""
        trips = _attributes(folder, "trips", "tripinfo")
        edges = _attributes(folder, "edges", "edge")
        keys = "duration", "timeLoss", "departDelay", "arrival"
        rows = np.array([[float(trip[key]) for key in keys] for trip in trips]).reshape(-1, 4)
        # SUMO also lists a vehicle that was due at the very end, and so had no time at all.
        duration, loss, wait, arrival = rows[rows[:, :3].any(axis=1)].T
        totals, network = self._state.totals[0], self._state.network
        totals["demanded"], totals["arrived"] = len(duration), np.count_nonzero(arrival >= 0)
        totals["presence"], totals["road_delay"] = duration.sum(), loss.sum()
        totals["outside_delay"] = wait.sum()
        totals["longest_wait"] = wait.max(initial=totals["longest_wait"])
        entered = {edge["id"]: float(edge["entered"]) + float(edge["departed"]) for edge in edges}
        counts = [entered.get(name, 0) for name in self._sim.layout.roads]
        network.groups["entered"][network.roads["first_group"][:-1]] = counts


def _attributes(folder: Path, output: str, tag: str) -> list[dict[str, str]]:
    (path,) = folder.glob(f"{_PREFIX}{output}*")  # The configuration may add a suffix.
    return [element.attrib for element in ElementTree.parse(path).iter(tag)]


def _bound(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    return partial(kernels.compile_cached(function, *arguments), *arguments)
