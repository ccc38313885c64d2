"""The kernels stay SIMD without AVX-512. Numba fixes its target on import, hence the subprocess."""

import json
import os
import platform
import re
import subprocess
import sys

import numba
import numpy as np
import pytest

from fastcritic import MountainCar, kernels as k

# Each CPU's features, and its widest registers.
TARGETS = {"haswell": ("+avx,+avx2,+fma,+bmi,+bmi2", "ymm"), "generic": ("", "xmm")}


@numba.njit
def step_cars(sims, exchanges, rngs, outcomes):
    k.step_each(sims, exchanges, rngs, outcomes)


def assemblies():
    rules, mlp, sim = k.new_rules(1, 2, 3), k.new_mlp(1, 2, 3), MountainCar()
    entries, x = k.new_firing(rules), np.zeros(3, np.float32)
    cars = k.stack(sim.build(), 1), k.stack(k.new_exchange(sim.spaces), 1)
    batch, net = k.new_batch(1, 0, 3), k.new_deep_net(2, 1, 1, 1)
    calls = {
        "fire": (k.fire, rules, x, entries),
        "update_critic": (k.update_critic, rules, entries, entries, *x, *x),
        "forward": (k.forward, mlp, x, x, x),
        "rmsprop_step": (k.rmsprop_step, mlp, x, x, x, x, x[0], x[0]),
        "step_each": (step_cars, *cars, batch.rngs, batch.outcomes),
        "deep_forward": (k.deep_forward, net, net.weights, k.new_deep_pass(net, 16)),
        "td_error": (k.td_error, *x, x[0]),
    }
    for name, (function, *arguments) in calls.items():
        signature = tuple(map(numba.typeof, arguments))
        function.compile(signature)
        yield name, function.inspect_asm(signature)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
@pytest.mark.parametrize("cpu", TARGETS)
def test_kernels_multiply_whole_registers(cpu):
    features, register = TARGETS[cpu]
    target = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    code = json.loads(subprocess.check_output([sys.executable, __file__], env=target))
    packed = re.compile(rf"(mul|fn?madd\d+)p[sd]\s.*%{register}")
    assert [name for name, text in code.items() if not packed.search(text)] == ["td_error"]
    assert not any("%zmm" in text for text in code.values())


if __name__ == "__main__":
    print(json.dumps(dict(assemblies())))
