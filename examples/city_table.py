"""Train on a road network, and compare HL-ADP with every controller. SUMO's files score in SUMO."""

import argparse

import numpy as np

import fastcritic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scenario")
parser.add_argument("--seeds", type=int, default=5)
arguments = parser.parse_args()
scenario, seeds = arguments.scenario, arguments.seeds
engine = "sumo" if scenario.endswith(".sumocfg") else "ctm"

with fastcritic.train(scenario, seeds=seeds) as run:
    reports = [fastcritic.evaluate(scenario, run, engine=engine)]
for name in fastcritic.catalogue()["controllers"]:
    if engine == "sumo" or name != "sumo-actuated":
        reports.append(fastcritic.evaluate(scenario, controller=name, seeds=seeds, engine=engine))

metrics = "delay", "travel_time", "longest_wait"
print(f"{'mean ± deviation, s':22}", *(f"{metric:>15}" for metric in metrics))
for report in reports:
    columns = np.array([[entry[metric] for metric in metrics] for entry in report.runs]).T
    print(f"{report.learner:22}", *(f"{c.mean():8.1f} ± {c.std():4.1f}" for c in columns))
