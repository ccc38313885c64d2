"""A trained policy as one file with no tie to fastcritic: Python with NumPy, or a C header."""

import json
import re
import textwrap
from collections.abc import Callable
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from fastcritic.core.policy import Policy
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.exploration import INPUT_LIMIT
from fastcritic.kernels.core.scales import KNEE
from fastcritic.learners import HLADP, PPO, FuzzyActorCritic, Rules
from fastcritic.learners.fuzzy.sentences import action_names
from fastcritic.policies.exported_encoding import exported_encoding
from fastcritic.policies.fuzzy_formats import FUZZY_FORMATS
from fastcritic.storage.run import Run, as_run
from fastcritic.support.checks import check_ending, check_output
from fastcritic.support.files import write_file


def export(
    source: Run | Policy | str | PathLike[str],
    out: str | PathLike[str],
    *,
    seed: int | None = None,
    force: bool = False,
) -> None:
    """Write one agent's greedy policy to a `.py` or `.h` file, or fuzzy rules to `.fll` or `.fis`.

    The default is the first seed.
    """
    path = Path(out)
    language = check_ending(out, *_DECLARATIONS, *FUZZY_FORMATS)
    check_output(path, force)
    policy = source if isinstance(source, Policy) else as_run(source).policy(seed)
    if language in FUZZY_FORMATS:
        write_file(path, FUZZY_FORMATS[language](_rules(policy), path.stem))
        return
    model, constants = _constants(policy)
    # In C every name starts with the file's, so that one program can hold several policies.
    prefix = re.sub(r"^(?![a-z])", "policy_", re.sub(r"[^a-z0-9]", "_", path.stem.lower()))
    inputs, actions, encoding = exported_encoding(policy.spaces, language)
    constants |= encoding
    parts = "head", inputs, "scaling", *model.split(), actions
    text = "".join(_sections(language)[part] for part in parts)
    declared = (_DECLARATIONS[language](name, value, prefix) for name, value in constants.items())
    fields = {"legend": _legend(policy, language), "constants": "\n".join(declared)}
    write_file(path, Template(text).substitute(fields, p=prefix, P=prefix.upper()))


def _rules(policy: Policy) -> Rules:
    learner, spaces = policy.learner, policy.spaces
    if not isinstance(learner, FuzzyActorCritic):
        raise ValueError(f"{learner.name} has no fuzzy rules; `distil` can make some from it")
    rules = Rules.from_saved(spaces, learner.save(learner.build(spaces, policy.saved)))
    if not rules:
        raise ValueError("the learner has no rules yet")
    return rules


def _constants(policy: Policy) -> tuple[str, dict[str, Any]]:
    """Return the names of the learner's templates, and the numbers that the templates use."""
    spaces, learner, saved = policy.spaces, policy.learner, policy.saved
    if not isinstance(learner, FuzzyActorCritic | HLADP | PPO):
        raise ValueError(f"only fuzzy, hladp and ppo policies can be exported, not {learner.name}")
    state: Any = learner.build(spaces, saved)
    constants: dict[str, Any] = {"INPUTS": spaces.inputs, "OUTPUTS": spaces.outputs}
    constants |= {"MIDDLE": state.scaling[0], "SCALE": state.scaling[1]}
    if spaces.choices:
        constants |= {"FIRST_CHOICE": spaces.first_choice}
    else:
        constants |= {"LOW": state.action_bounds[0], "HIGH": state.action_bounds[1]}
        constants |= {"ACTION_SHAPE": spaces.action_shape or (spaces.outputs,)}
    if isinstance(learner, FuzzyActorCritic):
        if not len(saved["value"]):
            raise ValueError("the learner has no rules yet")
        constants |= {"RULES": len(saved["value"]), "REACH": state.rules.reach}
        arrays = {name.upper(): saved[name] for name in ("centre", "inverse_width", "weight")}
        if "slope" in saved:
            return "linear fuzzy", constants | arrays | {"SLOPE": saved["slope"]}
        return "constant fuzzy", constants | arrays
    if isinstance(learner, PPO):
        rows = [np.c_[biases, weights.T].ravel() for weights, biases in learner.matrices(state)]
        constants |= {"LAYERS": learner.layers, "UNITS": learner.units, "KNEE": KNEE}
        return "softening ppo", constants | {"WEIGHTS": np.concatenate(rows)}
    constants |= {"KNEE": KNEE if learner.running_scales else INPUT_LIMIT}
    is_squashed = not (spaces.choices and learner.compare_choices)
    constants |= {"UNITS": learner.units, "BIAS": learner.bias, "SQUASHED": int(is_squashed)}
    return "softening hladp", constants | {
        "HIDDEN": saved["actor_input"],
        "OUTPUT": saved["actor_output"],
    }


def _legend(policy: Policy, language: str) -> str:
    spaces, mark = policy.spaces, "#" if language == ".py" else "//"
    sides = {
        "inputs": (spaces.names, spaces.units),
        "actions": (action_names(spaces), spaces.action_units),
    }
    lines = []
    for side, (names, units) in sides.items():
        lines.append(f"{mark} The {side}, in order:")
        for name, unit in zip(names, units or [""] * len(names), strict=True):
            # Quoting keeps a name from ending the line, or joining the next one to it.
            lines.append(f"{mark}   {json.dumps(f'{name}, {unit}' if unit else name)}")
    return "\n".join(lines)


def _sections(language: str) -> dict[str, str]:
    text = (files("fastcritic.policies") / "templates" / f"policy{language}.in").read_text("ascii")
    pieces = re.split(r"^=== (\w+) ===\n", text, flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def _literal(array: Array, brackets: str, suffix: str) -> str:
    """Write float32 values in the fewest digits that read back to the same bits."""
    if array.ndim == 0:
        return f"{np.float32(array)!s}{suffix}"
    items = (_literal(item, brackets, suffix) for item in array)
    return brackets[0] + ", ".join(items) + brackets[1]


def _wrapped(line: str) -> str:
    return textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False)


def _in_python(name: str, value: Any, prefix: str) -> str:
    if isinstance(value, int | tuple | str):
        return f"{name} = {value!a}"
    return _wrapped(f"{name} = np.float32({_literal(np.asarray(value), '[]', '')})")


def _in_c(name: str, value: Any, prefix: str) -> str:
    if isinstance(value, tuple):
        return f"// Actions have the shape {value}."
    if isinstance(value, int):
        return f"#define {prefix.upper()}_{name} ({value})"
    array = np.asarray(value)
    declaration = f"{prefix}_{name.lower()}{''.join(f'[{size}]' for size in array.shape)}"
    return _wrapped(f"static const float {declaration} = {_literal(array, '{}', 'f')};")


_DECLARATIONS: dict[str, Callable[[str, Any, str], str]] = {".py": _in_python, ".h": _in_c}
