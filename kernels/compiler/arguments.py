"""What kernels take, declared once in their annotations, and refused in one line.

    Hidden = Annotated[Array, vectors(lambda mlp: len(mlp) * LANES)]

    @kernel
    def forward(mlp: Mlp, x: Inputs, hidden: Hidden, outputs: Outputs) -> None:

A size is a function of the kernel's other arguments, which it takes by name. Types are checked when
a kernel is compiled, and sizes on each call from Python, so compiled loops pay for neither. A plain
`Array`, `float`, `int` or NamedTuple needs no more than its usual annotation.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

Size = Callable[..., Any]
"""Returns the least length, or the least shape."""

_REAL = types.Integer, types.Float, types.Boolean


class ArgumentError(TypeError):
    """Numba passes this on as it is, where it would bury one of its own errors in a page."""

    def __init__(self, kernel: str, fault: str) -> None:
        super().__init__(kernel, fault)
        self.kernel = kernel

    def __str__(self) -> str:
        return ": ".join(self.args)


class Need(NamedTuple):
    what: str = ""
    suits: Callable[[Any], bool] = lambda kind: True
    """Whether a Numba type will do."""
    fault: Callable[[Any, Mapping[str, Any]], str | None] = lambda value, arguments: None
    """What is wrong with a value, given all the arguments by name."""
    takes_lists: bool = False


def numbers(least: Size | None = None, ndim: int = 1) -> Need:
    """An array that is only read. From Python, a list will do."""

    def suits(kind: Any) -> bool:
        is_tuple = isinstance(kind, types.UniTuple | types.List) and ndim == 1
        return (is_tuple or _is_array(kind, ndim)) and isinstance(kind.dtype, _REAL)

    return Need(f"a {ndim}-D array of numbers", suits, _too_small(least), takes_lists=True)


def buffer(least: Size | None = None, ndim: int = 1, dtype: Any = None) -> Need:
    """An array that is written number by number. It holds floats, unless `dtype` says otherwise."""
    wanted = (numba.from_dtype(np.dtype(dtype)),) if dtype else (types.float32, types.float64)

    def suits(kind: Any) -> bool:
        return _is_array(kind, ndim) and kind.mutable and kind.dtype in wanted

    what = f"a writable {ndim}-D {' or '.join(map(str, wanted))} array"
    return Need(what, suits, _too_small(least))


def vectors(least: Size) -> Need:
    """An array that is read or written a vector at a time. A `least` length counts all its axes."""

    def suits(kind: Any) -> bool:
        is_float32 = _is_array(kind) and (kind.dtype, kind.layout) == (types.float32, "C")
        return is_float32 and kind.mutable

    return Need("a contiguous float32 array", suits, _too_small(least, np.size))


def records(maker: str, field: str, least: Size | None = None, ndim: int = 1) -> Need:
    """An array of records from the function `maker`, which are known by one of their fields."""

    def suits(kind: Any) -> bool:
        return _is_array(kind, ndim) and field in getattr(kind.dtype, "fields", ())

    return Need(f"a {ndim}-D array from `{maker}`", suits, _too_small(least))


def of_dtype(dtype: Callable[..., np.dtype], otherwise: str) -> Need:
    """An array whose type of record follows from the other arguments."""
    dtype_for = _by_name(dtype)
    return Need(fault=lambda array, given: None if array.dtype == dtype_for(given) else otherwise)


def index(count: Size, first: int = 0) -> Need:
    """An integer from `first` up to, but not including, `count`."""
    end_for = _by_name(count)

    def fault(value: int, arguments: Mapping[str, Any]) -> str | None:
        end = end_for(arguments)
        return None if first <= value < end else f"is {value}, not from {first} to {end - 1}"

    return Need("an integer", lambda kind: isinstance(kind, types.Integer | types.Omitted), fault)


def indices(count: Size) -> Need:
    """A contiguous array of integers from 0 up to, but not including, `count`."""
    end_for = _by_name(count)

    def suits(kind: Any) -> bool:
        return _is_array(kind, 1) and kind.layout == "C" and isinstance(kind.dtype, types.Integer)

    def fault(array: Any, arguments: Mapping[str, Any]) -> str | None:
        end = end_for(arguments)
        return None if ((array >= 0) & (array < end)).all() else f"are not all from 0 to {end - 1}"

    return Need("a contiguous 1-D array of integers", suits, fault)


def such_that(holds: Callable[..., Any], otherwise: str) -> Need:
    """Any other condition on the arguments, which `holds` takes by name."""
    test = _by_name(holds)
    return Need(fault=lambda value, arguments: None if test(arguments) else otherwise)


class Needs:
    """Those of one kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._signature = function.__name__, inspect.signature(function)
        parameters = self._signature.parameters.values()
        self._names = [parameter.name for parameter in parameters]
        self._needs = [(p.name, need) for p in parameters for need in _declared(p.annotation)]
        self._suitable = set[tuple[Any, ...]]()

    def check_types(self, *kinds: Any, **named: Any) -> None:
        """Refuse Numba types that cannot serve."""
        given = self._bound(kinds, named)
        for name, need in self._needs:
            if name in given and not need.suits(kind := getattr(given[name], "type", given[name])):
                raise ArgumentError(self._name, f"{name} is {_described(kind)}, not {need.what}")

    def checked(self, values: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments of a call from Python by name, with lists as arrays."""
        given = self._bound(values, named)
        for name, need in self._needs:
            if need.takes_lists and isinstance(given.get(name), list | tuple):
                given[name] = np.array(given[name])
        # Finding Numba's types takes far longer than most kernels do.
        if (sketch := (*given, *map(_sketch, given.values()))) not in self._suitable:
            self.check_types(**{name: _type_of(value) for name, value in given.items()})
            self._suitable.add(sketch)
        for name, need in self._needs:
            if name in given and (fault := need.fault(given[name], given)):
                raise ValueError(f"{self._name}: {name} {fault}")
        return given

    def _bound(self, values: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        if len(values) == len(self._names) and not named:
            return dict(zip(self._names, values, strict=True))
        try:
            return self._signature.bind(*values, **named).arguments
        except TypeError as error:
            raise ArgumentError(self._name, str(error)) from None


def _declared(annotation: Any) -> Iterator[Need]:
    own = [need for need in getattr(annotation, "__metadata__", ()) if isinstance(need, Need)]
    plain = annotation.__origin__ if own else annotation
    if fields := getattr(plain, "_fields", None):
        yield Need(f"a {plain.__name__}", lambda kind: {*fields} <= {*getattr(kind, "fields", ())})
    elif plain in (float, int, bool):
        unlike = types.Array, types.BaseTuple, types.UnicodeType, types.NoneType, types.PyObject
        yield Need("a number", lambda kind: not isinstance(kind, unlike))
    elif getattr(plain, "__origin__", None) is np.ndarray and not own:
        yield Need("an array", lambda kind: isinstance(kind, types.Array | types.UniTuple))
    yield from own


def _by_name(function: Callable[..., Any]) -> Callable[[Mapping[str, Any]], Any]:
    names = list(inspect.signature(function).parameters)
    return lambda arguments: function(*[arguments[name] for name in names])


def _too_small(least: Size | None, length: Callable[[Any], int] = len) -> Any:
    least_for = _by_name(least or (lambda: 0))

    def fault(array: Any, arguments: Mapping[str, Any]) -> str | None:
        wanted = least_for(arguments)
        if not isinstance(wanted, tuple):
            has = length(array)
            return None if has >= wanted else f"has {has} entries, and needs {wanted}"
        fits = array.ndim == len(wanted) and all(map(np.greater_equal, array.shape, wanted))
        return None if fits else f"has shape {array.shape}, and needs {wanted}"

    return fault


def _is_array(kind: Any, ndim: int | None = None) -> bool:
    return isinstance(kind, types.Array) and ndim in (None, kind.ndim)


def _sketch(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return type(value)


def _type_of(value: Any) -> Any:
    try:
        return numba.typeof(value)
    except (ValueError, numba.NumbaError):
        return types.PyObject(str(getattr(value, "dtype", type(value).__name__)))


def _described(kind: Any) -> str:
    if isinstance(kind, types.Array):
        dtype = "record" if isinstance(kind.dtype, types.Record) else kind.dtype
        traits = "read-only " * (not kind.mutable) + "strided " * (kind.layout != "C")
        return f"a {traits}{kind.ndim}-D {dtype} array"
    return f"of type {str(types.unliteral(kind)).partition('(')[0]}"
