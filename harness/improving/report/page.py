"""The report as one page that needs no other file. The template escapes every name."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from fastcritic.improving.findings import Improvement
from fastcritic.improving.methods import Method
from fastcritic.improving.observations import mean_score
from fastcritic.improving.report.pictures import street_map, time_space_diagram
from fastcritic.improving.report.tables import junction_rows, movement_rows
from fastcritic.storage.writer import versions
from fastcritic.traffic.describing import placeholders

_FIGURES = {
    "delay": "Delay of a trip, s",
    "travel_time": "Travel time, s",
    "longest_wait": "Longest wait on one road, s",
    "vehicles": "Trips",
    "arrivals": "Trips that arrived",
    "buses": "Buses and trams",
    "bus_delay": "Their delay, s",
    "pedestrians": "Pedestrians",
    "pedestrian_delay": "Their delay on foot, s",
}
_MOST_LOSERS = 15


def as_page(found: Improvement, fixed_plan: Method | None) -> str:
    sim, after = found.chosen.sim, found.challenger or found.plan
    junctions, movements = junction_rows(found), movement_rows(found)
    losers = [row for row in movements if row["lost"]]
    losers.sort(key=lambda row: (row["delay_before"] - row["delay_after"]) * row["vehicles_after"])
    totals = {
        title: [mean_score(record.observations, name) for record in (found.plan, after)]
        for name, title in _FIGURES.items()
        if name in found.plan.observations[0].scores
    }
    records = [*found.tried, found.plan, *found.others, *filter(None, [found.challenger])]
    episodes = [seen for record in records for seen in record.observations]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"number": _number, "percent": _percent}
    template = (files("fastcritic.improving.report") / "page.html.jinja").read_text("utf-8")
    return environment.from_string(template).render(
        found=found,
        sim=sim,
        after=after,
        totals=totals,
        methods=found.methods(),
        junctions=junctions,
        movements=movements,
        losers=losers[:_MOST_LOSERS],
        loser_count=len(losers),
        street_map=street_map(found, junctions),
        diagram=time_space_diagram(found),
        episode_count=len(episodes),
        breaches=[breach for seen in episodes for breach in seen.breaches],
        warnings=[*placeholders(sim), *sim.signalling.shortfalls()],
        fixed_plan=fixed_plan,
        versions=versions(),
    )


def _number(value: float | None, digits: int = 1) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:z.0%}"
