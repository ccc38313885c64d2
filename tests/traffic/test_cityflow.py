import json
from pathlib import Path

import pytest
from city_files import cityflow_flow, cityflow_roadnet, write_cityflow
from pytest import approx

import fastcritic
from fastcritic.registry import make_sim


def scored(path, **options):
    return fastcritic.evaluate(path, controller="plan", **options).runs[0]


@pytest.mark.parametrize(
    ("timing", "vehicles"),
    [
        ({"startTime": 0, "endTime": 100}, 11),
        ({"startTime": 7, "endTime": 7}, 1),
        ({"startTime": 3000, "endTime": -1}, 60),
        ({"startTime": 0, "endTime": 10, "interval": 2.5}, 5),
    ],
)
def test_a_flow_emits_up_to_and_including_its_end(timing, vehicles):
    assert scored(write_cityflow([cityflow_flow(**timing)]))["vehicles"] == vehicles


def test_the_empty_phase_is_the_clearance_and_widths_shorten_roads():
    scenario = make_sim(write_cityflow(), {}).scenario
    junction = scenario.junction("c")
    assert (len(junction.phases), junction.clearance) == (2, 5)
    assert [stage.seconds for stage in junction.programme] == [5, 30, 20]
    # The road beyond takes in the 20 m across the junction.
    assert scenario.road("s_out").length == approx(290 + 20, rel=0.01)


def test_a_config_names_its_files_relative_to_any_likely_start():
    folder = write_cityflow()
    config = {"dir": "city/", "roadnetFile": "roadnet.json", "flowFile": "flow.json"}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    assert scored(folder / "config.json") == scored(folder)


def test_a_folder_may_hold_a_config_and_a_lone_file_is_explained():
    folder = write_cityflow()
    expected = scored(folder)
    (folder / "flow.json").rename(folder / "morning.json")
    for wrong in folder, folder / "roadnet.json", folder / "morning.json":
        with pytest.raises((ValueError, OSError), match="give CityFlow's config"):
            make_sim(wrong, {})
    config = {"roadnetFile": "roadnet.json", "flowFile": "morning.json"}
    (folder / "config.json").write_text(json.dumps(config))
    assert scored(folder) == expected


@pytest.mark.parametrize("name", ["n->c", "a > b", " n ", "é$#"])
def test_a_road_may_have_any_name(name):
    roadnet = json.loads(json.dumps(cityflow_roadnet()).replace("n_in", name))
    renamed = scored(write_cityflow([cityflow_flow([name, "s_out"])], roadnet))
    assert renamed["travel_time"] == approx(scored(write_cityflow())["travel_time"])


@pytest.mark.parametrize(("end", "notes"), [(3599, 0), (-1, 0), (7200, 1)])
def test_a_flow_that_outlasts_the_episode_is_reported(end, notes):
    assert len(make_sim(write_cityflow([cityflow_flow(endTime=end)]), {}).scenario.notes) == notes


def test_timings_for_controllers_leave_the_programme_alone():
    settings = {"sim.clearance": 8, "sim.min_green": 15, "sim.max_red": 60, "sim.interval": 10}
    assert scored(write_cityflow(), settings=settings) == scored(Path("city"))


def test_a_long_clearance_gets_a_longer_max_red():
    roadnet = cityflow_roadnet()
    roadnet["intersections"][0]["trafficLight"]["lightphases"][0]["time"] = 60
    junction = make_sim(write_cityflow(roadnet=roadnet), {}).scenario.junction("c")
    assert junction.clearance == 60
    assert junction.max_red >= 4 * 60


def test_a_programme_may_have_more_stages_than_a_signal_has_phases():
    roadnet = cityflow_roadnet()
    light = roadnet["intersections"][0]["trafficLight"]
    stages = light["lightphases"]
    light["lightphases"] = [s | {"time": 1} for s in stages for _ in range(2 * s["time"])]
    joined = make_sim(write_cityflow(roadnet=roadnet), {}).scenario.junction("c").programme
    assert [stage.seconds for stage in joined] == [10, 60, 40]
    light["lightphases"] = stages * 30
    assert scored(write_cityflow(roadnet=roadnet)) == scored(write_cityflow())


@pytest.mark.parametrize("route", [["e_in"], ["e_in", "e_in"], ["n_in", "e_out"]])
def test_a_route_that_cityflow_omits_is_left_out_with_a_note(route):
    folder = write_cityflow([cityflow_flow(endTime=100), cityflow_flow(route, endTime=100)])
    assert scored(folder)["vehicles"] == 11
    assert "1 flows, the first being flow 1," in " ".join(make_sim(folder, {}).scenario.notes)


def test_a_folders_config_comes_before_its_usual_names():
    folder = write_cityflow()
    (folder / "peak.json").write_text(json.dumps([cityflow_flow(interval=5)]))
    config = {"dir": "./", "roadnetFile": "roadnet.json", "flowFile": "peak.json"}
    (folder / "config.json").write_text(json.dumps(config))
    assert scored(folder)["vehicles"] == 720


@pytest.mark.parametrize(("start", "prefix"), [("hz_", "hz_"), ("a/b_", "a/b_"), ("a", "a/")])
def test_a_configs_dir_is_put_before_each_name(start, prefix):
    folder = write_cityflow()
    (folder / "a").mkdir()
    for name in "roadnet.json", "flow.json":
        (folder / name).rename(folder / (prefix + name))
    config = {"dir": start, "roadnetFile": "roadnet.json", "flowFile": "flow.json"}
    (folder / "config.json").write_text(json.dumps(config))
    assert scored(folder)["vehicles"] == 360


@pytest.mark.parametrize("model", [None, "cells"])
@pytest.mark.parametrize("kind", ["turn_left", "go_straight"])
@pytest.mark.parametrize("has_points", [False, True])
def test_links_that_cross_conflict_and_others_do_not(model, kind, has_points):
    def travel_time(second):
        roadnet = cityflow_roadnet()
        centre = roadnet["intersections"][0]
        centre["trafficLight"]["lightphases"][1]["availableRoadLinks"] = [0, 1, 2]
        centre["trafficLight"]["lightphases"][2]["availableRoadLinks"] = [3]
        centre["roadLinks"][1]["type"] = kind
        ways = [(-2, 10), (-2, -10)], [(10, 2), (-10, 2)], [(2, -10), (2, 10)]
        for link, way in zip(centre["roadLinks"], ways if has_points else (), strict=False):
            link["laneLinks"][0]["points"] = [{"x": x, "y": y} for x, y in way]
        flows = [cityflow_flow(route, interval=5) for route in (["n_in", "s_out"], second)]
        return scored(write_cityflow(flows, roadnet), settings={"sim.model": model})["travel_time"]

    assert travel_time(["e_in", "w_out"]) > 2 * travel_time(["s_in", "n_out"])


def test_training_resamples_the_trips_and_scoring_replays_them():
    with fastcritic.train(write_cityflow(), episodes=6, out="run.h5") as run:
        demanded = run.episodes["vehicles"][0]
        assert len(set(demanded)) > 3
        assert demanded.mean() == approx(360, rel=0.1)
        assert run.report().runs[0]["vehicles"] == 360
    assert scored(Path("city"), settings={"sim.demand_scale": 1.5})["vehicles"] == 540


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda net, flow: flow.update(route=["n_in", "lost"]), "flow.json: flow 0: .*'lost'"),
        (lambda net, flow: flow.update(route=["n_in", "e_out"]), "every flow has a route of"),
        (lambda net, flow: flow.update(interval=0), "flow 0: its interval"),
        (lambda net, flow: flow.update(startTime=9, endTime=2), "ends before it starts"),
        (lambda net, flow: flow.pop("vehicle"), r"flow.json: \[0\].vehicle"),
        (lambda net, flow: net["roads"].pop(0), r"roadnet.json: .*roadLinks\[0\]: no road 'n_in'"),
        (lambda net, flow: net["roads"].append(net["roads"][0]), "'n_in': it is listed twice"),
        (lambda net, flow: net["intersections"].pop(), "no intersection 'w'"),
        (lambda net, flow: net["intersections"][0]["roadLinks"].pop(), "no roadLink 3"),
        (lambda net, flow: net["roads"][0]["points"][0].update(y=1e9), "roads.n_in.length"),
    ],
)
def test_an_inconsistent_file_is_refused_by_element(spoil, message):
    roadnet, flow = cityflow_roadnet(), cityflow_flow()
    spoil(roadnet, flow)
    with pytest.raises(ValueError, match=message):
        make_sim(write_cityflow([flow], roadnet), {})


@pytest.mark.parametrize("name", ["roadnet.json", "flow.json"])
@pytest.mark.parametrize("content", [b"", b'[{"vehicle": {"len', b"[" * 100_000, b"\xff\xfe\xfd"])
def test_a_broken_file_is_named(name, content):
    (write_cityflow() / name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        make_sim(Path("city"), {})


def test_a_flood_of_vehicles_is_refused_before_any_is_made():
    with pytest.raises(ValueError, match="its vehicles pass along more than"):
        make_sim(write_cityflow([cityflow_flow(interval=0.001)] * 100), {})
