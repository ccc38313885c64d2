"""A run's policy at the signals of a SUMO simulation that the user's own script steps."""

import math
from os import PathLike
from typing import Any

from fastcritic.runs.evaluation import fitted_to
from fastcritic.runs.tasks import sim_for_run
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.sumo.worker import Session
from fastcritic.storage.run import Run, as_run
from fastcritic.traffic.sumo.pilot import Pilot
from fastcritic.traffic.sumo.programmes import sumo_source


class SumoController:
    """Controls the signals of a started simulation, exactly as `--engine sumo` does.

    `connection` is the module `traci` or `libsumo`, or one of TraCI's connections. Make this before
    the first simulation step, and call `step` before each. `seed` picks one of the run's policies,
    and `scenario` names the .sumocfg if it is not the one that the run holds.
    """

    def __init__(
        self,
        run: Run | str | PathLike[str],
        connection: Any,
        seed: int | None = None,
        scenario: str | PathLike[str] | None = None,
    ) -> None:
        source = as_run(run)
        given, _, _ = sim_for_run(scenario or source.plan.sim, {}, source)
        sim, learner = fitted_to(given, source, {})
        sumo_source(sim)
        assert isinstance(sim, Traffic)
        self.signals = list(sim.signalling.controlled)
        """Those that it controls. The others keep to their programmes."""
        self._sumo, self._session, self._interval = connection, Session(connection), sim.interval
        self._pilot = Pilot(sim, learner, source.policy(seed).saved)
        self._pilot.watch(lambda name, *given: getattr(self._session, name)(*given))
        self._begin, self._second = connection.simulation.getTime(), 0

    def step(self) -> None:
        """Read the detectors, decide and set the signals, if a new second has begun."""
        now = math.floor(self._sumo.simulation.getTime() - self._begin + 1e-6)
        if now > self._second:
            raise ValueError(
                "call step() at least once a simulated second, or ambers would be lost"
            )
        if now < self._second:
            return
        if now and now % self._interval == 0:
            sightings, _, _ = self._session.read(self._pilot.watches, False, False)
            self._pilot.tell(now, sightings)
        for name, state in self._pilot.act(now).items():
            self._sumo.trafficlight.setRedYellowGreenState(name, state)
        self._second += 1
