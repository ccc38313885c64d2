"""Between Gymnasium's observations and actions, and the flat ones of kernels.

A category becomes one input for each of its values, of which one is 1. Several choices that are
made together become one choice among their combinations.
"""

import contextlib
import functools
import math
import operator
from typing import Any

import numpy as np

from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.protocol import Piece


class Encoding:
    """Each method takes one thing or, with leading axes, many."""

    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces
        self._pieces = spaces.pieces or (Piece((), spaces.input_shape or (spaces.inputs,)),)
        self._row = (spaces.inputs,) if len(self._pieces[0].shape) == 1 else None
        ranges = [values for piece in self._pieces for values in _ranges(piece)]
        self.sources = np.repeat(np.arange(len(ranges)), [len(values) or 1 for values in ranges])
        """For each input, which of the observation's numbers it reads."""
        self.is_flag = np.array([bool(values) for values in ranges])[self.sources]
        self.matches = np.array([value for values in ranges for value in values or (0,)], float)
        """For each input that is a flag, the value that sets it."""
        self.categories = sum(map(bool, ranges))

        sizes = np.array(spaces.choice_sizes or (spaces.choices,))
        digits = np.transpose(np.unravel_index(np.arange(spaces.choices), sizes))
        starts = np.array(spaces.choice_starts or (spaces.first_choice,))
        self.combinations = (digits + starts).astype(spaces.choice_type or np.int64)
        """(choices, dimensions): Gymnasium's action for each choice."""
        self.mask_places = digits + sizes.cumsum() - sizes
        """(choices, dimensions): the flags of a mask that each choice needs."""
        self._mask_size = int(sizes.sum())
        self._is_one_choice = spaces.choices > 0 and not spaces.choice_sizes

    def inputs(self, observation: Any) -> Array:
        """Return float64 (..., inputs). Many come as a list, or as a vector environment's do."""
        if not self.spaces.pieces:
            values = np.asarray(observation, np.float64)
            # The usual case first, since the full check takes longer than a decision.
            return values if values.shape == self._row else _numbers(self._pieces[0], values)
        if self._is_list_of_observations(observation):
            return np.array([self.inputs(each) for each in observation])
        numbers = np.concatenate([_numbers(piece, observation) for piece in self._pieces], axis=-1)
        read = numbers[..., self.sources]
        is_set = (read == self.matches) & self.is_flag
        if np.count_nonzero(is_set) != self.categories * math.prod(numbers.shape[:-1]):
            raise ValueError(f"the observation has a category out of range: {_short(numbers)}")
        return np.where(self.is_flag, is_set, read)

    def allowed(self, mask: Any) -> Any:
        """Return bool (..., choices). Choices made together have a mask each, or those joined."""
        if self.spaces.choice_sizes and isinstance(mask, tuple):
            mask = np.concatenate(mask, axis=-1)
        flags = np.asarray(mask, np.bool_)
        if flags.shape[-1:] != (size := self._mask_size or self.spaces.outputs,):
            raise ValueError(f"the mask needs a flag for each of {size} choices")
        return flags[..., self.mask_places].all(axis=-1) if self.spaces.choice_sizes else flags

    def actions(self, chosen: Array) -> Any:
        """Return Gymnasium's action for an exchange's (..., dimensions)."""
        if self._is_one_choice and chosen.ndim == 1:
            return int(chosen.item()) + self.spaces.first_choice
        spaces, many = self.spaces, chosen.shape[:-1]
        if not spaces.choices:
            return chosen.reshape(many + (spaces.action_shape or (spaces.outputs,))).copy()
        shape = spaces.action_shape if spaces.choice_sizes else ()
        return self.combinations[chosen.astype(np.int64)].reshape(many + shape)

    def _is_list_of_observations(self, observation: Any) -> bool:
        """A list may also stand for one Tuple, and then its first item is no whole observation."""
        if self._pieces[0].path and isinstance(observation, list | np.ndarray):
            with contextlib.suppress(ValueError, IndexError):
                return self.inputs(observation[0]).ndim == 1
        return False


def _ranges(piece: Piece) -> list[range]:
    """Return the values of each of its numbers, or none for one that is not a category."""
    if not piece.sizes:
        return [range(0)] * math.prod(piece.shape)
    return [range(start, start + n) for start, n in zip(piece.starts, piece.sizes, strict=True)]


def _numbers(piece: Piece, observation: Any) -> Array:
    try:
        values = np.asarray(functools.reduce(operator.getitem, piece.path, observation), np.float64)
    except (LookupError, TypeError):
        raise ValueError(f"{_place(piece)} is missing, or is not numbers") from None
    many = values.shape[: max(values.ndim - len(piece.shape), 0)]
    if values.shape != many + piece.shape:
        raise ValueError(f"{_place(piece)} has shape {values.shape}, not {piece.shape}")
    return values.reshape(*many, math.prod(piece.shape))


def _place(piece: Piece) -> str:
    return "the observation" + "".join(f"[{key!r}]" for key in piece.path)


def _short(numbers: Array) -> str:
    return np.array2string(numbers.ravel(), threshold=12, max_line_width=200)
