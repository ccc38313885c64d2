import gzip
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from city_files import CROSS_FLOWS, sumo_alone, sumo_tool, write_config, write_crossroads
from pytest import approx

import fastcritic
from fastcritic.registry import make_sim

TRIP = 'from="n_in" to="s_out"'


def scored(config, controller="plan", **options):
    return fastcritic.evaluate(config, controller=controller, **options).runs[0]


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--sidewalks.guess", "--crossings.guess"),
        ("--tls.default-type", "actuated"),
        ("--no-internal-links",),
        ("--lefthand", "--tls.layout", "incoming", "--tls.allred.time", "2"),
    ],
)
def test_a_netconvert_junction_behaves_as_in_sumo(options):
    write_crossroads(*options)
    config = write_config()
    here, inside, (vehicles, travel_time) = (
        scored(config),
        scored(config, engine="sumo"),
        sumo_alone(),
    )
    assert here["vehicles"] == inside["vehicles"] == vehicles == 300
    assert inside["travel_time"] == approx(travel_time, rel=1e-3)
    assert here["travel_time"] == approx(travel_time, rel=0.25)


def test_a_random_town_keeps_every_trip():
    signals = "--random-lanenumber", "-L", "2", "--tls.guess", "--tls.guess.threshold", "85"
    sumo_tool("netgenerate", "--rand", "--rand.iterations", "40", *signals, "-o", "net.xml")
    edges = [e.get("id") for e in ElementTree.parse("net.xml").iter("edge") if e.get("from")]
    pairs = np.random.default_rng(0).choice(edges, (200, 2))
    trips = [f'<trip id="{n}" depart="{n}" from="{a}" to="{b}"/>' for n, (a, b) in enumerate(pairs)]
    here, (vehicles, travel_time) = scored(write_config("".join(trips))), sumo_alone()
    assert here["vehicles"] == vehicles == 200
    assert here["travel_time"] == approx(travel_time, rel=0.25)


@pytest.mark.parametrize(
    "routes",
    [
        f'<flow id="f" {TRIP} begin="10" end="400" vehsPerHour="500"/>',
        f'<flow id="f" {TRIP} begin="0" end="900" number="45"/>',
        f'<flow id="f" {TRIP} period="7" number="9"/>',
        f'<interval begin="50" end="150"><flow id="f" {TRIP} period="10"/></interval>',
        f'<trip id="a" {TRIP} depart="0:01:00"/><trip id="late" {TRIP} depart="700"/>',
        '<vehicle id="v" depart="3"><route edges="n_in e_out"/></vehicle>',
        '<routeDistribution id="d"><route id="a" edges="n_in e_out" probability="1"/>'
        '<route id="b" edges="w_in e_out" probability="3"/></routeDistribution>'
        '<flow id="f" route="d" end="500" period="20"/>',
    ],
)
def test_every_form_of_demand_gives_sumos_count(routes):
    write_crossroads()
    assert scored(write_config(routes))["vehicles"] == sumo_alone()[0] > 0


def test_vehicles_outside_the_window_are_left_out():
    write_crossroads()
    flow = f'<flow id="f" {TRIP} begin="0" end="900" period="10"/>'
    assert make_sim(write_config(flow, begin=100), {}).vehicles == approx(50)


def test_a_flow_with_a_number_and_no_end_goes_on_until_all_have_left():
    write_crossroads()
    flow = f'<flow id="f" {TRIP} period="1000" number="10"/>'
    sim = make_sim(write_config(flow, end=-1), {})
    assert (sim.vehicles, sim.episode_seconds) == (approx(10), 9_900)


def test_a_vehicle_due_at_the_very_end_counts_in_neither_engine():
    write_crossroads()
    config = write_config("".join(f'<trip id="{t}" {TRIP} depart="{t}"/>' for t in (0, 599, 600)))
    assert scored(config)["vehicles"] == scored(config, engine="sumo")["vehicles"] == 2


def test_slow_drivers_are_slow_in_both_engines():
    write_crossroads()
    config = write_config(
        '<vType id="DEFAULT_VEHTYPE" speedFactor="norm(0.5,0.01)"/>' + CROSS_FLOWS
    )
    assert scored(config)["travel_time"] == approx(sumo_alone()[1], rel=0.15)


def test_a_configurations_output_options_change_no_score():
    write_crossroads()
    options = {"output.format": "csv", "output-suffix": ".a", "device.tripinfo.probability": 0.5}
    inside = scored(write_config(scale="1.000", **options), engine="sumo")
    assert inside["vehicles"] == 300
    assert inside["delay"] == approx(scored(write_config(), engine="sumo")["delay"], rel=0.03)


def test_a_gzipped_network_gives_the_same_result():
    write_crossroads()
    plain = scored(write_config())
    Path("net.xml.gz").write_bytes(gzip.compress(Path("net.xml").read_bytes()))
    assert scored(write_config(**{"net-file": "net.xml.gz"})) == plain


@pytest.mark.parametrize(("controller", "settings"), [("webster", {}), ("ga", {"generations": 1})])
def test_an_exported_plan_runs_in_sumo_and_loads_back(controller, settings):
    write_crossroads()
    config = write_config()
    inside = scored(config, controller, settings=settings, engine="sumo", export="plan.xml")
    assert sumo_alone("-a", "plan.xml")[1] == approx(inside["travel_time"], rel=0.03)
    here = scored(config, controller, settings=settings)
    again = scored(write_config(**{"additional-files": "plan.xml"}))
    assert again["travel_time"] == approx(here["travel_time"], rel=0.03)
    with pytest.raises(FileExistsError):
        scored(config, controller, export="plan.xml")


def test_a_policy_trained_here_beats_the_programme_in_sumo():
    write_crossroads()
    config = write_config()
    run = fastcritic.train(config, episodes=500)
    rivals = {"run": run}, {"controller": "plan"}, {"controller": "sumo-actuated"}
    reports = [fastcritic.evaluate(config, engine="sumo", **rival) for rival in rivals]
    scores = {report.learner: report.runs[0] for report in reports}
    assert scores["hladp"]["delay"] < 0.75 * scores["plan"]["delay"]
    assert scores["sumo-actuated"]["delay"] < scores["plan"]["delay"]
    assert {score["vehicles"] for score in scores.values()} == {300}


@pytest.mark.parametrize(
    ("routes", "more", "message"),
    [
        ('<trip id="t" depart="0" from="n_in" to="gone"/>', {}, "routes.xml: .*edge 'gone'"),
        ('<trip id="t" depart="0" from="n_out" to="s_out"/>', {}, "routes.xml: .*'t' has no valid"),
        ('<vehicle id="v" depart="0" route="r"/>', {}, "routes.xml: .*route 'r'"),
        (CROSS_FLOWS, {"additional": '<rerouter id="r" edges="gone"/>'}, "more.xml: .*'gone'"),
        (CROSS_FLOWS, {"additional": '<include href="more.xml"/>'}, "more.xml: it includes itself"),
        (CROSS_FLOWS, {"end": 1e9}, "town.sumocfg: it lasts over"),
        (CROSS_FLOWS, {"colour": "red"}, "town.sumocfg: .*colour"),
        (CROSS_FLOWS, {"tls.all-off": "true"}, "town.sumocfg: .*no signal to control"),
    ],
)
def test_what_sumo_refuses_is_refused_with_its_reason_and_file(routes, more, message):
    write_crossroads()
    with pytest.raises(ValueError, match=message):
        make_sim(write_config(routes, **more), {})


@pytest.mark.parametrize("name", ["net.xml", "routes.xml", "town.sumocfg"])
def test_a_truncated_file_is_named(name):
    write_crossroads()
    config, content = write_config(), Path(name).read_bytes()
    Path(name).write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(ValueError, match=name):
        make_sim(config, {})


def test_a_network_with_any_line_missing_loads_or_is_named():
    write_crossroads()
    config, lines = write_config(), Path("net.xml").read_text().splitlines()
    faults = []
    for n in [n for n, line in enumerate(lines) if re.match(r"\s*<\w.*/>", line)][::4]:
        Path("net.xml").write_text("\n".join(lines[:n] + lines[n + 1 :]))
        try:
            make_sim(config, {}).build()
        except ValueError as error:
            faults.append(str(error))
    assert len(faults) > 3
    assert all(re.match(r"(net|routes).xml|town.sumocfg", fault) for fault in faults)


def test_sumo_needs_its_own_files():
    with pytest.raises(ValueError, match=r"read from a \.sumocfg"):
        scored("intersection", engine="sumo")
    with pytest.raises(ValueError, match="needs --engine sumo"):
        scored("intersection", "sumo-actuated")
