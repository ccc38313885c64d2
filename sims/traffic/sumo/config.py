"""A SUMO configuration, as SUMO resolves it, and every file that it reads or writes."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fastcritic.sims.files import DEEPEST, blaming, check_count, read_xml_bytes
from fastcritic.sims.traffic.readers.sumo_xml import read_xml, time
from fastcritic.sims.traffic.sumo.process import SumoError, sumo_process

XML_OPTIONS = "net-file", "additional-files", "route-files", "weight-files", "load-state"
OUTPUT_OPTION = re.compile(
    r".*(-output|\.output|-log|-dump)|log|save-state\.(prefix|files)|device\.(ssm|toc)\.file"
    r"|pedestrian\.jupedsim\.(wkt|py)"
)
_DATA_OPTION = re.compile(r"astar\..*-distances|device\.fcd-replay\.files?|.*\.input-file")
_NOWHERE = "nul", "NUL", "/dev/null", "-", "stdout", "stderr"
_MOST_INCLUDES = 10_000
_READS_ITS_FILE = "calibrator", "rerouter", "variableSpeedSign"
# Only a file with one of these is worth parsing: it may name another, or hide its vehicles.
_TELLTALE = re.compile(rb"(href|[fF]ile|dest|output|timeToTeleport)\s*=|tripinfo|file[\"']|\0")


class Reference(NamedTuple):
    """An attribute that names a file."""

    element: Element
    key: str
    path: Path
    is_output: bool


class Config:
    def __init__(self, path: Path) -> None:
        self.path, (self.options, self.complaints) = path, _resolved(path)
        with blaming(path):
            if len(self.files("net-file")) != 1:
                raise ValueError("it should name one net-file")
            saved = [read_xml(state).get("time", "0") for state in self.files("load-state")]
            self.begin = time("begin", self.options.get("begin", next(iter(saved), "0")))
            end = time("end", self.options.get("end", "-1"))
            if 0 <= end <= self.begin:
                raise ValueError("it ends before it begins")
        self.end = end if end >= 0 else None
        self.net, self.additionals = self.files("net-file")[0], self.files("additional-files")
        self.digests: dict[Path, str] = {}
        """Of every file that SUMO reads, in its order."""
        self.trees: dict[Path, Element] = {}
        """The content of those that name other files, or might hide vehicles."""
        self.size = 0
        """The bytes in all the XML files, unpacked."""
        self._includes: dict[Path, int] = {}
        """For each XML file, how many inclusions it leads to."""
        for option in (*XML_OPTIONS, *filter(_DATA_OPTION.fullmatch, self.options)):
            for file in self.files(option):
                self._scan(file, option in XML_OPTIONS, ())

    def names(self, option: str) -> list[str]:
        """Return an option's files, by their names from the configuration's folder."""
        names = (name.strip() for name in self.options.get(option, "").split(","))
        return [os.path.expanduser(unquote(name)) for name in names if name]  # noqa: PTH111

    def files(self, option: str) -> list[Path]:
        return [self.path.parent / name for name in self.names(option)]

    def references(self, file: Path, root: Element) -> Iterator[Reference]:
        """Yield the files that a file's content names, to read or to write."""
        for element in root.iter():
            for key, folder, is_output in self._naming(element, file):
                if (name := element.get(key)) and name not in _NOWHERE:
                    yield Reference(element, key, folder / name, is_output)

    def outputs(self) -> list[Path]:
        """Return the files that the configuration, and those that it names, ask to be written."""
        options = filter(OUTPUT_OPTION.fullmatch, self.options)
        names = [name for option in options for name in self.names(option)]
        found = [self.path.parent / name for name in names if name not in _NOWHERE]
        for file, root in self.trees.items():
            found += [named.path for named in self.references(file, root) if named.is_output]
        return found

    def additional_roots(self) -> list[tuple[Path, Element]]:
        """Return the additional files' content in SUMO's order, cut where one includes another."""
        return [piece for file in self.additionals for piece in _pieces(file)]

    @contextlib.contextmanager
    def blaming_files(self) -> Iterator[None]:
        """Start SUMO's complaint with the file that has the most of what it quotes."""
        try:
            yield
        except SumoError as error:
            quoted = set(re.findall(r"'([^']+)'", str(error)))
            names = {name for text in quoted for name in (text, text.rpartition(".")[0]) if name}

            def evidence(file: Path) -> float:
                if file.name in {Path(name).name for name in quoted}:
                    return float("inf")
                content = read_xml_bytes(file) if file in self._includes else b""
                return sum(f'"{name}"'.encode() in content for name in names)

            counts = {self.path: 0.5} | {file: evidence(file) for file in reversed(self.digests)}
            raise SumoError(f"{max(counts, key=counts.__getitem__)}: {error}") from None

    def _naming(self, element: Element, file: Path) -> Iterator[tuple[str, Path, bool]]:
        """Yield each attribute that could name a file, its folder, and whether it is written."""
        if element.tag == "include":
            yield "href", file.parent, False
        elif element.tag != "param":
            yield "edgesFile", file.parent, False
            yield "file", file.parent, element.tag not in _READS_ITS_FILE
            yield from ((key, file.parent, True) for key in ("dest", "output"))
        elif element.get("key") == "file":
            yield "value", file.parent, True
        elif element.get("key") in ("device.ssm.file", "device.toc.file"):
            yield "value", self.path.parent, True

    def _scan(self, file: Path, is_xml: bool, within: tuple[Path, ...]) -> None:
        if file.resolve() in within:
            raise ValueError(f"{file}: it includes itself")
        if file in self.digests:
            return
        if not is_xml:
            with file.open("rb") as data:
                self.digests[file] = hashlib.file_digest(data, "sha256").hexdigest()
            return
        content = read_xml_bytes(file)
        self.digests[file], self._includes[file] = hashlib.sha256(content).hexdigest(), 0
        self.size += len(content)
        if not _TELLTALE.search(content):
            return
        self.trees[file] = ElementTree.fromstring(content)
        for named in self.references(file, self.trees[file]):
            if not named.is_output:
                with blaming(file):
                    check_count(len(within), DEEPEST, "levels of inclusion")
                self._scan(named.path, named.key != "edgesFile", (*within, file.resolve()))
                self._includes[file] += 1 + self._includes.get(named.path, 0)
        with blaming(file):
            check_count(self._includes[file], _MOST_INCLUDES, "inclusions")


def _resolved(path: Path) -> tuple[dict[str, str], list[str]]:
    """Return the options under their main names, and why SUMO passes over any others."""
    read_xml(path)
    with blaming(path), sumo_process(path.parent) as sumo:
        request = f"--configuration-file={path.name}", "--save-configuration=stdout"
        sumo.call("simulation.load", request)
        # It also complains of an option that is given as text, which it then obeys.
        complaints = [text for text in sumo.complaints() if "option ''" not in text]
        saved = ElementTree.fromstring(sumo.output.read_bytes())
    options = {
        element.tag: re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], name[0]), value)
        for element in saved.iter()
        if (value := element.get("value"))
    }
    return options, complaints


def _pieces(file: Path) -> Iterator[tuple[Path, Element]]:
    piece = Element("additional")
    for child in read_xml(file):
        piece.append(child)
        for include in child.iter("include"):
            yield file, piece
            yield from _pieces(file.parent / include.get("href", ""))
            piece = Element("additional")
    yield file, piece
