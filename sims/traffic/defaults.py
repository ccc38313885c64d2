"""The learners' settings on road networks."""

from typing import Any


def network_defaults(learner: str, pace: float, half_life: float) -> dict[str, Any]:
    """Return a learner's settings, with rates that start at `pace` and halve by `half_life`."""
    fuzzy: dict[str, Any] = {
        "sim.view": "compact",
        "gamma": 0.8,
        "reward_scale": 10.0,
        "critic_rate": pace * 0.3,
        "actor_rate": pace * 0.15,
        "trace_decay": 0.7,
        "noise": 0.25,
        "coverage": 0.4,
        "cover_width": 0.5,
        "min_width": 0.12,
        "inheritance": 1.0,
        "strained_coverage": 0.84,
        "strain_floor": 0.4,
        "centre_rate": pace * 1.3e-4,
        "critic_end": 0.01,
        "actor_end": 0.02,
        "rate_half_life": half_life,
        "shape_half_life": half_life,
    }
    hladp = {
        "units": 32,
        "critic_rate": pace * 0.003,
        "actor_rate": pace * 0.0007,
        "goal_rate": pace * 0.0015,
        "half_life": half_life,
    }
    return {"fuzzy": fuzzy, "hladp": hladp}.get(learner, {})


def ppo_defaults(interval: int, seconds: float) -> dict[str, Any]:
    """Return PPO's settings, for training that lasts so many seconds, counting every signal's."""
    return {
        "sim.interval": interval,
        "gamma": 0.99**interval,
        "trace_decay": 0.92**interval,
        "epochs": 2,
        "entropy": 0.01,
        "persistence": 0.0,
        "half_life": max(seconds / interval / 3, 1),
    }
