"""What every simulator's wrapper provides."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from fastcritic.kernels import Spaces


class Simulator(BaseModel):
    """A simulator's checked settings. `build` turns them into the state that its kernels step."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    name: ClassVar[str]
    default_learner: ClassVar[str]
    default_episodes: ClassVar[int]
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """By learner's name, the settings that suit this task better than the learner's own."""
    periodic_episodes: ClassVar[int] = 10
    """Each greedy evaluation during training lasts this many episodes."""
    final_episodes: ClassVar[int] = 100
    """The final policy is scored on this many."""

    @property
    @abstractmethod
    def spaces(self) -> Spaces:
        """What its agents observe and may do."""

    @abstractmethod
    def build(self) -> Any:
        """Allocate a state for `reset` and `step`."""
