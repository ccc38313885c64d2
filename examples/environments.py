"""Our simulators behind Gymnasium's and PettingZoo's interfaces, for learners of any kind."""

from pathlib import Path

import gymnasium

import fastcritic.envs

env = gymnasium.make("fastcritic/Intersection-v0", render_mode="rgb_array", demand_scale=0.8)
env.reset(seed=0)
moment = fastcritic.envs.save_state(env)
returns = []
for action in 0, 1, 0:  # Look ahead from one moment, under each action in turn.
    fastcritic.envs.restore_state(env, moment)
    returns.append(sum(env.step(action)[1] for _ in range(50)))
print("returns", returns, "and a picture of", env.render().shape)

cars = gymnasium.make_vec("fastcritic/MountainCar-v0", num_envs=1024)
observations, arrivals = cars.reset(seed=0)[0], 0
for _ in range(200):
    observations, _, terminated, _, _ = cars.step(2 * (observations[:, 1] > 0))
    arrivals += terminated.sum()
print(arrivals, "cars arrived")

network = fastcritic.envs.parallel_env(Path(__file__).with_name("arterial.toml"))
_, infos = network.reset(seed=0)
while network.agents:
    actions = {a: network.action_space(a).sample(infos[a]["action_mask"]) for a in network.agents}
    *_, infos = network.step(actions)
print("random signals delay each vehicle by", infos[network.possible_agents[0]]["delay"])
