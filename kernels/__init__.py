"""Every compiled loop. Call them from Python or from your own `@njit` code."""

from .cache import compile_cached
from .exploration import choose_continuous, choose_discrete, noise_from_value
from .fuzzy import FuzzyState
from .jit import kernel
from .lanes import LANES, aligned_zeros
from .loop import (
    DIVERGED,
    DONE,
    NEEDS_ROOM,
    PAUSED,
    Logs,
    decide,
    new_logs,
    run_episodes,
    step_dtype,
)
from .mountain_car import MountainCarState
from .protocol import (
    RUNNING,
    TERMINATED,
    TRUNCATED,
    Exchange,
    Spaces,
    act,
    begin,
    finish,
    has_room,
    learn,
    new_exchange,
    reset,
    step,
)
from .rng import normal, random_bits, seed_rng, uniform
from .rule_growth import (
    distance_to_centres,
    find_twin,
    insert_rule,
    is_strained,
    merge_rules,
    strongest_rule,
)
from .rule_layout import fit_boxes, sort_rules
from .rule_updates import (
    clear_trace,
    review,
    td_error,
    track_errors,
    update_actor,
    update_critic,
    update_shapes,
)
from .rules import RuleBase, fire, infer, new_firing, new_rules, normalise
from .schedule import fade

__all__ = [
    "DIVERGED",
    "DONE",
    "LANES",
    "NEEDS_ROOM",
    "PAUSED",
    "RUNNING",
    "TERMINATED",
    "TRUNCATED",
    "Exchange",
    "FuzzyState",
    "Logs",
    "MountainCarState",
    "RuleBase",
    "Spaces",
    "act",
    "aligned_zeros",
    "begin",
    "choose_continuous",
    "choose_discrete",
    "clear_trace",
    "compile_cached",
    "decide",
    "distance_to_centres",
    "fade",
    "find_twin",
    "finish",
    "fire",
    "fit_boxes",
    "has_room",
    "infer",
    "insert_rule",
    "is_strained",
    "kernel",
    "learn",
    "merge_rules",
    "new_exchange",
    "new_firing",
    "new_logs",
    "new_rules",
    "noise_from_value",
    "normal",
    "normalise",
    "random_bits",
    "reset",
    "review",
    "run_episodes",
    "seed_rng",
    "sort_rules",
    "step",
    "step_dtype",
    "strongest_rule",
    "td_error",
    "track_errors",
    "uniform",
    "update_actor",
    "update_critic",
    "update_shapes",
]
