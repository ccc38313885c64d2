"""The application, and what its commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import fastcritic

if TYPE_CHECKING:
    from fastcritic.core.reports import Report
    from fastcritic.storage.run import Run

app = App(
    "fastcritic",
    help=fastcritic.__doc__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Assignments = Annotated[Sequence[str], Parameter(name="--set", show_default=False, json_list=False)]


def parse_settings(assignments: Sequence[str]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ValueError(f"--set {assignment!r}: should be NAME=VALUE")
        settings[name.strip()] = value.strip()
    return settings


def last_of(run: Path | None) -> "Run":
    """Open a run for `--last`."""
    if run is None:
        raise ValueError("--last goes with --run")
    return fastcritic.load(run).last


def print_report(report: "Report", as_json: bool) -> None:
    print(report.to_json() if as_json else report)
