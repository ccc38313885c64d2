import threading
import time

from fastcritic.support.workers import interruptibly, run_jobs


def test_the_main_thread_never_waits_for_work_without_a_timeout(monkeypatch):
    """On Windows, Ctrl-C cannot break such a wait."""
    wait, timeouts, at_work = threading.Condition.wait, [], threading.Event()

    def noting(condition, timeout=None):
        if at_work.is_set() and threading.current_thread() is threading.main_thread():
            timeouts.append(timeout)
        return wait(condition, timeout)

    def work():
        time.sleep(0.05)
        at_work.set()
        time.sleep(0.4)
        at_work.clear()
        yield

    monkeypatch.setattr(threading.Condition, "wait", noting)
    for run in lambda: interruptibly(list, work()), lambda: run_jobs([work()], 1):
        timeouts.clear()
        run()
        assert timeouts
        assert None not in timeouts
