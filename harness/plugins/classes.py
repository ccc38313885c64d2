"""Users' own simulators and learners: finding them by `module:Class`, and recording them in runs.

Only a name that the user gives is ever imported. A name in a run file is looked for among the
classes that already exist, and otherwise a stand-in serves for everything but running it.
"""

import contextlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, NoReturn, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.mistakes import at_line
from fastcritic.learners import Learner
from fastcritic.plugins.spaces import StoredSpaces, spaces_as_json
from fastcritic.sims import Simulator
from fastcritic.support.checks import unknown, validated

Part = TypeVar("Part", Simulator, Learner)

_SOURCES: dict[Path, bytes] = {}
"""Each module that the user has named, as it was then."""


def is_reference(name: str) -> bool:
    """Return whether a name has the form `module:Class` or `path/file.py:Class`."""
    return re.fullmatch(r"(.+\.py|\w+(\.\w+)*):\w+", name) is not None


def is_plugin(part: Simulator | Learner) -> bool:
    return not type(part).__module__.startswith("fastcritic.")


def import_code(name: str) -> ModuleType:
    """Import a module, which may lie in the working folder, or a `.py` file by its path."""
    path = Path(name).resolve() if name.endswith(".py") else None
    if path and not path.is_file():
        raise FileNotFoundError(f"there is no file {name}")
    if (folder := str(path.parent if path else Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        module = _up_to_date(importlib.import_module(path.stem if path else name))
    except Exception as error:
        raise _import_error(name, error) from error
    if path and Path(module.__file__ or "").resolve() != path:
        raise ValueError(f"cannot import {name}: another module is called {path.stem}; rename it")
    return module


def _up_to_date(module: ModuleType) -> ModuleType:
    """Reload a module that was edited since it was last named, as happens beside a notebook."""
    if (file := Path(getattr(module, "__file__", None) or "")).is_file():
        source = file.read_bytes()
        if _SOURCES.get(file, source) != source:
            # Python would take the bytecode as fresh after an edit of the same second and size.
            Path(importlib.util.cache_from_source(file)).unlink(missing_ok=True)
            module = importlib.reload(module)
        _SOURCES[file] = source
    return module


def _import_error(name: str, error: Exception) -> ValueError:
    cause = f"{type(error).__name__}: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
    if frames and not isinstance(error, SyntaxError):
        return at_line(frames[0].filename, frames[0].lineno or 0, cause)
    return ValueError(f"cannot import {name}: {cause}")


def find_plugin(reference: str, *bases: type) -> Any:
    """Import and return the class, or the object of one, that the user named."""

    def fits(member: Any) -> bool:
        kind = member if inspect.isclass(member) else type(member)
        return issubclass(kind, bases) and kind not in bases

    module, _, name = reference.rpartition(":")
    members = dict(inspect.getmembers(import_code(module), fits))
    if name not in members:
        kinds = " or ".join(base.__name__ for base in bases)
        raise ValueError(f"{module}: {unknown(kinds, name, members)}")
    return members[name]


def describe(part: Simulator | Learner) -> dict[str, Any]:
    """Return what a run file holds of a simulator or a learner."""
    described = {"name": part.name, "settings": part.model_dump(mode="json")}
    if isinstance(part, _StandIn):
        return described | {"plugin": part.facts}
    return described | ({"plugin": _facts(part)} if is_plugin(part) else {})


def restore_plugin(base: type[Part], described: Mapping[str, Any]) -> Part:
    """Return the user's class if it is defined and still fits the run, or else a stand-in."""
    facts, settings = described["plugin"], described["settings"]
    module = facts["reference"].partition(":")[0]
    why = f"is not imported: add `--import {module}` or its file, or import it in Python first"
    for cls in _descendants(base):
        if _reference(cls) == facts["reference"] and not issubclass(cls, _StandIn):
            why = "has changed its settings, spaces or metrics since the run was made"
            with contextlib.suppress(ValueError):
                if _facts(part := validated(cls, settings)) == facts:
                    return part
    kind = _SimulatorStandIn if base is Simulator else _LearnerStandIn
    return kind.subclass(described["name"], facts, why).model_validate(settings)


def _descendants(base: type[object]) -> Iterator[Any]:
    """The latest come first, as a class that was defined again replaces the old one."""
    for cls in reversed(base.__subclasses__()):
        yield from _descendants(cls)
        yield cls


def _reference(cls: type) -> str:
    """A script's classes go by its file's name, so that another process can import them."""
    script = getattr(sys.modules["__main__"], "__file__", "__main__")
    return f"{Path(script).stem if cls.__module__ == '__main__' else cls.__module__}:{cls.__name__}"


def _facts(part: Simulator | Learner) -> dict[str, Any]:
    """Return what reading a run needs to know of a class."""
    facts: dict[str, Any] = {"reference": _reference(type(part))}
    if isinstance(part, Learner):
        metrics = [[name, np.dtype(kind).name] for name, kind in part.metrics.items()]
        return facts | {"metrics": metrics, "sizes": dict(part.sizes)}
    lists = {"metrics": list(part.metrics), "interface": list(part.interface)}
    return facts | lists | {"label": part.label, "spaces": spaces_as_json(part.spaces)}


class _StandIn(BaseModel):
    model_config = ConfigDict(extra="allow")

    facts: ClassVar[Mapping[str, Any]]
    why: ClassVar[str]

    @classmethod
    def subclass(cls, name: str, facts: Mapping[str, Any], why: str) -> Any:
        constants = {"__module__": __name__, "name": name, "facts": facts, "why": why}
        return type("StandIn", (cls,), constants | cls.constants(facts))

    @staticmethod
    def constants(facts: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def refuse(self) -> NoReturn:
        raise ValueError(f"this needs the code of {self.facts['reference']}, which {self.why}")


class _Described(BaseModel):
    spaces: StoredSpaces


class _SimulatorStandIn(_StandIn, Simulator):
    model_config = _StandIn.model_config

    @staticmethod
    def constants(facts: Mapping[str, Any]) -> dict[str, Any]:
        return {"metrics": tuple(facts["metrics"]), "interface": tuple(facts["interface"])}

    @property
    def label(self) -> str:
        return self.facts["label"]

    @property
    def spaces(self) -> Spaces:
        return validated(_Described, self.facts, self.label).spaces

    def build(self) -> NoReturn:
        self.refuse()


class _LearnerStandIn(_StandIn, Learner):
    model_config = _StandIn.model_config

    @staticmethod
    def constants(facts: Mapping[str, Any]) -> dict[str, Any]:
        return {"sizes": facts["sizes"]}

    @property
    def metrics(self) -> Mapping[str, type]:
        return {name: np.dtype(kind).type for name, kind in self.facts["metrics"]}

    def allocate(self, spaces: Spaces, seed: int) -> NoReturn:
        self.refuse()
