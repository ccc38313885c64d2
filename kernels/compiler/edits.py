"""Making Numba compile afresh what was edited in this process, as happens in a notebook."""

import contextlib
from typing import Any

from numba import types
from numba.extending import is_jitted

from .generics import COMPILED_FOR
from .user_code import UserCode

_classes: dict[type, dict[str, type]] = {}
"""For a class of state, what Numba knows it as under each digest of its code."""
_digests: dict[int, tuple[Any, str]] = {}
"""By its id, each thing that holds compiled code, with the digest of that code."""


def renewed(kind: Any) -> Any:
    """Return a type in which each edited class of state is replaced by a subclass of its own.

    Numba remembers by type which implementation it took, in every function on the way to it.
    """
    if not isinstance(kind, types.BaseTuple):
        return kind
    own = _current(kind.instance_class) if isinstance(kind, types.BaseNamedTuple) else None
    return types.BaseTuple.from_types([renewed(field) for field in kind], own)


def refresh(code: UserCode) -> None:
    """Drop the compiled code that the user's functions hold, unless it is known to be current."""
    for holder in code.holders:
        digest, known = UserCode([holder]).digest, _digests.get(id(holder))
        if (not known or known[1] != digest) and not _forget(holder) and known:
            name = getattr(holder, "__name__", type(holder).__name__)
            raise ValueError(f"{name} holds code from before an edit: run its definition again")
        _digests[id(holder)] = holder, digest


def _current(state_class: type) -> type:
    code = UserCode([state_class])
    if not code.is_users and state_class not in _classes:
        return state_class
    known = _classes.setdefault(state_class, {})
    if code.digest not in known:
        is_new = not known and state_class not in COMPILED_FOR
        subclass = type(state_class.__name__, (state_class,), {"__slots__": ()})
        known[code.digest] = state_class if is_new else subclass
    return known[code.digest]


def _forget(holder: Any) -> bool:
    if is_jitted(holder):
        holder.recompile()  # This also empties a `cache=True`, which sees no edit to other files.
        return True
    with contextlib.suppress(AttributeError):
        holder._impl_cache.clear()
        return True
    return False
