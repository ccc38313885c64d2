import csv
import json
import re
from pathlib import Path

import pytest
from city_files import sumo_alone, write_config, write_crossroads
from pytest import approx

import fastcritic
from fastcritic import Traffic
from fastcritic.cli import main
from fastcritic.improving import judges, methods

NAME = "=<b>main"
TEE = f"""
period = 300
roads."{NAME}" = {{ to = "x", turns = {{ out = 1 }}, demand = 600 }}
roads.side = {{ to = "x", turns = {{ out = 1 }}, demand = 100 }}
roads.out = {{ from = "x" }}
junctions.x = {{ phases = [["{NAME}"], ["side"]], plan = [10, 40] }}
"""


@pytest.fixture(autouse=True)
def _with_little_training(monkeypatch):
    monkeypatch.setattr(Traffic, "training_decisions", 20_000)
    monkeypatch.setattr(methods, "_LEARNERS", {("hladp", 5): {}})
    monkeypatch.setattr(methods, "_CONTROLLERS", {"actuated": "responsive", "webster": "fixed"})


def rows(name):
    with Path("better", name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_what_it_chooses_in_sumo_beats_the_plan_on_other_seeds(capsys):
    write_crossroads()
    write_config()
    main(["improve", "town.sumocfg", "--out", "better", "--minutes", "0.01", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["improved"], found["verified"]) == (True, True)

    def delay(**options):
        report = fastcritic.evaluate("town.sumocfg", engine="sumo", **options)
        return report.runs[0]["delay"]

    assert delay(run="better/run.h5", seed=7) < 0.8 * delay(controller="plan", seed=7)
    again = [delay(run="better/run.h5", seed=seed) for seed in found["fresh_seeds"]]
    assert sum(again) / len(again) == approx(found["delay"])
    assert sumo_alone("-a", "better/fixed-plan.add.xml")[1] < sumo_alone()[1]

    page = Path("better/report.html").read_text("utf-8")
    assert "beats the plan" in page[: page.index("<h2>")]
    assert [source[:15] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == [
        "data:image/png;"
    ] * 2
    assert len(rows("movements.csv")) == 4
    assert float(rows("junctions.csv")[0]["delay_before"]) == approx(found["plan_delay"], rel=0.3)


def test_a_network_that_sumo_cannot_run_is_unverified_and_its_names_stay_text():
    Path("tee.toml").write_text(TEE)
    found = fastcritic.improve("tee.toml", "better", minutes=0.01)
    assert found.is_improved
    assert "unverified" in found.verdict
    assert "<b>" not in Path("better/report.html").read_text("utf-8")
    assert {row["from"] for row in rows("movements.csv")} == {f"'{NAME}", "side"}
    assert not Path("better/work").exists()
    with pytest.raises(FileExistsError, match="--force"):
        fastcritic.improve("tee.toml", "better", minutes=0.01)


def test_where_nothing_can_gain_the_run_holds_the_plan():
    Path("tee.toml").write_text(TEE)
    found = fastcritic.improve("tee.toml", "better", settings={"sim.demand_scale": 0})
    assert found.verdict.startswith("Keep the plan")
    assert json.loads(found.to_json())["saving"] == 0
    with fastcritic.load("better/run.h5") as run:
        assert run.plan.learner.name == "plan"


def test_a_stopped_job_goes_on_without_repeating_an_episode(monkeypatch):
    Path("tee.toml").write_text(TEE)
    observe, keys = judges.in_own_model, []

    def counting(request):
        keys.append(request.key)
        if len(keys) == 8:
            raise KeyboardInterrupt
        return observe(request)

    monkeypatch.setattr(judges, "in_own_model", counting)
    with pytest.raises(KeyboardInterrupt, match="same command"):
        fastcritic.improve("tee.toml", "better")
    with pytest.raises(FileExistsError, match="another unfinished job"):
        fastcritic.improve("tee.toml", "better", seed=1)
    resumed = fastcritic.improve("tee.toml", "better", force=True)
    assert len(set(keys)) == len(keys) - 1
    assert resumed.methods() == fastcritic.improve("tee.toml", "unbroken").methods()


def test_a_network_without_a_plan_is_refused_before_anything_is_written():
    Path("tee.toml").write_text(TEE.replace(", plan = [10, 40]", ""))
    with pytest.raises(ValueError, match="has no plan"):
        fastcritic.improve("tee.toml", "better")
    assert not Path("better").exists()


def test_a_copy_of_the_scenario_under_another_name_keeps_the_runs_settings():
    Path("tee.toml").write_text(TEE)
    Path("copy.toml").write_text(TEE)
    run = fastcritic.train("tee.toml", episodes=1, settings={"sim.min_green": 30})
    same, copy = (fastcritic.evaluate(name, run).runs for name in ("tee.toml", "copy.toml"))
    assert copy == same
