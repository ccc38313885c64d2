"""Spreading jobs over threads. A job is a generator that yields between slices of compiled work."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice

Job = Iterator[None]

_TURN_SECONDS = 0.1


def thread_count(threads: int | None) -> int:
    """Check a number of threads. The default is one for each core that this process may use."""
    if threads is None:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if not 1 <= threads <= 4096:
        raise ValueError(f"threads={threads}: should be from 1 to 4096")
    return threads


def run_jobs(jobs: Iterable[Job], threads: int, on_turn: Callable[[], None] = lambda: None) -> None:
    """Run every job to its end. An interrupt or an error stops them all within one turn.

    Twice as many jobs as threads take turns, so three jobs keep two threads busy to the end while
    ten thousand are never all in memory.
    """
    waiting = iter(jobs)
    with ThreadPoolExecutor(threads) as pool:
        turns = {pool.submit(_take_turn, job) for job in islice(waiting, 2 * threads)}
        while turns:
            done, turns = wait(turns, return_when=FIRST_COMPLETED)
            for turn in done:
                if job := turn.result() or next(waiting, None):
                    turns.add(pool.submit(_take_turn, job))
            on_turn()


def _take_turn(job: Job) -> Job | None:
    """Advance a job for a while, and return it unless it has ended."""
    deadline = time.perf_counter() + _TURN_SECONDS
    for _ in job:
        if time.perf_counter() > deadline:
            return job
    return None
