"""Online actor-critic learning at the speed of the hardware."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .evaluation import evaluate as evaluate
    from .learners import HLADP as HLADP
    from .learners import FuzzyActorCritic as FuzzyActorCritic
    from .plots import plot as plot
    from .registry import catalogue as catalogue
    from .reports import Report as Report
    from .reproduction import reproduce as reproduce
    from .run import Run as Run
    from .run import load as load
    from .sims import CartPole as CartPole
    from .sims import Intersection as Intersection
    from .sims import MountainCar as MountainCar
    from .sims import MountainCarPaper as MountainCarPaper
    from .sims import Scenario as Scenario
    from .sims import Traffic as Traffic
    from .study import Study as Study
    from .study_report import StudyReport as StudyReport
    from .sweeping import sweep as sweep
    from .training import resume as resume
    from .training import train as train

# Importing `fastcritic.kernels` runs this file too, so nothing loads until it is asked for.
_HOMES = {
    "CartPole": "sims",
    "FuzzyActorCritic": "learners",
    "HLADP": "learners",
    "Intersection": "sims",
    "MountainCar": "sims",
    "MountainCarPaper": "sims",
    "Report": "reports",
    "Run": "run",
    "Scenario": "sims",
    "Study": "study",
    "StudyReport": "study_report",
    "Traffic": "sims",
    "catalogue": "registry",
    "evaluate": "evaluation",
    "load": "run",
    "plot": "plots",
    "reproduce": "reproduction",
    "resume": "training",
    "sweep": "sweeping",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
