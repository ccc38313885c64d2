"""Writing a file whole or not at all. Every file that a command makes goes through here."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def atomic_file(path: str | PathLike[str], scratch: Path | None = None) -> Iterator[BinaryIO]:
    """Open a scratch file, and once it is written and safely on disk, rename it to `path`.

    An earlier file keeps its mode, and a symlink still leads to it. Naming the `scratch` file lets
    the next writer clear up after a crash.
    """
    target = followed(Path(path))
    scratch = scratch or target.with_name(f".fastcritic-{secrets.token_hex(6)}.scratch")
    try:
        with scratch.open("wb") as file:
            with contextlib.suppress(OSError):  # It may be new, or on a disk that has no modes.
                shutil.copymode(target, scratch)
            yield file
            sync(file)
        scratch.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(f"cannot write {path}: {error.strerror}") from None
    finally:
        scratch.unlink(missing_ok=True)
    if os.name == "posix":  # The rename is durable only once its folder is synced.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_file(path: str | PathLike[str], content: bytes | str) -> None:
    """Write bytes, or text as UTF-8, whole or not at all."""
    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def followed(path: Path) -> Path:
    """Return where a symlink leads, or else the path as it was given."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
