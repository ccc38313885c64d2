"""What the experiments share. With `--tiny`, each takes seconds and only shows that it runs."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Size = TypeVar("Size")
TINY = "--tiny" in sys.argv
WORDS = [word for word in sys.argv[1:] if word != "--tiny"]
"""The other arguments."""


def sized(full: Size, tiny: Size) -> Size:
    return tiny if TINY else full


def run_parts(parts: Mapping[str, Callable[..., str | None]], *arguments: Any) -> None:
    """Print what each part returns: those that are named on the command line, or else all."""
    if strangers := [word for word in WORDS if word not in parts]:
        sys.exit(f"there is no part {strangers[0]}; choose from {', '.join(parts)}")
    for name in WORDS or parts:
        print(parts[name](*arguments) or "", end="\n\n", flush=True)
