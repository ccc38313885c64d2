"""What logs, checkpoints, recording and many seeds cost, as docs/results/run-costs.md has it.

Times are wall time, so they need a quiet machine. The sides of each ratio take turns, and each
keeps its best. Name some of `logging recording seeds best memory` to run only those.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from sizes import run_parts, sized

import fastcritic
from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.runs import seed_job
from fastcritic.storage.skeleton import sync_and_forget
from fastcritic.support.workers import thread_count

SIM, LEARNER = fastcritic.MountainCar(), fastcritic.FuzzyActorCritic()
LONG, SHORT, SEEDS = sized(500_000, 500), 100, sized(10_000, 10)
WARM_UP = "import sys, fastcritic; fastcritic.train('mountain-car', out=sys.argv[1], force=True)"


def best_of(rounds: int, *measures: Callable[[], float]) -> list[float]:
    seconds = [[measure() for measure in measures] for _ in range(rounds)]
    return [min(column) for column in zip(*seconds, strict=True)]


def bare_seconds(episodes: int) -> float:
    """Return the time inside the compiled loop alone, on the episodes that `train` would run."""
    loop, total = Rollout(SIM, LEARNER).loop, 0.0

    def timed(*arguments: Any) -> int:
        nonlocal total
        started = time.perf_counter()
        status = loop(*arguments)
        total += time.perf_counter() - started
        return status

    rollout, rngs = Rollout(SIM, LEARNER, None, timed), seed_rngs(0, Stream.TRAINING)
    for _ in rollout.run(rngs, rollout.new_logs(episodes), episodes, training=True):
        pass
    return total


def train(out: Path, **options: Any) -> fastcritic.Run:
    out.unlink(missing_ok=True)
    return fastcritic.train(SIM, LEARNER, out=out, **options)


def train_seconds(out: Path, **options: Any) -> float:
    with train(out, **options) as run:
        return run.seconds


def disk_seconds(path: Path, size: int) -> float:
    """Return the time to write and sync this many bytes, in the quickest way that we know."""
    block, started = os.urandom(2**20), time.perf_counter()
    with path.open("wb") as file:
        for number in range(size // len(block)):
            file.write(block)
            if number % 32 == 31:
                sync_and_forget(file)
        sync_and_forget(file)
    seconds = time.perf_counter() - started
    path.unlink()
    return seconds


def logging(out: Path) -> None:
    bare, logged, default = best_of(
        3,
        lambda: bare_seconds(LONG),
        lambda: train_seconds(out, episodes=LONG, record="none", eval_every=0),
        lambda: train_seconds(out, episodes=LONG),
    )
    print(f"{LONG:,} episodes in the compiled loop alone: {bare:.2f} s")
    print(f"  with episode logs and checkpoints: {logged / bare - 1:+.1%}")
    print(f"  with the default recording and evaluations too: {default / bare - 1:+.1%}")


def recording(out: Path) -> None:
    episodes = LONG // 2
    train(out, episodes=episodes, record="all").close()
    size = out.stat().st_size
    plain, disk, recorded = best_of(
        3,
        lambda: train_seconds(out, episodes=episodes, record="none"),
        lambda: disk_seconds(out.with_name("bytes"), size),
        lambda: train_seconds(out, episodes=episodes, record="all"),
    )
    print(f"{episodes:,} episodes: {plain:.2f} s, and {recorded:.2f} s recording every step")
    print(f"  the disk needs {disk:.2f} s to write and sync those {size / 1e6:,.0f} MB once")
    print(f"  beyond that: {(recorded - disk) / plain - 1:+.1%}")


def seeds(out: Path) -> None:
    cores = thread_count(None)
    with train(out, episodes=LONG, seeds=cores) as run:
        long_rate = run.total("steps") / run.seconds
    with train(out, episodes=SHORT, seeds=SEEDS) as run:
        learned, seconds = run.total("steps"), run.seconds
        periodic = run.evaluations["steps"].sum() * SIM.periodic_episodes
        scored = periodic + run.final["steps"].sum() * run.plan.final_episodes
    print(f"one long run on each of {cores} cores: {long_rate / 1e6:.2f} M steps/s")
    print(f"{SEEDS:,} seeds of {SHORT} episodes: {seconds:.1f} s")
    for name, steps in {"training and scoring": learned + scored, "training": learned}.items():
        rate = steps / seconds
        print(f"  steps of {name}: {rate / 1e6:.2f} M/s, {rate / long_rate:.0%} of the long runs'")


def best(out: Path) -> None:
    """CPU time, with the best policy kept and with the same evaluations but nothing kept."""

    def cpu_seconds() -> float:
        started = time.process_time()
        train(out, seeds=SEEDS // 10, threads=1).close()
        return time.process_time() - started

    def cpu_seconds_without() -> float:
        with mock.patch.object(seed_job, "Best", return_value=None):
            return cpu_seconds()

    without, kept = best_of(2, cpu_seconds_without, cpu_seconds)
    with fastcritic.load(out) as run:
        print(
            f"{len(run.seeds):,} seeds: keeping the best takes {kept / without - 1:+.1%} CPU time"
        )
        print(f"  {run.uses_best.sum()} hand it back")
        for name, view in {"handed back": run, "last": run.last}.items():
            returns = view.final["return"]
            print(f"  {name}: mean return {returns.mean():.2f}, worst {returns.min():.2f}")


def memory(out: Path) -> None:
    peaks = []
    subprocess.run([sys.executable, "-c", WARM_UP, str(out)], check=True)
    for episodes in 2 * LONG, 20 * LONG:
        options = f"--episodes={episodes // 2}", "--seeds=2", f"--out={out}", "--force"
        command = sys.executable, "-m", "fastcritic", "train", SIM.name, *options
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("training failed")
        peaks.append(usage.ru_maxrss)
        print(f"{episodes:,} episodes peak at {peaks[-1] / 1024:.0f} MiB")
    print(f"  the longer run takes {peaks[1] / peaks[0] - 1:+.1%}")


def main() -> None:
    # Memory comes first, as a child's peak counts its parent's memory at the time of the fork.
    measures = {measure.__name__: measure for measure in (memory, logging, recording, seeds, best)}
    with tempfile.TemporaryDirectory(dir=".") as folder:
        run_parts(measures, Path(folder, "run.h5"))


if __name__ == "__main__":
    main()
