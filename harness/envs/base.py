"""What the single, vector and parallel environments share."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium import logger, spaces
from gymnasium.error import ResetNeeded

from fastcritic import kernels
from fastcritic.kernels.compiler.jit import Array
from fastcritic.plugins.gym_sim import GymSimulator
from fastcritic.registry import SimLike, make_sim
from fastcritic.sims import Simulator

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}


class Compiled:
    """Holds a simulator and its arrays. Compiled code is left out of copies, and found again."""

    arrays: tuple[Any, ...]
    """All that changes: the first arguments of each kernel."""

    def __init__(self, sim: SimLike, settings: Mapping[str, Any], render_mode: str | None) -> None:
        if render_mode not in (None, *METADATA["render_modes"]):
            raise ValueError(f"render_mode={render_mode!r}: should be 'rgb_array' or None")
        self.sim: Simulator = make_sim(sim, settings)
        if isinstance(self.sim, GymSimulator):  # Copies of its state would share one environment.
            raise ValueError(f"{self.sim.label} is Gymnasium's already: use `gymnasium.make`")
        self.render_mode = render_mode
        self.is_seeded = self.is_under_way = False

    def bind(self, function: Any, *examples: Any) -> Callable[..., Any]:
        """Compile a kernel that takes `arrays`, and then arguments like these."""
        return partial(kernels.compile_cached(function, *self.arrays, *examples), *self.arrays)

    def out_of_order(self) -> Exception:
        return ResetNeeded("call `reset` before the first step, and after an episode ends")

    def __getstate__(self) -> dict[str, Any]:
        members = inspect.getmembers(type(self), lambda m: isinstance(m, cached_property))
        return {name: value for name, value in vars(self).items() if name not in dict(members)}

    @cached_property
    def _draw(self) -> Callable[[Any, kernels.Exchange], Array]:
        from fastcritic.pictures.scenes import renderer

        return renderer(self.sim)


class OneCopy(Compiled):
    """One simulator, with any number of agents."""

    def __init__(self, sim: SimLike, settings: Mapping[str, Any], render_mode: str | None) -> None:
        super().__init__(sim, settings, render_mode)
        self.exchange = kernels.new_exchange(self.sim.spaces)
        self.arrays = self.sim.for_training(), self.exchange, kernels.seed_rng(0)

    def start(self, seed: int | None, random: np.random.Generator) -> None:
        if seed is not None or not self.is_seeded:
            self.arrays[-1][:] = kernels.seed_rng(draw_seed(random) if seed is None else seed)
        self._reset()
        self.is_seeded = self.is_under_way = True

    def end(self) -> dict[str, float]:
        """Close the episode, and return the simulator's metrics for it."""
        self.is_under_way, metrics = False, np.zeros(len(self.sim.metrics))
        if len(metrics):
            self._summarise(self.arrays[0], metrics)
        return dict(zip(self.sim.metrics, metrics.tolist(), strict=True))

    def render(self) -> Any:
        return self._draw(*self.arrays[:2]) if self.render_mode else None

    @cached_property
    def _reset(self) -> Callable[[], None]:
        return self.bind(kernels.reset)

    @cached_property
    def _step(self) -> Callable[[], int]:
        return self.bind(kernels.step)

    @cached_property
    def _summarise(self) -> Callable[..., int]:
        return kernels.compile_cached(kernels.summarise, self.arrays[0], np.zeros(1))


def draw_seed(random: np.random.Generator) -> int:
    return int(random.integers(2**62))


def warn_of_ignored(options: Collection[str] | None) -> None:
    if options:
        logger.warn("`reset` ignores options; give settings to `gymnasium.make`")


def observation_space(sim: Simulator) -> spaces.Box:
    return spaces.Box(*np.array(sim.limits, np.float32))


def action_space(sim: Simulator) -> spaces.Space[Any]:
    if sim.spaces.choices:
        return spaces.Discrete(sim.spaces.choices)
    return spaces.Box(*np.array([sim.spaces.action_low, sim.spaces.action_high], np.float32))


def checked_action(action: Any, choices: int, dimensions: int) -> Any:
    """Return one agent's action as an exchange takes it. The simulator clips a continuous one."""
    values = np.asarray(action)
    if choices:
        if values.size == 1 and values.dtype.kind in "iub" and 0 <= values.item() < choices:
            return values.item()
        raise ValueError(f"the action {action!r} is not an integer from 0 to {choices - 1}")
    if values.size != dimensions or not np.abs(values).max() < 1e38:
        raise ValueError(f"the action {action!r} is not {dimensions} finite number(s)")
    return values.ravel()


def check_one_agent(sim: Simulator) -> None:
    if sim.spaces.agents != 1:
        raise ValueError(f"{sim.label} has {sim.spaces.agents} agents: use `parallel_env`")
