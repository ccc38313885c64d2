"""Simulators: checked settings that build the state which their kernels step."""

from .base import Simulator
from .mountain_car import MountainCar, MountainCarPaper

__all__ = ["MountainCar", "MountainCarPaper", "Simulator"]
