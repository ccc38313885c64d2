from pathlib import Path

import pytest
from pytest import approx

import fastcritic
from fastcritic.registry import make_sim

SCENARIO = """
period = 900

[roads.main]
to = "T"
demand = [600, 300]
turns = { on = 0.75, off = 0.25 }
lane_use = [["on"], ["on", "off"]]

[roads.side]
to = "T"
demand = 200
turns = { on = 1 }

[roads]
on = { from = "T", lanes = 2 }
off = { from = "T" }

[junctions.T]
phases = [["main"], ["side > on"]]
plan = [30, 15]
"""
COUNTED = SCENARIO.replace("period = 900", 'counts = "counts.csv"').replace(
    "demand =", "# demand ="
)
COUNTS = "time,main,side\n07:00,150,50\n07:15,75,50\n"


def read(text, counts=COUNTS, encoding="utf-8"):
    Path("counts.csv").write_bytes(counts.encode(encoding))
    Path("tee.toml").write_bytes(text.encode(encoding))
    return make_sim("tee.toml", {})


def test_a_scenario_file_runs_with_its_demand():
    read(SCENARIO)
    report = fastcritic.evaluate("tee.toml", controller="plan", settings={"sim.arrivals": "steady"})
    assert (report.sim, report.runs[0]["vehicles"]) == ("tee", approx(325, rel=1e-5))


def test_drivers_with_a_choice_even_out_the_lanes():
    network = read(SCENARIO).layout.network
    assert network.groups["share"][:2] == approx([0.5, 0.5])
    assert network.movements["share"][:3] == approx([1, 0.5, 0.5])


@pytest.mark.parametrize(
    ("counts", "encoding"),
    [
        (COUNTS, "utf-8"),
        (COUNTS.replace("\n", "\r\n"), "utf-8-sig"),
        (COUNTS.replace("\n", "\r"), "utf-8"),
        (COUNTS.replace(",", "\t"), "utf-16"),
        (COUNTS.replace(",", ";").replace("150", "150,0").upper(), "utf-8"),
        ("Zählung, März\n,,\n" + COUNTS.replace("\n", ",,\n\n"), "cp1252"),
        ('"Time", "side", "main"\n0, 50, 150\n900, 50, 75', "utf-8"),
        ("main,remarks,side,time\n1.5E+02,rain,50,0\n75,,50,900", "utf-8"),
    ],
)
def test_counts_as_people_save_them_give_the_same_demand(counts, encoding):
    scenario = read(COUNTED, counts, encoding).scenario
    assert scenario.periods == [900, 900]
    assert (scenario.rates("main"), scenario.rates("side")) == ([600, 300], [200, 200])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('off = { from = "T" }', 'off = { from = "U" }', "roads.main: it turns onto 'off'"),
        ('off = { from = "T" }', "", "roads.main: .*no such road"),
        ('[roads.side]\nto = "T"', '[roads.side]\nto = "U"', "roads.side: it dangles"),
        ("demand = 200", "", "roads.side: it dangles, with no demand"),
        ("turns = { on = 1 }", "", "roads.side: it dangles"),
        ("[roads]", '[roads]\nlost = { from = "T" }', "roads.lost: it dangles"),
        ("on = 0.75", "on = 0.6", "roads.main: its shares add up to 0.85"),
        ("demand = 200", "demand = -200", "roads.side.demand.*-200"),
        ("demand = 200", "demand = nan", "roads.side.demand.*finite"),
        ("demand = 200", "demand = [1, 2, 3]", "roads.main: it has 2 rates .* 3 periods"),
        ('["main"]', '["main > on"]', "junctions.T: no phase serves 'main > off'"),
        ('["side > on"]', "[]", "junctions.T: no phase serves 'side > on'"),
        ('"side > on"', '"side > off"', "junctions.T: 'side > off' is not"),
        ('["on", "off"]]', '["on"]]', "roads.main: lane_use has no lane for 'off'"),
        ("plan = [30, 15]", "plan = [30]", "junctions.T: its plan"),
        ("plan = [30, 15]", "max_red = 5", "junctions.T: its phases need a max_red of 13 s"),
        ("lanes = 2", "lenght = 2", "roads.on: .*did you mean 'length'"),
        ("lanes = 2", "lanes = 1000", "roads.on.lanes=1000"),
        (
            'on = { from = "T", lanes = 2 }',
            'on = { from = "T", to = "T", turns = { on = 1 } }',
            "leaves",
        ),
        ("period = 900", "period = 900000", "period"),
        ("period = 900", "period = ", "line 2"),
        ("period = 900", "period = " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_file_and_element(old, new, cause):
    with pytest.raises(ValueError, match=f"^tee.toml: .*{cause}") as refusal:
        read(SCENARIO.replace(old, new))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("time", "when", "no header"),
        ("side", "slide", "column 'slide'"),
        ("side", "Main", "two columns count 'main'"),
        ("75", "-75", "line 3: count '-75'"),
        ("75", "", "line 3: count ''"),
        ("75", '"1,075"', "line 3: .*thousands"),
        (",75", "", "line 3: count ''"),
        ("07:15", "06:45", "line 3: .*not after"),
        ("07:15", "0715", "line 3: time '0715'"),
        ("07:00,150,50\n07:15", "0,150,50\n15", "line 3: it comes only 15 s after"),
        ("07:15,75,50", "07:15,75,50\n16:00,1,1\n16:15,1,1", "line 4: there is a gap"),
        ("07:15", "soon", "line 3: time 'soon'"),
        ("07:15,75,50", "", "two rows"),
    ],
)
def test_bad_counts_are_refused_with_their_file_and_line(old, new, cause):
    with pytest.raises(ValueError, match=f"^counts.csv: .*{cause}"):
        read(COUNTED, COUNTS.replace(old, new))


def test_a_run_does_not_need_its_scenario_file():
    sim = read("defaults = { length = 123, clearance = 1 }\n" + COUNTED)
    run = fastcritic.train("tee.toml", episodes=2)
    Path("tee.toml").unlink()
    loaded = fastcritic.load(run.path).plan.sim.scenario
    assert loaded.road("main") == sim.scenario.road("main")
    assert (loaded.road("side").length, loaded.junction("T").clearance) == (123, 1)
