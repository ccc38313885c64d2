"""Whatever SUMO runs, we load: with its vehicles, its routes, and what held them up."""

import logging
import os
from pathlib import Path

import pytest
from city_files import CROSS_FLOWS, sumo_alone, sumo_tool, write_config, write_crossroads
from pytest import approx

import fastcritic
from fastcritic.registry import make_sim

TRIP = 'from="n_in" to="s_out"'
BUSES = (
    f'<vType id="bus" vClass="bus"/><flow id="line" type="bus" {TRIP} end="500" period="100">'
    '<stop busStop="halt" duration="20"/></flow>'
)
HALT = '<busStop id="halt" lane="s_out_0" startPos="50" endPos="70"/>'
DISTRICTS = '<taz id="north" edges="n_in"/><taz id="south" edges="s_out"/>'
DETOUR = (
    '<rerouter id="r" edges="n_in"><interval begin="0" end="999">'
    '<destProbReroute id="e_out"/></interval></rerouter>'
)
CALIBRATOR = (
    '<route id="on" edges="s_out"/><calibrator id="k" edge="s_out" pos="20">'
    '<flow begin="0" end="600" route="on" vehsPerHour="1200" speed="13"/></calibrator>'
)
SIGN = (
    '<variableSpeedSign id="v" lanes="n_in_0 n_in_1">'
    '<step time="120" speed="4"/><step time="480" speed="-1"/></variableSpeedSign>'
)
RAILWAY = (
    '<node id="far" x="0" y="-700"/>'
    '<node id="a" x="-400" y="-300"/><node id="b" x="400" y="-300"/>',
    '<edge id="on" from="s" to="far"/><edge id="t0" from="a" to="s" allow="rail"/>'
    '<edge id="t1" from="s" to="b" allow="rail"/>',
)


def in_both(config):
    return [
        fastcritic.evaluate(config, controller="plan", engine=engine).runs[0]
        for engine in ("ctm", "sumo")
    ]


def notes(config):
    return "\n".join(make_sim(config, {}).scenario.notes)


@pytest.mark.parametrize(
    ("routes", "more"),
    [
        pytest.param(CROSS_FLOWS + BUSES, {"additional": HALT}, id="stops"),
        pytest.param(
            '<flow id="f" fromTaz="north" toTaz="south" end="500" number="40"/>',
            {"additional": DISTRICTS},
            id="districts",
        ),
        pytest.param(CROSS_FLOWS, {"additional": DETOUR}, id="rerouter"),
        pytest.param(CROSS_FLOWS, {"additional": CALIBRATOR}, id="calibrator"),
        pytest.param(CROSS_FLOWS, {"additional": SIGN}, id="speed sign"),
        pytest.param(CROSS_FLOWS, {"scale": 2}, id="scale"),
        pytest.param(f'<flow id="f" {TRIP} begin="begin" period="10"/>', {"b": 300}, id="begin"),
        pytest.param(f'<flow id="f" {TRIP} probability="0.3" number="30"/>', {}, id="random"),
        pytest.param(
            '<vType id="DEFAULT_VEHTYPE" vClass="scooter"/>' + CROSS_FLOWS, {}, id="class"
        ),
        pytest.param(CROSS_FLOWS.replace("/>", ' speedFactor="0.5"/>'), {}, id="speed factor"),
    ],
)
def test_a_scenario_gives_what_it_does_in_sumo_alone(routes, more):
    write_crossroads()
    (here, inside), (vehicles, travel_time) = in_both(write_config(routes, **more)), sumo_alone()
    assert here["vehicles"] == inside["vehicles"] == vehicles
    assert inside["travel_time"] == approx(travel_time, rel=0.01)
    assert here["travel_time"] == approx(travel_time, rel=0.15)


def test_buses_and_pedestrians_are_scored_apart_and_a_crossing_holds_up_turns():
    write_crossroads("--sidewalks.guess", "--crossings.guess")
    walkers = '<personFlow id="p" end="500" period="5"><walk from="n_in" to="s_out"/></personFlow>'
    turning = '<flow id="right" from="n_in" to="w_out" end="500" period="20"/>'
    config = write_config(CROSS_FLOWS + BUSES + walkers + turning, HALT.replace("_0", "_1"))
    inside = in_both(config)[1]
    assert (inside["vehicles"], inside["buses"], inside["pedestrians"]) == (330, 5, 100)
    assert 0 < inside["bus_delay"] != inside["delay"]
    assert 0 < inside["pedestrian_delay"] < 90
    (holdup,) = make_sim(config, {}).scenario.roads["n_in"].holdups
    assert holdup.turns == ["w_out"]
    assert 0.2 < holdup.share < 1


def test_a_barrier_holds_up_the_road():
    write_crossroads(more=RAILWAY, types={"s": "rail_crossing"})
    config = write_config(
        '<vType id="train" vClass="rail"/><flow id="f" from="n_in" to="on" end="600" period="8"/>'
        '<flow id="t" type="train" from="t0" to="t1" end="600" period="100"/>'
    )
    here, inside = in_both(config)
    assert here["vehicles"] == inside["vehicles"] == 81
    assert here["delay"] == approx(inside["delay"], rel=0.3)
    (holdup,) = make_sim(config, {}).scenario.roads["s_out"].holdups
    assert len(holdup.during) == 6


def test_vehicles_take_the_routes_that_sumo_gave_them():
    write_crossroads()
    config = write_config(f'<flow id="f" {TRIP} end="500" period="10"/>', DETOUR)
    assert make_sim(config, {}).scenario.trips.routes == [["n_in", "e_out"]]
    assert "1 rerouters act only in SUMO" in notes(config)


def test_vehicles_that_never_get_in_still_count():
    write_crossroads()
    here, inside = in_both(write_config(f'<flow id="f" {TRIP} end="100" number="300"/>', end=100))
    assert here["vehicles"] == inside["vehicles"] == sumo_alone()[0] > 290


def test_a_saved_state_brings_its_vehicles_and_its_time():
    write_crossroads()
    sumo_tool(
        "sumo", "-c", write_config(), "--save-state.times=100", "--save-state.files=state.xml"
    )
    config = write_config(**{"load-state": "state.xml"})
    (here, inside), (vehicles, travel_time) = in_both(config), sumo_alone()
    assert here["vehicles"] == inside["vehicles"] == vehicles > 250
    assert inside["travel_time"] == approx(travel_time, rel=0.01)
    assert make_sim(config, {}).episode_seconds == 500


def test_vehicles_out_of_order_drive_with_a_note():
    write_crossroads()
    config = write_config("".join(f'<trip id="{t}" depart="{t}" {TRIP}/>' for t in (300, 10, 20)))
    assert [score["vehicles"] for score in in_both(config)] == [3, 3]
    assert "2 vehicles or flows are out of order" in notes(config)


def test_a_trip_without_a_route_is_named_if_sumo_may_ignore_it():
    write_crossroads()
    lost = '<trip id="lost" depart="1" from="n_out" to="s_out"/>'
    assert "'lost'" in notes(write_config(CROSS_FLOWS + lost, **{"ignore-route-errors": "true"}))


def test_an_option_may_be_text_and_one_that_sumo_ignores_is_noted():
    write_crossroads()
    config = write_config(seed="lucky")
    config.write_text(config.read_text().replace("<end", "<scale>2</scale><end"))
    sim = make_sim(config, {})
    assert sim.vehicles == approx(600)
    (note,) = (note for note in sim.scenario.notes if "SUMO ignores" in note)
    assert "'lucky'" in note


def test_files_are_found_as_sumo_finds_them(monkeypatch):
    write_crossroads()
    monkeypatch.setenv("NETWORKS", str(Path.cwd()))
    write_config('<include href="flows.xml"/>', **{"net-file": "${NETWORKS}/net.xml"})
    Path("flows.xml").write_text(f"<routes>{CROSS_FLOWS}</routes>")
    peak = Path("peak hour, weekday")
    peak.mkdir()
    (peak / "routes.xml").write_text(f'<routes><flow id="f" {TRIP} period="60"/></routes>')
    (peak / "town.sumocfg").symlink_to("../town.sumocfg")
    assert [score["vehicles"] for score in in_both("town.sumocfg")] == [300, 300]
    assert [score["vehicles"] for score in in_both(peak / "town.sumocfg")] == [10, 10]


def test_sumo_runs_once_for_each_content_and_a_bad_cache_costs_only_time(monkeypatch, caplog):
    write_crossroads()
    monkeypatch.setenv("FASTCRITIC_CACHE_DIR", "cache")
    caplog.set_level(logging.INFO, "fastcritic")

    def load(period, **options):
        caplog.clear()
        Path("flows.xml").write_text(f'<routes><flow id="f" {TRIP} period="{period}"/></routes>')
        sim = make_sim(write_config('<include href="flows.xml"/>', **options), {})
        return round(sim.vehicles), "running SUMO once" in caplog.text

    assert [load(10), load(10), load(20), load(10)] == [(60, 1), (60, 0), (30, 1), (60, 0)]
    assert [load(10, log="log.txt"), load(10, scale=2)] == [(60, False), (120, True)]
    for path in Path("cache").rglob("*.gz"):
        os.truncate(path, 100)
    assert [load(10), load(10)] == [(60, True), (60, False)]
    monkeypatch.setenv("FASTCRITIC_CACHE_DIR", "net.xml")
    assert load(10) == (60, True)


def test_a_faulty_programme_is_blamed_on_its_own_file():
    write_crossroads()
    logic = (
        '<tlLogic id="c" type="static" programID="own"><phase duration="9" state="Gr"/></tlLogic>'
    )
    with pytest.raises(ValueError, match=r"^more\.xml: SUMO stopped: .*'own'"):
        make_sim(write_config(additional=logic), {})
