"""Our simulators for other people's learners. Importing this registers them with Gymnasium."""

from typing import Any

import gymnasium

from ..registry import SIMULATORS, SimLike
from .saving import restore_state, save_state
from .single import SimEnv
from .vector import SimVectorEnv

__all__ = ["SimEnv", "SimVectorEnv", "parallel_env", "restore_state", "save_state"]

# The simulator and the reward threshold. The thresholds are Gymnasium's own.
_TASKS = {
    "MountainCar-v0": ("mountain-car", -110.0),
    "MountainCarPaper-v0": ("mountain-car-paper", None),
    "MountainCarContinuous-v0": ("mountain-car-continuous", 90.0),
    "CartPole-v1": ("cart-pole", 475.0),
    "Acrobot-v1": ("acrobot", -100.0),
    "Pendulum-v1": ("pendulum", None),
    "Intersection-v0": ("intersection", None),
}


def parallel_env(sim: SimLike = "intersection", **settings: Any) -> Any:
    """Return a PettingZoo parallel environment, with an agent at each signal of a road network."""
    from .parallel import SimParallelEnv

    return SimParallelEnv(sim, **settings)


for _id, (_sim, _threshold) in _TASKS.items():
    _limit = SIMULATORS[_sim].model_fields.get("max_steps")
    gymnasium.register(
        f"fastcritic/{_id}",
        entry_point=f"{__name__}.single:{'UnlimitedEnv' if _limit else 'SimEnv'}",
        vector_entry_point=f"{__name__}:SimVectorEnv",
        kwargs={"sim": _sim},
        reward_threshold=_threshold,
        max_episode_steps=_limit.default if _limit else None,
        # The environments check the order of calls themselves, and wrappers are slower than they.
        order_enforce=False,
        disable_env_checker=True,
    )
