"""Checking and storing the `Spaces` that users describe."""

import json
import math
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, PlainSerializer

from fastcritic.kernels import Spaces

MOST_FLAGS, MOST_COMBINATIONS = 4096, 4096
"""Each value of a category costs a learner an input, and each combination of choices an output."""

# Run files hold these only where they are used, so that other tasks read as they always did.
_STRUCTURE = "pieces", "choice_sizes", "choice_starts", "choice_type"


def check_spaces(spaces: Spaces) -> Spaces:
    """Refuse spaces that contradict themselves, or whose ranges cannot scale an input."""
    if not isinstance(spaces, Spaces):
        raise ValueError(f"spaces should be a Spaces, not a {type(spaces).__name__}")
    for name in "names", "low", "high", "action_low", "action_high", "units", "action_names":
        if np.ndim(value := getattr(spaces, name)) != 1:
            raise ValueError(f"{name}={value!r}: should be a flat tuple, even if of one entry")
    if spaces.choices < 0 or bool(spaces.choices) == bool(len(spaces.action_low)):
        raise ValueError("spaces need either a number of choices, or action_low and action_high")
    if not (spaces.inputs and spaces.agents > 0):
        raise ValueError("spaces need at least one input and one agent")
    lengths = dict.fromkeys(["low", "high"], len(spaces.names))
    lengths |= {"action_high": len(spaces.action_low)}
    optional = {"units": spaces.inputs, "action_names": spaces.outputs}
    optional |= {"action_units": spaces.outputs}
    lengths |= {name: length for name, length in optional.items() if getattr(spaces, name)}
    for name, length in lengths.items():
        if len(getattr(spaces, name)) != length:
            raise ValueError(f"{name} has {len(getattr(spaces, name))} entries, not {length}")
    names = *spaces.names, *["an action"] * len(spaces.action_low)
    lows, highs = (*spaces.low, *spaces.action_low), (*spaces.high, *spaces.action_high)
    for name, low, high in zip(names, lows, highs, strict=True):
        if not (max(abs(low), abs(high)) < 1e30 and np.float32(high) - np.float32(low) > 1e-30):
            raise ValueError(f"{name} needs a finite range from low to high, not {low} to {high}")
    _check_structure(spaces)
    return spaces


def _check_structure(spaces: Spaces) -> None:
    pieces = spaces.pieces
    sizes = [*spaces.choice_sizes, *(n for piece in pieces for n in (*piece.sizes, *piece.shape))]
    if min(sizes, default=0) < 0:
        raise ValueError("a piece or a choice has a negative size")
    inputs = sum(sum(piece.sizes) or math.prod(piece.shape) for piece in pieces)
    if pieces and inputs != spaces.inputs:
        raise ValueError(f"the pieces have {inputs} inputs, not {spaces.inputs}")
    if spaces.choice_sizes and not (
        math.prod(spaces.choice_sizes) == spaces.choices <= MOST_COMBINATIONS
        and len(spaces.choice_sizes) == len(spaces.choice_starts) == math.prod(spaces.action_shape)
    ):
        raise ValueError("choice_sizes, choice_starts, action_shape and choices do not agree")


def spaces_as_json(spaces: Spaces) -> dict[str, Any]:
    fields = spaces._asdict()
    used = {name: value for name, value in fields.items() if name not in _STRUCTURE or value}
    return json.loads(json.dumps(used, default=lambda array: array.tolist()))


StoredSpaces = Annotated[Spaces, AfterValidator(check_spaces), PlainSerializer(spaces_as_json)]
"""`Spaces` as a setting."""
