"""Learners and controllers: checked settings that build the state which their kernels use."""

from fastcritic.learners.base import Learner as Learner, input_scaling as input_scaling
from fastcritic.learners.controllers import (
    Actuated as Actuated,
    AdvancedMaxPressure as AdvancedMaxPressure,
    Controller as Controller,
    FixedTime as FixedTime,
    GeneticPlan as GeneticPlan,
    LongestQueue as LongestQueue,
    MaxPressure as MaxPressure,
    OwnPlan as OwnPlan,
    SumoActuated as SumoActuated,
    Webster as Webster,
)
from fastcritic.learners.fuzzy.learner import FuzzyActorCritic as FuzzyActorCritic
from fastcritic.learners.fuzzy.rules import Rules as Rules
from fastcritic.learners.hladp import HLADP as HLADP
from fastcritic.learners.ppo import PPO as PPO
