"""Turning Numba's report on a user's code into one line about that code."""

import dis
import linecache
import re
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from .arguments import ArgumentError

_PLACE = re.compile(r'(?:File "|Raised from |\(|at )([^"\n()]+?)(?:", line |:| \()(\d+)')
_ASSIGNMENT = re.compile(r"No definition for lowering (\w+)\(.*\)\.(\w+) =")
_STAGE = re.compile(r"Failed in nopython mode pipeline.*\n")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LONGEST_CAUSE = 200


def at_line(file: str, line: int, cause: str) -> ValueError:
    """Return an error that quotes a line of source."""
    source = linecache.getline(file, line).strip()
    return ValueError(f"{file}:{line}: {cause}" + (f", in `{source}`" if source else ""))


def in_functions(functions: Sequence[Any], cause: str) -> ValueError:
    """Return an error that names the user's functions, for when the line is not known."""
    codes = _codes(functions)
    files = dict.fromkeys(code.co_filename for code in codes)
    return ValueError(f"{', '.join(files)}: {cause}, in {' or '.join(c.co_name for c in codes)}")


def check_fields(state: Any) -> None:
    """Refuse a state with a field that compiled code cannot change in place."""
    for name, field in zip(getattr(state, "_fields", ()), state, strict=False):
        if isinstance(field, tuple):
            check_fields(field)
        elif not isinstance(field, np.ndarray | np.generic | int | float | None):
            kind = type(field).__name__
            raise ValueError(f"{type(state).__name__}.{name} is a {kind}, not an array or a number")


def explain(error: Exception, functions: Sequence[Any]) -> ValueError:
    """Return the innermost cause of a failure to compile, at the user's line nearest to it."""
    report = _COLOUR.sub("", str(error))
    if isinstance(error, ArgumentError):
        return _at_use(functions, ("LOAD_", error.kernel), f"Numba cannot compile {report}")
    if assigned := _ASSIGNMENT.search(report):
        cause = f"{assigned[1]}.{assigned[2]} cannot be assigned; keep what changes inside an array"
        return _at_use(functions, ("STORE_ATTR", assigned[2]), cause)
    if undefined := re.search(r"name '(\w+)' is not defined", report):
        return _at_use(functions, ("LOAD_GLOBAL", undefined[1]), undefined[0])
    files = {Path(code.co_filename).name: code.co_filename for code in _codes(functions)}
    for place in _PLACE.finditer(report):
        if file := files.get(Path(place[1]).name):
            return at_line(file, int(place[2]), innermost_cause(report[: place.end()]))
    return in_functions(functions, innermost_cause(report))


def _codes(functions: Sequence[Any]) -> list[CodeType]:
    return [function.__code__ for function in functions if isinstance(function, FunctionType)]


def _at_use(functions: Sequence[Any], use: tuple[str, str], cause: str) -> ValueError:
    """For these mistakes Numba gives no line, but the bytecode does."""
    for code in _codes(functions):
        for instruction in dis.get_instructions(code):
            is_use = instruction.opname.startswith(use[0]) and instruction.argval == use[1]
            if is_use and instruction.positions:
                return at_line(code.co_filename, instruction.positions.lineno or 0, cause)
    return in_functions(functions, cause)


def innermost_cause(report: str) -> str:
    """Return the one line of Numba's report that says what is wrong."""
    innermost = _STAGE.split(_COLOUR.sub("", report))[-1].strip()
    cause = innermost.partition("\n")[0]
    if cause.startswith("No implementation") and (call := re.search(r">>> (.*)", innermost)):
        cause = f"Numba cannot compile {call[1]}"
    cause = re.sub(r'^Cannot bind .* due to "TypeError: (.*)"', r"\1", cause)
    # The type of a state lists all its fields' types, which says little and runs to pages.
    cause = re.sub(r"(of type [A-Z]\w*)\(.*", r"\1", cause)
    return cause[:_LONGEST_CAUSE].rstrip(".: ")
