"""Online actor-critic learning at the speed of the hardware."""

import ast
import importlib
from pathlib import Path
from typing import Any

from fastcritic.gym_ids import register_ids

# Importing `fastcritic.kernels` runs this file too, so nothing loads until it is asked for.
# The stub that editors read is the one list of what can be.
_HOMES = {
    alias.name: str(statement.module)
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = [name for name, home in _HOMES.items() if home != __name__]

register_ids()


def __getattr__(name: str) -> Any:
    register_ids()  # Gymnasium may have been imported since.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _HOMES[name] == __name__:
        return importlib.import_module(f"{__name__}.{name}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
