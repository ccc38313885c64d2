import json

import numpy as np
import pytest
from networks import Stepper
from PIL import Image
from pytest import approx

import fastcritic
from fastcritic import Arterial, Grid
from fastcritic.cli import app
from fastcritic.pictures.traffic.density_map import DensityMap
from fastcritic.registry import make_sim


def test_a_grid_follows_its_settings_and_its_seed():
    sim = Grid(rows=2, columns=3)
    assert sim.spaces.agents == 6
    assert len(sim.scenario.roads) == 4 * 6 + 2 * (2 + 3)
    assert Grid(rows=2, columns=3, city_seed=1).scenario != sim.scenario
    assert Grid(rows=2, columns=3).scenario == sim.scenario
    assert sim.model_copy(update={"rows": 1}).spaces.agents == 3
    with pytest.raises(ValueError, match="makes its own"):
        make_sim("grid", {"scenario": sim.scenario})


@pytest.mark.parametrize("sim", [Grid(rows=7, columns=5, spread=0), Arterial(spread=0)])
def test_every_street_carries_its_flow_however_far_in_it_lies(sim):
    groups = sim.layout.network.groups[: sim.layout.network.approaches]
    hourly = 3600 * np.bincount(groups["road"], sim.timetable.flows[0, : len(groups)])
    for name, flow in zip(sim.layout.roads, hourly, strict=False):
        expected = sim.flow * (sim.cross_flow if name.endswith(("north", "south")) else 1)
        assert flow * (1 - sim.scenario.road(name).ends) == approx(expected, rel=1e-3)


def test_one_policy_serves_other_shapes_and_beats_their_plans():
    fastcritic.train("grid", settings={"sim.rows": 2, "sim.columns": 2}, out="run.h5").close()
    with fastcritic.load("run.h5") as run:
        assert run.plan.sim == Grid(rows=2, columns=2)
    for sim in "arterial", "intersection":
        learned = fastcritic.evaluate(sim, "run.h5", episodes=3).runs[0]
        planned = fastcritic.evaluate(sim, controller="plan", episodes=3).runs[0]
        assert learned["delay"] < 0.85 * planned["delay"]


def test_an_agent_sees_the_queue_at_its_neighbour():
    sim = Arterial(columns=2, spacing=100, max_red=3600)
    stepper, ahead = Stepper(sim), sim.spaces.names.index("green ahead")
    stepper.step(0, times=20)
    flowing = stepper.exchange.observation[0, ahead]
    stepper.step([0, 1])
    stepper.step(0, times=20)
    assert stepper.exchange.observation[0, ahead] > flowing + 0.2


def test_the_map_holds_every_vehicle_and_puts_queues_at_the_stop_line():
    stepper = Stepper(Arterial(columns=1, max_red=3600))
    stepper.step(0, times=40)
    picture = DensityMap(stepper.sim)
    density = picture.density(stepper.state)
    assert density @ picture._lane_km == approx(stepper.network.cells.sum(), rel=1e-4)
    densest = picture._lines.get_segments()[density.argmax()]
    assert np.abs(densest).max() < 45


def test_the_commands_show_and_map(capsys):
    app(["show", "arterial", "--set", "sim.columns=2", "--json"])
    assert json.loads(capsys.readouterr().out)["signals"] == 2
    app(["map", "intersection", "--set", "sim.duration=20", "--out", "map.gif"])
    app(["map", "intersection", "--controller", "fixed-time", "--set", "green=10"])
    with Image.open("map.gif") as film, Image.open("map.png") as picture:
        assert film.n_frames == 20
        assert film.size == picture.size
    with pytest.raises(ValueError, match="not a road network"):
        fastcritic.density_map("cart-pole", "pole.png")


def test_without_demand_nobody_is_delayed():
    (score,) = fastcritic.evaluate(Arterial(flow=0), controller="plan", episodes=1).runs
    assert score["vehicles"] == score["delay"] == score["travel_time"] == score["ajwt"] == 0
