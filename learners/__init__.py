"""Learners and controllers: checked settings that build the state which their kernels use."""

from .base import Learner, input_scaling
from .controllers import (
    Actuated,
    AdvancedMaxPressure,
    Controller,
    FixedTime,
    GeneticPlan,
    LongestQueue,
    MaxPressure,
    OwnPlan,
    SumoActuated,
    Webster,
)
from .fuzzy import FuzzyActorCritic
from .hladp import HLADP
from .rules import Rules

__all__ = [
    "HLADP",
    "Actuated",
    "AdvancedMaxPressure",
    "Controller",
    "FixedTime",
    "FuzzyActorCritic",
    "GeneticPlan",
    "Learner",
    "LongestQueue",
    "MaxPressure",
    "OwnPlan",
    "Rules",
    "SumoActuated",
    "Webster",
    "input_scaling",
]
