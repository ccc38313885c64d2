"""The parts of Numba that it does not promise to keep. Without one, compiling only takes longer."""

import importlib
from typing import Any


def internal(module: str, name: str) -> Any:
    """Return something from one of Numba's modules, or None if this version lacks it."""
    try:
        return getattr(importlib.import_module(f"numba.{module}"), name)
    except (ImportError, AttributeError):
        return None
