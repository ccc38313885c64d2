"""rejax's PPO on MountainCar-v0. Prints steps per second, then the final mean return."""

import time

import jax
from rejax import PPO

STEPS = 2**20

ppo = PPO.create(
    env="MountainCar-v0",
    total_timesteps=STEPS,
    eval_freq=STEPS,
    skip_initial_evaluation=True,
    num_envs=16,
    num_steps=16,
    num_minibatches=4,
    num_epochs=4,
    gae_lambda=0.98,
    ent_coef=0.0,
    normalize_observations=True,
)
key = jax.random.PRNGKey(0)
train = jax.jit(lambda key: ppo.train(key)[1]).lower(key).compile()
started = time.perf_counter()
_, returns = jax.block_until_ready(train(key))
print(STEPS / (time.perf_counter() - started), returns[-1].mean())
