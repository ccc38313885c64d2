"""Check a folder of small SUMO scenarios against the right values in its README.md.

    sumo_cases.py FOLDER

A row of a table there starts with the name of a folder that holds town.sumocfg, and its next cell
has such as "300 vehicles, delay 17.6", "TT 59.7", "328 arrivals" or "refused, naming `a.xml`".
Counts must be exact and SUMO's times within 1%. Our model's travel time may be 15% off, and its
delay 30%.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sizes import WORDS

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.registry import make_sim

FIGURES = {
    "vehicles": r"([\d,]+) vehicles",
    "arrivals": r"([\d,]+) arrivals",
    "removed": r"([\d,]+) removed",
    "travel_time": r"TT ([\d.]+)",
    "delay": r"delay ([\d.]+)(?: to ([\d.]+))?",
}
ALLOWED = {
    "sumo": dict.fromkeys(FIGURES, 0) | {"travel_time": 0.01, "delay": 0.01},
    "ctm": {"vehicles": 0, "travel_time": 0.15, "delay": 0.3},
}


def checks(folder: Path, case: str, right: str) -> Iterator[tuple[str, str, bool]]:
    """Yield what was checked, what came out, and whether that is right."""
    config, settings = folder / "town.sumocfg", dict(re.findall(r"`(sim\.\w+)=(\w+)`", case))
    os.environ.update(dict.fromkeys(re.findall(r"`(\w+)=\$PWD`", case), str(folder)))
    if link := re.search(r"link `(.*?)` to `(.*?)`", case):
        (config := folder / link[1]).symlink_to(link[2])
    try:
        notes = make_sim(config, {}).scenario.notes
    except ValueError as error:
        named = re.search(r"refused.*`(.*)`", right)
        yield "refusal", str(error)[-60:], bool(named and f"{named[1]}: " in str(error))
        return
    if "note" in right:
        yield "note", "; ".join(note[:40] for note in notes), any("SUMO" in n for n in notes)
    for engine, allowed in ALLOWED.items():
        (run,) = fastcritic.evaluate(
            config, controller="plan", engine=engine, settings=settings
        ).runs
        for name, share in allowed.items():
            if found := re.search(FIGURES[name], right):
                values = [float(text.replace(",", "")) for text in found.groups() if text]
                is_right = values[0] * (1 - share) <= run[name] <= values[-1] * (1 + share)
                yield f"{engine}: {found[0]}", f"{run[name]:.1f}", is_right


rows = []
for source in map(Path, WORDS):
    table = re.findall(r"^\| (([\w-]+).*?) \| (.*?) \|", (source / "README.md").read_text(), re.M)
    for case, name, right in table:
        if (source / name / "town.sumocfg").exists():
            with tempfile.TemporaryDirectory() as scratch:
                for file in filter(Path.is_file, (source / name).rglob("*")):
                    copy = Path(scratch, file.relative_to(source / name))
                    copy.parent.mkdir(exist_ok=True)
                    shutil.copyfile(file, copy)
                rows += [[name, *check] for check in checks(Path(scratch), case, right)]
print(text_table(["case", "right", "here", "passes"], rows))
print(f"{sum(row[-1] for row in rows)} of {len(rows)} checks pass")
sys.exit(not all(row[-1] for row in rows))
