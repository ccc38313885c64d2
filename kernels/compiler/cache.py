"""Compiling a generic function for one set of types, with a disk cache that is never stale.

Numba checks only the file of the function that it caches, and keeps all signatures of a function
in one index, which concurrent writers can mix up. So each signature gets its own function, named
after a digest of that signature, of every kernel's source, and of the user's code that it reaches.
"""

import contextlib
import gc
import hashlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import is_jitted

from ..core.hosted import HostedState
from ..core.protocol import GENERICS, implementation
from .jit import options_for
from .mistakes import check_fields, explain, in_functions
from .user_code import UserCode, overload_templates, state_classes

# Read on import, so that they are the sources that this process runs.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))

_loops: dict[tuple[Any, ...], Callable[..., Any]] = {}
_digests: dict[type, str] = {}
"""For each class of state, its code as Numba last saw it in this process."""


class _CacheOfOne(FunctionCache):
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """The name says it all. A signature with a script's class would never match again."""
        return codegen.magic_tuple()


class _Announcer(event.Listener):
    """Logs the first compilation that the disk cache did not spare this process."""

    has_spoken = False

    def on_start(self, started: event.Event) -> None:
        if not self.has_spoken:
            self.has_spoken = True
            logging.getLogger("fastcritic").info("compiling for this CPU, the first time only")

    def on_end(self, ended: event.Event) -> None:
        """Numba insists on this."""


_announcer = _Announcer()


@contextlib.contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Numba makes so many objects that collecting garbage would take an eighth of its time."""
    with global_compiler_lock:  # Or two threads could each restore the other's thresholds.
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000)
        try:
            yield
        finally:
            gc.set_threshold(*thresholds)


def compile_cached(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """Return `run_episodes`, `step` or any such function compiled for arguments like these.

    The result releases the GIL. To save time on each call, it does not check that its arguments
    keep their types. A mistake in a user's simulator or learner raises a ValueError of one line.
    """
    for argument in arguments:
        if isinstance(argument, tuple):
            check_fields(argument)
    if function in GENERICS:
        function = implementation(function, type(arguments[0]))
    signature = tuple(numba.typeof(argument) for argument in arguments)
    classes = list(state_classes(signature))
    code = UserCode([function, *classes])
    key = function, signature, code.digest
    if key not in _loops:
        _forget_if_edited(classes)
        # Handing the GIL over at every call of Python would cost more than the step does.
        dispatcher = _dispatcher(function, signature, code, nogil=HostedState not in classes)
        with event.install_listener("numba:compile", _announcer), _seldom_collecting():
            if code.functions:
                _loops[key] = _compile_for_user(dispatcher, signature, code)
            else:
                _loops[key] = dispatcher.compile(signature)
    return _loops[key]


def _dispatcher(function: Any, signature: tuple[Any, ...], code: UserCode, nogil: bool) -> Any:
    digest = hashlib.sha256(_SOURCES + repr((signature, code.digest)).encode())
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:24]}"
    dispatcher = numba.njit(nogil=nogil, **options_for(function))(copy)
    if code.is_understood:
        # Numba raises this when no cache folder is writable; every process then compiles afresh.
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = _CacheOfOne(copy)
    return dispatcher


def _compile_for_user(dispatcher: Any, signature: tuple[Any, ...], code: UserCode) -> Any:
    for function in filter(is_jitted, code.functions):
        function._cache.disable()  # With `cache=True`, it could bring in stale code of its own.
    try:
        compiled = dispatcher.compile(signature)
    except (NumbaError, UnsupportedBytecodeError, TypeError, NotImplementedError) as error:
        raise explain(error, code.functions) from None

    def checked(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except IndexError as error:
            raise in_functions(code.functions, str(error)) from error

    return checked


def _forget_if_edited(classes: list[type]) -> None:
    """Make Numba compile afresh what was redefined in this process, as happens in a notebook."""
    for state_class in classes:
        code = UserCode([state_class])
        if _digests.get(state_class, code.digest) != code.digest:
            for template in overload_templates():
                template._impl_cache.clear()
            for function in filter(is_jitted, code.functions):
                function.recompile()
        _digests[state_class] = code.digest
