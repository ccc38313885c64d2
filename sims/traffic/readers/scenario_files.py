"""Reading a scenario: its TOML file and any CSV of counts, or else through an importer."""

import csv
import re
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

from fastcritic.sims.files import blaming, check_count, read_lines, read_toml

SCENARIO_SUFFIXES = ".toml", ".json", ".sumocfg", ".xml", ".gz"

_MOST_LINES, _MOST_COLUMNS, _MOST_CELLS = 1_100_000, 5000, 5_000_000
# A line with a cell "time" and a separator beside it.
_HEADER = re.compile(r'^(?:[ "]*time[ "]*([,;\t|])|.*([,;\t|]) *"?time[ "]*(?:\2|$))', re.I | re.M)
_NUMBER = re.compile(r"\d+([.,]\d+)?(e[+-]?\d+)?", re.IGNORECASE)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?")


def read_scenario(path: Path) -> dict[str, Any]:
    """Return what `Scenario` takes, from our TOML or from CityFlow's or SUMO's files."""
    if path.suffix.lower() == ".sumocfg":
        from fastcritic.sims.traffic.readers.sumo import read_sumo

        return read_sumo(path)
    if path.suffix.lower() == ".json" or path.is_dir():
        from fastcritic.sims.traffic.readers.cityflow import read_cityflow

        return read_cityflow(path)
    if path.suffix.lower() in (".xml", ".gz"):
        raise ValueError(f"{path}: give the .sumocfg that names SUMO's network and routes")
    return _read_toml(path)


def _read_toml(path: Path) -> dict[str, Any]:
    """Any counts become periods and rates."""
    values: dict[str, Any] = {"name": path.stem} | read_toml(path)
    roads = values.get("roads")
    if "counts" in values and isinstance(roads, dict):
        if "period" in values or "profile" in values:
            raise ValueError(f"{path}: counts set the periods, so leave out period and profile")
        values["period"], rates = read_counts(path.parent / str(values.pop("counts")), list(roads))
        for name, demand in rates.items():
            if not isinstance(roads[name], dict) or "demand" in roads[name]:
                raise ValueError(f"{path}: roads.{name}: it has counts, so leave out its demand")
            roads[name]["demand"] = demand
    return values


def read_counts(path: Path, roads: list[str]) -> tuple[list[int], dict[str, list[float]]]:
    """Return each period's seconds, and each counted road's vehicles an hour in them."""
    lines, columns = _read_columns(path)
    places = [f"{path}: line {line}" for line in lines]
    if len(lines) < 2:
        raise ValueError(f"{path}: it takes two rows of counts to tell how long a period is")
    titles = [title.casefold() for title, _ in columns]
    if "time" not in titles:
        raise ValueError(f"{path}: its header row has a stray quote")
    _, times = columns.pop(titles.index("time"))
    starts = list(map(_seconds, times, places))
    periods = _periods(starts, places)

    rates: dict[str, list[float]] = {}
    for title, cells in columns:
        alike = (
            [title] if title in roads else [r for r in roads if r.casefold() == title.casefold()]
        )
        if not alike and not any(map(_NUMBER.fullmatch, cells)):
            continue  # Remarks, dates and empty columns.
        if len(alike) != 1:
            raise ValueError(f"{path}: column {title!r} should name exactly one road")
        if alike[0] in rates:
            raise ValueError(f"{path}: two columns count {alike[0]!r}")
        counts = map(_count, cells, places)
        rates[alike[0]] = [3600 * n / period for n, period in zip(counts, periods, strict=True)]
    return periods, rates


def _periods(starts: list[int], places: list[str]) -> list[int]:
    """Refuse times that are likely to mean something else than they would be taken for."""
    periods = [later - earlier for earlier, later in pairwise(starts)]
    for n, (period, place) in enumerate(zip(periods, places[1:], strict=True)):
        if period <= 0:
            raise ValueError(f"{place}: its time is not after the last; past midnight, write 24:15")
        if period < 60:
            raise ValueError(
                f"{place}: it comes only {period} s after the last; write times as HH:MM"
            )
        neighbours = periods[max(n - 1, 0) : n] + periods[n + 1 : n + 2]
        if period > 4 * max(neighbours, default=period):
            raise ValueError(f"{place}: there is a gap before it; fill that, or split the survey")
    return [*periods, periods[-1]]


def _read_columns(path: Path) -> tuple[list[int], list[tuple[str, list[str]]]]:
    """Return the line of each row that is not empty, and each column's title and cells."""
    text = "\n".join(read_lines(path, _MOST_LINES))
    header = _HEADER.search(text)
    if header is None:
        raise ValueError(f"{path}: no header row has a column 'time' beside the roads")
    delimiter, skipped = header[1] or header[2], text.count("\n", 0, header.start())
    reader = csv.reader(text.split("\n")[skipped:], delimiter=delimiter, skipinitialspace=True)
    with blaming(path, csv.Error):
        check_count(text.count(delimiter), _MOST_CELLS, "cells")
        stripped = enumerate(([cell.strip() for cell in row] for row in reader), skipped + 1)
        rows = {line: row for line, row in stripped if any(row)}
        lines, widest = list(rows), max(map(len, rows.values()))
        check_count(widest, _MOST_COLUMNS, "columns")
        check_count(widest * len(rows), _MOST_CELLS, "cells")
    columns = zip_longest(*rows.values(), fillvalue="")
    return lines[1:], [(title, cells) for title, *cells in columns]


def _seconds(cell: str, where: str) -> int:
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds = map(int, clock.groups(0))
        return 3600 * hours + 60 * minutes + seconds
    if not re.fullmatch(r"(0|[1-9]\d{0,8})(\.0)?", cell):
        raise ValueError(f"{where}: time {cell!r} should be whole seconds or HH:MM")
    return int(float(cell))


def _count(cell: str, where: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell):
        raise ValueError(f"{where}: {cell!r} could be thousands or a fraction; leave the mark out")
    if not _NUMBER.fullmatch(cell):
        raise ValueError(f"{where}: count {cell!r} should be a number, 0 or more")
    return float(cell.replace(",", "."))
