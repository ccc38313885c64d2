"""The API reference is made from docstrings, so every export needs one."""

import inspect
from pathlib import Path

from fastcritic import kernels

GUIDE = (Path(__file__).parents[2] / "docs/kernels.md").read_text("utf-8")
EXPORTS = {n: v for n, v in vars(kernels).items() if n[0] != "_" and not inspect.ismodule(v)}


def is_documented(name):
    """A constant has no docstring, and a NamedTuple without one gets its signature."""
    if isinstance(thing := EXPORTS[name], int):
        return f"`{name}`" in GUIDE
    return bool(thing.__doc__) and not thing.__doc__.startswith(f"{name}(")


def test_every_export_is_documented():
    assert [name for name in EXPORTS if not is_documented(name)] == []
