"""Any Gymnasium environment as a simulator, so that it gets the same loop, logs and commands."""

import ast
import contextlib
import copy
import functools
import math
import secrets
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from fastcritic import sims
from fastcritic.kernels import RUNNING, TERMINATED, TRUNCATED, Exchange, Spaces
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.hosted import HostedState, new_hosted
from fastcritic.plugins.classes import import_code
from fastcritic.plugins.probe import run_probe
from fastcritic.plugins.spaces import StoredSpaces, check_spaces
from fastcritic.sims import Simulator
from fastcritic.sims.base import given_settings
from fastcritic.support.checks import validated

if TYPE_CHECKING:
    from gymnasium import Env

GYM_PREFIX = "gym:"

_COUNTERPARTS: dict[str, type[Simulator]] = {
    kind.gym_id: kind for kind in vars(sims).values() if getattr(kind, "gym_id", "")
}
_MAKERS: dict[str, Callable[..., Any]] = {}
"""For environments that came as Python objects, by the ids that they were given."""
_OBJECT_MARK = " (Python object "

_USUAL_LIMIT, _NO_LIMIT = 1000, 2**31 - 1
# Bounds this many times wider than what a probe sees say nothing about an input's scale.
_LOOSE = 25
_MARGIN = 1.25


class GymSimulator(Simulator):
    """Any Gymnasium environment. In place of this name, give `gym:ID`.

    It holds all that reading a run needs, so that only running it makes an environment.
    """

    name = "gym"
    interface: ClassVar[tuple[str, ...]] = "low", "high"

    id: str = Field(pattern="^[^:]+$", repr=False)
    """The environment. Gymnasium would import whatever came before a colon."""
    options: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    """For `gymnasium.make`. Any setting that is not listed here goes there."""
    low: tuple[float, ...] | None = None
    """The usual low of each input. By default its bound or, without one, what a probe saw."""
    high: tuple[float, ...] | None = None
    """The usual high of each input."""
    max_steps: int = Field(_USUAL_LIMIT, ge=1, le=_NO_LIMIT)
    """Replaces the environment's own time limit. The default applies only if it has none."""
    found: StoredSpaces = Field(repr=False)
    """The spaces as they were found."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        check_spaces(self.spaces)
        return self

    @property
    def counterpart(self) -> Simulator | None:
        """Our compiled version of it, whose names and defaults it borrows."""
        kind = _COUNTERPARTS.get(self.id.partition(_OBJECT_MARK)[0])
        return kind() if kind else None

    @property
    def default_learner(self) -> str:  # type: ignore[override]
        return self.counterpart.default_learner if self.counterpart else Simulator.default_learner

    @property
    def is_tuned(self) -> bool:  # type: ignore[override]
        return self.counterpart is not None

    @property
    def label(self) -> str:
        return GYM_PREFIX + self.id

    @property
    def spaces(self) -> Spaces:
        return self.found._replace(
            low=self.low or self.found.low, high=self.high or self.found.high
        )

    @property
    def solved_at(self) -> float | None:
        """The return at which Gymnasium counts it as solved, if it says."""
        spec = _import_gymnasium().registry.get(self.id)
        return spec.reward_threshold if spec else None

    def default_episodes(self, learner: str) -> int:
        if self.counterpart:
            return self.counterpart.default_episodes(learner)
        return super().default_episodes(learner)

    def defaults(self, learner: str) -> dict[str, Any]:
        return self.counterpart.defaults(learner) if self.counterpart else {}

    def interface_settings(self) -> dict[str, Any]:
        return {"low": self.spaces.low, "high": self.spaces.high}

    def build(self) -> HostedState:
        is_replaced = self.max_steps != _NO_LIMIT and self.id not in _MAKERS
        limit = {"max_episode_steps": self.max_steps} if is_replaced else {}
        return new_hosted(_Host(_make(self.id, limit | self.options), self), self.spaces)

    def changed(self, settings: Mapping[str, Any]) -> "GymSimulator":
        """Return it with other settings, which may be text. New options call for a new look."""
        own, options = _sorted_out(settings)
        given = given_settings(self)
        if options:
            kept = {name: given[name] for name in self.interface if name in given}
            kept |= {} if self.max_steps == _NO_LIMIT else {"max_steps": self.max_steps}
            return from_gymnasium(self.id, **{**kept, **self.options, **settings})
        return validated(GymSimulator, given | own, self.label)


def from_gymnasium(
    source: "str | Env[Any, Any] | Callable[..., Any]", /, **settings: Any
) -> GymSimulator:
    """Return a `GymSimulator` for an id, a function that makes environments, or one to copy.

    Observations must be a Box, and actions a Discrete or a Box. To find the ranges of inputs that
    have no useful bounds, this runs an environment for a short probe with random actions.
    """
    own, options = _sorted_out(settings)
    id = _identify(source)
    with contextlib.closing(_make(id, options)) as env:
        spaces, bounds = _read_spaces(env, GYM_PREFIX + id)
        is_limited = bool(env.spec and env.spec.max_episode_steps)
    values = {"id": id, "options": options, "found": spaces, "max_steps": _NO_LIMIT}
    sim = validated(GymSimulator, values, GYM_PREFIX + id)
    if sim.counterpart:
        values["found"] = sim.counterpart.spaces
    else:
        probe = run_probe(sim)
        low, high = _usual_ranges(bounds, probe.observations[:, 0])
        values["found"] = spaces._replace(low=low, high=high)
        if not (is_limited or TRUNCATED in probe.outcomes):
            values["max_steps"] = _USUAL_LIMIT
    return validated(GymSimulator, values | own, sim.label)


def _sorted_out(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return our settings, and the environment's options."""
    values = {name: _literal(value) for name, value in settings.items()}
    own = {name: np.ravel(values.pop(name)).tolist() for name in {"low", "high"} & {*values}}
    if "max_steps" in values:
        own["max_steps"] = values.pop("max_steps")
    return own, values


def _literal(value: Any) -> Any:
    """Nothing says what type an option has, so text is read as Python would, if it can be."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval({"true": "True", "false": "False"}.get(value.lower(), value))
    return list(value) if isinstance(value, tuple) else value


def _identify(source: Any) -> str:
    if isinstance(source, str):
        module, _, id = source.rpartition(":")
        if module:
            import_code(module)
        return id
    make = source if callable(source) else functools.partial(copy.deepcopy, copy.deepcopy(source))
    name = getattr(source, "__name__", type(getattr(source, "unwrapped", source)).__name__)
    if (spec := getattr(source, "spec", None)) and not spec.additional_wrappers:
        name = spec.id  # Still copied and not made anew, as its attributes may have been changed.
    id = f"{name}{_OBJECT_MARK}{secrets.token_hex(3)})"
    _MAKERS[id] = make
    return id


def _make(id: str, options: Mapping[str, Any]) -> Any:
    gymnasium = _import_gymnasium()
    if _OBJECT_MARK in id and id not in _MAKERS:
        raise ValueError(f"{id} is gone with its process; pass it to `train` again, with `init`")
    try:
        env = _MAKERS.get(id, functools.partial(gymnasium.make, id))(**options)
    except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
        hint = "If a module of yours registers it, add `--import MODULE`"
        raise ValueError(f"{GYM_PREFIX}{id}: {error} {hint}") from error
    except (gymnasium.error.Error, ImportError, TypeError) as error:
        raise ValueError(f"{GYM_PREFIX}{id}: {error}") from error
    if not isinstance(env, gymnasium.Env):
        raise ValueError(f"{type(env).__name__} is not a simulator or a Gymnasium environment")
    return env


def _import_gymnasium() -> Any:
    try:
        import gymnasium
    except ModuleNotFoundError:
        raise ValueError("this needs Gymnasium: install fastcritic with its `gym` extra") from None
    return gymnasium


def _read_spaces(env: Any, label: str) -> tuple[Spaces, Array]:
    """Return spaces whose inputs all run from -1 to 1 for now, and the inputs' true bounds."""
    kinds, seen, actions = _import_gymnasium().spaces, env.observation_space, env.action_space
    if not isinstance(seen, kinds.Box):
        hint = "wrap it in FlattenObservation"
        raise ValueError(
            f"{label}: its observations are a {type(seen).__name__}, not a Box; {hint}"
        )
    count = seen.low.size
    names = tuple(f"input {i}" for i in range(count))
    spaces = Spaces(names, (-1.0,) * count, (1.0,) * count, input_shape=seen.shape)
    if isinstance(actions, kinds.Discrete):
        spaces = spaces._replace(choices=int(actions.n), first_choice=int(actions.start))
    elif isinstance(actions, kinds.Box) and actions.dtype.kind == "f":
        low, high = _finite(np.array([actions.low.ravel(), actions.high.ravel()], np.float64))
        spaces = spaces._replace(action_low=low, action_high=high, action_shape=actions.shape)
    else:
        raise ValueError(f"{label}: its actions are {actions}, not a Discrete or a Box of floats")
    return spaces, np.array([seen.low.ravel(), seen.high.ravel()], np.float64)


def _finite(bounds: Array, middle: Array | float = 0.0) -> tuple[tuple[float, ...], ...]:
    """Return lows and highs that are 2 apart wherever a bound is missing."""
    low, high = bounds
    has_low, has_high = np.abs(bounds) < 1e30
    low = np.where(has_low, low, np.where(has_high, high - 2, middle - 1))
    return tuple(low.tolist()), tuple(np.where(has_high, high, low + 2).tolist())


def _usual_ranges(bounds: Array, observations: Array) -> tuple[tuple[float, ...], ...]:
    least, most = observations.min(axis=0).astype(float), observations.max(axis=0).astype(float)
    middle, span = (least + most) / 2, most - least
    seen = np.clip([middle - _MARGIN * span / 2, middle + _MARGIN * span / 2], *bounds)
    # An input that never moved keeps its bounds, unless they say that it never can.
    is_loose = (bounds[1] / 2 - bounds[0] / 2 > _LOOSE * span / 2) & (seen[1] > seen[0])
    ranges = np.where(is_loose, seen, np.where(bounds[1] > bounds[0], bounds, np.inf))
    return _finite(ranges, middle)


class _Host:
    """One environment, behind the interface that the compiled loop calls."""

    def __init__(self, env: Any, sim: GymSimulator) -> None:
        self._env, self._label, self._max_steps = env, sim.label, sim.max_steps
        self._spaces, self._steps = sim.spaces, 0

    def reset(self, exchange: Exchange, seed: int) -> None:
        self._steps = 0
        self._observe(self._env.reset(seed=seed)[0], exchange)

    def step(self, exchange: Exchange) -> int:
        if self._spaces.choices:
            action: Any = int(exchange.action[0, 0]) + self._spaces.first_choice
        elif not math.isfinite(exchange.action.sum()):
            return TRUNCATED  # The learner has diverged, which the loop is about to see.
        else:
            box = self._env.action_space
            action = exchange.action.reshape(box.shape).astype(box.dtype).clip(box.low, box.high)
        observation, reward, terminated, truncated, _ = self._env.step(action)
        self._observe(observation, exchange)
        exchange.reward[:] = reward
        self._steps += 1
        if terminated:
            return TERMINATED
        return TRUNCATED if truncated or self._steps >= self._max_steps else RUNNING

    @property
    def env(self) -> Any:
        return self._env

    def close(self) -> None:
        self._env.close()

    def _observe(self, observation: Array, exchange: Exchange) -> None:
        if np.size(observation) != self._spaces.inputs:
            sizes = f"{np.size(observation)} numbers, not {self._spaces.inputs}"
            raise ValueError(f"{self._label}: an observation has {sizes}")
        exchange.observation.flat[:] = observation
