"""How fast users' simulators and our environments step, and the latency of a learning step.

Needs Linux. gymnax gets an environment of its own, as in compare.py.
"""

import ctypes
import itertools
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from compare import CORES, PEERS, environment, numbers
from numba import njit
from sizes import TINY, run_parts, sized

import fastcritic.envs
from fastcritic import HLADP, Agent, FuzzyActorCritic, Learner, MountainCar, Rules, kernels as k
from fastcritic.core.reports import text_table

OWN_CAR = f"{Path(__file__).parents[2]}/examples/own_simulator.py:MyCar"
ROUNDS, BATCH = sized(7, 1), 1024

clock_gettime = ctypes.CDLL(None).clock_gettime
clock_gettime.argtypes = ctypes.c_int, ctypes.c_void_p
MONOTONIC = time.CLOCK_MONOTONIC


def best_rates(*measures: Callable[[], float]) -> list[float]:
    """Take the measures in turn, so that a busy spell meets them all, and keep each one's best."""
    return np.max([[measure() for measure in measures] for _ in range(ROUNDS)], axis=0).tolist()


def own_simulator() -> str:
    def rate(sim: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            run = fastcritic.train(sim, episodes=sized(20_000, 100), out=Path(folder, "run.h5"))
            return run.total("steps") / run.seconds / 1e6

    ours, theirs = best_rates(lambda: rate("mountain-car"), lambda: rate(OWN_CAR))
    rows = [["built in", ours, 1], ["the example's", theirs, theirs / ours]]
    return text_table(["fuzzy on Mountain Car", "M steps/s", "ratio"], rows)


def single_rate(name: str) -> float:
    env, actions = gymnasium.make(name), np.random.default_rng(0).integers(3, size=50_000).tolist()
    env.reset(seed=0)
    started = time.perf_counter()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions) / (time.perf_counter() - started) / 1e6


def vector_rate() -> float:
    env = gymnasium.make_vec("fastcritic/MountainCar-v0", BATCH)
    actions = np.random.default_rng(0).integers(3, size=(2000, BATCH))
    env.reset(seed=0)
    started = time.perf_counter()
    for row in actions:
        env.step(row)
    return actions.size / (time.perf_counter() - started) / 1e6


def environments() -> str:
    single, plain, vector = best_rates(
        lambda: single_rate("fastcritic/MountainCar-v0"),
        lambda: single_rate("MountainCar-v0"),
        vector_rate,
    )
    runs = (numbers([environment("jax"), PEERS / "gymnax_steps.py"])[0] for _ in range(3))
    gymnax = np.nan if TINY else max(runs) / 1e6
    rows = [
        ["one, against Gymnasium's", single, plain, single / plain],
        [f"{BATCH:,}, against gymnax's", vector, gymnax, vector / gymnax],
    ]
    return text_table(["Mountain Cars", "M steps/s", "the peer's", "ratio"], rows)


@njit
def time_steps(learner: Any, exchange: k.Exchange, inputs: np.ndarray, metrics: np.ndarray) -> Any:
    """Return the nanoseconds of each `respond`, in episodes of 200 steps."""
    rng, clock = np.arange(1, 5).astype(np.uint64), np.zeros((2, 2), np.int64)
    nanoseconds = np.zeros(len(inputs))
    for n in range(len(inputs)):
        exchange.observation[0], exchange.reward[0] = inputs[n], -0.01
        outcome = k.STARTED if n % 200 == 0 else k.TRUNCATED if n % 200 == 199 else k.RUNNING
        clock_gettime(MONOTONIC, clock[0].ctypes)
        k.respond(learner, exchange, rng, outcome, metrics)
        clock_gettime(MONOTONIC, clock[1].ctypes)
        nanoseconds[n] = 1e9 * (clock[1, 0] - clock[0, 0]) + clock[1, 1] - clock[0, 1]
    return nanoseconds


def latencies(learner: Learner, inputs: np.ndarray, saved: Any = None) -> list[float]:
    """Each step's least time over identical runs leaves out what the system stole from it."""
    spaces, metrics = MountainCar().spaces, np.zeros(len(learner.metrics))
    states = [learner.reserve(learner.build(spaces, saved)) for _ in range(ROUNDS)]
    runs = [time_steps(state, k.new_exchange(spaces), inputs, metrics) for state in states]
    micros = np.min(runs, axis=0).reshape(-1, 200) / 1e3
    return [np.median(micros), micros[:, :-1].max(), micros[:, -1].max()]


def latency() -> str:
    spaces, random = MountainCar().spaces, np.random.default_rng(0)
    # Jumping about, and often far outside the range, keeps every block and every trace in play.
    inputs = random.uniform(spaces.low, spaces.high, (40_000, 2)).astype(np.float32)
    inputs[20_000::3] *= 50
    rows = []
    for count in sized([256, 4096], [32]):
        learner = FuzzyActorCritic(max_rules=count, cover_width=1.5 / count**0.5, min_width=0.001)
        rows.append([f"fuzzy, growing to {count} rules", *latencies(learner, inputs)])
        centres = random.uniform(spaces.low, spaces.high, (count, 2))
        wide = Rules(spaces, centres, np.ones((count, 2)), np.zeros((count, 3)), np.zeros(count))
        rows.append([f"fuzzy, {count} that all fire", *latencies(learner, inputs, wide.to_saved())])
    rows.append(["hladp", *latencies(HLADP(), inputs)])

    agent = Agent(spaces)
    started = time.perf_counter()
    for before, after in itertools.pairwise(inputs[:20_000]):
        agent.act(before)
        agent.learn(-0.01, after)
    in_python = (time.perf_counter() - started) / 20_000 * 1e6
    table = text_table(["µs", "median step", "worst step", "worst end of an episode"], rows)
    return f"{table}\n\nAgent.act and Agent.learn, from Python: {in_python:.1f} µs"


if __name__ == "__main__":
    os.sched_setaffinity(0, CORES[:1])
    run_parts({part.__name__: part for part in (own_simulator, environments, latency)})
