"""Compiling a generic function for one set of types, with a disk cache that is never stale.

Numba checks only the file of the function that it caches, and keeps all signatures of a function
in one index, which concurrent writers can mix up. So each signature gets its own function, named
after a digest of that signature, of every kernel's source, and of the user's code that it reaches.
"""

import contextlib
import gc
import hashlib
import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event

from .disk import keep_on_disk
from .edits import refresh, renewed
from .generics import GENERICS, implementation
from .jit import Kernel, options_for
from .mistakes import check_fields, explain, in_functions
from .user_code import UserCode, state_classes

# Read on import, so that they are the sources that this process runs.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))

_loops: dict[tuple[Any, ...], tuple[Callable[..., Any], UserCode]] = {}
_compiling = threading.RLock()


def compile_cached(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """Return `run_episodes`, `step` or any such function compiled for arguments like these.

    The result releases the GIL, and is kept on disk until any code that it reaches changes. To save
    time on each call, it checks neither the types nor the sizes of its arguments. A mistake in a
    user's simulator or learner raises a ValueError of one line.
    """
    for argument in arguments:
        if isinstance(argument, tuple):
            check_fields(argument)
    if function in GENERICS:
        function = implementation(function, type(arguments[0]))
    signature = tuple(numba.typeof(argument) for argument in arguments)
    if isinstance(function, Kernel):
        function.needs.check_types(*signature)
    function = getattr(function, "py_func", function)
    code = UserCode([function, *state_classes(signature), *filter(callable, arguments)])
    key = function, signature, code.digest
    if key not in _loops:
        with _compiling, _seldom_collecting():
            if key not in _loops:
                _loops[key] = _compiled(function, signature, code), code
    return _loops[key][0]


def _compiled(function: Any, signature: tuple[Any, ...], code: UserCode) -> Callable[..., Any]:
    """A class of state whose code calls Python says so with a context manager, `hosting`."""
    hosts = [kind.hosting for kind in state_classes(signature) if hasattr(kind, "hosting")]
    digest = hashlib.sha256(_SOURCES + repr((signature, code.digest)).encode()).hexdigest()
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__.strip('<>')}_{digest[:24]}"
    # Handing the GIL over at every call of Python would cost more than the step does.
    dispatcher = numba.njit(nogil=not hosts, **options_for(function))(copy)
    if code.is_understood:
        keep_on_disk(dispatcher)
    with event.install_listener("numba:compile", _OnMiss(code)):
        if code.is_users:
            compiled = _for_user(dispatcher, signature, code)
        else:
            compiled = dispatcher.compile(signature)
    return hosts[0]()(compiled) if hosts else compiled


def _for_user(dispatcher: Any, signature: tuple[Any, ...], code: UserCode) -> Any:
    try:
        compiled = dispatcher.compile(tuple(map(renewed, signature)))
    except ValueError:
        raise
    except Exception as error:  # Numba passes on whatever the code that it meets may raise.
        raise explain(error, code.functions) from None

    def checked(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except IndexError as error:
            raise in_functions(code.named, str(error)) from error

    return checked


class _OnMiss(event.Listener):
    """Gets ready to compile, once the disk has turned out not to spare that."""

    has_spoken = False

    def __init__(self, code: UserCode) -> None:
        self._waiting, self._thread = [code], threading.get_ident()

    def on_start(self, started: event.Event) -> None:
        if self._waiting and threading.get_ident() == self._thread:
            if not _OnMiss.has_spoken:
                _OnMiss.has_spoken = True
                logging.getLogger("fastcritic").info("compiling for this CPU, the first time only")
            refresh(self._waiting.pop())

    def on_end(self, ended: event.Event) -> None:
        """Numba insists on this."""


@contextlib.contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Numba makes so many objects that collecting garbage would take an eighth of its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
