"""What every simulator's wrapper provides."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from fastcritic.kernels import Spaces

FIXED_SHAPES = {"centre_rate": 0, "width_rate": 0, "merge_distance": 0, "min_width": 0.02}
"""Fuzzy rules that stay as they were inserted. The rates of shape learning depend on the task."""
_USUAL_STEPS = 1000
# A few seconds of one core, if the simulator is quick.
_DECISIONS, _OTHER_DECISIONS = {"ppo": 8_000_000, "fuzzy": 6_000_000}, 2_000_000


class Simulator(BaseModel):
    """A simulator's checked settings. `build` turns them into the state that its kernels step."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        ignored_types=(Spaces,),  # Lets a subclass give `spaces` as a constant.
    )

    name: ClassVar[str]
    """By default, that of the class."""
    gym_id: ClassVar[str] = ""
    """The Gymnasium environment that it matches step for step, if there is one."""
    default_learner: ClassVar[str] = "ppo"
    """Left open, it is `fuzzy` where `learner_defaults` has that and not `ppo`."""
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """By learner's name, the settings that suit this task, named as `--set` names them."""
    is_tuned: ClassVar[bool] = False
    """Whether those are enough. Otherwise they go on top of the general defaults."""
    has_signals: ClassVar[bool] = False
    """Whether the classical signal controllers can run it."""
    decision_seconds: ClassVar[float] = 1e-6
    """Roughly what an agent's step takes, with its learning. `tune` shares its time out by this."""
    objectives: ClassVar[tuple[str, ...]] = ("return",)
    """The figures that show how well it is controlled. The first ranks policies."""
    file_readers: ClassVar[Mapping[str, Callable[[Path], Any]]] = {}
    """For each setting that a user may give as a path, what reads that file."""
    interface: ClassVar[tuple[str, ...]] = ()
    """The settings that shape observations and actions, which a trained policy takes with it."""
    metrics: ClassVar[tuple[str, ...]] = ()
    """The name of each figure that `summarise` writes, in order."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = getattr(cls, "name", cls.__name__)
        chooser = next(kind for kind in cls.__mro__ if "default_learner" in vars(kind))
        if chooser is Simulator and cls.learner_defaults.keys() & {"fuzzy", "ppo"} == {"fuzzy"}:
            cls.default_learner = "fuzzy"

    @property
    def label(self) -> str:
        """What reports call it."""
        return self.name

    def default_episodes(self, learner: str) -> int:
        """Return how long a learner trains unless told."""
        return 500

    def default_steps(self, learner: str) -> int | None:
        """Return that length in steps, which then takes the place of `default_episodes`."""
        if self.is_tuned and learner != "ppo":
            return None
        decisions = _DECISIONS.get(learner, _OTHER_DECISIONS)
        return math.ceil(decisions * affordable_share(self.spaces) / self.spaces.agents)

    @property
    def baseline(self) -> str | None:
        """The controller that runs it today, which `train` scores beside the learner."""
        return None

    @property
    def replays(self) -> bool:
        """Whether it is scored on a recording, so that only training meets new episodes."""
        return False

    @property
    def periodic_episodes(self) -> int:
        """Each greedy evaluation during training lasts this many episodes."""
        return 5

    @property
    def final_episodes(self) -> int:
        """The final policy is scored on this many."""
        return 100

    @property
    def usual_steps(self) -> int:
        """The length of an episode, for estimates. A very long time limit is seldom reached."""
        return min(getattr(self, "max_steps", _USUAL_STEPS), _USUAL_STEPS)

    @property
    def agent_names(self) -> list[str]:
        return [f"agent_{n}" for n in range(self.spaces.agents)]

    def is_same_place(self, other: "Simulator") -> bool:
        """Return whether another of its class was made from the same source, edited or not."""
        return self.label == other.label

    def defaults(self, learner: str) -> dict[str, Any]:
        """Return this task's defaults for a learner. Override it where they follow the settings."""
        return dict(self.learner_defaults.get(learner, {}))

    def prepare(self, state: Any, training: bool) -> None:
        """Set a state up, between episodes, for training or for scoring."""

    def check_training(self) -> None:
        """Refuse settings under which nothing could be learned, and warn of doubtful ones."""

    def for_training(self) -> Any:
        """Return a new state, prepared for training."""
        state = self.build()
        self.prepare(state, True)
        return state

    def totals(self, episodes: int) -> dict[str, int]:
        """Return any further totals for a report on this many episodes."""
        return {}

    @property
    @abstractmethod
    def spaces(self) -> Spaces:
        """What its agents observe and may do."""

    @property
    def limits(self) -> tuple[tuple[float, ...], ...]:
        """The lows and highs that no observation passes. Those of `spaces` are only usual."""
        largest = float(np.finfo(np.float32).max)
        return (-largest,) * self.spaces.inputs, (largest,) * self.spaces.inputs

    def interface_settings(self) -> dict[str, Any]:
        """Return what a policy that was trained here needs of any simulator that it meets."""
        return {name: getattr(self, name) for name in self.interface}

    @abstractmethod
    def build(self) -> Any:
        """Allocate a state for `reset` and `step`."""


def affordable_share(spaces: Spaces) -> float:
    """Return the share of the usual training that takes no longer with many inputs or outputs."""
    return min(80 / (50 + spaces.inputs + spaces.outputs), 1)


def given_settings(model: BaseModel) -> dict[str, Any]:
    """Return the settings that were given, and not left to their defaults."""
    return {name: getattr(model, name) for name in model.model_fields_set}
