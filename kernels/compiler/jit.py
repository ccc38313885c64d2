"""The compile options, and the array types, that every kernel shares."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending
from numba.extending import overload, register_jitable, typeof_impl

from .arguments import ArgumentError, Needs
from .inlining import INLINING
from .mistakes import innermost_cause

Function = TypeVar("Function", bound=Callable[..., Any])

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

f32: Callable[[Any], float] = np.float32  # type: ignore[assignment]
"""Numba widens float32 to float64 beside a Python literal, so hot code wraps literals in this."""

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
"""Callers leave out its first parameter, which Numba's own annotations do not say."""

OPTIONS = {
    # A call that passes tuples of arrays costs more than most kernels do.
    "forceinline": True,
    # Python's model would check every division for zero.
    "error_model": "numpy",
    # Without its runtime, Numba can neither allocate nor count references.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

HELPER_OPTIONS = OPTIONS | INLINING
"""For our functions that only compiled code calls."""

USER_OPTIONS = OPTIONS | {"_nrt": True, "boundscheck": True}
"""Users' simulators and learners may allocate, and a wrong index in them must not crash."""

_LIBRARIES = {__name__.partition(".")[0], "numba", "numpy"}
_LIBRARIES |= {"builtins", "cmath", "math", "operator", "_operator"}


def is_library(thing: Any) -> bool:
    """Return whether a module, class or function is ours, or one that Numba's version pins."""
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    module = module or getattr(thing, "__globals__", {}).get("__name__")
    return str(module).partition(".")[0] in _LIBRARIES


def options_for(function: Callable[..., Any]) -> dict[str, Any]:
    return OPTIONS if is_library(function) else USER_OPTIONS


class Kernel:
    """One of our functions, with its arguments checked. Compiled callers get it for inlining."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.needs = function, Needs(function)

        @overload(self, jit_options=HELPER_OPTIONS, strict=False)
        def check(*kinds: Any, **named: Any) -> Any:
            self.needs.check_types(*kinds, **named)
            return function

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        checked = self.needs.checked(arguments, named)
        try:
            return self.dispatcher(**checked) if named else self.dispatcher(*checked.values())
        except numba.NumbaError as error:
            raise ArgumentError(self.py_func.__name__, innermost_cause(str(error))) from None

    def __getattr__(self, name: str) -> Any:
        """Offer `inspect_asm` and the like, as any jitted function does."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.dispatcher, name)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @functools.cached_property
    def dispatcher(self) -> Any:
        return numba.njit(nogil=True, **OPTIONS)(self.py_func)


@typeof_impl.register(Kernel)
def _type_of_kernel(function: Kernel, context: Any) -> Any:
    """Passed as an argument it is a jitted function. Where code names it, its overload applies."""
    return numba.typeof(function.dispatcher) if context.purpose.name == "argument" else None


def kernel(function: Function) -> Function:
    """Compile a function for callers in Python and in `@njit` code. It must not allocate."""
    if not is_library(function):
        return numba.njit(nogil=True, **OPTIONS)(function)
    return cast(Function, Kernel(function))


def helper(function: Function) -> Function:
    """Like `kernel`, but for compiled callers only, which makes it quicker to compile."""
    return register_jitable(**HELPER_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """A `helper` that does so much work that one copy of it, and a call, are better."""
    return register_jitable(**HELPER_OPTIONS | {"forceinline": False})(function)


@intrinsic
def rarely(typing: Any, condition: Any) -> Any:
    """Return `condition`, and have LLVM branch on it and give the registers to the other path."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        flag = operands[0].type
        expect = builder.module.declare_intrinsic(
            "llvm.expect", [flag], ir.FunctionType(flag, [flag, flag])
        )
        return builder.call(expect, [operands[0], flag(0)])

    return numba.boolean(numba.boolean), lower


@intrinsic
def either(typing: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """Return one of two integers without a branch, for a `condition` that no CPU could predict."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        chosen = builder.select(*operands)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return numba.intp(numba.boolean, numba.intp, numba.intp), lower


@intrinsic
def trailing_zeros(typing: Any, bits: Any) -> Any:
    """Return the place of an integer's lowest bit that is set."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.cttz(operands[0], ir.IntType(1)(0))

    return bits(bits), lower


def record(**fields: str) -> np.dtype:
    """Return a record type of scalars, such as `record(f4="value error", i8="steps")`."""
    named = [(name, code) for code, names in fields.items() for name in names.split()]
    return np.dtype(named, align=True)
