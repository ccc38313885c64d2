"""Functions that choose their implementation from the class of a state, while compiling."""

import functools
from collections.abc import Callable
from typing import Any

from numba.extending import overload

from .arguments import Needs
from .jit import HELPER_OPTIONS, OPTIONS, USER_OPTIONS, is_library, options_for

GENERICS: list[Any] = []
"""Every function made by `generic`."""

COMPILED_FOR: set[type] = set()
"""The classes for which Numba has taken an implementation, which it will not look up again."""


def implementation(function: Any, state_class: type) -> Any:
    """Return the Python function that a generic one runs for this class of state."""
    registered = function.dispatch(state_class)
    return getattr(registered, "py_func", registered)


def generic(declaration: Callable[..., Any]) -> Any:
    """Make a `functools.singledispatch` function that also works in compiled code."""
    dispatching, needs = functools.singledispatch(declaration), Needs(declaration)

    @functools.wraps(dispatching)
    def function(*arguments: Any, **named: Any) -> Any:
        if arguments and is_library(dispatching.dispatch(type(arguments[0]))):
            needs.checked(arguments, named)
        return dispatching(*arguments, **named)

    def serve(options: dict[str, Any]) -> None:
        @overload(
            function, jit_options=HELPER_OPTIONS if options is OPTIONS else options, strict=False
        )
        def choose(state: Any, *arguments: Any) -> Any:
            COMPILED_FOR.add(state.instance_class)
            chosen = implementation(function, state.instance_class)
            return chosen if options_for(chosen) is options else None

    serve(OPTIONS)
    serve(USER_OPTIONS)
    GENERICS.append(function)
    return function
