"""Finding everything of a user's that Numba would compile into a loop, to tell when it changes.

A digest of their file would miss helpers and constants that come from elsewhere, and would change
with every comment. So this follows the names that their functions use, as Numba does.
"""

import contextlib
import dis
import enum
import functools
import hashlib
import inspect
import operator
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.extending import is_jitted

from .generics import GENERICS
from .internals import internal
from .jit import is_library

_PLAIN = int, float, complex, str, bytes, type(None), type(...), np.generic, np.dtype, types.Type
_REGISTRY = internal("core.typing.templates", "builtin_registry")
# Where most decorators, a stencil, a jitclass, a method and a partial keep what they were made of.
_INSIDES = (
    "__wrapped__",
    "kernel_ir.func_id.func",
    "class_type.methods",
    "__func__",
    "func",
    "args",
    "keywords",
)


def state_classes(kinds: Iterable[Any]) -> Iterator[type]:
    """Yield the NamedTuple classes in these Numba types, at any depth."""
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            yield kind.instance_class
        if isinstance(kind, types.BaseTuple):
            yield from state_classes(kind)


def free_variables(function: FunctionType) -> dict[str, Any]:
    """Return what a function has from those around it, by name."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It was never assigned.
            found[name] = cell.cell_contents
    return found


class UserCode:
    """What can be reached from some classes and functions, outside fastcritic and Numba."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.functions: list[FunctionType] = []
        """Each after those that it calls."""
        self.holders: list[Any] = []
        """All that keeps compiled code of its own, in the same order."""
        self.opaque: list[Any] = []
        """What the digest knows by its address. Keep these alive for as long as that matters."""
        self._digest, self._seen = hashlib.sha256(), dict[int, Any]()
        for root in roots:
            self._visit(root)
        self.named = list(self.functions)
        """The functions that some name leads to."""
        self.is_users = bool(self.functions or self.opaque)
        if self.is_users:
            self._visit_templates(None)
        self.digest = self._digest.hexdigest()

    @property
    def is_understood(self) -> bool:
        """False if the digest holds only in this process."""
        return not self.opaque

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
            if id(value) in self._seen:  # Several may have one name.
                self._note(self._seen[id(value)][0])
            else:
                self._seen[id(value)] = len(self._seen), value
                self._visit_definition(value)

    def _visit_definition(self, value: Any) -> None:
        if isinstance(value, type) and issubclass(value, tuple):
            self._note(getattr(value, "_fields", ()), getattr(value, "_field_defaults", {}))
            for function in GENERICS:
                registered = function.dispatch(value)
                self._visit(getattr(registered, "py_func", registered))
        elif isinstance(value, ModuleType) or _comes_with_a_library(value):
            return
        elif isinstance(value, enum.EnumMeta):
            self._note(*value.__members__.items())
        elif is_jitted(value):
            declared = () if getattr(value, "_can_compile", False) else value.nopython_signatures
            self._note(value.targetoptions, value.locals, declared)
            self._visit(value.py_func)
            self.holders.append(value)
        elif isinstance(value, FunctionType):
            uses = list(self._visit_code(value.__code__))
            named = [value.__globals__.get(name) for kind, name in uses if kind == "LOAD_GLOBAL"]
            used = [*free_variables(value).values(), *named]
            self._visit([value.__defaults__, *(value.__kwdefaults__ or {}).items()])
            self._visit_with_attributes(used, sorted({name for _, name in uses}), set())
            self.functions.append(value)
            self._visit_templates(value)
        elif isinstance(value, type) and hasattr(value, "_overload_func"):
            self._visit_overload(value)
        else:
            self._visit_opaque(value)

    def _visit_code(self, code: CodeType) -> Iterator[tuple[str, str]]:
        """Yield each name that it uses, after the operation that uses it."""
        self._note(code.co_code, code.co_exceptiontable)
        self._note(code.co_names, code.co_varnames, code.co_argcount)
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
            if _is_users_function(value) and self._templates is None:
                self.holders.append(value)  # Its compiled code is out of reach.
            if isinstance(value, ModuleType) and not is_library(value) and value not in done:
                done.add(value)
                self._visit_with_attributes([getattr(value, n, None) for n in names], names, done)

    def _visit_templates(self, function: FunctionType | None) -> None:
        """Visit what tells Numba how to compile a function or, for None, what no name leads to."""
        if self._templates is None:  # It may be an overload's stub, which could do anything.
            self._note(id(function))
            self.opaque.append(function)
        else:
            self._visit(self._templates.get(function, []))

    def _visit_overload(self, template: Any) -> None:
        self._note(getattr(template, "_jit_options", id(template)))
        written = template._overload_func
        self._visit(template.key if is_library(written) else written)
        self.holders.append(template)

    def _visit_opaque(self, value: Any) -> None:
        """Defining it again gives another address. Other edits are seen as far as they can be."""
        self._note(id(value))
        self.opaque.append(value)
        for path in _INSIDES:
            with contextlib.suppress(AttributeError):
                inside = operator.attrgetter(path)(value)
                self._visit([*inside.items()] if isinstance(inside, dict) else inside)
        if type(value).__module__.startswith("numba."):
            self.holders.append(value)
        else:
            members = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
            self._note([item for item in members.items() if isinstance(item[1], _PLAIN)])

    @functools.cached_property
    def _templates(self) -> dict[Any, list[Any]] | None:
        """Numba's records of users' extensions, by their function. Others' go under None."""
        found: dict[Any, list[Any]] = {}
        try:
            for function, kind in _REGISTRY.globals:
                for template in getattr(kind, "templates", ()):
                    written = getattr(template, "_overload_func", None)
                    # An `overload_method` is registered as the overload of itself.
                    if _is_users_function(function) and written is not function:
                        found.setdefault(function, []).append(template)
                    elif written and not is_library(written):
                        found.setdefault(None, []).append(template)
        except AttributeError:
            return None
        return found


def _is_users_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and not is_library(value)


def _comes_with_a_library(value: Any) -> bool:
    """An object of a library's class, such as a stencil, has that library's `__module__` too."""
    if isinstance(value, np.ufunc):
        return getattr(np, value.__name__, None) is value
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        if is_library(value):
            found = operator.attrgetter(value.__qualname__)(sys.modules[value.__module__])
            return inspect.unwrap(found) is inspect.unwrap(value)
    return False
