"""Simulators: checked settings that build the state which their kernels step."""

from .base import Simulator
from .cart_pole import CartPole
from .mountain_car import MountainCar, MountainCarPaper
from .scenario import Scenario
from .scenario_files import read_scenario
from .traffic import Intersection, Traffic

__all__ = [
    "CartPole",
    "Intersection",
    "MountainCar",
    "MountainCarPaper",
    "Scenario",
    "Simulator",
    "Traffic",
    "read_scenario",
]
