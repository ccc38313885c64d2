"""Talking to SUMO in another process, so that simulations run side by side and cannot crash us."""

import atexit
import contextlib
import importlib.util
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import psutil

_idle: list["_Worker"] = []


class SumoError(ValueError):
    """SUMO refused its input, or died."""


class _Worker:
    def __init__(self) -> None:
        if not importlib.util.find_spec("libsumo"):
            raise OSError("SUMO's files need libsumo: install fastcritic with its extra [sumo]")
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (`end` closes it)
        """What it writes before a simulation has files of its own."""
        self.process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"},
            start_new_session=True,  # Ctrl-C reaches us, and we end it.
        )
        assert self.process.stdin
        assert self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout

    def send(self, message: bytes) -> None:
        self.requests.write(message)
        self.requests.flush()

    def end(self) -> None:
        with contextlib.suppress(psutil.Error):
            if self.process.poll() is None:
                for child in psutil.Process(self.process.pid).children():
                    child.kill()
        self.process.kill()
        with contextlib.suppress(OSError), self.process:
            self.log.close()


class Sumo:
    """One simulation's process. `worker.Session` has the requests that it answers."""

    def __init__(self, worker: _Worker, scratch: Path) -> None:
        self._worker, self.scratch = worker, scratch
        self.output, self.errors = scratch / "stdout", scratch / "stderr"

    def ask(self, *request: Any) -> Any:
        return self._exchange(pickle.dumps(request))

    def call(self, name: str, *arguments: Any) -> Any:
        return self.ask("call", name, *arguments)

    def each(self, name: str, names: Iterable[str]) -> dict[str, Any]:
        return self.ask("each", name, list(names))

    def messages(self) -> str:
        """Return the warnings and errors so far."""
        self._worker.log.seek(0)
        text = self.errors.read_bytes() if self.errors.exists() else self._worker.log.read()
        return text.decode("utf-8", "replace")

    def complaints(self) -> list[str]:
        """Return the errors so far, each on one line. SUMO does not stop for all of them."""
        errors = re.findall(r"^Error: (.*(?:\n .*)*)", self.messages(), re.MULTILINE)
        return [" ".join(text.split()) for text in errors]

    def _exchange(self, message: bytes) -> Any:
        try:
            self._worker.send(message)
            complaint, result = pickle.load(self._worker.replies)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            last_words = "".join(self.messages().strip().splitlines()[-1:])
            status = self._worker.process.wait()
            raise SumoError(f"SUMO crashed, with status {status}. {last_words}".strip()) from None
        if complaint is not None:
            reasons = dict.fromkeys([*self.complaints()[:2], " ".join(complaint.split())])
            reason = " ".join(text for text in reasons if text != "Process Error")
            raise SumoError(f"SUMO stopped: {reason}".strip())
        return result


@contextlib.contextmanager
def sumo_process(folder: Path) -> Iterator[Sumo]:
    """Yield a process that has never run SUMO, at work in this folder, with a scratch folder."""
    worker = _take_worker()
    with tempfile.TemporaryDirectory(prefix="fastcritic-") as scratch:
        sumo = Sumo(worker, Path(scratch))
        try:
            sumo._exchange(b".")
            logs = str(sumo.output), str(sumo.errors)
            sumo.ask("enter", str(folder.absolute()), dict(os.environ), *logs)
            yield sumo
            worker.send(pickle.dumps(None))
            is_ready = worker.replies.read(1)
        except BaseException:
            worker.end()
            raise
    if is_ready:
        _idle.append(worker)
    else:
        worker.end()


def _take_worker() -> _Worker:
    with contextlib.suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.end()
        return worker
    return _Worker()


@atexit.register
def _end_idle_workers() -> None:
    while _idle:
        _idle.pop().end()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
