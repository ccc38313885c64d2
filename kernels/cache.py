"""Compiling a generic function for one set of types, with a disk cache that is never stale.

Numba checks only the file of the function that it caches, and keeps all signatures of a function
in one index, which concurrent writers can mix up. So each signature gets its own function, named
after a digest of that signature and of every source file involved.
"""

import contextlib
import functools
import hashlib
import inspect
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from .jit import OPTIONS


def compile_cached(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """Return `run_episodes` or `decide` compiled for arguments like these. It releases the GIL.

    To save time on each call, the result does not check that its arguments keep their types.
    """
    return _compile(function, tuple(numba.typeof(argument) for argument in arguments))


@functools.cache
def _compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[..., Any]:
    classes = [kind.instance_class for kind in signature if hasattr(kind, "instance_class")]
    sources = {*Path(__file__).parent.glob("*.py"), *(Path(inspect.getfile(c)) for c in classes)}
    digest = hashlib.sha256(repr((signature, classes)).encode())
    for source in sorted(sources):
        digest.update(source.read_bytes())

    copy = types.FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:24]}"
    dispatcher = numba.njit(nogil=True, **OPTIONS)(copy)
    # Numba raises this when no cache folder is writable; every process then compiles afresh.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher.compile(signature)
