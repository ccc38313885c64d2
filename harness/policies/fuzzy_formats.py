"""Fuzzy rules as a Sugeno system for other tools: FuzzyLite's FLL, and MATLAB's FIS.

Both describe the same system, in the simulator's units. Its outputs are the continuous actions, or
a score for each choice. A variable has a term for each rule that names it.
"""

import itertools
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fastcritic.learners import Rules
from fastcritic.learners.fuzzy.sentences import action_names, term_for

# FuzzyLite reads these in a rule as keywords, hedges or functions.
_RESERVED = re.compile(
    "if|is|then|and|or|with|any|extremely|not|seldom|somewhat|very|gt|ge|eq|neq|le|lt|min|max|"
    "a?(cos|sin|tan)h?|atan2|ceil|floor|round|exp|f?abs|log(10|1p)?|sqrt|pow|fmod|pi"
)
# MATLAB's limit is 63, and a name may need a number to be unique.
_LONGEST_NAME = 56
# In ranges, the width of a term that holds everywhere. A rule needs at least one condition.
_EVERYWHERE = 1e9
# FuzzyLite ignores a rule that fires less than 1e-6, even if no other fires more.
_FLL_WEIGHT = 1e30


class Term(NamedTuple):
    name: str
    numbers: tuple[float, ...]
    """An input's centre and width. An output's slopes, if the rules are linear, and intercept."""


class Variable(NamedTuple):
    name: str
    meaning: str
    """The simulator's own name and unit."""
    low: float
    high: float
    terms: dict[int, Term]
    """By rule."""


def fll_text(rules: Rules, title: str) -> str:
    (inputs, outputs), lines = _variables(rules), [f"Engine: {next(_safe_names([title]))}"]
    for variable in inputs:
        lines += _fll_head("InputVariable", variable, is_clipped=False)
        lines += [f"  term: {t.name} Gaussian {_text(t.numbers)}" for t in variable.terms.values()]
    kind = "Linear" if rules.is_linear else "Constant"
    for variable in outputs:
        lines += _fll_head("OutputVariable", variable, is_clipped=not rules.spaces.choices)
        lines += ["  aggregation: none", "  defuzzifier: WeightedAverage TakagiSugeno"]
        lines += [f"  default: {(variable.low + variable.high) / 2!r}", "  lock-previous: false"]
        lines += [f"  term: {t.name} {kind} {_text(t.numbers)}" for t in variable.terms.values()]
    lines += ["# Equal weights change no output, and stop FuzzyLite from dropping weak rules."]
    lines += ["RuleBlock: rules", "  enabled: true", "  conjunction: AlgebraicProduct"]
    lines += ["  disjunction: none", "  implication: none", "  activation: General"]
    for j in range(len(rules)):
        condition, action = (
            " and ".join(f"{each.name} is {each.terms[j].name}" for each in side if j in each.terms)
            for side in (inputs, outputs)
        )
        lines.append(f"  rule: if {condition} then {action} with {_FLL_WEIGHT}")
    return "\n".join([*lines, ""])


def _fll_head(role: str, variable: Variable, is_clipped: bool) -> list[str]:
    return [
        f"# {json.dumps(variable.meaning)}",
        f"{role}: {variable.name}",
        "  enabled: true",
        f"  range: {_text([variable.low, variable.high])}",
        f"  lock-range: {str(is_clipped).lower()}",
    ]


def fis_text(rules: Rules, title: str) -> str:
    inputs, outputs = _variables(rules)
    lines = ["[System]", f"Name='{next(_safe_names([title]))}'", "Type='sugeno'", "Version=2.0"]
    lines += [f"NumInputs={len(inputs)}", f"NumOutputs={len(outputs)}", f"NumRules={len(rules)}"]
    lines += ["AndMethod='prod'", "OrMethod='probor'", "ImpMethod='prod'", "AggMethod='sum'"]
    lines += ["DefuzzMethod='wtaver'"]
    kind = "linear" if rules.is_linear else "constant"
    for role, side in ("Input", inputs), ("Output", outputs):
        for number, variable in enumerate(side, 1):
            lines += ["", f"[{role}{number}]", f"Name='{variable.name}'"]
            lines += [f"Range=[{_text([variable.low, variable.high])}]"]
            lines += [f"NumMFs={len(variable.terms)}"]
            for place, (name, numbers) in enumerate(variable.terms.values(), 1):
                shape, numbers = ("gaussmf", numbers[::-1]) if side is inputs else (kind, numbers)
                lines.append(f"MF{place}='{name}':'{shape}',[{_text(numbers)}]")
    lines += ["", "[Rules]"]
    places = [dict(zip(each.terms, itertools.count(1))) for each in inputs]
    for j in range(len(rules)):
        conditions = " ".join(str(place.get(j, 0)) for place in places)
        lines.append(f"{conditions}, {' '.join([str(j + 1)] * len(outputs))} (1) : 1")
    return "\n".join([*lines, ""])


FUZZY_FORMATS: dict[str, Callable[[Rules, str], str]] = {".fll": fll_text, ".fis": fis_text}


def _variables(rules: Rules) -> tuple[list[Variable], list[Variable]]:
    spaces, actions = rules.spaces, action_names(rules.spaces)
    names, inputs, outputs = _safe_names([*spaces.names, *actions]), [], []
    widths = rules.widths.copy()
    widths[np.isinf(widths).all(axis=1), 0] = _EVERYWHERE * (spaces.high[0] - spaces.low[0])
    for i, name in enumerate(spaces.names):
        terms = {}
        for j in np.flatnonzero(np.isfinite(widths[:, i])).tolist():
            centre, is_ignored = rules.centres[j, i], np.isinf(rules.widths[j, i])
            word = "anything" if is_ignored else term_for(spaces, i, centre).replace(" ", "_")
            terms[j] = Term(f"{word}_{j + 1}", (centre, widths[j, i]))
        meaning = ", ".join([name, *filter(None, spaces.units[i : i + 1])])
        inputs.append(Variable(next(names), meaning, spaces.low[i], spaces.high[i], terms))

    planes = np.dstack([rules.slopes, rules.intercepts])[..., 0 if rules.is_linear else -1 :]
    reach = float(np.abs(rules.weights).max()) or 1.0
    for k, name in enumerate(actions):
        terms = {j: Term(f"rule_{j + 1}", tuple(plane)) for j, plane in enumerate(planes[:, k])}
        bounds = (
            (-reach, reach) if spaces.choices else (spaces.action_low[k], spaces.action_high[k])
        )
        meaning = ", ".join([name, *filter(None, spaces.action_units[k : k + 1])])
        outputs.append(Variable(next(names), meaning, *bounds, terms))
    return inputs, outputs


def _safe_names(names: Iterable[str]) -> Iterator[str]:
    """Yield distinct names of ASCII letters, digits and underscores, which start with a letter."""
    taken = set()
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = "_".join(re.findall("[A-Za-z0-9]+", plain))[:_LONGEST_NAME]
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        stem += "_" if _RESERVED.fullmatch(stem) else ""
        options = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
        taken.add(safe := next(option for option in options if option not in taken))
        yield safe


def _text(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)
