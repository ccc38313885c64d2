"""Our PPO beside rejax's and Stable-Baselines3's, on one core, in steps a second of CPU time.

All have two networks of two tanh layers of 32, batches of 4,096, minibatches of 128 and 4 epochs.
Compiling is not timed. Our time includes the run file and its evaluations.
"""

import os
import tempfile
import time

from compare import CORES, PEERS, environment, numbers
from sizes import TINY, run_parts, sized

import fastcritic
from fastcritic.core.reports import text_table

HEADER = "task", "steps", "ours, steps/s", "return", "theirs, steps/s", "return", "multiple"


def ours(sim, steps):
    """The schedules are shortened with the run, as the peers' rates suit a short one."""
    learner = fastcritic.PPO()
    settings = {name: getattr(learner, name) * steps / 8e6 for name in learner.schedules}
    with tempfile.TemporaryDirectory() as folder:
        options = {"settings": settings, "threads": 1, "out": f"{folder}/run.h5", "force": True}
        fastcritic.train(sim, "ppo", episodes=1, **options).close()
        started = time.process_time()
        with fastcritic.train(sim, "ppo", steps=steps, **options) as run:
            return steps / (time.process_time() - started), run.last.final["return"][0]


def against(group, script, sims, steps):
    rows = []
    for sim in sims[: sized(None, 1)]:
        speed, score = ours(sim, sized(steps, 500))
        command = PEERS / script, sim.gym_id, steps
        theirs, their_score = (speed, score) if TINY else numbers([environment(group), *command])
        speeds = f"{speed:,.0f}", score, f"{theirs:,.0f}", their_score
        rows.append([sim.name, f"{steps:,}", *speeds, speed / theirs])
    return text_table(HEADER, rows)


PARTS = {
    "rejax": lambda: against(
        "jax", "rejax_ppo.py", [fastcritic.MountainCar(), fastcritic.Acrobot()], 2**21
    ),
    # Gymnasium's quickest task, and one that is learned in few steps.
    "sb3": lambda: against("torch", "sb3_speed.py", [fastcritic.CartPole()], 2**18),
}

if __name__ == "__main__":
    os.sched_setaffinity(0, CORES[:1])
    run_parts(PARTS)
