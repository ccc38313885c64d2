"""Spreading jobs over threads. A job is a generator that yields between slices of compiled work."""

import contextlib
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

Job = Generator[None, None, None]
Result = TypeVar("Result")

_TURN_SECONDS = 0.1
_WAIT_SECONDS = 0.2
"""On Windows Ctrl-C cannot break a wait, so the main thread never waits longer at a time."""


class Terminated(SystemExit):
    """SIGTERM, raised as Ctrl-C is, so that the work is saved on the way out."""


@contextlib.contextmanager
def hearing_sigterm() -> Iterator[None]:
    """Turn SIGTERM into `Terminated`, unless the program has its own use for it."""

    def terminate(number: int, frame: Any) -> None:
        raise Terminated(128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def interruptibly(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function that would not hear Ctrl-C, such as the compiler, in another thread."""
    pool = ThreadPoolExecutor(1)
    result = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    _wait_for([result])
    return result.result()


def _wait_for(futures: Collection[Future[Any]]) -> None:
    """Wait until all are done, or raise the error of the first that fails."""
    while futures:
        done, futures = wait(futures, _WAIT_SECONDS, FIRST_EXCEPTION)
        for future in done:
            future.result()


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


def run_jobs(jobs: Iterable[Job], threads: int) -> None:
    """Run every job to its end. An interrupt or an error closes them all within one slice.

    Up to twice as many jobs as threads take turns, so three jobs keep two threads busy to the end
    while ten thousand are never all in memory.
    """
    waiting, paused = iter(jobs), deque[Job]()
    lock, stop = threading.Lock(), threading.Event()

    def next_job() -> Job | None:
        with lock:
            fresh = next(waiting, None) if len(paused) < threads else None
            return fresh or (paused.popleft() if paused else None)

    def work() -> None:
        while not stop.is_set() and (job := next_job()):
            deadline = time.perf_counter() + _TURN_SECONDS
            for _ in job:
                if stop.is_set() or time.perf_counter() > deadline:
                    paused.append(job)
                    break

    pool = ThreadPoolExecutor(threads)
    try:
        _wait_for([pool.submit(work) for _ in range(threads)])
    finally:
        stop.set()
        pool.shutdown()
        for job in paused:
            job.close()
