"""Run a trained controller in a SUMO script of your own: own_traci.py town.sumocfg town.h5"""

import sys

import libsumo as traci  # Or `import traci`, and start "sumo-gui" to watch.

import fastcritic

config, run = sys.argv[1:]
traci.start(["sumo", "-c", config, "--time-to-teleport", "-1", "--no-step-log"])
controller = fastcritic.SumoController(run, traci)

arrivals, end = 0, traci.simulation.getEndTime()
while traci.simulation.getMinExpectedNumber() and not 0 <= end <= traci.simulation.getTime():
    controller.step()
    traci.simulationStep()
    arrivals += traci.simulation.getArrivedNumber()
traci.close()
print(f"{arrivals} vehicles arrived, with {len(controller.signals)} signals under control")
