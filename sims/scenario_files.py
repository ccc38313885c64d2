"""Reading a scenario's TOML file, and the CSV of counts that it may name."""

import csv
import re
import tomllib
from itertools import pairwise
from pathlib import Path
from typing import Any

_LARGEST_FILE = 32 * 2**20
_HEADER = re.compile(r'^[ "]*time[ "]*([,;\t|])', re.IGNORECASE | re.MULTILINE)
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d))?")


def read_scenario(path: Path) -> dict[str, Any]:
    """Return what `Scenario` takes, with any counts turned into periods and rates."""
    try:
        values: dict[str, Any] = {"name": path.stem} | tomllib.loads(_read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path}: {error}") from None
    except RecursionError:
        raise ValueError(f"{path}: it is nested too deeply") from None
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
    text = "\n".join(_read_text(path).splitlines())
    header = _HEADER.search(text)
    if header is None:
        raise ValueError(f"{path}: no header row starts with 'time' and goes on with roads")
    try:
        table = list(csv.reader(text[header.start() :].split("\n"), delimiter=header[1]))
    except csv.Error as error:
        raise ValueError(f"{path}: {error}") from None
    titles = _cells(table[0])[1:]
    names = [_road_for(title, roads, path) for title in titles]
    if len(set(names)) < len(names):
        raise ValueError(f"{path}: two columns count {max(names, key=names.count)!r}")

    starts, counts = [], []
    for line, row in enumerate(table[1:], 2 + text.count("\n", 0, header.start())):
        if cells := _cells(row):
            where = f"{path}: line {line}"
            if len(cells) != len(names) + 1:
                raise ValueError(f"{where}: it has {len(cells) - 1} counts for {len(names)} roads")
            starts.append(_seconds(cells[0], where))
            counts.append([_count(cell, where) for cell in cells[1:]])
            if len(starts) > 1 and starts[-1] <= starts[-2]:
                raise ValueError(f"{where}: time {cells[0]!r} is not after the row before")
    if len(starts) < 2:
        raise ValueError(f"{path}: it takes two rows of counts to tell how long a period is")
    periods = [later - earlier for earlier, later in pairwise(starts)]
    periods.append(periods[-1])
    return periods, {
        name: [3600 * row[column] / period for row, period in zip(counts, periods, strict=True)]
        for column, name in enumerate(names)
    }


def _read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{path}: it is larger than {_LARGEST_FILE // 2**20} MB")
    encodings = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
    text = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise ValueError(f"{path}: it is not a text file")
    return str(text)


def _cells(row: list[str]) -> list[str]:
    """Trim each cell, and drop the empty ones with which spreadsheets pad a row."""
    cells = [cell.strip().strip('"') for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _road_for(title: str, roads: list[str], path: Path) -> str:
    alike = [title] if title in roads else [r for r in roads if r.casefold() == title.casefold()]
    if len(alike) != 1:
        raise ValueError(f"{path}: column {title!r} should name exactly one road")
    return alike[0]


def _seconds(cell: str, where: str) -> int:
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds = map(int, clock.groups(0))
        return 3600 * hours + 60 * minutes + seconds
    if not re.fullmatch(r"\d+(\.0)?", cell):
        raise ValueError(f"{where}: time {cell!r} should be whole seconds or HH:MM")
    return int(float(cell))


def _count(cell: str, where: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell):
        raise ValueError(f"{where}: {cell!r} could be thousands or a fraction; leave the mark out")
    if not re.fullmatch(r"\d+([.,]\d+)?", cell):
        raise ValueError(f"{where}: count {cell!r} should be a number, 0 or more")
    return float(cell.replace(",", "."))
