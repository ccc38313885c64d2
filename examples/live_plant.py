"""Learning one step at a time, on a plant that only Python can reach: here, a heated room."""

import numpy as np

import fastcritic


class Room:
    temperature = 12.0

    def heat(self, kilowatts: float) -> float:
        self.temperature += 0.5 * kilowatts - 0.05 * (self.temperature - 8)
        return self.temperature


spaces = fastcritic.Spaces(
    ("temperature",),
    low=(8.0,),
    high=(30.0,),
    action_low=(0.0,),
    action_high=(2.0,),
    units=("°C",),
    action_names=("heating",),
    action_units=("kW",),
)
agent, room = fastcritic.Agent(spaces), Room()
for step in range(1, 30_001):
    (kilowatts,) = agent.act([room.temperature])
    temperature = room.heat(kilowatts)
    agent.learn(-abs(temperature - 20) / 5, [temperature], truncated=step % 20 == 0)

np.savez("room.npz", **agent.save())
policy = fastcritic.Agent(spaces, saved=np.load("room.npz")).policy()
for _ in range(50):
    room.heat(*policy([room.temperature]))
print(f"the room settles at {room.temperature:.1f} degrees")
