import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from numba import njit
from numpy.testing import assert_array_equal, assert_equal

import fastcritic
from fastcritic import FuzzyActorCritic, MountainCar, kernels as k
from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.learners.ranges import RANGES, ranges_of


@njit
def embedded(sim, learner, exchange, rngs, logs, until, budget):
    return k.run_episodes(sim, learner, exchange, rngs, logs, until, budget, True)


def test_a_users_own_loop_in_tiny_slices_gives_the_runs_bits(trained):
    sim, learner = MountainCar(), FuzzyActorCritic()
    sim_state, state, exchange = sim.build(), learner.build(sim.spaces), k.new_exchange(sim.spaces)
    rngs, logs = seed_rngs(10, Stream.TRAINING), k.new_logs(exchange, 3, 500)
    while (status := embedded(sim_state, state, exchange, rngs, logs, 500, 37)) != k.DONE:
        if status == k.NEEDS_ROOM:
            state = learner.grow(state)
    assert_array_equal(logs.episodes[:, 0], trained.episodes["return"][0])
    assert_equal(
        learner.save(state) | {"rngs": rngs, RANGES: ranges_of(sim.spaces)}, trained.state(10)
    )


def test_a_saved_state_is_all_that_an_exact_resume_needs(trained):
    half = fastcritic.train("mountain-car", episodes=123, seed=10)
    saved = half.state()
    rollout = Rollout(half.plan.sim, half.plan.learner, saved)
    slices = rollout.run(saved["rngs"], rollout.new_logs(377), 377, training=True)
    returns = np.concatenate([episodes["return"] for episodes, _ in slices])
    assert_array_equal(returns, trained.episodes["return"][0, 123:])
    assert_equal(rollout.save() | {"rngs": saved["rngs"]}, trained.state(10))


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout


def test_the_disk_cache_is_used_until_any_kernel_changes():
    shutil.copytree(Path(k.__file__).parent, "copied", ignore=shutil.ignore_patterns("__pycache__"))
    Path("copied/outer.py").write_text(
        "from .core.inner import answer\ndef ask(x): return answer() + x"
    )
    inner = "from ..compiler.jit import helper\n@helper\ndef answer(): return {}"
    ask = """
from numba.core.event import install_recorder
from copied import compile_cached, outer
with install_recorder("numba:compile") as compiles:
    print(compile_cached(outer.ask, 0)(0), bool(compiles.buffer))
"""
    Path("copied/core/inner.py").write_text(inner.format(1))
    assert [python(ask), python(ask)] == ["1 True\n", "1 False\n"]
    Path("copied/core/inner.py").write_text(inner.format(22))
    assert python(ask) == "22 True\n"


def test_importing_the_kernels_loads_no_heavy_library():
    loaded = set(python("import sys, fastcritic.kernels; print(*sys.modules)").split())
    assert "numba" in loaded
    assert not loaded & {"h5py", "matplotlib", "pydantic", "rich", "cyclopts"}


def test_the_kernels_use_vector_instructions():
    rules = k.new_rules(1, 2, 3)
    k.fire(rules, np.zeros(2, np.float32), k.new_firing(rules))
    code = k.fire.inspect_llvm(k.fire.signatures[0])
    assert "fmul contract <16 x float>" in code
