"""Trying a user's simulator with random actions, to catch mistakes and to see its scales."""

import contextlib
import functools
import logging
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastcritic import kernels
from fastcritic.kernels import RUNNING, TERMINATED, TRUNCATED, Exchange, Spaces
from fastcritic.kernels.compiler.generics import implementation
from fastcritic.kernels.compiler.jit import Array, is_library
from fastcritic.kernels.compiler.mistakes import at_line, check_fields
from fastcritic.learners import Learner
from fastcritic.learners.ranges import RANGES
from fastcritic.plugins.randomness import built_from_a_seed, check_compiled_draws
from fastcritic.plugins.spaces import check_spaces
from fastcritic.sims import Simulator

_STEPS, _REPEATED_STEPS = 2000, 100
_SEED = 1_000_000
# Holding an action for a while reaches further than a new one at every step.
_CHANCE_OF_CHANGE = 0.3


class Probe(NamedTuple):
    observations: Array
    """(steps, agents, inputs)."""
    rewards: Array
    """(steps, agents)."""
    outcomes: Array


def run_probe(sim: Simulator, state: Any = None, steps: int = _STEPS) -> Probe:
    """Take the same few random steps each time. Raise ValueError for anything amiss."""
    try:
        spaces = check_spaces(sim.spaces)
    except ValueError as error:
        raise ValueError(f"{sim.label}: {error}") from None
    state, exchange = sim.for_training() if state is None else state, kernels.new_exchange(spaces)
    _check_named_tuple(f"{sim.label}: `build`", state)
    arguments = state, exchange, kernels.seed_rng(_SEED)
    reset, step = (_bound(function, arguments) for function in (kernels.reset, kernels.step))
    with getattr(state, "hosting", contextlib.nullcontext)():
        rows = list(_random_steps(sim, exchange, reset, step, steps))
    if sim.metrics:
        _check_summary(sim, state)
    return Probe(*map(np.array, zip(*rows, strict=True)))


def _random_steps(
    sim: Simulator,
    exchange: Exchange,
    reset: Callable[[], Any],
    step: Callable[[], Any],
    steps: int,
) -> Iterator[tuple[Array, Array, int]]:
    spaces, random, outcome = sim.spaces, np.random.default_rng(_SEED), TRUNCATED
    for n in range(steps):
        if outcome != RUNNING:
            exchange.observation[:] = np.nan
            reset()
            _check_written(f"{sim.label}: `reset`", spaces.names, exchange.observation)
        if (
            outcome != RUNNING
            or random.random() < _CHANCE_OF_CHANGE
            or _is_closed(spaces, exchange)
        ):
            act_at_random(spaces, exchange, random)
        exchange.reward[:] = exchange.reward if n else np.nan
        outcome = step()
        if type(outcome) is not int or outcome not in (RUNNING, TERMINATED, TRUNCATED):
            wanted = "RUNNING, TERMINATED or TRUNCATED"
            raise ValueError(f"{sim.label}: `step` returns {outcome!r}, not {wanted}")
        _check_written(f"{sim.label}: `step`", spaces.names, exchange.observation)
        _check_written(f"{sim.label}: `step`", ("the reward",), exchange.reward[:, None])
        yield exchange.observation.copy(), exchange.reward.copy(), outcome


def try_out(sim: Simulator) -> None:
    """Run a probe, and warn if training looks like never reaching the end of an episode."""
    state = built_from_a_seed(sim.for_training, f"{sim.label}: `build`", "0")
    outcomes = run_probe(sim, state).outcomes
    check_compiled_draws(state)
    if (outcomes == RUNNING).all():
        _warn_once(f"{sim.label}: no episode ended in {_STEPS:,} steps; has `step` a time limit?")


def warn_if_unseeded(sim: Simulator, probe: Probe) -> None:
    """Warn if the start of a probe comes out otherwise on a second try."""
    again = run_probe(sim, steps=_REPEATED_STEPS)
    if not all(np.array_equal(a[: len(b)], b) for a, b in zip(probe, again, strict=True)):
        advice = "call `super().reset(seed=seed)`, and draw from `self.np_random`"
        _warn_once(f"{sim.label} does not follow its seed, so runs will not repeat; {advice}")


def check_learner(learner: Learner, spaces: Spaces) -> None:
    """Refuse a user's learner whose state cannot be compiled or saved."""
    maker = f"{learner.name}: `allocate`"
    state = built_from_a_seed(lambda: learner.build(spaces), maker, "seed")
    _check_named_tuple(maker, state)
    for name, array in learner.save(state).items():
        if np.ndim(array) == 0:
            raise ValueError(f"{learner.name}: {name} has no axis; give it the shape (1,)")
        if name in ("rngs", RANGES) or "/" in name:
            raise ValueError(f"{learner.name}: a run file cannot hold an array called {name!r}")
        if not _is_storable(array.dtype):
            raise ValueError(f"{learner.name}: a run file cannot hold {name}, of {array.dtype}")
    check_fields(state)
    check_compiled_draws(state)


def _is_storable(dtype: np.dtype) -> bool:
    if dtype.names:
        return all(_is_storable(dtype[name].base) for name in dtype.names)
    return dtype.kind in "biufcS"


def _is_closed(spaces: Spaces, exchange: Exchange) -> bool:
    """Whether any agent holds a choice that is no longer allowed."""
    agents, held = np.arange(spaces.agents), exchange.action[:, 0]
    return bool(spaces.choices) and not exchange.allowed[agents, held.astype(int)].all()


def _check_named_tuple(maker: str, state: Any) -> None:
    if not hasattr(state, "_fields"):
        raise ValueError(f"{maker} returns a {type(state).__name__}, not a NamedTuple")


def _check_summary(sim: Simulator, state: Any) -> None:
    metrics = np.zeros(len(sim.metrics))
    count = kernels.compile_cached(kernels.summarise, state, metrics)(state, metrics)
    if count != len(metrics):
        wanted = f"writes its metrics and returns their number, {len(metrics)}"
        raise ValueError(f"{sim.label} needs a registered `summarise` that {wanted}")


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger("fastcritic").warning(message)


def _bound(function: Any, arguments: tuple[Any, ...]) -> Callable[[], Any]:
    compiled = kernels.compile_cached(function, *arguments)

    def call() -> Any:
        try:
            return compiled(*arguments)
        except ValueError as error:
            if isinstance(error.__cause__, IndexError):
                _find_bad_index(implementation(function, type(arguments[0])), arguments)
            raise

    return call


def _find_bad_index(function: Any, arguments: tuple[Any, ...]) -> None:
    """Compiled code cannot say which index was wrong, but the same code in Python can."""
    if not is_library(function):
        # Not all that compiles runs in Python, and then the first error has to do.
        with contextlib.suppress(AttributeError, TypeError, NotImplementedError):
            try:
                function(*arguments)
            except IndexError as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                raise at_line(frame.filename, frame.lineno or 0, str(error)) from None


def _check_written(writer: str, names: tuple[str, ...], values: Array) -> None:
    if not (finite := np.isfinite(values)).all():
        raise ValueError(f"{writer} leaves {names[finite.all(0).argmin()]} unset or not finite")


def act_at_random(spaces: Spaces, exchange: Exchange, random: np.random.Generator) -> None:
    if spaces.choices:
        exchange.action[:, 0] = (random.random(exchange.allowed.shape) * exchange.allowed).argmax(1)
    else:
        low, high = spaces.action_low, spaces.action_high
        exchange.action[:] = random.uniform(low, high, exchange.action.shape)
