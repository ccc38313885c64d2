"""Every compiled loop. Call them from Python or from your own `@njit` code."""

from .acrobot import AcrobotState
from .batch import Batch, new_batch, reset_batch, step_batch, step_each
from .cache import compile_cached
from .cart_pole import CartPoleState
from .continuous_car import ContinuousCarState
from .controllers import ControllerState, Timings
from .ctm import Network, cross_junctions, move_cells, ration
from .exploration import (
    choose_continuous,
    choose_discrete,
    next_draw,
    noise_from_value,
    scale_inputs,
)
from .fuzzy import FuzzyState
from .goal_chain import ChainPass, chain_backward, chain_forward, chain_input_gradient, new_pass
from .hladp import HladpState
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
from .mlp import (
    backward,
    forward,
    input_gradient,
    limit_weights,
    new_mlp,
    rmsprop_step,
    sgd_step,
    squash,
)
from .mountain_car import MountainCarState
from .online import OBSERVED, STARTED, respond
from .pendulum import PendulumState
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
    summarise,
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
    prune_trace,
    review,
    td_error,
    track_errors,
    update_actor,
    update_critic,
    update_shapes,
)
from .rules import RuleBase, fire, infer, new_firing, new_rules, normalise
from .schedule import fade
from .traffic import TrafficState, simulate_second
from .trees import copy_arrays, member, restore_arrays, stack
from .wrapped import Wrapped, rewrite, wrap

__all__ = [
    "DIVERGED",
    "DONE",
    "LANES",
    "NEEDS_ROOM",
    "OBSERVED",
    "PAUSED",
    "RUNNING",
    "STARTED",
    "TERMINATED",
    "TRUNCATED",
    "AcrobotState",
    "Batch",
    "CartPoleState",
    "ChainPass",
    "ContinuousCarState",
    "ControllerState",
    "Exchange",
    "FuzzyState",
    "HladpState",
    "Logs",
    "MountainCarState",
    "Network",
    "PendulumState",
    "RuleBase",
    "Spaces",
    "Timings",
    "TrafficState",
    "Wrapped",
    "act",
    "aligned_zeros",
    "backward",
    "begin",
    "chain_backward",
    "chain_forward",
    "chain_input_gradient",
    "choose_continuous",
    "choose_discrete",
    "clear_trace",
    "compile_cached",
    "copy_arrays",
    "cross_junctions",
    "decide",
    "distance_to_centres",
    "fade",
    "find_twin",
    "finish",
    "fire",
    "fit_boxes",
    "forward",
    "has_room",
    "infer",
    "input_gradient",
    "insert_rule",
    "is_strained",
    "kernel",
    "learn",
    "limit_weights",
    "member",
    "merge_rules",
    "move_cells",
    "new_batch",
    "new_exchange",
    "new_firing",
    "new_logs",
    "new_mlp",
    "new_pass",
    "new_rules",
    "next_draw",
    "noise_from_value",
    "normal",
    "normalise",
    "prune_trace",
    "random_bits",
    "ration",
    "reset",
    "reset_batch",
    "respond",
    "restore_arrays",
    "review",
    "rewrite",
    "rmsprop_step",
    "run_episodes",
    "scale_inputs",
    "seed_rng",
    "sgd_step",
    "simulate_second",
    "sort_rules",
    "squash",
    "stack",
    "step",
    "step_batch",
    "step_dtype",
    "step_each",
    "strongest_rule",
    "summarise",
    "td_error",
    "track_errors",
    "uniform",
    "update_actor",
    "update_critic",
    "update_shapes",
    "wrap",
]
