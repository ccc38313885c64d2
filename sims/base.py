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
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """By learner's name, the settings that suit this task better than the learner's own."""
    defaults_for: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """By learner's name, the simulator's settings that suit that learner."""
    interface: ClassVar[tuple[str, ...]] = ()
    """The settings that shape observations and actions, which a trained policy takes with it."""
    metrics: ClassVar[tuple[str, ...]] = ()
    """The name of each figure that `summarise` writes, in order."""

    @property
    def label(self) -> str:
        """What reports call it."""
        return self.name

    def default_episodes(self, learner: str) -> int:
        """Return how long a learner trains unless told."""
        return 500

    @property
    def periodic_episodes(self) -> int:
        """Each greedy evaluation during training lasts this many episodes."""
        return 5

    @property
    def final_episodes(self) -> int:
        """The final policy is scored on this many."""
        return 100

    def settings_for(self, learner: str) -> dict[str, Any]:
        """Return a learner's defaults on this task."""
        return dict(self.learner_defaults.get(learner, {}))

    def prepare(self, state: Any, training: bool) -> None:
        """Set a state up, between episodes, for training or for scoring."""

    def totals(self, episodes: int) -> dict[str, int]:
        """Return any further totals for a report on this many episodes."""
        return {}

    @property
    @abstractmethod
    def spaces(self) -> Spaces:
        """What its agents observe and may do."""

    @abstractmethod
    def build(self) -> Any:
        """Allocate a state for `reset` and `step`."""
