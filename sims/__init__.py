"""Simulators: checked settings that build the state which their kernels step."""

from fastcritic.sims.base import Simulator as Simulator
from fastcritic.sims.control.acrobot import Acrobot as Acrobot
from fastcritic.sims.control.cart_pole import CartPole as CartPole
from fastcritic.sims.control.continuous_car import MountainCarContinuous as MountainCarContinuous
from fastcritic.sims.control.mountain_car import (
    MountainCar as MountainCar,
    MountainCarPaper as MountainCarPaper,
)
from fastcritic.sims.control.pendulum import Pendulum as Pendulum
from fastcritic.sims.traffic.grids import Arterial as Arterial, Grid as Grid
from fastcritic.sims.traffic.readers.scenario_files import read_scenario as read_scenario
from fastcritic.sims.traffic.roads.scenario import Scenario as Scenario
from fastcritic.sims.traffic.simulator import Intersection as Intersection, Traffic as Traffic
