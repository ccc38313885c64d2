"""Telling whether a user's task or learner is still the one that a run was made with.

Settings do not show an edit to a constant, and source text does not show one to a data file. So a
fingerprint holds what was built, the code that runs it, and what a short probe saw.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import numba

from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.user_code import UserCode, state_classes
from fastcritic.kernels.core.hosted import host_of
from fastcritic.learners import Learner
from fastcritic.plugins.classes import is_plugin
from fastcritic.plugins.contents import contents, package_of
from fastcritic.plugins.gym_sim import GymSimulator
from fastcritic.plugins.probe import run_probe
from fastcritic.sims import Simulator

_PROBE_STEPS = 300


def task_fingerprint(sim: Simulator) -> str:
    """Return text that changes with what a task does, and is the same in every process.

    It is empty for a built-in task, whose settings say it all.
    """
    if not (is_plugin(sim) or isinstance(sim, GymSimulator)):
        return ""
    # Whatever differs between two takes, such as a clock or a count of calls, is not the task's.
    states = list[Any]()  # The first outlives the second's making, so they share no address.
    (probed, built), (probed_again, built_again) = _take(sim, states), _take(sim, states)
    if probed != probed_again:  # It ignores its seed, so takes could agree on anything by chance.
        probed, built = set(), built & _task_contents(sim, sim.for_training())
    spaces = sim.spaces
    shown = spaces.low, spaces.high, spaces.choices, spaces.action_low, spaces.action_high
    return _digest(contents(shown) | probed | (built & built_again))


def learner_fingerprint(learner: Learner, spaces: Spaces) -> str:
    """Return text that changes with a learner's first state and code, or none for a built-in."""
    if not is_plugin(learner):
        return ""
    packages = {package_of(type(learner))}
    takes = (contents((type(learner), learner.build(spaces)), packages) for _ in range(2))
    return _digest(set.intersection(*takes))


def code_digests(sim: Simulator, learner: Learner) -> list[str]:
    """Return the compile cache's digests of the user's code, which also follow Numba's overloads.

    Unlike fingerprints, they differ between a script and the same file imported.
    """
    builders: list[tuple[Any, Callable[[], Any]]] = [
        (sim, sim.build),
        (learner, lambda: learner.build(sim.spaces)),
    ]
    kinds = [numba.typeof(build()) for part, build in builders if is_plugin(part)]
    codes = [UserCode(state_classes([kind])) for kind in kinds]
    return [code.digest for code in codes if code.is_understood]


def _take(sim: Simulator, states: list[Any]) -> tuple[set[bytes], set[bytes]]:
    """The state is read after the probe, which has by then filled any `np.empty` in it."""
    states.append(state := sim.for_training())
    probe = run_probe(sim, state, _PROBE_STEPS)
    return contents([probe.observations, probe.rewards, probe.outcomes]), _task_contents(sim, state)


def _task_contents(sim: Simulator, state: Any) -> set[bytes]:
    sim.prepare(state, False)
    if not isinstance(sim, GymSimulator):
        return contents(state, {package_of(type(sim))})
    env = host_of(state).env
    return contents(env, {package_of(type(env)), package_of(type(env.unwrapped))})


def _digest(facts: set[bytes]) -> str:
    return hashlib.sha256(b"".join(sorted(facts))).hexdigest()[:32]
