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
from fastcritic.gym_ids import register_ids
from fastcritic.kernels import TRUNCATED, Spaces
from fastcritic.kernels.core.hosted import HostedState, making_a_host, new_hosted
from fastcritic.learners import PPO
from fastcritic.plugins.classes import import_code
from fastcritic.plugins.gym_host import GymHost, has_time_limit
from fastcritic.plugins.gym_spaces import read_spaces, with_usual_ranges
from fastcritic.plugins.probe import run_probe, warn_if_unseeded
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

# Under a minute for most environments. With more inputs than this, the learner is what takes time.
_DEFAULT_STEPS, _WIDEST = 1_000_000, 600
_USUAL_LIMIT, _NO_LIMIT = 1000, 2**31 - 1


class GymSimulator(Simulator):
    """Any Gymnasium environment. In place of this name, give `gym:ID`.

    It holds all that reading a run needs, so that only running it makes an environment.
    """

    name = "gym"
    decision_seconds = 5e-5  # Twice what it takes, as Python runs in one thread at a time.
    interface: ClassVar[tuple[str, ...]] = "low", "high"

    id: str = Field(pattern="^[^:]+$", repr=False)
    """The environment. Gymnasium would import whatever came before a colon."""
    options: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    """For `gymnasium.make`. Any setting that is not listed here goes there."""
    low: tuple[float, ...] | None = None
    """The usual low of each input. By default its bound or, without one, what a probe saw."""
    high: tuple[float, ...] | None = None
    """The usual high of each input."""
    max_steps: int = Field(default=_USUAL_LIMIT, ge=1, le=_NO_LIMIT)
    """Replaces the environment's own time limit. The default applies only if it has none."""
    found: StoredSpaces = Field(repr=False)
    """The spaces as they were found."""
    is_altered: bool = Field(
        default=False, repr=False, exclude_if=lambda is_altered: not is_altered
    )
    """Whether it was found to differ from its counterpart, whose defaults then do not apply."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        check_spaces(self.spaces)
        return self

    @property
    def counterpart(self) -> Simulator | None:
        """Our compiled version of it, whose names and ranges it borrows."""
        kind = _COUNTERPARTS.get(self.id.partition(_OBJECT_MARK)[0])
        return kind() if kind else None

    @property
    def _lender(self) -> Simulator | None:
        """The counterpart, if its defaults apply."""
        return None if self.is_altered else self.counterpart

    @property
    def default_learner(self) -> str:  # type: ignore[override]
        return (self._lender or Simulator).default_learner

    @property
    def is_tuned(self) -> bool:  # type: ignore[override]
        return self._lender is not None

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
        return spec.reward_threshold if spec and not self.is_altered else None

    def default_episodes(self, learner: str) -> int:
        if self._lender:
            return self._lender.default_episodes(learner)
        return super().default_episodes(learner)

    def default_steps(self, learner: str) -> int | None:
        if self._lender and learner != PPO.name:
            return None
        return math.ceil(_DEFAULT_STEPS * min(_WIDEST / self.spaces.inputs, 1))

    def defaults(self, learner: str) -> dict[str, Any]:
        if learner == PPO.name:
            return dict(PPO.presets["frugal"])
        return self._lender.defaults(learner) if self._lender else {}

    def interface_settings(self) -> dict[str, Any]:
        return {"low": self.spaces.low, "high": self.spaces.high}

    def build(self) -> HostedState:
        limit = None if self.max_steps == _NO_LIMIT else self.max_steps
        host = GymHost(_make(self.id, self.options), self.spaces, self.label, limit)
        return new_hosted(host, self.spaces)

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

    To find the ranges of inputs that have no useful bounds, this runs an environment for a short
    probe with random actions.
    """
    own, options = _sorted_out(settings)
    id = _identify(source)
    label, name = GYM_PREFIX + id, id.partition(_OBJECT_MARK)[0]
    with contextlib.closing(_make(id, options)) as env:
        try:
            spaces, bounds = read_spaces(env)
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from None
        is_limited = has_time_limit(env) or bool(env.spec and env.spec.max_episode_steps)
        is_altered = name in _COUNTERPARTS and _is_altered(env, name)
    values = {"id": id, "options": options, "found": spaces, "max_steps": _NO_LIMIT}
    sim = validated(GymSimulator, values, label)
    if sim.counterpart:
        values |= {"found": sim.counterpart.spaces, "is_altered": is_altered}
    else:
        probe = run_probe(sim)
        warn_if_unseeded(sim, probe)
        values["found"] = with_usual_ranges(spaces, bounds, probe.observations[:, 0])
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
        with making_a_host():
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
    register_ids()
    return gymnasium


def _is_altered(env: Any, id: str) -> bool:
    """Return whether an option, or the user's hand, has changed one of a task's constants."""
    with contextlib.closing(_make(id, {})) as usual:
        constants = {**vars(type(usual.unwrapped)), **vars(usual.unwrapped)}
    return any(
        not np.array_equal(getattr(env.unwrapped, name, ()), value)
        for name, value in constants.items()
        if isinstance(value, int | float | str | list) and not name.startswith("__")
    )
