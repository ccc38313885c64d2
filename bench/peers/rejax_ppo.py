"""rejax's PPO, with our network, batch and epochs. Prints steps per second, then the final return.

The arguments are a task and the steps. Compiling is not timed.
"""

import sys
import time

import jax
from rejax import PPO

task, steps = (sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else ("MountainCar-v0", 2**21)

ppo = PPO.create(
    env=task,
    total_timesteps=steps,
    eval_freq=steps,
    skip_initial_evaluation=True,
    agent_kwargs={"hidden_layer_sizes": (32, 32), "activation": "tanh"},
    num_envs=64,
    num_steps=64,
    num_minibatches=32,
    num_epochs=4,
    learning_rate=0.002,
    gae_lambda=0.95,
    ent_coef=0.01,
    max_grad_norm=0.5,
    normalize_observations=True,
    normalize_rewards=True,
)
key = jax.random.PRNGKey(0)
train = jax.jit(lambda key: ppo.train(key)[1]).lower(key).compile()
started = time.process_time()
_, returns = jax.block_until_ready(train(key))
print(steps / (time.process_time() - started), returns[-1].mean())
