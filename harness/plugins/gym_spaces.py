"""A Gymnasium environment's spaces as ours."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.protocol import Piece
from fastcritic.plugins.encoding import Encoding
from fastcritic.plugins.spaces import MOST_COMBINATIONS, MOST_FLAGS

# Bounds this many times wider than what a probe sees say nothing about an input's scale.
_LOOSE = 25
_MARGIN = 1.25


def read_spaces(env: Any) -> tuple[Spaces, Array]:
    """Return spaces whose inputs all run from -1 to 1 for now, and the inputs' true bounds."""
    leaves = list(_leaves(env.observation_space, ()))
    pieces = tuple(piece for piece, _ in leaves)
    if (flags := sum(sum(piece.sizes) for piece in pieces)) > MOST_FLAGS:
        many = f"its categories have {flags:,} values in all, and the limit is {MOST_FLAGS:,}"
        raise ValueError(f"{many}; describe them by a Box of numbers")
    names = tuple(name for piece in pieces for name in _names(piece))
    spaces = Spaces(names, (-1.0,) * len(names), (1.0,) * len(names))
    if flags or not pieces or pieces[0].path:
        spaces = spaces._replace(pieces=pieces)
    else:
        spaces = spaces._replace(input_shape=pieces[0].shape)
    bounds = np.concatenate([np.empty((2, 0)), *(bounds for _, bounds in leaves)], axis=1)
    return _with_actions(spaces, env.action_space), bounds


def with_usual_ranges(spaces: Spaces, bounds: Array, observations: Array) -> Spaces:
    """Give each input its bounds or, where those say little, the range that it was seen in.

    A flag keeps the range from -1 to 1, so that scaling leaves all but one of a category's at 0.
    """
    least, most = observations.min(axis=0).astype(float), observations.max(axis=0).astype(float)
    middle, span = (least + most) / 2, most - least
    seen = np.clip([middle - _MARGIN * span / 2, middle + _MARGIN * span / 2], *bounds)
    # An input that never moved keeps its bounds, unless they say that it never can.
    is_loose = (bounds[1] / 2 - bounds[0] / 2 > _LOOSE * span / 2) & (seen[1] > seen[0])
    ranges = np.where(is_loose, seen, np.where(bounds[1] > bounds[0], bounds, np.inf))
    low, high = _finite(np.where(Encoding(spaces).is_flag, [[-1], [1]], ranges), middle)
    return spaces._replace(low=low, high=high)


def _leaves(space: Any, path: tuple[int | str, ...]) -> Iterator[tuple[Piece, Array]]:
    """Yield each piece with the bounds of its inputs, in the order of Gymnasium's `flatten`."""
    from gymnasium import spaces as kinds

    if isinstance(space, kinds.Dict | kinds.Tuple):
        members = space.items() if isinstance(space, kinds.Dict) else enumerate(space)
        for key, member in members:
            yield from _leaves(member, (*path, key))
    elif isinstance(space, kinds.Box):
        yield Piece(path, space.shape), _bounds(space)
    elif isinstance(space, kinds.MultiBinary):
        yield Piece(path, space.shape), _unit_bounds(math.prod(space.shape))
    elif isinstance(space, kinds.Discrete | kinds.MultiDiscrete):
        sizes, starts = _categories(space)
        yield Piece(path, space.shape or (), sizes, starts), _unit_bounds(sum(sizes))
    else:
        known = "Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict"
        raise ValueError(f"its observations hold a {type(space).__name__}, not a {known}")


def _bounds(box: Any) -> Array:
    return np.array([box.low.ravel(), box.high.ravel()], np.float64)


def _unit_bounds(count: int) -> Array:
    return np.broadcast_to([[0.0], [1.0]], (2, count))


def _categories(space: Any) -> tuple[tuple[int, ...], ...]:
    """Return the number of values, and the first, of each of a space's integers."""
    sizes = space.nvec if hasattr(space, "nvec") else space.n
    return tuple(np.ravel(sizes).tolist()), tuple(np.ravel(space.start).tolist())


def _names(piece: Piece) -> Iterator[str]:
    is_named = bool(piece.path) and isinstance(piece.path[0], str)
    stem = " ".join(map(str, piece.path if is_named else ("input", *piece.path)))
    for n in range(math.prod(piece.shape)):
        is_alone = piece.shape in ((), (1,)) and (piece.path or piece.sizes)
        name = stem if is_alone else f"{stem} {n}"
        if piece.sizes:
            yield from (f"{name}={piece.starts[n] + k}" for k in range(piece.sizes[n]))
        else:
            yield name


def _with_actions(spaces: Spaces, actions: Any) -> Spaces:
    from gymnasium import spaces as kinds

    if isinstance(actions, kinds.Discrete):
        return spaces._replace(choices=int(actions.n), first_choice=int(actions.start))
    if isinstance(actions, kinds.Box) and actions.dtype.kind == "f":
        low, high = _finite(_bounds(actions))
        return spaces._replace(action_low=low, action_high=high, action_shape=actions.shape)
    if isinstance(actions, kinds.MultiBinary):
        actions = kinds.MultiDiscrete(np.full(actions.shape, 2), actions.dtype)
    if not isinstance(actions, kinds.MultiDiscrete):
        known = "Discrete, a MultiDiscrete, a MultiBinary or a Box of floats"
        raise ValueError(f"its actions are a {type(actions).__name__}, not a {known}")
    sizes, starts = _categories(actions)
    if (choices := math.prod(sizes)) > MOST_COMBINATIONS:
        many = f"its actions have {choices:,} combinations, and the limit is {MOST_COMBINATIONS:,}"
        raise ValueError(f"{many}; take a Box, and round it")
    values = (range(start, start + size) for start, size in zip(starts, sizes, strict=True))
    return spaces._replace(
        choices=choices,
        choice_sizes=sizes,
        choice_starts=starts,
        choice_type=actions.dtype.name,
        action_shape=actions.shape,
        action_names=tuple("action " + "/".join(map(str, c)) for c in itertools.product(*values)),
    )


def _finite(bounds: Array, middle: Array | float = 0.0) -> tuple[tuple[float, ...], ...]:
    """Return lows and highs that are 2 apart wherever a bound is missing."""
    low, high = bounds
    has_low, has_high = np.abs(bounds) < 1e30
    low = np.where(has_low, low, np.where(has_high, high - 2, middle - 1))
    return tuple(low.tolist()), tuple(np.where(has_high, high, low + 2).tolist())
