"""Reading users' files, up to a size, with errors that name them."""

import contextlib
import gzip
import re
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LARGEST_IMPORT = 512 * 2**20
_LARGEST_TEXT = 32 * 2**20


def read_bytes(path: Path, limit: int) -> bytes:
    """Return a file's content, unpacked if its name ends in .gz."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    too_large = ValueError(f"{path}: it is larger than {limit // 2**20} MB")
    if path.stat().st_size > limit:
        raise too_large
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with blaming(path, EOFError, gzip.BadGzipFile, zlib.error), gzip.open(path) as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise too_large
    return content


def read_text(path: Path) -> str:
    """Return a file's text, in whichever encoding an editor or a spreadsheet saved it."""
    from charset_normalizer import from_bytes

    encodings = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
    text = from_bytes(read_bytes(path, _LARGEST_TEXT), cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise ValueError(f"{path}: it is not a text file")
    return str(text)


def read_toml(path: Path) -> dict[str, Any]:
    """Return a TOML file's tables. An error quotes its line, with any unseen characters shown."""
    text = re.sub("\r\n?", "\n", read_text(path))
    with blaming(path):
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            place = re.search(r"at line (\d+)", str(error))
            line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
            raise ValueError(f"{error}: {line[:80]!r}") from None


@contextlib.contextmanager
def blaming(place: object, *kinds: type[Exception]) -> Iterator[None]:
    """Turn a ValueError, or one of these errors, into a ValueError that starts with `place`."""
    blamed: tuple[type[Exception], ...] = ValueError, *kinds
    try:
        yield
    except RecursionError:
        raise ValueError(f"{place}: it is nested too deeply") from None
    except blamed as error:
        raise ValueError(f"{place}: {error}") from None
