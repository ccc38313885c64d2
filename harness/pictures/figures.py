"""What every picture needs: a figure, labels, and a path to go to."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from fastcritic.kernels.compiler.jit import Array
from fastcritic.support.checks import check_ending, check_output
from fastcritic.support.files import atomic_file


def check_picture(out: str | PathLike[str] | None, force: bool) -> None:
    if out is not None:
        check_ending(out, ".png", ".pdf", ".svg")
        check_output(Path(out), force)


def save_figure(figure: Figure, out: str | PathLike[str]) -> None:
    with atomic_file(out) as file:
        figure.savefig(file, format=Path(out).suffix[1:].lower())


def save_animation(frames: Iterable[Array], out: str | PathLike[str], milliseconds: int) -> None:
    """Save RGB frames as a GIF that shows each for this long, and loops."""
    first, *rest = map(Image.fromarray, frames)
    with atomic_file(out) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)


def new_figure(panels: int, columns: int = 4) -> tuple[Figure, list[Axes]]:
    """Return a figure with a grid of panels."""
    columns = min(panels, columns)
    rows = -(-panels // columns)
    figure = Figure((4.4 * columns, 3.4 * rows), dpi=110, layout="constrained")
    axes = [figure.add_subplot(rows, columns, panel + 1) for panel in range(panels)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: str) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def labelled(names: Sequence[str], units: Sequence[str], i: int) -> str:
    """Return the `i`th name with its unit, for an axis."""
    return plain(f"{names[i]}, {units[i]}" if units and units[i] else names[i])
