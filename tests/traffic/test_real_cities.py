"""Against CityFlow's and SUMO's own results on public networks, if those are at hand."""

import csv
import json
import os
from pathlib import Path

import pytest
from pytest import approx

import fastcritic

DATA = Path(os.environ.get("FASTCRITIC_TRAFFIC_DATA", "missing")).resolve()


def references(simulator):
    """Pytest skips a test that gets no parameters."""
    path = DATA / f"{simulator}-reference.csv"
    rows = csv.DictReader(path.read_text().splitlines()) if path.exists() else []
    return [pytest.param(row, id=row["scenario"]) for row in rows]


def path_of(reference):
    folder = DATA / reference["scenario"]
    return next(folder.glob("*.sumocfg"), folder)


def under_plan(reference):
    return fastcritic.evaluate(path_of(reference), controller="plan").runs[0]


@pytest.mark.parametrize("reference", references("cityflow"))
def test_cityflow_sets(reference):
    here = under_plan(reference)
    flows = json.loads((DATA / reference["scenario"] / "flow.json").read_text())
    ends = [min(flow["endTime"] % 10**9, 3599.999) for flow in flows]
    counts = [
        (end - f["startTime"]) // f["interval"] + 1 for f, end in zip(flows, ends, strict=True)
    ]
    assert here["vehicles"] == sum(count for count in counts if count > 0)
    if reference["scenario"] != "LA_1x4":  # It gridlocks in CityFlow.
        assert here["travel_time"] == approx(float(reference["plan_travel_time"]), rel=0.2)


@pytest.mark.parametrize("reference", references("sumo"))
def test_sumo_sets(reference):
    here = under_plan(reference)
    (inside,) = fastcritic.evaluate(path_of(reference), controller="plan", engine="sumo").runs
    assert here["vehicles"] == inside["vehicles"] == int(reference["vehicles"])
    assert here["travel_time"] == approx(float(reference["plan_travel_time"]), rel=0.25)
    for name in "travel_time", "delay":
        assert inside[name] == approx(float(reference[f"plan_{name}"]), abs=0.051)
