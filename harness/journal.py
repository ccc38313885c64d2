"""A run in progress: a folder of immutable parts, beside the file that they will become.

Appending to a live HDF5 file can lose earlier rows in a crash or on a full disk. So each part is
built in memory, written with ordinary I/O, synced and renamed. It holds the new rows of the seeds
that advanced, with their checkpoints, so any prefix of the parts is a consistent run.
"""

import contextlib
import io
import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from filelock import FileLock, Timeout

from .checks import check_output
from .kernels.jit import Array

_COMMIT_SECONDS = 2.0
_COMMIT_BYTES = 16 * 2**20
_MANIFEST, _LOCK = "manifest.json", "lock"

LOGS, CHECKPOINTS = "logs", "checkpoints"
"""A seed's rows in a log follow its earlier ones. Its rows in a checkpoint replace them."""


def parts_folder(path: Path) -> Path:
    return path.with_name(path.name + ".parts")


def has_journal(path: Path) -> bool:
    return (parts_folder(path) / _MANIFEST).exists()


def read_manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / _MANIFEST).read_bytes())


def list_parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.part"))


def read_part(part: Path) -> Iterator[tuple[str, str, Array, h5py.Dataset]]:
    """Yield each table's kind and name, its (slot, number of rows) segments, and its rows."""
    with h5py.File(part) as file:
        for table in file.values():
            yield table.attrs["kind"], table.attrs["name"], table["segments"][()], table["rows"]


@contextlib.contextmanager
def atomic_file(path: Path, scratch: Path) -> Iterator[BinaryIO]:
    """Open `scratch`, and once it is written and safely on disk, rename it to `path`."""
    try:
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    if os.name == "posix":  # The rename is durable only once its folder is synced.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class Journal:
    """Collects rows from any thread, and commits them every few seconds or megabytes."""

    def __init__(self, path: Path, manifest: Mapping[str, Any], force: bool) -> None:
        """Claim `path`, or raise the reason why it cannot be written."""
        check_output(path, force)
        self.folder = parts_folder(path)
        self.scratch = self.folder / "scratch"
        self._claim = FileLock(self.folder / _LOCK, blocking=False)
        try:
            self.folder.mkdir(exist_ok=True)
            self._claim.acquire()
        except Timeout:
            raise FileExistsError(f"{path} is still being trained; choose another name") from None
        except OSError as error:
            raise type(error)(f"cannot write {self.folder}: {error.strerror}") from None
        if has_journal(path) and not force:
            self.release()
            raise FileExistsError(f"{path} is an unfinished run; overwrite it with --force")
        self._delete_parts()
        self._write(_MANIFEST, json.dumps(manifest).encode())
        self._lock = threading.Lock()
        self._parts = 0
        self._clear()

    def add(self, slot: int, logs: Mapping[str, Array], checkpoint: Mapping[str, Array]) -> None:
        """Take a seed's new rows, with the checkpoint that stands after them."""
        with self._lock:
            for name, rows in logs.items():
                self._tables[LOGS, name][slot].append(rows)
            for name, rows in checkpoint.items():
                self._tables[CHECKPOINTS, name][slot] = [rows]
            self._bytes += sum(rows.nbytes for rows in (*logs.values(), *checkpoint.values()))
            if self._bytes > _COMMIT_BYTES or time.monotonic() > self._due:
                self.commit()

    def commit(self) -> None:
        """Write what has been added as one part. No other thread may be adding."""
        if not self._tables:
            return
        image = io.BytesIO()
        with h5py.File(image, "w") as file:
            for number, ((kind, name), slots) in enumerate(self._tables.items()):
                table = file.create_group(str(number))
                table.attrs.update(kind=kind, name=name)
                table["segments"] = [(slot, sum(map(len, rows))) for slot, rows in slots.items()]
                table["rows"] = np.concatenate([piece for rows in slots.values() for piece in rows])
        self._write(f"{self._parts:09}.part", image.getbuffer())
        self._parts += 1
        self._clear()

    def release(self) -> None:
        """Give up the claim on the path, and leave the parts."""
        self._claim.release()

    def discard(self) -> None:
        """Delete the parts, and their folder unless someone has put something else in it."""
        self._delete_parts()
        self.release()
        with contextlib.suppress(OSError):
            (self.folder / _LOCK).unlink(missing_ok=True)
            self.folder.rmdir()

    def _delete_parts(self) -> None:
        """The manifest goes first, so that no reader sees only some of them."""
        for file in self.folder / _MANIFEST, self.scratch, *list_parts(self.folder):
            file.unlink(missing_ok=True)

    def _write(self, name: str, content: bytes | memoryview) -> None:
        with atomic_file(self.folder / name, self.scratch) as file:
            file.write(content)

    def _clear(self) -> None:
        self._tables: defaultdict[tuple[str, str], defaultdict[int, list[Array]]]
        self._tables = defaultdict(lambda: defaultdict(list))
        self._bytes, self._due = 0, time.monotonic() + _COMMIT_SECONDS
