"""The file that `tune` writes and `train --settings` reads: a learner, a length and settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from fastcritic.core.plan import Count, Steps
from fastcritic.learners import Learner
from fastcritic.plugins.classes import is_plugin
from fastcritic.registry import LEARNERS
from fastcritic.sims.files import read_toml
from fastcritic.support.checks import validated
from fastcritic.support.text import one_line


class SettingsFile(BaseModel):
    """Its `settings` are named as `--set` names them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    learner: str | None = None
    episodes: Count | None = None
    steps: Steps | None = None
    settings: dict[str, Any] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        """Settings may also stand outside their table. Paths start from the file's folder."""
        values = {key.lower(): value for key, value in read_toml(path).items()}
        loose = {key: values.pop(key) for key in [*values] if key not in cls.model_fields}
        file = validated(cls, values, f"{path}:")
        settings = loose | file.settings
        if isinstance(settings.get("sim"), dict):  # As TOML reads `sim.gravity = 1`.
            settings |= {f"sim.{name}": value for name, value in settings.pop("sim").items()}
        learner = _rebased(file.learner, path.parent, Path())
        return file.model_copy(update={"learner": learner, "settings": settings})

    def text(self, folder: Path, remarks: str = "") -> str:
        """Return the TOML for a file in this folder."""
        import tomli_w

        values = self.model_dump(exclude_none=True)
        values["learner"] = _rebased(self.learner, Path(), folder)
        values["settings"] = {name: _plain(value) for name, value in self.settings.items()}
        try:
            toml = tomli_w.dumps(values)
        except TypeError as error:
            raise ValueError(f"a settings file cannot hold these settings: {error}") from None
        return "".join(f"# {one_line(line)}\n" for line in remarks.splitlines()) + toml

    def changed(self, settings: Mapping[str, Any]) -> Self:
        return self.model_copy(update={"settings": {**self.settings, **settings}})


def from_settings_file(
    path: str | os.PathLike[str] | None, learner: Any, episodes: int | None, steps: int | None
) -> tuple[Any, int | None, int | None, dict[str, Any]]:
    """Return the learner, episodes, steps and settings for `train`. Those given to it win."""
    file = SettingsFile() if path is None else SettingsFile.read(Path(path))
    named = getattr(learner, "name", learner)
    if named != file.learner and {named, file.learner} <= LEARNERS.keys():
        raise ValueError(f"{path} is for {file.learner}, not {named}")
    if episodes is None and steps is None:
        episodes, steps = file.episodes, file.steps
    return learner or file.learner, episodes, steps, file.settings


def learner_reference(learner: Learner) -> str:
    """Return what `--learner` takes for this learner's class."""
    kind = type(learner)
    return f"{kind.__module__}:{kind.__name__}" if is_plugin(learner) else learner.name


def _rebased(learner: str | None, old: Path, new: Path) -> str | None:
    """Return a learner's name with any `file.py` in it as seen from another folder."""
    module, _, name = (learner or "").rpartition(":")
    if not module.endswith(".py") or Path(module).is_absolute():
        return learner
    return f"{Path(os.path.relpath((old / module).resolve(), new.resolve())).as_posix()}:{name}"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
