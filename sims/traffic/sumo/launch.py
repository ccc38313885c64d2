"""Starting SUMO on a configuration so that it counts every vehicle, and overwrites no file."""

import copy
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

from fastcritic.sims.traffic.sumo.accounts import Trip, read_trips, side_scores
from fastcritic.sims.traffic.sumo.config import OUTPUT_OPTION, XML_OPTIONS, Config
from fastcritic.sims.traffic.sumo.process import Sumo

# These would let vehicles vanish or go uncounted, make runs differ, or change what we must read.
_DROPPED = re.compile(
    r"time-to-teleport.*|max-num-teleports|max-depart-delay|device\.tripinfo\..*|mesosim|random"
    r"|threads|device\.rerouting\.threads|remote-port|num-clients|language|save-(?!state).*"
    r"|output\.format|output-(pre|suf)fix"
)
_REPORTING = re.compile(
    r".*-output\..*|save-state\..*|output[-.].*|precision|human-readable-time|verbose"
    r"|(no|aggregate)-warnings|duration-log\..*|no-step-log|step-log\..*|gui-settings-file"
)
_COUNTING = {
    "time-to-teleport": -1,
    "tripinfo-output.write-unfinished": True,
    "tripinfo-output.write-undeparted": True,
    "no-step-log": True,
}
_HIDING = re.compile(r"has\.tripinfo\.device|device\.tripinfo\..*")
_ONLY_WRITES = "edgeData", "laneData", "timedEvent"


def essential_options(config: Config) -> dict[str, str]:
    """Return the options that bear on what happens in a simulation."""
    idle = _DROPPED, _REPORTING, OUTPUT_OPTION
    return {
        name: value
        for name, value in config.options.items()
        if not any(pattern.fullmatch(name) for pattern in idle)
    }


class Launch:
    """One start of SUMO. Without a `prefix` for them, the user's outputs are not written."""

    def __init__(self, config: Config, sumo: Sumo, prefix: str | None = None) -> None:
        self._config, self._sumo, self._is_quiet = config, sumo, prefix is None
        # Should a quiet run write something that we did not foresee, it still replaces nothing.
        self._prefix = prefix or f"{sumo.scratch.name}."
        self._ours, self._options = Element("additional"), dict[str, Any](_COUNTING)
        self.trip_outputs = ["tripinfo-output"]
        """We need these ourselves, so the user gets copies."""
        if prefix and "personinfo-output" in config.options:
            self.trip_outputs.append("personinfo-output")
        for option in self.trip_outputs:
            self.ask_for(option)

    def ask_for(self, option: str, **details: Any) -> None:
        """Have one of SUMO's outputs written for us. Underscores stand for hyphens."""
        self._options[option] = self._sumo.scratch / f"{option}.xml"
        self._options |= {f"{option}.{k.replace('_', '-')}": v for k, v in details.items()}

    def add_output(self, tag: str, key: str, **attributes: str) -> None:
        """Have an element of an additional file write for us, to the file that `key` names."""
        SubElement(self._ours, tag, {key: str(self._sumo.scratch / f"{tag}.xml"), **attributes})

    def written(self, output: str) -> Path:
        """Return the file of an option or a tag that we asked for, once SUMO has closed."""
        return self._sumo.scratch / f"{self._prefix}{output}.xml"

    def start(self, options: Mapping[str, Any], additionals: Iterable[Path] = ()) -> None:
        config, ours = self._config, self._sumo.scratch / "ours.add.xml"
        ElementTree(self._ours).write(ours, "utf-8")
        if self._is_quiet:
            given = essential_options(config) | {"device.ssm.file": os.devnull}
        else:
            given = {k: v for k, v in config.options.items() if not _DROPPED.fullmatch(k)}
            given |= {k: ",".join(config.names(k)) for k in given if OUTPUT_OPTION.fullmatch(k)}
            given["precision"] = str(max(int(given.get("precision", 2)), 2))
        lists = {
            option: [self._staged(config.path.parent / name) or name for name in names]
            for option in XML_OPTIONS
            for names in [config.names(option)]
        }
        lists["additional-files"] += [*additionals, ours]
        given |= {option: ",".join(map(str, files)) for option, files in lists.items() if files}
        chosen = {**given, **self._options, **options, "output-prefix": self._prefix}
        self._sumo.call("simulation.load", [f"--{name}={value}" for name, value in chosen.items()])

    def close(self) -> tuple[list[Trip], dict[str, float]]:
        """End the simulation. Return its trips, and `side_scores`."""
        sumo = self._sumo
        classes = sumo.each("vehicletype.getVehicleClass", sumo.call("vehicletype.getIDList"))
        now = sumo.call("simulation.getTime")
        sumo.call("simulation.close")
        # SUMO writes no list of persons if it had none.
        self.trip_outputs = [own for own in self.trip_outputs if self.written(own).exists()]
        trips, walks = read_trips(map(self.written, self.trip_outputs), self._config.begin, now)
        return trips, side_scores(trips, walks, classes)

    def _staged(self, file: Path) -> Path | None:
        """Return an edited copy of a file, if SUMO must not see all that it says."""
        if file not in self._config.trees:
            return None
        root = copy.deepcopy(self._config.trees[file])
        is_edited = self._prune(root)
        for element, key, path, is_output in self._config.references(file, root):
            instead = (self._is_quiet and os.devnull) if is_output else self._staged(path)
            element.set(key, str(instead or path.absolute()))
            is_edited |= bool(instead)
        if not is_edited:
            return None
        staged = self._sumo.scratch / str(list(self._config.trees).index(file))
        staged.mkdir(exist_ok=True)
        staged /= file.name.removesuffix(".gz")
        ElementTree(root).write(staged, "utf-8")
        return staged

    def _prune(self, root: Element) -> bool:
        """Take out what would hide vehicles, or write in vain. Return whether there was any."""
        found = False
        for parent in root.iter():
            found |= parent.attrib.pop("timeToTeleport", None) is not None
            kept = [
                child
                for child in parent
                if not (self._is_quiet and child.tag in _ONLY_WRITES)
                and not _HIDING.fullmatch(child.get("key", ""))
            ]
            if len(kept) < len(parent):
                parent[:], found = kept, True
        return found
