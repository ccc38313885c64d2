"""Reading users' files, with errors that name them.

A parser can take a thousand times a file's size in memory. So each reader counts what a file holds
before it builds anything, and refuses it past the limits here, which docs/limits.md states.
"""

import contextlib
import gzip
import json
import re
import tomllib
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.parsers import expat

DEEPEST = 32

_LARGEST_IMPORT, _LARGEST_TEXT = 512 * 2**20, 32 * 2**20
# Real networks and flows shrink 5 to 70 times.
_MOST_UNPACKING, _FREE_UNPACKING = 250, 2**20
_MOST_XML_ELEMENTS, _MOST_XML_ATTRIBUTES = 3_000_000, 20_000_000
_MOST_JSON_VALUES = 10_000_000
_MOST_TOML_KEYS, _MOST_TOML_VALUES = 300_000, 1_000_000

# Each closing quote is optional, so that one which is missing costs a single pass.
_TOML_TEXT = re.compile(
    r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#.*"
)
_TOML_LONG_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{DEEPEST}}}")
_TOML_FRACTION = re.compile(r"[=,\[]\s*+[-+]?[\d_]++\.\d")


def read_text(path: Path) -> str:
    """Return a file's text, in whichever encoding an editor or a spreadsheet saved it."""
    from charset_normalizer import from_bytes

    encodings = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
    text = from_bytes(_read_bytes(path, _LARGEST_TEXT), cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise ValueError(f"{path}: it is not a text file")
    return str(text)


def read_lines(path: Path, most: int) -> list[str]:
    lines = re.split("\r\n?|\n", read_text(path).removesuffix("\n"), maxsplit=most)
    with blaming(path):
        check_count(len(lines), most, "lines")
    return lines


def read_toml(path: Path) -> dict[str, Any]:
    """Return a TOML file's tables. An error quotes its line, with any unseen characters shown."""
    text = re.sub("\r\n?", "\n", read_text(path))
    with blaming(path):
        _check_toml(_TOML_TEXT.sub("x", text))
        try:
            tables = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            place = re.search(r"at line (\d+)", str(error))
            line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
            raise ValueError(f"{error}: {line[:80]!r}") from None
        check_depth(tables)
    return tables


def read_json(path: Path) -> Any:
    content = _read_bytes(path, _LARGEST_IMPORT)
    with blaming(path):
        check_count(sum(map(content.count, b",[{")), _MOST_JSON_VALUES, "values")
        return json.loads(content)


def read_xml_bytes(path: Path) -> bytes:
    """Return an XML file's content, if it is well formed and small enough to parse."""
    content, parser = _read_bytes(path, _LARGEST_IMPORT), expat.ParserCreate()
    elements = attributes = depth = 0

    def start(tag: str, given: Mapping[str, str]) -> None:
        nonlocal elements, attributes, depth
        elements, attributes, depth = elements + 1, attributes + len(given), depth + 1
        if elements > _MOST_XML_ELEMENTS or attributes > _MOST_XML_ATTRIBUTES or depth > DEEPEST:
            check_count(elements, _MOST_XML_ELEMENTS, "elements")
            check_count(attributes, _MOST_XML_ATTRIBUTES, "attributes")
            check_count(depth, DEEPEST, "levels of nesting")

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1

    # The parser's count includes what entities expand to, and the count of brackets is far quicker.
    parser.StartElementHandler, parser.EndElementHandler = start, end
    with blaming(path, expat.ExpatError, LookupError):
        check_count(content.count(b"<") - content.count(b"</"), _MOST_XML_ELEMENTS, "elements")
        parser.Parse(content, True)
    return content


def check_count(count: int, most: int, things: str) -> None:
    if count > most:
        raise ValueError(f"it has more than {most:,} {things}")


def check_depth(value: Any) -> None:
    """Refuse tables and lists that are nested too deeply to walk by recursion."""
    level = [value]
    for _ in range(DEEPEST):
        members = (part.values() if isinstance(part, Mapping) else part for part in level)
        level = [item for items in members for item in items if isinstance(item, Mapping | list)]
    if level:
        raise ValueError(f"it has more than {DEEPEST} levels of nesting")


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


def _read_bytes(path: Path, limit: int) -> bytes:
    """Return a file's content, unpacked if its name ends in .gz."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    too_large = ValueError(f"{path}: it is larger than {limit // 2**20} MB")
    if (size := path.stat().st_size) > limit:
        raise too_large
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    allowed = max(size * _MOST_UNPACKING, _FREE_UNPACKING)
    with blaming(path, EOFError, gzip.BadGzipFile, zlib.error), gzip.open(path) as file:
        content = file.read(min(limit, allowed) + 1)
    if len(content) > limit:
        raise too_large
    if len(content) > allowed:
        raise ValueError(f"{path}: it unpacks to more than {_MOST_UNPACKING} times its size")
    return content


def _check_toml(bare: str) -> None:
    """Check a file whose strings and comments are taken out. Each part of a key is a table."""
    if _TOML_LONG_KEY.search(bare):
        raise ValueError(f"a key has more than {DEEPEST} parts")
    check_count(bare.count(","), _MOST_TOML_VALUES, "values")
    keys = sum(map(bare.count, "=[{.")) - sum(1 for _ in _TOML_FRACTION.finditer(bare))
    check_count(keys, _MOST_TOML_KEYS, "keys, tables and lists")
