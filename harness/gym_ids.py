"""Our Gymnasium ids, registered whichever of the two packages is imported first.

Every import of fastcritic runs this file, so it loads neither Gymnasium nor the simulators.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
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
    """Register the ids now if Gymnasium is imported, or else as soon as it is."""
    if not (gymnasium := sys.modules.get("gymnasium")):
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _GymnasiumFinder())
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


class _GymnasiumLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        register_ids()


class _GymnasiumFinder:
    """Gymnasium dropped its plugin entry points in 1.0, which leaves only an import hook."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "gymnasium" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _GymnasiumLoader(name, spec.loader.path)
        return spec
