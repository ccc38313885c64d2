"""Every compiled loop. Call them from Python or from your own `@njit` code."""

from .compiler.cache import compile_cached as compile_cached
from .compiler.jit import kernel as kernel
from .compiler.vectors import LANES as LANES, aligned_zeros as aligned_zeros
from .control.acrobot import AcrobotState as AcrobotState
from .control.cart_pole import CartPoleState as CartPoleState
from .control.continuous_car import ContinuousCarState as ContinuousCarState
from .control.mountain_car import MountainCarState as MountainCarState
from .control.pendulum import PendulumState as PendulumState
from .core.batch import (
    Batch as Batch,
    new_batch as new_batch,
    reset_batch as reset_batch,
    step_batch as step_batch,
    step_each as step_each,
)
from .core.exploration import (
    choose_continuous as choose_continuous,
    choose_discrete as choose_discrete,
    next_draw as next_draw,
    noise_from_value as noise_from_value,
    scale_inputs as scale_inputs,
)
from .core.loop import (
    DIVERGED as DIVERGED,
    DONE as DONE,
    NEEDS_ROOM as NEEDS_ROOM,
    PAUSED as PAUSED,
    Logs as Logs,
    decide as decide,
    decide_each as decide_each,
    new_logs as new_logs,
    run_episodes as run_episodes,
    step_dtype as step_dtype,
)
from .core.online import (
    OBSERVED as OBSERVED,
    STARTED as STARTED,
    respond as respond,
)
from .core.protocol import (
    RUNNING as RUNNING,
    TERMINATED as TERMINATED,
    TRUNCATED as TRUNCATED,
    Exchange as Exchange,
    Spaces as Spaces,
    act as act,
    begin as begin,
    finish as finish,
    has_room as has_room,
    learn as learn,
    new_exchange as new_exchange,
    reset as reset,
    step as step,
    summarise as summarise,
)
from .core.rng import (
    normal as normal,
    random_bits as random_bits,
    seed_rng as seed_rng,
    uniform as uniform,
)
from .core.scales import (
    fit_scaling as fit_scaling,
    new_scales as new_scales,
    scaled_reward as scaled_reward,
    soften as soften,
    track_inputs as track_inputs,
)
from .core.schedule import fade as fade
from .core.trees import (
    copy_arrays as copy_arrays,
    member as member,
    restore_arrays as restore_arrays,
    stack as stack,
)
from .core.wrapped import Wrapped as Wrapped, rewrite as rewrite, wrap as wrap
from .fuzzy.growth import (
    distance_to_centres as distance_to_centres,
    find_twin as find_twin,
    inherit_slopes as inherit_slopes,
    insert_rule as insert_rule,
    is_strained as is_strained,
    merge_rules as merge_rules,
    strongest_rule as strongest_rule,
)
from .fuzzy.layout import fit_boxes as fit_boxes, sort_rules as sort_rules
from .fuzzy.learner import FuzzyState as FuzzyState
from .fuzzy.rules import (
    RuleBase as RuleBase,
    fire as fire,
    infer as infer,
    new_firing as new_firing,
    new_rules as new_rules,
    normalise as normalise,
)
from .fuzzy.updates import (
    clear_trace as clear_trace,
    prune_trace as prune_trace,
    review as review,
    td_error as td_error,
    track_errors as track_errors,
    update_actor as update_actor,
    update_critic as update_critic,
    update_shapes as update_shapes,
)
from .networks.deep import (
    DeepNet as DeepNet,
    DeepPass as DeepPass,
    adam_step as adam_step,
    deep_backward as deep_backward,
    deep_forward as deep_forward,
    deep_predict as deep_predict,
    new_deep_net as new_deep_net,
    new_deep_pass as new_deep_pass,
)
from .networks.goal_chain import (
    ChainPass as ChainPass,
    chain_backward as chain_backward,
    chain_forward as chain_forward,
    chain_input_gradient as chain_input_gradient,
    new_pass as new_pass,
)
from .networks.hladp import HladpState as HladpState
from .networks.mlp import (
    backward as backward,
    forward as forward,
    input_gradient as input_gradient,
    limit_weights as limit_weights,
    new_mlp as new_mlp,
    rmsprop_step as rmsprop_step,
    sgd_step as sgd_step,
    squash as squash,
)
from .networks.mlp_weights import (
    Weights as Weights,
    network_from as network_from,
    network_weights as network_weights,
    new_hidden as new_hidden,
    new_network as new_network,
)
from .networks.ppo import PpoState as PpoState
from .traffic.controllers import (
    ControllerState as ControllerState,
    Timings as Timings,
)
from .traffic.ctm import (
    Network as Network,
    cross_junctions as cross_junctions,
    move_cells as move_cells,
    ration as ration,
)
from .traffic.simulator import (
    TrafficState as TrafficState,
    simulate_second as simulate_second,
)
