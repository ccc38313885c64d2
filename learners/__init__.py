"""Learners: checked settings that build, grow and save the state which their kernels train."""

from .base import Learner
from .fuzzy import FuzzyActorCritic

__all__ = ["FuzzyActorCritic", "Learner"]
