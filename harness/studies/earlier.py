"""Finding the work that a study's folder already holds."""

import contextlib
import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fastcritic.core.plan import Plan
from fastcritic.storage.journal import journal_path
from fastcritic.storage.resuming import carried_over
from fastcritic.storage.run import load
from fastcritic.storage.writer import RunWriter, warn_of_other_versions
from fastcritic.studies.arms import Arm, stem_of
from fastcritic.studies.statistics import load_unchanged

_RUN_NAME = re.compile(r"(?P<stem>.+-[0-9a-f]{16})-\d+x\w+\.h5")


def with_earlier_names(arms: Sequence[Arm], runs: Path) -> list[Arm]:
    """Point arms to runs that mean the same under another name, as when a learner gains a setting.

    This serves only built-in tasks and learners, of which a run's plan says everything.
    """
    found, stems = _runs_by_stem(runs), {arm.stem for arm in arms}
    wanted = {arm.stem for arm in arms if arm.learns and not arm.fingerprints} - found.keys()
    earlier = {}
    for stem in sorted(found.keys() - stems) if wanted else ():
        with contextlib.suppress(ValueError, OSError), load(found[stem][0]) as run:
            if (today := stem_of(run.plan)) in wanted:
                earlier[today] = stem
                warn_of_other_versions(run)
    return [
        dataclasses.replace(arm, earlier_stem=earlier[arm.stem]) if arm.stem in earlier else arm
        for arm in arms
    ]


def carry_over(plans: dict[Path, Plan], runs: Path) -> None:
    """Begin each run with the most work that a shorter one, or one of other seeds, can give it."""
    found = _runs_by_stem(runs)
    for path, plan in plans.items():
        if journal_path(path).exists():
            load_unchanged(path, plan).close()
            continue
        offers = {}
        for other in found[path.name.rpartition("-")[0]]:
            with load(other) as run:
                if run.plan.unit == plan.unit and run.plan.length <= plan.length:
                    offers[other] = run.finished[: plan.seeds].sum()
        if offers:
            with load(max(offers, key=offers.__getitem__)) as run, RunWriter(path) as writer:
                warn_of_other_versions(run)
                writer.create(plan, carried_over(run, plan), replaces=False, seconds=run.seconds)
                writer.holds_work = True


def _runs_by_stem(runs: Path) -> defaultdict[str, list[Path]]:
    unfinished = (file.parent.with_suffix("") for file in runs.glob("*/journal"))
    found = defaultdict(list)
    for path in sorted({*runs.glob("*.h5"), *unfinished}):
        if name := _RUN_NAME.fullmatch(path.name):
            found[name["stem"]].append(path)
    return found
