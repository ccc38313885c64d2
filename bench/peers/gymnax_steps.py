"""1,024 of gymnax's MountainCar-v0 under ready-made random actions. Prints steps per second."""

import timeit
from typing import Any

import gymnax
import jax

BATCH, STEPS = 1024, 2000

env, parameters = gymnax.make("MountainCar-v0")
keys = jax.random.split(jax.random.key(0), (STEPS, BATCH))
actions = jax.random.randint(jax.random.key(1), (STEPS, BATCH), 0, 3)


def step(state: Any, inputs: Any) -> Any:
    key, action = inputs
    _, state, reward, *_ = jax.vmap(env.step, (0, 0, 0, None))(key, state, action, parameters)
    return state, reward.sum()


@jax.jit
def rollout(keys: Any, actions: Any) -> Any:
    _, state = jax.vmap(env.reset, (0, None))(keys[0], parameters)
    return jax.lax.scan(step, state, (keys, actions))


# The least time leaves compiling out.
seconds = timeit.repeat(lambda: jax.block_until_ready(rollout(keys, actions)), number=1, repeat=4)
print(BATCH * STEPS / min(seconds))
