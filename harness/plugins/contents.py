"""All the data and all the user's code that can be reached from some objects, as plain facts.

The compile cache may give up on what it does not understand. This never does, and holds nothing
that belongs to one process or one folder: no address, no path, and no name of a user's module.
"""

import contextlib
import dis
import hashlib
import inspect
import logging
import os
import random
import re
import sys
import sysconfig
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, cast

import numpy as np

from fastcritic.kernels.compiler.generics import GENERICS
from fastcritic.kernels.compiler.jit import is_library

Members = Iterable[tuple[object, Any]]

_PLAIN = int, float, complex, str, bytes, type(None), type(...), np.generic, np.dtype
# These differ with the folder, with the name of the module, and with each process if unseeded.
_OPAQUE = os.PathLike, logging.Logger, random.Random, np.random.Generator, np.random.RandomState
_NO_PART_OF_A_TASK = {"render", "metadata", "spec", "_cached_spec", "_saved_kwargs"}
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def contents(root: Any, packages: Collection[str] = ()) -> set[bytes]:
    """Return a digest of each value with the way to it. Installed code counts if in `packages`."""
    facts, seen = set(), dict[int, Any]()
    waiting = deque([(b"", root)])
    while waiting:
        way, value = waiting.popleft()
        if not isinstance(value, (*_PLAIN, tuple, frozenset, CodeType)) and id(value) in seen:
            continue
        seen[id(value)] = value  # Held, so that no other object gets its address.
        fact, members = _opened(value, packages)
        way = hashlib.sha256(way + fact.encode(errors="backslashreplace")).digest()
        facts.add(way)
        waiting.extend((way + _text(key).encode(), member) for key, member in members)
    return facts


def package_of(thing: Any) -> str:
    return str(_module_name(thing)).partition(".")[0]


def _opened(value: Any, packages: Collection[str]) -> tuple[str, Members]:
    """Return what a value is by itself, and what it leads to."""
    if isinstance(value, _PLAIN):
        return repr(value.item() if isinstance(value, np.generic) else value), ()
    if isinstance(value, np.ndarray):
        return _opened_array(value)
    if isinstance(value, Mapping):
        return f"{len(value)} keys", sorted(value.items(), key=lambda item: _text(item[0]))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        registered = [(generic.__name__, generic.dispatch(type(value))) for generic in GENERICS]
        own = [(name, code) for name, code in registered if not is_library(code)]
        return "fields", [*zip(cast(Any, value)._fields, value, strict=True), *own]
    if isinstance(value, tuple | list | deque | Set):
        items = sorted(value, key=_text) if isinstance(value, Set) else value
        return f"{len(value)} items", enumerate(items)
    if isinstance(value, CodeType):
        # Not `co_consts`, which has the docstring.
        steps = [(step.opname, step.argval) for step in dis.get_instructions(value)]
        return "code", enumerate(steps)
    if isinstance(value, MethodType):
        return "method", enumerate((value.__func__, value.__self__))
    if inspect.isclass(value) or isinstance(value, FunctionType | ModuleType):
        return _opened_definition(value, packages)
    return type(value).__name__, _attributes(value, packages)


def _opened_array(array: Any) -> tuple[str, Members]:
    if array.dtype.names:  # The padding between fields is never written.
        return "records", [(name, array[name]) for name in array.dtype.names]
    if array.dtype.hasobject:
        return "objects", [(array.shape, array.tolist())]
    return f"{array.dtype} {array.shape} {hashlib.sha256(array.tobytes()).hexdigest()}", ()


def _opened_definition(value: Any, packages: Collection[str]) -> tuple[str, Members]:
    if not _is_users(value, packages):
        return value.__name__, ()
    if isinstance(value, ModuleType):
        return "module", ()  # Each function that names it leads to what it uses there.
    if inspect.isclass(value):
        return "class", [("bases", value.__bases__), *_named(vars(value))]
    uses = list(_uses(value.__code__))
    named = {use.argval for use in uses if use.opname == "LOAD_GLOBAL"} & value.__globals__.keys()
    used = {name: value.__globals__[name] for name in named}
    for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # A variable that was never assigned.
            used[name] = cell.cell_contents
    parts = value.__code__, value.__defaults__, value.__kwdefaults__
    names = {use.argval for use in uses}
    return "function", [*enumerate(parts), *_through_modules(used, names, packages, set())]


def _attributes(value: Any, packages: Collection[str]) -> Members:
    kind = type(value)
    if isinstance(value, _OPAQUE):
        return ()
    if isinstance(value, property):
        return enumerate((value.fget, value.fset))
    if inspect.getattr_static(value, "__wrapped__", None):  # Jitted, cached or static.
        return [("wrapped", value.__wrapped__)]
    if _is_users(kind, packages) or package_of(kind) == "gymnasium":
        # Not through `__getstate__`, which in many environments gives only their arguments.
        state: Any = object.__getstate__(value)
        tables = state if isinstance(state, tuple) else (state,)
        return [("class", kind), *(item for table in tables for item in _named(table or {}))]
    if package_of(kind) not in ("numba", "fastcritic"):
        with contextlib.suppress(Exception):  # A lock, a window or a socket has no contents.
            _, *parts = value.__reduce_ex__(4)
            return enumerate(list(part) if isinstance(part, Iterator) else part for part in parts)
    return ()


def _named(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Python's own entries, such as `__file__` and `__doc__`, are left out."""
    for name, value in sorted(table.items()):
        is_pythons = name.startswith("__") and not isinstance(value, FunctionType)
        if not is_pythons and name not in _NO_PART_OF_A_TASK:
            yield name, value


def _uses(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions that name something."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _uses(step.argval)
        elif step.opcode in dis.hasname:
            yield step


def _through_modules(
    table: Mapping[str, Any], names: set[str], packages: Collection[str], done: set[ModuleType]
) -> Iterator[tuple[str, Any]]:
    """Yield a table's values and, from the user's modules in it, whatever has one of the names."""
    for name, value in _named(table):
        yield name, value
        if isinstance(value, ModuleType) and value not in done and _is_users(value, packages):
            done.add(value)
            inner = {n: vars(value)[n] for n in names if n in vars(value)}
            for rest, member in _through_modules(inner, names, packages, done):
                yield f"{name}.{rest}", member


def _module_name(thing: Any) -> Any:
    return thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")


def _is_users(thing: Any, packages: Collection[str]) -> bool:
    package = package_of(thing)
    if is_library(thing) or package in sys.stdlib_module_names or package == "gymnasium":
        return False
    file = getattr(sys.modules.get(_module_name(thing)), "__file__", None) or ""
    return package in packages or not file.startswith(_INSTALLED)


def _text(key: Any) -> str:
    return re.sub(r"<[\w.<>]+ object at 0x\w+>", "", ascii(key))
