"""Our Gymnasium ids. Every import of fastcritic runs this, so it does not import Gymnasium."""

import sys
from typing import Any, NamedTuple


class GymTask(NamedTuple):
    id: str
    max_steps: int | None = None
    solved_at: float | None = None
    """The return at which Gymnasium counts it as solved."""


GYM_TASKS = {
    "mountain-car": GymTask("MountainCar-v0", 200, -110),
    "mountain-car-paper": GymTask("MountainCarPaper-v0", 1000),
    "mountain-car-continuous": GymTask("MountainCarContinuous-v0", 999, 90),
    "cart-pole": GymTask("CartPole-v1", 500, 475),
    "acrobot": GymTask("Acrobot-v1", 500, -100),
    "pendulum": GymTask("Pendulum-v1", 200),
    "intersection": GymTask("Intersection-v0"),
}


def register_ids() -> None:
    """Register the ids, if Gymnasium is imported."""
    gymnasium: Any = sys.modules.get("gymnasium")
    if not hasattr(gymnasium, "register"):
        return
    for sim, task in GYM_TASKS.items():
        if (id := f"fastcritic/{task.id}") not in gymnasium.registry:
            gymnasium.register(
                id,
                f"fastcritic.envs.single:{'UnlimitedEnv' if task.max_steps else 'SimEnv'}",
                vector_entry_point="fastcritic.envs:SimVectorEnv",
                kwargs={"sim": sim},
                reward_threshold=task.solved_at,
                max_episode_steps=task.max_steps,
                # The environments check the order of calls themselves, quicker than a wrapper.
                order_enforce=False,
                disable_env_checker=True,
            )
