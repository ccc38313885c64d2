"""What SUMO's files have in common: XML, times, and the options of a configuration."""

import importlib
import math
import re
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
from xml.etree import ElementTree

from fastcritic.sims.files import blaming, read_xml_bytes

_SYNONYMS = {
    "n": "net-file",
    "net": "net-file",
    "r": "route-files",
    "routes": "route-files",
    "a": "additional-files",
    "additional": "additional-files",
    "b": "begin",
    "e": "end",
}
# Options that add or remove vehicles or signals, each with the values at which it does nothing.
_UNSUPPORTED = {
    "scale": r"1(\.0*)?",
    "load-state": "",
    "weight-files": "",
    "max-num-vehicles": "-1",
    "tls.all-off": "false|0|no|off",
}


class Config(NamedTuple):
    net: Path
    additionals: list[Path]
    routes: list[Path]
    begin: float
    end: float | None
    options: dict[str, str]


def sumo_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise OSError(
            f"SUMO's files need {name}: install fastcritic with its extra [sumo]"
        ) from None


def read_xml(path: Path) -> ElementTree.Element:
    content = read_xml_bytes(path)
    with blaming(path, ElementTree.ParseError):
        return ElementTree.fromstring(content)


def title(element: ElementTree.Element) -> str:
    """Return an element as messages name it."""
    return (
        f"<{element.tag}> {element.get('id')!r}" if "id" in element.attrib else f"<{element.tag}>"
    )


def number(element: ElementTree.Element, key: str, default: float | None = None) -> float:
    """Return an attribute that is a number, 0 or more, or a time such as 7:30:00."""
    if key not in element.attrib and default is None:
        raise ValueError(f"it has no {key}")
    value = time(key, element.attrib[key]) if key in element.attrib else default
    if value is None or value < 0:
        raise ValueError(f"its {key} is below 0")
    return value


def time(key: str, text: str) -> float:
    try:
        value = sumo_module("sumolib").miscutils.parseTime(text)
    except ValueError:
        value = None
    if value is None or not math.isfinite(value):
        raise ValueError(f"{key}={text!r} is not supported: it should be a number")
    return value


def read_config(path: Path) -> Config:
    options = {
        _SYNONYMS.get(element.tag, element.tag): element.get("value", element.get("v", "")).strip()
        for element in read_xml(path).iter()
        if element.attrib.keys() & {"value", "v"}
    }

    def files(option: str) -> list[Path]:
        names = re.split(r"\s*[,;]\s*", options.get(option, "").replace("%20", " "))
        return [path.parent / name for name in names if name]

    with blaming(path):
        for option, harmless in _UNSUPPORTED.items():
            if option in options and not re.fullmatch(harmless, options[option].lower()):
                raise ValueError(f"the option {option} is not supported")
        if len(files("net-file")) != 1:
            raise ValueError("it should name one net-file")
        begin, end = time("begin", options.get("begin", "0")), time("end", options.get("end", "-1"))
        if 0 <= end <= begin:
            raise ValueError("it ends before it begins")
    lists = files("additional-files"), files("route-files")
    return Config(files("net-file")[0], *lists, begin, end if end >= 0 else None, options)
