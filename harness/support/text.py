"""Keeping users' text as text, at a terminal, in Markdown and in CSV."""

import contextlib
import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Control codes but for tab and newline, marks that reorder a line, and bytes that were not text.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word is safe, and common in settings.
_MARKDOWN = re.compile(r"[\\`*\[\]#]|(?<![^\W_])_|_(?![^\W_])")
# Not every Markdown takes a backslash before these. The last three would make links.
_ENTITIES = re.compile(r"[&<>|~${}]|@|:(?=//)|(?<=www)\.", re.IGNORECASE)


def printable(text: str) -> str:
    """Drop colours, which Gymnasium's warnings have, and spell out any other control code."""
    return _UNSAFE.sub(lambda code: ascii(code[0])[1:-1], _COLOUR.sub("", text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def as_markdown(text: str) -> str:
    """Return Markdown that shows this text as it is, in a heading, a sentence or a table."""
    escaped = _MARKDOWN.sub(r"\\\g<0>", one_line(text))
    return _ENTITIES.sub(lambda mark: f"&#{ord(mark[0])};", escaped)


def as_csv(records: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    names: Iterable[str] = dict.fromkeys(name for record in records for name in record)
    writer = csv.DictWriter(text, list(names))
    writer.writerow({name: _inert(name) for name in names})
    writer.writerows({name: _inert(value) for name, value in record.items()} for record in records)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running a user's text as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


class GuardedStream:
    """A stream that writes only `printable` text. Our own drawing goes to `unguarded`."""

    def __init__(self, stream: TextIO) -> None:
        self.unguarded = stream

    def write(self, text: str) -> int:
        self.unguarded.write(printable(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)


@contextlib.contextmanager
def guarded_terminal() -> Iterator[None]:
    """Let nothing that is printed or logged carry an escape code, whoever prints it."""
    out: Any = GuardedStream(sys.stdout)
    errors: Any = GuardedStream(sys.stderr)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        yield
