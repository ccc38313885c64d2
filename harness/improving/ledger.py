"""The steps of a job that are done, so that it can be stopped and resumed."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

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
        self.folder, self.seconds, self._counted = folder, 0.0, set[str]()

    def recall(self, name: str, kind: type[Result]) -> Result | None:
        """Return a step's result, if it is done, and move the clock on."""
        if not self.has(name):
            return None
        step = _Step[kind].model_validate_json(self._path(name).read_bytes())  # type: ignore[valid-type]
        self.seconds += 0 if name in self._counted else step.seconds
        self._counted.add(name)
        return step.result

    def record(self, name: str, result: Result, seconds: float) -> None:
        write_file(self._path(name), _Step(result=result, seconds=seconds).model_dump_json())

    def step(self, name: str, kind: type[Result], work: Callable[[], Result]) -> Result:
        """Return a step's result, doing it only if it is not done."""
        if not self.has(name):
            started = time.perf_counter()
            self.record(name, work(), time.perf_counter() - started)
        result = self.recall(name, kind)
        assert result is not None
        return result

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def clear(self) -> None:
        for path in self.folder.glob(f"*{_SUFFIX}"):
            path.unlink()

    def _path(self, name: str) -> Path:
        return self.folder / (hashlib.sha256(name.encode()).hexdigest()[:24] + _SUFFIX)
