"""Each learner on each simulator, through each way of calling it."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import ClassVar

import fastcritic
from fastcritic import kernels as k
from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.envs import SimEnv
from fastcritic.registry import LEARNERS, SIMULATORS, fit_sim, make_learner, make_sim

NAMES = [name for name in SIMULATORS if name not in ("traffic", "gym")]
DECISIONS = 1_000_000
PYTHON_STEPS = 20_000


def in_one_call(sim: fastcritic.Simulator, learner: fastcritic.Learner) -> tuple[float, int]:
    """Return the bare loop's steps a second, and the episodes that it finished."""
    rollout, steps = Rollout(sim, learner), DECISIONS // sim.spaces.agents
    logs = k.new_logs(rollout.exchange, len(sim.metrics) + len(learner.metrics), steps)
    states = sim.for_training(), learner.reserve(rollout.learner_state), rollout.exchange
    started = time.perf_counter()
    rollout.loop(*states, seed_rngs(0, Stream.TRAINING), logs, steps, steps, True)
    return steps / (time.perf_counter() - started), int(logs.cursor["episode"][0])


class Learning:
    """About a million decisions of one seed. All but `kernel` include logging and evaluation."""

    params: ClassVar = [NAMES, list(LEARNERS), ["kernel", "python", "command", "gymnasium"]]
    param_names: ClassVar = ["sim", "learner", "interface"]
    unit = "steps/s"
    timeout = 300

    def setup(self, sim: str, learner: str, interface: str) -> None:
        self.learner = make_learner(learner, {}, sim=make_sim(sim, {}))
        self.sim = fit_sim(make_sim(sim, {}), self.learner)
        if interface == "gymnasium" and self.sim.spaces.agents > 1:
            raise NotImplementedError  # asv's word for a combination to skip.
        self.episodes = in_one_call(self.sim, self.learner)[1]

    def track_speed(self, sim: str, learner: str, interface: str) -> float:
        if interface == "kernel":
            return in_one_call(self.sim, self.learner)[0]
        if interface == "gymnasium":
            return self.step_by_step()
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run.h5")
            if interface == "python":
                with fastcritic.train(sim, learner, episodes=self.episodes, out=out) as run:
                    return run.report().steps / run.seconds
            options = "--learner", learner, "--episodes", str(self.episodes), "--out", out, "--json"
            command = sys.executable, "-m", "fastcritic", "train", sim, *options
            report = json.loads(subprocess.check_output(command))
            return report["steps"] / report["seconds"]

    def step_by_step(self) -> float:
        """An `Agent` learns on the Gymnasium environment, in a loop in Python."""
        env, agent = SimEnv(self.sim), fastcritic.Agent(self.sim, self.learner)
        env.reset(seed=0)
        env.step(env.action_space.sample())
        observation, started = env.reset(seed=0)[0], time.perf_counter()
        for _ in range(PYTHON_STEPS):
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
            agent.learn(reward, observation, terminated, truncated)
            if terminated or truncated:
                observation = env.reset()[0]
        return PYTHON_STEPS / (time.perf_counter() - started)
