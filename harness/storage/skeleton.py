"""An HDF5 file that exists only as its layout, and a way to fetch each dataset's rows.

HDF5 can crash the process when a write fails. Here it only lays a file out, in memory. The result
can be read in place, or saved with ordinary I/O, where a full disk is an ordinary error.
"""

import io
import math
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import h5py
import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.parts import as_bytes
from fastcritic.support.files import sync

_BLOCK_BYTES = 2**20
_SYNC_BYTES = 32 * 2**20

Fetch = Callable[[int, int], Array]
"""Takes the first row and a number of rows, and returns them."""


class _Region(NamedTuple):
    start: int
    row_bytes: int
    rows: int
    fetch: Fetch


class Skeleton(io.RawIOBase):
    """Open it with `h5py.File(skeleton, "w")` to lay it out, and with "r" to read it."""

    def __init__(self) -> None:
        self._pieces: list[tuple[int, bytes]] = []
        self._regions: list[_Region] = []
        self.size = self._position = 0

    def reserve(
        self, group: h5py.Group, name: str, shape: tuple[int, ...], row: np.dtype, fetch: Fetch
    ) -> h5py.Dataset:
        """Create a dataset whose bytes lie together, and will come from `fetch`."""
        properties, rows = h5py.h5p.create(h5py.h5p.DATASET_CREATE), math.prod(shape)
        if rows * row.itemsize:
            properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        shape += row.shape
        dataset = group.create_dataset(name, shape, row.base, dcpl=properties, fill_time="never")
        if rows * row.itemsize:
            self._regions.append(_Region(dataset.id.get_offset(), row.itemsize, rows, fetch))
        return dataset

    def save(self, output: BinaryIO) -> Iterator[None]:
        """Write the whole file, yielding between blocks."""
        output.truncate(self.size)
        for offset, piece in self._pieces:
            output.seek(offset)
            output.write(piece)
        unsynced = 0
        for start, row_bytes, rows, fetch in self._regions:
            output.seek(start)
            block = max(_BLOCK_BYTES // row_bytes, 1)
            for first in range(0, rows, block):
                unsynced += output.write(as_bytes(fetch(first, min(block, rows - first))).data)
                if unsynced > _SYNC_BYTES:  # One long sync at the end could not be interrupted.
                    sync_and_forget(output)
                    unsynced = 0
                yield

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        return self.size

    def write(self, content: Any) -> int:
        self._pieces.append((self._position, bytes(content)))
        self.size = max(self.size, self.seek(len(content), io.SEEK_CUR))
        return len(content)

    def readinto(self, buffer: Any) -> int:
        content = np.frombuffer(buffer, np.uint8)
        start, stop = self._position, self._position + len(content)
        content[:] = 0
        for offset, piece in (*self._pieces, *self._fetch(start, stop)):
            first, last = max(start, offset), min(stop, offset + len(piece))
            if first < last:
                source = np.frombuffer(piece, np.uint8)
                content[first - start : last - start] = source[first - offset : last - offset]
        self._position = stop
        return len(content)

    def _fetch(self, start: int, stop: int) -> Iterator[tuple[int, Any]]:
        """Yield the place and the bytes of the rows that touch this stretch of the file."""
        for offset, row_bytes, rows, fetch in self._regions:
            first = max((start - offset) // row_bytes, 0)
            end = min(-((offset - stop) // row_bytes), rows)
            if first < end:
                yield offset + first * row_bytes, as_bytes(fetch(first, end - first))


def sync_and_forget(file: BinaryIO) -> None:
    """Sync, and free the cached pages: writing to those again is quicker than to fresh ones."""
    sync(file)
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
