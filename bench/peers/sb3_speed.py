"""Stable-Baselines3's PPO, with our network, batch and epochs. Prints as rejax_ppo.py does."""

import sys
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

task, steps = sys.argv[1], int(sys.argv[2])

torch.set_num_threads(1)
envs = VecNormalize(make_vec_env(task, n_envs=64, seed=0))
ppo = PPO(
    "MlpPolicy",
    envs,
    policy_kwargs={"net_arch": [32, 32]},
    n_steps=64,
    batch_size=128,
    n_epochs=4,
    learning_rate=0.002,
    ent_coef=0.01,
    seed=0,
    device="cpu",
)
started = time.process_time()
ppo.learn(steps)
speed = steps / (time.process_time() - started)
envs.training = False
print(speed, evaluate_policy(ppo, envs, 64)[0])
