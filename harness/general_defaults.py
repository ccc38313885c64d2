"""Learners' settings for a task that nobody has tuned them on, from its sizes and its rewards.

They were tuned on several tasks at once. docs/gymnasium.md has what they achieve.
"""

from typing import Any

import numpy as np

from .kernels import TERMINATED, Spaces
from .trial import Trial

_FIXED_SHAPES = {"centre_rate": 0, "width_rate": 0, "merge_distance": 0, "min_width": 0.02}

# By learner, and by whether actions are discrete. They suit four inputs, and rewards of about 1.
_SETTINGS: dict[tuple[str, bool], dict[str, Any]] = {
    ("fuzzy", True): {
        **_FIXED_SHAPES,
        "max_rules": 512,
        "gamma": 0.977,
        "critic_rate": 1.4,
        "actor_rate": 0.09,
        "trace_decay": 0.14,
        "noise": 0.054,
        "coverage": 0.61,
        "cover_width": 0.21,
        "overlap": 0.55,
        "inheritance": 0.85,
        "critic_end": 0.78,
        "actor_end": 0.0033,
        "noise_end": 3.7,
    },
    ("fuzzy", False): {
        **_FIXED_SHAPES,
        "max_rules": 512,
        "gamma": 0.972,
        "critic_rate": 1.4,
        "actor_rate": 1.0,
        "trace_decay": 0.56,
        "noise": 1.8,
        "noise_memory": 0.5,
        "excess_penalty": 0.23,
        "coverage": 0.53,
        "cover_width": 0.29,
        "overlap": 0.3,
        "inheritance": 0.98,
        "critic_end": 0.26,
        "actor_end": 0.18,
        "noise_end": 0.41,
    },
    ("hladp", True): {
        "gamma": 0.994,
        "reward_scale": 0.18,
        "input_gain": 5.0,
        "initial_spread": 1.8,
        "exploration": 0.19,
        "exploration_end": 1.0,
        "actor_rate": 0.0013,
        "critic_rate": 0.0034,
        "goal_rate": 0.0016,
        "logit_penalty": 0.0005,
        "rmsprop_memory": 0.9999,
        "half_life": 250,
    },
    ("hladp", False): {
        "gamma": 0.96,
        "reward_scale": 0.5,
        "input_gain": 4.0,
        "initial_spread": 0.86,
        "exploration": 3.0,
        "exploration_end": 0.86,
        "noise_memory": 0.37,
        "actor_rate": 0.008,
        "critic_rate": 0.007,
        "goal_rate": 0.0023,
        "logit_penalty": 0.003,
        "rmsprop_memory": 0.9995,
        "half_life": 250,
    },
}
_TUNED_INPUTS = 4
# What a fall costs in steps' rewards, at the discounts that the learners use.
_HORIZON = 100


def general_defaults(learner: str, spaces: Spaces, trial: Trial | None = None) -> dict[str, Any]:
    """Return a learner's settings. Without a trial, rewards are taken to be of about 1."""
    is_discrete, size = bool(spaces.choices), spaces.inputs / _TUNED_INPUTS
    if (learner, is_discrete) not in _SETTINGS:
        return {}
    settings = dict(_SETTINGS[learner, is_discrete])
    if learner == "hladp":
        settings["initial_spread"] /= size**0.5
    elif is_discrete and spaces.inputs <= 2:
        settings = {}  # The fuzzy learner's own defaults are for this case.
    else:
        settings["cover_width"] *= size
        settings["max_new_width"] = max(settings["cover_width"], 1.0)
    if trial is not None:
        settings["usual_reward"], spread = _reward_sizes(trial)
        settings["reward_scale"] = float(f"{settings.get('reward_scale', 1) / spread:.3g}")
    return settings


def _reward_sizes(trial: Trial) -> tuple[float, float]:
    """Return a usual reward that makes a new critic hopeful, and the size of rewards beyond it."""
    usual = max(float(np.median(trial.rewards)), 0.0)
    beyond = trial.rewards - usual * np.where(trial.outcomes == TERMINATED, _HORIZON, 1)[:, None]
    return usual, float(np.sqrt(np.mean(beyond**2))) or 1.0
