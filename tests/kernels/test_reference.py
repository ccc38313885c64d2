import inspect
from pathlib import Path

from fastcritic import kernels

REFERENCE = (Path(__file__).parents[2] / "docs/kernels.md").read_text("utf-8")
EXPORTS = [n for n, v in vars(kernels).items() if n[0] != "_" and not inspect.ismodule(v)]


def as_listed(name):
    thing = getattr(kernels, name)
    if isinstance(thing, int | type):
        return f"`{name}`"
    parameters = inspect.signature(thing).parameters.values()
    names = ["*" * (p.kind is p.VAR_POSITIONAL) + p.name for p in parameters if p.name != "typing"]
    return f"`{name}({', '.join(names)})`"


def test_the_reference_lists_every_kernel_with_its_parameters():
    assert [entry for entry in map(as_listed, EXPORTS) if entry not in REFERENCE] == []
