"""The steps of a job that are done, so that it can be stopped and resumed."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from fastcritic.support.files import write_file

Result = TypeVar("Result")
_SUFFIX = ".step.json"


class _Step(BaseModel, Generic[Result], ser_json_inf_nan="constants"):
    result: Result
    seconds: float


class Ledger:
    """Its clock counts each step's first duration, so a resumed job decides as the first did."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.durations: dict[str, float] = {}
        """Of the steps that this job has come to so far."""

    @property
    def seconds(self) -> float:
        return sum([*self.durations.values()])  # A copy, as other threads may add to it.

    def recall(self, name: str, kind: type[Result]) -> Result:
        """Return the result of a step that is done."""
        model: Any = _Step
        step = model[kind].model_validate_json(self._path(name).read_bytes())
        self.durations[name] = step.seconds
        return step.result

    def record(self, name: str, result: object, seconds: float) -> None:
        write_file(self._path(name), _Step(result=result, seconds=seconds).model_dump_json())
        self.durations[name] = seconds

    def step(self, name: str, kind: type[Result], work: Callable[[], Result]) -> Result:
        """Return a step's result, doing it only if it is not done."""
        if not self.has(name):
            started = time.perf_counter()
            self.record(name, work(), time.perf_counter() - started)
        return self.recall(name, kind)

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def clear(self) -> None:
        for path in self.folder.glob(f"*{_SUFFIX}"):
            path.unlink()

    def _path(self, name: str) -> Path:
        return self.folder / (hashlib.sha256(name.encode()).hexdigest()[:24] + _SUFFIX)
