"""A tiny simulator of a user's, as source to edit."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

TANK = """\
from typing import NamedTuple
import numpy as np
import fastcritic
from fastcritic import kernels as k
PRIZE = 1.0

class Water(NamedTuple):
    level: np.ndarray
    leak: float

@k.reset.register(Water)
def reset(tank, exchange, rng):
    tank.level[0] = exchange.observation[0, 0] = 0.0

@k.step.register(Water)
def step(tank, exchange, rng):
    tank.level[0] += 0.25
    exchange.reward[0] = PRIZE
    return k.TERMINATED if tank.level[0] > 1 else k.RUNNING

class Tank(fastcritic.Simulator):
    spaces = k.Spaces(("level",), (0.0,), (1.0,), choices=2)
    def build(self):
        return Water(np.zeros(1), 0.5)
"""


def python(*arguments):
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=variables
    )


def tank(source=TANK):
    Path("tank.py").write_text(source)
    return runpy.run_path("tank.py", run_name="tank")
