"""A study's folder, where the user's own files may lie among the report's."""

import hashlib
import itertools
import logging
from collections.abc import Mapping
from pathlib import Path

from fastcritic.support.files import write_file

_WRITTEN = "runs/report.sha256"
"""The digest and the name of each file of the report, as it was written."""


def check_folder(folder: Path) -> None:
    """Refuse a folder that no study has used, if it has files by the report's names."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"cannot write {folder}: it is not a folder")
    if not any(folder.glob("runs/*-" + "[0-9a-f]" * 16 + "*")):
        for name in "report.md", "summary.csv", "seeds.csv", "task-1.png":
            if (path := folder / name).exists() and not _is_ours(path, _written(folder)):
                raise FileExistsError(f"{path} is not from a study; choose another folder")


def replace_report(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write these files in place of the last report's. Any other that is in the way is renamed."""
    old, new = _written(folder), {_line(name, content) for name, content in files.items()}
    _note_written(folder, old | new)  # So that both are known after a crash.
    for path in sorted(folder.iterdir()):
        if path.name not in files:
            if path.match("task-*.png") and _is_ours(path, old):
                path.unlink()
        elif not _is_ours(path, old | new):
            _move_aside(path)
    for name, content in files.items():
        write_file(folder / name, content)
    _note_written(folder, new)


def _line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _written(folder: Path) -> set[str]:
    path = folder / _WRITTEN
    return set(path.read_text("ascii", "ignore").splitlines()) if path.is_file() else set()


def _note_written(folder: Path, lines: set[str]) -> None:
    (folder / _WRITTEN).parent.mkdir(exist_ok=True)
    write_file(folder / _WRITTEN, "".join(f"{line}\n" for line in sorted(lines)))


def _is_ours(path: Path, written: set[str]) -> bool:
    is_plain = path.is_file() and not path.is_symlink()
    return is_plain and _line(path.name, path.read_bytes()) in written


def _move_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}-kept-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not (name.exists() or name.is_symlink())))
    logging.getLogger("fastcritic").warning("%s may be your own, so it is now %s", path, kept.name)
