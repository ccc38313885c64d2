"""States as trees: NamedTuples whose leaves are arrays and scalars."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numba import types

from ..compiler.jit import Array, intrinsic
from ..compiler.vectors import aligned_zeros


def named_arrays(state: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Array]]:
    """Yield each array in a state, with the names of the fields that lead to it joined by dots."""
    if isinstance(state, np.ndarray):
        yield ".".join(path), state
    elif isinstance(state, tuple):
        for name, field in zip(getattr(state, "_fields", range(len(state))), state, strict=True):
            yield from named_arrays(field, (*path, str(name)))


def copy_arrays(state: Any) -> dict[str, Array]:
    """Return a copy of each array in a state, by its dotted name."""
    return {name: array.copy() for name, array in named_arrays(state)}


def restore_arrays(state: Any, saved: Mapping[str, Array]) -> None:
    """Write arrays from `copy_arrays` back into a state. If any does not fit, change nothing."""
    arrays = dict(named_arrays(state))
    for name, array in arrays.items():
        found = saved.get(name)
        if found is None or (found.shape, found.dtype) != (array.shape, array.dtype):
            raise ValueError(f"the saved state does not fit: it has no {name} of {array.shape}")
    for name, array in arrays.items():
        if array.flags.writeable:
            array[...] = saved[name]


def _map_arrays(change: Callable[[Array], Array], state: Any) -> Any:
    if isinstance(state, tuple):
        return getattr(state, "_make", tuple)(_map_arrays(change, field) for field in state)
    return change(state) if isinstance(state, np.ndarray) else state


def stack(state: Any, count: int) -> Any:
    """Return `count` copies of a state as one: each array gains a first axis, and scalars stay."""

    def repeat(array: Array) -> Array:
        copies = aligned_zeros((count, *array.shape), array.dtype)
        copies[:] = array
        return copies

    return _map_arrays(repeat, state)


def _member_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        fields = [_member_type(field) for field in kind]
        return types.BaseTuple.from_types(fields, getattr(kind, "instance_class", None))
    return kind.copy(ndim=kind.ndim - 1) if isinstance(kind, types.Array) else kind


@intrinsic
def member(typing: Any, stacked: Any, index: Any) -> Any:
    """Return one state of a `stack`, as views of its arrays. Compiled code only."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        def pick(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                fields = [pick(f, builder.extract_value(value, n)) for n, f in enumerate(kind)]
                return context.make_tuple(builder, _member_type(kind), fields)
            if isinstance(kind, types.Array):
                view = context.get_function(operator.getitem, _member_type(kind)(kind, types.intp))
                return view(builder, [value, operands[1]])
            return value

        return pick(stacked, operands[0])

    return _member_type(stacked)(stacked, types.intp), lower
