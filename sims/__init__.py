"""Simulators: checked settings that build the state which their kernels step."""

from .acrobot import Acrobot
from .base import Simulator
from .cart_pole import CartPole
from .continuous_car import MountainCarContinuous
from .grids import Arterial, Grid
from .mountain_car import MountainCar, MountainCarPaper
from .pendulum import Pendulum
from .readers.scenario_files import read_scenario
from .roads.scenario import Scenario
from .traffic import Intersection, Traffic

__all__ = [
    "Acrobot",
    "Arterial",
    "CartPole",
    "Grid",
    "Intersection",
    "MountainCar",
    "MountainCarContinuous",
    "MountainCarPaper",
    "Pendulum",
    "Scenario",
    "Simulator",
    "Traffic",
    "read_scenario",
]
