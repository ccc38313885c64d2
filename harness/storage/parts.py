"""The bytes of a journal: parts that follow one another, and never change once they are sealed.

A part is a frame, a JSON header, the tables, and the same frame again as its seal. A table is its
(slot, number of rows) segments and then one column for each field. The seal is written only when
the rest is on disk, so whatever a crash or a full disk leaves unsealed is simply not read.
"""

import json
import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.format import BEST, LOGS, STATE
from fastcritic.support.files import sync

_MAGIC = b"fcpart01"
_FRAME = struct.Struct("<8sQQ")
"""The magic, then the sizes of the header and of the tables."""
_SEGMENT = np.dtype(("<i8", 2))


class Entry(NamedTuple):
    """What one seed hands in at a checkpoint: by table, some pieces of rows.

    Rows of the `LOGS` follow the seed's earlier ones. Rows of other tables replace them.
    """

    slot: int
    tables: Mapping[str, list[Array]]

    @property
    def nbytes(self) -> int:
        return sum(rows.nbytes for pieces in self.tables.values() for rows in pieces)


class StoredTable(NamedTuple):
    """Where one part keeps a table."""

    name: str
    fields: dict[str, np.dtype]
    """Each column's row type, in order. A learner's array has the one field ""."""
    segments: Array
    start: int
    """The position of the first column."""


class Part(NamedTuple):
    attributes: dict[str, Any]
    """Later ones replace earlier ones."""
    tables: list[StoredTable]
    end: int


def write_part(file: BinaryIO, entries: Iterable[Entry], attributes: Mapping[str, Any]) -> None:
    """Append one part, and return once it is sealed and on disk."""
    tables: defaultdict[str, dict[int, list[Array]]] = defaultdict(dict)
    for entry in entries:
        for name, pieces in entry.tables.items():
            earlier = tables[name].get(entry.slot, []) if name in LOGS else []
            tables[name][entry.slot] = earlier + pieces

    described, contents = [], []
    for name, by_slot in tables.items():
        slots = sorted(by_slot)
        segments = np.array([(slot, sum(map(len, by_slot[slot]))) for slot in slots], "<i8")
        pieces = [rows for slot in slots for rows in by_slot[slot]]
        types = _field_types(name, pieces[0])
        fields = {field: (dtype_to_descr(row.base), row.shape) for field, row in types.items()}
        described.append({"name": name, "fields": fields, "segments": len(slots)})
        contents.append((segments, pieces, types))
    header = json.dumps({"attributes": dict(attributes), "tables": described}).encode()
    size = sum(segments.nbytes + _size(types, segments) for segments, _, types in contents)

    frame = _FRAME.pack(_MAGIC, len(header), size)
    file.write(frame + header)
    for segments, pieces, types in contents:
        file.write(segments.data)
        for field in types:
            file.write(_column(pieces, field).data)
    sync(file)
    file.write(frame)
    sync(file)


def read_parts(file: BinaryIO) -> Iterator[Part]:
    """Yield where each sealed part keeps its tables. Their rows are not read."""
    start, length = 0, file.seek(0, os.SEEK_END)
    while start + _FRAME.size <= length:
        frame = _read(file, start, _FRAME.size).ljust(_FRAME.size)  # A writer may have cut it off.
        magic, header_size, size = _FRAME.unpack(frame)
        position = start + _FRAME.size + header_size
        end = position + size + _FRAME.size
        if magic != _MAGIC or end > length or _read(file, end - _FRAME.size, _FRAME.size) != frame:
            return
        header, tables = json.loads(_read(file, start + _FRAME.size, header_size)), []
        for table in header["tables"]:
            types = {field: _row_type(*described) for field, described in table["fields"].items()}
            if any(row.hasobject for row in types.values()):
                raise ValueError("a column holds Python objects")
            listed = _read(file, position, table["segments"] * _SEGMENT.itemsize)
            segments = np.frombuffer(listed, _SEGMENT)
            tables.append(StoredTable(table["name"], types, segments, position + len(listed)))
            position += len(listed) + _size(types, segments)
        yield Part(header["attributes"], tables, end)
        start = end


def as_bytes(rows: Array) -> Array:
    """Return an array's bytes, even if it is empty or its type has no buffer."""
    return rows.ravel().view(np.uint8)


def _row_type(described: Any, shape: list[int]) -> np.dtype:
    return np.dtype((descr_to_dtype(described), tuple(shape)))


def _field_types(name: str, rows: Array) -> dict[str, np.dtype]:
    """A learner's array stays whole, even if it is one of records."""
    if rows.dtype.names is None or name.startswith((STATE, BEST)):
        return {"": np.dtype((rows.dtype, rows.shape[1:]))}
    return {field: rows.dtype[field] for field in rows.dtype.names}


def _size(types: Mapping[str, np.dtype], segments: Array) -> int:
    return int(segments[:, 1].sum()) * sum(row.itemsize for row in types.values())


def _column(pieces: list[Array], field: str) -> Array:
    if not field:
        return np.concatenate([as_bytes(rows) for rows in pieces])
    row, offset = pieces[0].dtype.fields[field][:2]  # type: ignore[index]
    # NumPy copies short rows several times faster as opaque items than value by value.
    layout: Any = {"names": [field], "formats": [f"V{row.itemsize}"], "offsets": [offset]}
    opaque = np.dtype(layout | {"itemsize": pieces[0].itemsize})
    return np.concatenate([rows.view(opaque)[field] for rows in pieces])


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)
