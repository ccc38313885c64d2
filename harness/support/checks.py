"""Turning bad input into one line that names the cause."""

import difflib
import reprlib
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)
Value = TypeVar("Value")


def unknown(kind: str, name: str, known: Collection[str]) -> ValueError:
    """Return the error for a name that is not among the `known` ones."""
    lowered = {option.lower(): option for option in known}
    close = [lowered[match] for match in difflib.get_close_matches(str(name).lower(), lowered, n=1)]
    hint = f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(known) or 'none'}"
    return ValueError(f"unknown {kind} {name!r}; {hint}")


def look_up(kind: str, name: str, known: Mapping[str, Value]) -> Value:
    """Return `known[name]`, or raise an error that suggests a name."""
    if name not in known:
        raise unknown(kind, name, known)
    return known[name]


def validated(model: type[Model], values: Mapping[str, Any], owner: str = "") -> Model:
    """Build a model from `values`, which may be text, and report only the first fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key also makes a required one go missing, but says more about the cause.
        fault = min(
            error.errors(include_url=False), key=lambda fault: fault["type"] != "extra_forbidden"
        )
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            *parents, key = map(str, fault["loc"])
            place = f"{owner} {'.'.join(parents)}".strip(" :")
            raise ValueError(f"{place}: {unknown('setting', key, _keys(model, parents))}") from None
        value = "" if isinstance(fault["input"], dict) else f"={reprlib.repr(fault['input'])}"
        subject = f"{owner} {name}{value}" if name else owner
        reason = fault["msg"].removeprefix("Value error, ")
        raise ValueError(f"{subject.strip(' :')}: {reason[0].lower()}{reason[1:]}") from None


def _keys(model: Any, parents: list[str]) -> list[str]:
    """Return the keys that the table at this path may have."""
    for parent in parents:
        is_table_of_tables = get_origin(model) is dict
        model = get_args(model)[1] if is_table_of_tables else model.model_fields[parent].annotation
    return [field.alias or name for name, field in model.model_fields.items()]


def check_ending(path: str | PathLike[str], *endings: str) -> str:
    """Return a file's suffix in lower case, which must be one of these."""
    if (ending := Path(path).suffix.lower()) not in endings:
        listed = " or ".join(filter(None, [", ".join(endings[:-1]), endings[-1]]))
        raise ValueError(f"{path} should end in {listed}")
    return ending


def check_output(path: Path, force: bool) -> None:
    """Refuse a path that cannot take a new file, or whose file would be lost unasked."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    if path.exists() and not force:
        raise FileExistsError(f"{path} exists; choose another name, or overwrite it with --force")
