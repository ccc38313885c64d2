"""An HDF5 file with room for its data, made without letting HDF5 near the disk.

HDF5 can crash the process when a write fails. Here it only lays a file out, in memory; the caller
then fills the contiguous datasets with ordinary I/O, where a full disk is an ordinary error.
"""

import contextlib
import io
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import h5py
import numpy as np


class _SparseFile(io.RawIOBase):
    """A file in memory that holds only what was written, so gaps cost nothing."""

    def __init__(self) -> None:
        self.pieces: list[tuple[int, bytes]] = []
        self.size = self._position = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        return self.size

    def write(self, content: Any) -> int:
        self.pieces.append((self._position, bytes(content)))
        self.size = max(self.size, self.seek(len(content), io.SEEK_CUR))
        return len(content)

    def readinto(self, buffer: Any) -> int:
        start, stop = self._position, self._position + len(buffer)
        content = bytearray(len(buffer))
        for offset, piece in self.pieces:
            first, last = max(start, offset), min(stop, offset + len(piece))
            if first < last:
                content[first - start : last - start] = piece[first - offset : last - offset]
        memoryview(buffer).cast("B")[:] = content
        self._position = stop
        return len(buffer)


@contextlib.contextmanager
def skeleton(output: BinaryIO) -> Iterator[h5py.File]:
    """Yield an HDF5 file to lay out with `reserve`, and then write it to `output`."""
    sparse = _SparseFile()
    with h5py.File(sparse, "w") as file:
        yield file
    output.truncate(sparse.size)
    for offset, piece in sparse.pieces:
        output.seek(offset)
        output.write(piece)


def reserve(group: h5py.Group, name: str, shape: tuple[int, ...], row: np.dtype) -> h5py.Dataset:
    """Create a dataset whose bytes will lie together, from `dataset.id.get_offset()` on."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if math.prod(shape):
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    shape += row.shape
    return group.create_dataset(name, shape, row.base, dcpl=properties, fill_time="never")
