"""Finding rows in a journal, as if each table's were in seed order."""

from collections import defaultdict
from typing import Any, BinaryIO

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.format import LOGS, UNFINISHED
from fastcritic.storage.parts import StoredTable, as_bytes, read_parts

# Rows that lie together both in the journal and in the run. Their part's columns begin at `start`
# and have `height` rows, of which `skip` come before these.
_EXTENT = np.dtype([(name, np.int64) for name in ("slot", "rows", "start", "height", "skip")])


class JournalIndex:
    """A journal's attributes and tables, as they stood when it was opened."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.attributes: dict[str, Any] = {}
        self.tables: defaultdict[str, list[StoredTable]] = defaultdict(list)
        self.length = 0
        """Where the sealed parts end."""
        for part in read_parts(file):
            self.attributes |= part.attributes
            self.length = part.end
            for table in part.tables:
                self.tables[table.name].append(table)

    def row_type(self, name: str) -> np.dtype:
        """Return the row type of a table that is a learner's array."""
        return self.tables[name][0].fields[""]


class TableIndex:
    """One table's rows, seed after seed."""

    def __init__(self, journal: JournalIndex, name: str, seeds: int, width: int | None) -> None:
        """With a `width`, blanks fill each seed's rows up to that many, or the longest's."""
        stored = journal.tables[name]
        self._file, self._fields = journal.file, stored[0].fields if stored else {}
        extents = np.concatenate([np.zeros(0, _EXTENT), *map(_extents, stored)])
        extents = extents[extents["slot"].argsort(kind="stable")]
        if name not in LOGS:
            extents = extents[np.diff(extents["slot"], append=-1) != 0]
        counts = np.zeros(seeds + 1, np.int64)
        np.add.at(counts, extents["slot"] + 1, extents["rows"])
        packed = counts.cumsum()
        self.width = None if width is None else max(width, int(counts.max()))
        self.starts: Array = packed if self.width is None else np.arange(seeds + 1) * self.width
        """The first row of each seed, and then the number of rows."""
        padding = (self.starts - packed)[extents["slot"]]
        firsts = extents["rows"].cumsum() - extents["rows"] + padding
        self._firsts, self._extents = _joined(firsts, extents)

    def read(self, field: str, row: np.dtype, first: int, count: int) -> Array:
        """Return rows of one column. What a seed did not reach is NaN, 0 or "unfinished"."""
        column, stop, filled = np.empty(count, row), first + count, 0
        blank = {"f": np.nan, "S": UNFINISHED}.get(row.base.kind, 0)
        low, high = np.searchsorted(self._firsts, [first + 1, stop])
        for n in range(max(low - 1, 0), high):
            at, extent = int(self._firsts[n]), self._extents[n]
            begin, end = max(at, first), min(at + int(extent["rows"]), stop)
            if begin < end:
                column[filled : begin - first], filled = blank, end - first
                start = extent["start"] + extent["height"] * self._bytes_before(field)
                self._file.seek(start + (extent["skip"] + begin - at) * row.itemsize)
                self._file.readinto(as_bytes(column[begin - first : filled]))  # type: ignore[attr-defined]
        column[filled:] = blank
        return column

    def _bytes_before(self, field: str) -> int:
        sizes = [row.itemsize for row in self._fields.values()]
        return sum(sizes[: list(self._fields).index(field)])


def _extents(table: StoredTable) -> Array:
    extents = np.empty(len(table.segments), _EXTENT)
    extents["slot"], extents["rows"] = _, rows = table.segments.T
    extents["start"], extents["height"] = table.start, rows.sum()
    extents["skip"] = rows.cumsum() - rows
    return extents


def _joined(firsts: Array, extents: Array) -> tuple[Array, Array]:
    """Join neighbouring extents, so that thousands of short seeds take one read."""
    if not len(extents):
        return firsts, extents
    rows = extents["rows"][:-1]
    follows = (np.diff(firsts) == rows) & (np.diff(extents["skip"]) == rows)
    heads = np.flatnonzero(np.append(True, ~follows | (np.diff(extents["start"]) != 0)))
    joined = extents[heads]
    joined["rows"] = np.add.reduceat(extents["rows"], heads)
    return firsts[heads], joined
