"""Online actor-critic learning at the speed of the hardware."""

import importlib
from typing import TYPE_CHECKING, Any

from .gym_ids import register_ids

if TYPE_CHECKING:
    from .agent import Agent as Agent
    from .evaluation import evaluate as evaluate
    from .exporting import export as export
    from .guests.gym_sim import from_gymnasium as from_gymnasium
    from .kernels import Spaces as Spaces
    from .learners import HLADP as HLADP
    from .learners import FuzzyActorCritic as FuzzyActorCritic
    from .learners import Learner as Learner
    from .learners import Rules as Rules
    from .papers.reproduction import reproduce as reproduce
    from .pictures.animation import animate as animate
    from .pictures.density_map import density_map as density_map
    from .pictures.policies import plot_policy as plot_policy
    from .pictures.runs import plot as plot
    from .policy import Policy as Policy
    from .readable import rules as rules
    from .registry import catalogue as catalogue
    from .reports import Report as Report
    from .sims import Acrobot as Acrobot
    from .sims import Arterial as Arterial
    from .sims import CartPole as CartPole
    from .sims import Grid as Grid
    from .sims import Intersection as Intersection
    from .sims import MountainCar as MountainCar
    from .sims import MountainCarContinuous as MountainCarContinuous
    from .sims import MountainCarPaper as MountainCarPaper
    from .sims import Pendulum as Pendulum
    from .sims import Scenario as Scenario
    from .sims import Simulator as Simulator
    from .sims import Traffic as Traffic
    from .storage.run import Run as Run
    from .storage.run import load as load
    from .studies.report import StudyReport as StudyReport
    from .studies.study import Study as Study
    from .studies.sweeping import sweep as sweep
    from .training import resume as resume
    from .training import train as train

# Importing `fastcritic.kernels` runs this file too, so nothing loads until it is asked for.
_HOMES = {
    "Acrobot": "sims",
    "Agent": "agent",
    "Arterial": "sims",
    "CartPole": "sims",
    "FuzzyActorCritic": "learners",
    "Grid": "sims",
    "HLADP": "learners",
    "Intersection": "sims",
    "Learner": "learners",
    "MountainCar": "sims",
    "MountainCarContinuous": "sims",
    "MountainCarPaper": "sims",
    "Pendulum": "sims",
    "Policy": "policy",
    "Report": "reports",
    "Rules": "learners",
    "Run": "storage.run",
    "Scenario": "sims",
    "Simulator": "sims",
    "Spaces": "kernels",
    "Study": "studies.study",
    "StudyReport": "studies.report",
    "Traffic": "sims",
    "animate": "pictures.animation",
    "catalogue": "registry",
    "density_map": "pictures.density_map",
    "evaluate": "evaluation",
    "export": "exporting",
    "from_gymnasium": "guests.gym_sim",
    "load": "storage.run",
    "plot": "pictures.runs",
    "plot_policy": "pictures.policies",
    "reproduce": "papers.reproduction",
    "resume": "training",
    "rules": "readable",
    "sweep": "studies.sweeping",
    "train": "training",
}
__all__ = list(_HOMES)
_PACKAGES = "envs", "kernels", "learners", "sims"

register_ids()


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
