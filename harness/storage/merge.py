"""Presenting a journal as the run file that it amounts to, without copying its rows."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fastcritic.core.plan import Plan
from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.additions import keep_additions
from fastcritic.storage.format import ATTRIBUTES, BEST, INNER_AXES, STATE, Table, rows_path, tables
from fastcritic.storage.journal_index import JournalIndex, TableIndex
from fastcritic.storage.skeleton import Fetch, Skeleton

_LABEL = np.dtype(np.int64)
# The name by which netCDF readers, and so xarray, know an axis without labels.
_UNLABELLED = "This is a netCDF dimension but not a netCDF variable."


def merged(
    journal: JournalIndex, plan: Plan, extended: Path | None = None, **attributes: Any
) -> Skeleton:
    """Return the run file, whose rows stay in the journal until they are read or saved.

    It also gets whatever the user has added to the file that was `extended`.
    """
    known = tables(plan)
    indexes = {
        name: TableIndex(journal, name, plan.seeds, table.width) for name, table in known.items()
    }
    skeleton = Skeleton()
    with h5py.File(skeleton, "w") as file:
        given = journal.attributes | attributes
        file.attrs.update({name: given[name] for name in ATTRIBUTES if name in given})
        for name, table in known.items():
            read, fields = indexes[name].read, table.dtype.names or ()
            columns: dict[str, Fetch] = {f: partial(read, f, table.dtype[f]) for f in fields}
            if name == "recorded":
                firsts = indexes["trajectories"].starts
                columns["start"] = partial(_starts_in_file, dict(columns), firsts, plan.seed)
            group, rows = file.require_group(table.group), int(indexes[name].starts[-1])
            _lay_out(skeleton, group, table.widened(indexes[name].width or 0), plan, rows, columns)
        has_best = TableIndex(journal, f"{BEST}rngs", plan.seeds, None).starts[-1]
        groups = (STATE, BEST) if has_best else STATE
        for name in sorted(name for name in journal.tables if name.startswith(groups)):
            index, row = TableIndex(journal, name, plan.seeds, None), journal.row_type(name)
            kind, _, array = name.partition("/")
            file[f"{kind}/offsets/{array}"] = index.starts
            place, fetch = rows_path(f"{kind}/", array), partial(index.read, "", row)
            skeleton.reserve(file, place, (int(index.starts[-1]),), row, fetch)
        if extended:
            with h5py.File(extended) as old:
                keep_additions(old, file)
    return skeleton


def _lay_out(
    skeleton: Skeleton,
    group: h5py.Group,
    table: Table,
    plan: Plan,
    rows: int,
    columns: Mapping[str, Fetch],
) -> None:
    """Reserve a table's datasets, with a dimension scale for each of their axes."""
    labels = {"seed": plan.seed_numbers} | dict.fromkeys(table.axes[1:], table.labels)
    shape = tuple(len(labels[axis]) if axis in labels else rows for axis in table.axes)
    for field, fetch in columns.items():
        dataset = skeleton.reserve(group, field, shape, table.dtype[field], fetch)
        names = table.axes + (INNER_AXES[field] if table.dtype[field].shape else ())
        for dimension, name, size in zip(dataset.dims, names, dataset.shape, strict=True):
            if name not in group and name in labels:
                numbers = partial(_labels, labels[name])
                skeleton.reserve(group, name, (size,), _LABEL, numbers).make_scale(name)
            elif name not in group and name == "input":
                inputs = np.array(plan.sim.spaces.names, h5py.string_dtype())
                group.create_dataset(name, data=inputs).make_scale(name)
            elif name not in group:
                group.create_dataset(name, (size,), _LABEL).make_scale(_UNLABELLED)
            dimension.attach_scale(group[name])


def _labels(labels: range, first: int, count: int) -> Array:
    block = labels[first : first + count]
    return np.arange(block.start, block.stop, block.step, dtype=_LABEL)


def _starts_in_file(
    columns: Mapping[str, Fetch], firsts: Array, first_seed: int, first: int, count: int
) -> Array:
    """The journal counts a trajectory's start from the first step of its own seed."""
    return columns["start"](first, count) + firsts[columns["seed"](first, count) - first_seed]
