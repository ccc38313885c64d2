"""Our simulators for other people's learners, as Gymnasium and PettingZoo environments."""

from typing import Any

from fastcritic.envs.saving import restore_state, save_state
from fastcritic.envs.single import SimEnv
from fastcritic.envs.vector import SimVectorEnv
from fastcritic.gym_ids import register_ids
from fastcritic.registry import SimLike

__all__ = ["SimEnv", "SimVectorEnv", "parallel_env", "restore_state", "save_state"]

register_ids()


def parallel_env(sim: SimLike = "intersection", **settings: Any) -> Any:
    """Return a PettingZoo parallel environment, with an agent at each signal of a road network."""
    from fastcritic.envs.parallel import SimParallelEnv

    return SimParallelEnv(sim, **settings)
