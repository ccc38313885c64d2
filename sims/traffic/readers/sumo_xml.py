"""What SUMO's files have in common: XML, and times."""

import importlib
import math
from pathlib import Path
from types import ModuleType
from xml.etree import ElementTree

from fastcritic.sims.files import blaming, read_xml_bytes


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
