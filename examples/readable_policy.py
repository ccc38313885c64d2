"""Start a learner from your own rules, then read, draw and export what it makes of them."""

from pathlib import Path

import fastcritic

advice = Path(__file__).with_name("car.rules")
run = fastcritic.train("mountain-car", settings={"rules": advice})
print(f"the first episode took {run.episodes['steps'][0, 0]} steps")
print(fastcritic.rules(run)[:5])

fastcritic.plot_policy(run, "car-policy.png")
fastcritic.animate(run, "car.gif")
fastcritic.export(run, "car_policy.py")
fastcritic.export(run, "car_policy.h")
