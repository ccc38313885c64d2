"""Finding everything of a user's that Numba would compile into a loop, to tell when it changes.

A digest of their file would miss helpers and constants that come from elsewhere, and would change
with every comment. So this follows the names that their functions use, as Numba does.
"""

import dis
import enum
import hashlib
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.typing.templates import builtin_registry
from numba.extending import is_jitted

from ..core.protocol import GENERICS
from .jit import is_library

_PLAIN = int, float, complex, str, bytes, type(None), type(...), np.generic, np.dtype, types.Type


def state_classes(kinds: Iterable[Any]) -> Iterator[type]:
    """Yield the NamedTuple classes in these Numba types, at any depth."""
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            yield kind.instance_class
        if isinstance(kind, types.BaseTuple):
            yield from state_classes(kind)


def overload_templates() -> Iterator[Any]:
    """Yield Numba's record of each `@overload` and `@register_jitable`."""
    for _, kind in builtin_registry.globals:
        yield from (t for t in getattr(kind, "templates", ()) if hasattr(t, "_overload_func"))


class UserCode:
    """What can be reached from some classes and functions, outside fastcritic and Numba."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.functions: list[Any] = []
        """Plain and jitted, each after those that it calls."""
        self.is_understood = True
        """False if the digest holds only in this process."""
        self._digest, self._seen = hashlib.sha256(), set[int]()
        for root in roots:
            self._visit(root)
        if self.functions:  # No name leads from a function or a method to its overloads.
            for template in overload_templates():
                if not is_library(template._overload_func):
                    self._visit(template._overload_func)
        self.digest = self._digest.hexdigest()

    def _note(self, *facts: Any) -> None:
        self._digest.update(repr(facts).encode())

    def _visit(self, value: Any) -> None:
        if isinstance(value, (*_PLAIN, enum.Enum)):
            self._note(type(value), value)
        elif isinstance(value, np.ndarray):
            self._note(value.dtype, value.shape)
            self._digest.update(value.tobytes())
        elif isinstance(value, tuple | list | frozenset):
            self._note(len(value))
            items = sorted(value, key=repr) if isinstance(value, frozenset) else value
            for item in type(value), *items:
                self._visit(item)
        else:
            self._note(getattr(value, "__module__", ""), getattr(value, "__name__", ""))
            if id(value) not in self._seen:
                self._seen.add(id(value))
                self._visit_definition(value)

    def _visit_definition(self, value: Any) -> None:
        if isinstance(value, type) and issubclass(value, tuple):
            self._note(getattr(value, "_fields", ()), getattr(value, "_field_defaults", {}))
            for function in GENERICS:
                self._visit(function.dispatch(value))
        elif is_library(value) or isinstance(value, ModuleType):
            return
        elif isinstance(value, enum.EnumMeta):
            self._note(*value.__members__.items())
        elif is_jitted(value):
            self._note(value.targetoptions, value.locals)
            self._visit(value.py_func)
            self.functions.append(value)
        elif isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            uses = list(self._visit_code(value.__code__))
            named = [name for kind, name in uses if kind == "LOAD_GLOBAL"]
            used = cells + [value.__globals__.get(name) for name in named]
            self._visit(value.__defaults__)
            self._visit_with_attributes(used, sorted({name for _, name in uses}), set())
            self.functions.append(value)
        else:
            self._note(id(value))
            self.is_understood = False

    def _visit_code(self, code: CodeType) -> Iterator[tuple[str, str]]:
        """Yield each name that it uses, after the operation that uses it."""
        self._note(code.co_code, code.co_names, code.co_varnames, code.co_argcount)
        yield from ((i.opname, i.argval) for i in dis.Bytecode(code) if i.opcode in dis.hasname)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from self._visit_code(constant)
            else:
                self._visit(constant)

    def _visit_with_attributes(self, values: list[Any], names: list[str], done: set[Any]) -> None:
        """Visit the values and, in those that are users' modules, whatever has one of the names."""
        for value in values:
            self._visit(value)
            if isinstance(value, ModuleType) and not is_library(value) and value not in done:
                done.add(value)
                self._visit_with_attributes([getattr(value, n, None) for n in names], names, done)
