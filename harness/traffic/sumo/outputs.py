"""Where the outputs that a user's SUMO files ask for are written, so that nothing is lost."""

import glob
import gzip
import itertools
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from fastcritic.sims.traffic.sumo.config import Config
from fastcritic.sims.traffic.sumo.launch import Launch
from fastcritic.support.files import write_file

_PREFIX = "fastcritic."
# SUMO names these itself, if the files switch them on and give no name.
_UNASKED = "ssm_", "state"


def output_prefixes(config: Config, tags: Sequence[str], force: bool) -> Sequence[str | None]:
    """Return what each episode's outputs start with: a number too, if that saves earlier ones.

    None means that they cannot be written.
    """
    log, asked = logging.getLogger("fastcritic"), config.outputs()
    folders = {file.parent for file in asked or [config.path]}
    if closed := sorted(folder for folder in folders if not os.access(folder, os.W_OK)):
        if asked:
            log.warning("SUMO's outputs are left out, as nothing can be written in %s", closed[0])
        return [None] * len(tags)
    files = {*asked, *(config.path.with_name(name) for name in _UNASKED)}
    prefixes = itertools.chain([_PREFIX], (f"{_PREFIX}{n}." for n in itertools.count(2)))
    prefix = next(
        prefix
        for prefix in prefixes
        if force or not any(_is_taken(file, prefix + tag) for file in files for tag in tags)
    )
    if asked:
        example = asked[0].with_name(prefix + asked[0].name)
        if prefix == _PREFIX:
            log.info("SUMO's outputs go to files such as %s", example)
        else:
            log.warning("SUMO's outputs go to files such as %s, as earlier ones exist", example)
    return [prefix + tag for tag in tags]


def copy_trips(config: Config, launch: Launch, prefix: str) -> None:
    """Give the user the list of trips that the scores came from. It is always XML."""
    for option in launch.trip_outputs:
        for asked in set(config.files(option)) & set(config.outputs()):
            name = prefix + asked.name + ".xml" * asked.name.endswith((".csv", ".parquet"))
            content = launch.written(option).read_bytes()
            write_file(
                asked.with_name(name), gzip.compress(content) if name.endswith(".gz") else content
            )


def _is_taken(file: Path, prefix: str) -> bool:
    """The time or a vehicle's name may follow the first part of an output's name."""
    stem = re.split(r"(?<=.)\.|\$\{", file.name)[0]
    return any(file.parent.glob(glob.escape(prefix + stem) + "*"))
