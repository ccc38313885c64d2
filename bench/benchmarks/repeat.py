"""Timing a kernel without the cost of calling it from Python."""

from collections.abc import Callable
from typing import Any

import numba

CALLS = 10_000


def repeated(call: Callable[..., Any], *arguments: Any) -> Callable[[], float]:
    """Compile a loop of `CALLS` calls. Their results are summed, so that none is optimised away."""
    body = numba.njit(forceinline=True)(call)

    @numba.njit
    def loop(arguments: tuple[Any, ...]) -> float:
        checksum = 0.0
        for n in range(CALLS):
            checksum += body(n, *arguments) or 0.0
        return checksum

    loop(arguments)
    return lambda: loop(arguments)
