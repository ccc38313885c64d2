"""Helpers for tests that compare run files, or stop the processes that write them."""

import contextlib
import signal
import subprocess
import sys
import time

import h5py

import fastcritic

COMMAND = [sys.executable, "-m", "fastcritic"]


def contents(run, *groups):
    """Return every dataset of a run file, or those of some groups."""
    found = {}
    with h5py.File(getattr(run, "path", run)) as file:
        file.visititems(
            lambda name, item: found.update({name: item[()]} if hasattr(item, "dtype") else {})
        )
    return {name: data for name, data in found.items() if not groups or name.startswith(groups)}


@contextlib.contextmanager
def started(*command):
    def hear_interrupts():  # A shell's background jobs ignore them.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=hear_interrupts, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.03)


def committed(path):
    """Return how many episodes a run holds so far."""
    try:
        with fastcritic.load(path) as run:
            return run.finished.sum()
    except FileNotFoundError:
        return 0
