"""Merging a journal's parts into one run file, one part in memory at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from .journal import LOGS, list_parts, read_manifest, read_part
from .kernels.jit import Array
from .plan import Plan
from .run_format import INNER_AXES, UNFINISHED, Table, tables
from .skeleton import reserve, skeleton

_BLOCK_ROWS = 2**18
_LABEL = np.dtype(np.int64)
# The name by which netCDF readers, and so xarray, know an axis without labels.
_UNLABELLED = "This is a netCDF dimension but not a netCDF variable."

Places = Mapping[str, int]
"""Where in the file each field of a table starts. A plain array has the one field ""."""


def merge_parts(folder: Path, output: BinaryIO, **attributes: Any) -> None:
    """Write the run in `folder` to `output`, a new file. Rows come out in seed order."""
    manifest, parts = read_manifest(folder), list_parts(folder)
    plan = Plan.from_json(manifest["plan"])
    known = tables(plan)
    counts, states = _survey(parts, plan.seeds)
    starts = {name: _starts(known.get(name), counts[name]) for name in (*known, *states)}

    axes: dict[int, range] = {}
    with skeleton(output) as file:
        file.attrs.update(manifest | attributes)
        places = {
            name: _lay_out(file.require_group(table.group), table, plan, starts[name][-1], axes)
            for name, table in known.items()
        }
        for name, row in states.items():
            file[name.replace("/", "/offsets/")] = starts[name]
            places[name] = {"": reserve(file, name, (starts[name][-1],), row).id.get_offset()}
    for place, labels in axes.items():
        for first in range(0, len(labels), _BLOCK_ROWS):
            block = labels[first : first + _BLOCK_ROWS]
            _write(output, {"": place}, first, np.arange(block.start, block.stop, block.step))

    ends = {name: first[:-1].copy() for name, first in starts.items()}
    for kind, name, slot, rows in _segments(parts):
        if name == "recorded":
            rows["start"] += starts["trajectories"][slot]
        # An earlier checkpoint of the right size is harmless, as the latest overwrites it.
        if kind == LOGS or len(rows) == counts[name][slot]:
            first = ends[name][slot] if kind == LOGS else starts[name][slot]
            _write(output, places[name], first, rows)
            ends[name][slot] = first + len(rows)
    for name, table in known.items():
        for end, following in zip(ends[name], starts[name][1:], strict=True):
            for first in range(end, following, _BLOCK_ROWS):
                blanks = _blanks(table.dtype, min(_BLOCK_ROWS, following - first))
                _write(output, places[name], first, blanks)


def _survey(parts: list[Path], seeds: int) -> tuple[Mapping[str, Array], dict[str, np.dtype]]:
    """Return each table's rows per seed, and the row type of each array of state."""
    counts: defaultdict[str, Array] = defaultdict(lambda: np.zeros(seeds, np.int64))
    states = {}
    for part in parts:
        for kind, name, segments, rows in read_part(part):
            slots, sizes = segments.T
            counts[name][slots] = sizes + (counts[name][slots] if kind == LOGS else 0)
            if name.startswith("state/"):
                states[name] = np.dtype((rows.dtype, rows.shape[1:]))
    return counts, states


def _segments(parts: list[Path]) -> Iterator[tuple[str, str, int, Array]]:
    for part in parts:
        for kind, name, segments, dataset in read_part(part):
            slots, sizes = segments.T
            for slot, rows in zip(slots, np.split(dataset[()], sizes.cumsum()[:-1]), strict=True):
                if len(rows):
                    yield kind, name, slot, rows


def _starts(table: Table | None, counts: Array) -> Array:
    """Return the first row of each seed, and then the number of rows."""
    if table and table.axes[0] == "seed":
        return np.arange(len(counts) + 1) * len(table.labels)
    return np.concatenate([[0], counts.cumsum()])


def _lay_out(
    group: h5py.Group, table: Table, plan: Plan, rows: int, axes: dict[int, range]
) -> Places:
    """Reserve a table's datasets, and note in `axes` where the labels of their axes belong."""
    labels = {"seed": plan.seed_numbers, "episode": table.labels}
    shape = tuple(len(labels[axis]) if axis in labels else rows for axis in table.axes)
    places = {}
    for field in table.dtype.names or ():
        dataset = reserve(group, field, shape, table.dtype[field])
        places[field] = dataset.id.get_offset()
        names = table.axes + (INNER_AXES[field] if table.dtype[field].shape else ())
        for dimension, name, size in zip(dataset.dims, names, dataset.shape, strict=True):
            if name not in group and name in labels:
                reserve(group, name, (size,), _LABEL).make_scale(name)
                axes[group[name].id.get_offset()] = labels[name]
            elif name not in group:
                group.create_dataset(name, (size,), _LABEL).make_scale(_UNLABELLED)
            dimension.attach_scale(group[name])
    return places


def _write(output: BinaryIO, places: Places, first: int, rows: Array) -> None:
    for field, place in places.items():
        column = np.ascontiguousarray(rows[field] if field else rows)
        output.seek(place + int(first) * (column.nbytes // len(column)))
        output.write(column.data)


def _blanks(dtype: np.dtype, count: int) -> Array:
    """Return rows for what a seed did not reach: NaN, 0 or "unfinished"."""
    rows = np.zeros(count, dtype)
    for field in dtype.names or ():
        rows[field] = {"f": np.nan, "S": UNFINISHED}.get(dtype[field].kind, 0)
    return rows
