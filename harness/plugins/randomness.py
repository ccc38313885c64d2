"""Refusing a user's simulator or learner that draws from a generator which no seed controls.

Numba's `np.random` has one state for each thread, so seeds that share a thread would mix.
"""

import dis
import pickle
import random
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np

from fastcritic.kernels import copy_arrays
from fastcritic.kernels.compiler.mistakes import at_line
from fastcritic.kernels.compiler.user_code import UserCode, free_variables, state_classes
from fastcritic.kernels.core.hosted import global_generators

_UNSEEDED = "np.random and random would not follow the seed"
_GENERATORS = np.random.RandomState, random.Random


def built_from_a_seed(build: Callable[[], Any], owner: str, seed: str) -> Any:
    """Return the state that `build` makes, unless that or its compiled code draws unseeded."""
    before = pickle.dumps(global_generators())
    state = build()
    if pickle.dumps(global_generators()) != before and _contents(state) != _contents(build()):
        raise ValueError(f"{owner}: {_UNSEEDED}; draw from `np.random.default_rng({seed})`")
    return state


def check_compiled_draws(state: Any) -> None:
    for function in UserCode(state_classes([numba.typeof(state)])).named:
        names = function.__globals__ | free_variables(function)
        for line in _draws(function.__code__, names):
            advice = "pass `rng` to `kernels.uniform(rng, low, high)` or `kernels.normal(rng)`"
            raise at_line(function.__code__.co_filename, line, f"{_UNSEEDED}; {advice}")


def _contents(state: Any) -> list[bytes]:
    return [array.tobytes() for array in copy_arrays(state).values()]


def _draws(code: CodeType, names: Mapping[str, Any]) -> Iterator[int]:
    """Yield the line of each dotted name that ends at a global generator."""
    value, line = None, 0
    for step in dis.get_instructions(code):
        if isinstance(value, ModuleType) and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            value = getattr(value, step.argval, None)
        elif step.opname != "EXTENDED_ARG":
            if _is_global_generator(value):
                yield line
            value = names.get(step.argval) if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") else None
            line = (step.positions and step.positions.lineno) or line
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _draws(inner, names)


def _is_global_generator(value: Any) -> bool:
    unbound = random, np.random, np.random.ranf, np.random.sample
    is_method = isinstance(getattr(value, "__self__", None), _GENERATORS)
    return is_method or any(value is known for known in unbound)
