"""Redoing the papers' experiments."""

import tempfile
from os import PathLike
from pathlib import Path

from fastcritic.papers.fuzzy import reproduce_fuzzy
from fastcritic.papers.hladp import reproduce_hladp
from fastcritic.pictures.figures import save_figure
from fastcritic.support.checks import check_output, look_up
from fastcritic.support.files import write_file

# Each takes a folder for its runs and a number of seeds, and returns Markdown and named figures.
_PAPERS = {"fuzzy": (reproduce_fuzzy, 100), "hladp": (reproduce_hladp, 20)}


def reproduce(
    paper: str | None = None,
    out: str | PathLike[str] = "reproduced",
    *,
    seeds: int | None = None,
    force: bool = False,
) -> list[Path]:
    """Write a paper's figures and tables, or every paper's, under `out`. Return the reports."""
    papers = _PAPERS if paper is None else {paper: look_up("paper", paper, _PAPERS)}
    if seeds is not None and seeds < 1:
        raise ValueError(f"seeds={seeds}: should be at least 1")
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    for name in papers:
        for earlier in (folder / f"{name}.md", *folder.glob(f"{name}-*.png")):
            check_output(earlier, force)

    for name, (experiments, default_seeds) in papers.items():
        # Making this inside `folder` shows that it is writable before any work starts.
        with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as runs:
            report, figures = experiments(Path(runs), seeds or default_seeds)
        for title, figure in figures.items():
            save_figure(figure, folder / f"{name}-{title}.png")
        pictures = "".join(f"\n![{title}]({name}-{title}.png)\n" for title in figures)
        write_file(folder / f"{name}.md", report + pictures)
    return [folder / f"{name}.md" for name in papers]
