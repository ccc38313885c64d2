"""One fuzzy rule as an IF-THEN sentence, and back. docs/policies.md gives the grammar."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.jit import Array

_TERMS = "very low", "low", "medium", "high", "very high"
"""Each names a fifth of an input's range."""

# The weight of a rule's choice, unless given. Stronger advice is slow to unlearn where it is wrong.
_PREFERENCE = 0.5

# A term that changes a sum this much less than another does goes unwritten.
_NEGLIGIBLE = 1e-9

_NUMBER = r"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:e[-+]?\d+)?"
_SPREAD = r"(?:±|\+-|\+/-)"


class Rule(NamedTuple):
    centre: Array
    width: Array
    weights: Array
    value: float
    slopes: Array
    value_slopes: Array


def action_names(spaces: Spaces) -> tuple[str, ...]:
    """Return the simulator's names for its choices or dimensions, or else numbered ones."""
    first = spaces.first_choice
    return spaces.action_names or tuple(f"action {first + k}" for k in range(spaces.outputs))


def is_sentence(text: str) -> bool:
    """Tell text that holds a rule from the name of a file."""
    return re.search(r"(?im)^[^\S\n]*if\s.*\sthen\s", text) is not None


def term_for(spaces: Spaces, i: int, amount: float) -> str:
    """Return the word for the fifth of input i's range in which an amount lies."""
    place = (amount - spaces.low[i]) / (spaces.high[i] - spaces.low[i])
    return _TERMS[int(np.clip(place * 5, 0, 4))]


def write_sentence(spaces: Spaces, rule: Rule) -> str:
    conditions = []
    for i in np.flatnonzero(np.isfinite(rule.width)).tolist():
        term, span = term_for(spaces, i, rule.centre[i]), spaces.high[i] - spaces.low[i]
        amount = f"{_rounded(rule.centre[i], span)} ± {rule.width[i]:.3g} {_unit(spaces.units, i)}"
        conditions.append(f"{spaces.names[i]} is {term} ({amount.strip()})")
    if spaces.choices and not rule.slopes.any():
        action = action_names(spaces)[rule.weights.argmax()]
        details = "weights " + " ".join(f"{weight:.4g}" for weight in rule.weights) + ", "
    else:
        action = " AND ".join(_write_output(spaces, rule, k) for k in range(spaces.outputs))
        details = ""
    value, terms = _write_plane(spaces, rule.centre, rule.value, rule.value_slopes)
    details += f"value {_like(value, rule.value)} {terms}".strip()
    condition = " AND ".join(conditions) or "anything"
    return " ".join(f"IF {condition} THEN {action} [{details}]".split())


def _write_output(spaces: Spaces, rule: Rule, k: int) -> str:
    name = action_names(spaces)[k]
    intercept, terms = _write_plane(spaces, rule.centre, rule.weights[k], rule.slopes[k])
    if spaces.choices:
        return f"{name} scores {_like(intercept, rule.weights[k])} {terms}"
    span = spaces.action_high[k] - spaces.action_low[k]
    return f"{name} is {_rounded(intercept, span)} {_unit(spaces.action_units, k)} {terms}"


def _write_plane(spaces: Spaces, centre: Array, height: float, slopes: Array) -> tuple[float, str]:
    """Return an intercept and the other terms. It makes up for their rounding at the centre."""
    terms, rises = [], np.abs(slopes) * np.subtract(spaces.high, spaces.low)
    for i in np.flatnonzero(rises > _NEGLIGIBLE * rises.max()).tolist():
        slope = float(f"{slopes[i]:.4g}")
        height -= slope * centre[i]
        terms.append(f"{'-' if slope < 0 else '+'} {abs(slope):.4g} * {spaces.names[i]}")
    return height, " ".join(terms)


def read_sentence(spaces: Spaces, sentence: str) -> Rule:
    reader = _Reader(sentence)
    reader.expect(r"if\b", "IF")
    centre, width = _read_conditions(spaces, reader)
    reader.expect(r",? ?then\b", "AND or THEN")
    intercepts, slopes = _read_outputs(spaces, reader)
    value, value_slopes = 0.0, np.zeros(spaces.inputs)
    if reader.take(r"\[? ?value\b"):
        value, value_slopes = _read_plane(spaces, reader)
        reader.expect(r"\]", "a closing bracket")
    reader.expect(r"\.? ?(#.*)?$", "the end of the rule")
    with np.errstate(invalid="ignore", over="ignore"):  # `Rules` refuses what is not finite.
        weights, value = intercepts + slopes @ centre, value + float(value_slopes @ centre)
    return Rule(centre, width, weights, value, slopes, value_slopes)


class _Reader:
    """Takes a sentence apart from the left, whatever its spacing and letter case."""

    def __init__(self, sentence: str) -> None:
        self._rest = " ".join(sentence.split())

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := re.match(pattern, self._rest, re.IGNORECASE):
            self._rest = self._rest[found.end() :].lstrip()
        return found

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        if found := self.take(pattern):
            return found
        raise self._error(what)

    def word(self, text: str) -> bool:
        return bool(self.take(re.escape(" ".join(text.split())) + r"(?!\w)"))

    def choose(self, names: Sequence[str], alternative: str = "") -> int:
        """Try the longest first, as one name may start with another."""
        for index in sorted(range(len(names)), key=lambda index: -len(names[index])):
            if self.word(names[index]):
                return index
        raise self._error(f"{alternative}one of {', '.join(names)}")

    def _error(self, expected: str) -> ValueError:
        return ValueError(f"expected {expected}, not {self._rest[:30] or 'the end'!r}")


def _read_conditions(spaces: Spaces, reader: _Reader) -> tuple[Array, Array]:
    centre, width = np.add(spaces.low, spaces.high) / 2, np.full(spaces.inputs, np.inf)
    more = not reader.take(r"anything(?=,? then\b)")
    while more:
        i = reader.choose(spaces.names)
        if np.isfinite(width[i]):
            raise ValueError(f"{spaces.names[i]} comes twice")
        centre[i], width[i] = _read_membership(spaces, i, reader)
        more = reader.word("and")
    return centre, width


def _read_membership(spaces: Spaces, i: int, reader: _Reader) -> tuple[float, float]:
    """Read `is high`, `is about 0.3 ± 0.1 m` or both, in which case the numbers count."""
    reader.expect(r"is\b", "IS")
    fifth = (spaces.high[i] - spaces.low[i]) / 5
    term = reader.take(rf"({'|'.join(_TERMS)})\b")
    bracket = reader.take(r"\(")
    if term and not bracket:
        return spaces.low[i] + (_TERMS.index(term[1].lower()) + 0.5) * fifth, fifth / 2
    pattern = rf"(?:about )?({_NUMBER})(?: ?{_SPREAD} ?({_NUMBER}))?"
    centre, width = reader.expect(pattern, f"a number or one of {', '.join(_TERMS)}").groups()
    if width and not 0 < float(width) < math.inf:
        raise ValueError(f"the width of {spaces.names[i]} must be above 0")
    reader.word(_unit(spaces.units, i))
    if bracket:
        reader.expect(r"\)", "a closing bracket")
    return float(centre), float(width) if width else fifth / 2


def _read_weights(names: Sequence[str], choice: int, reader: _Reader) -> Array:
    listed = reader.take(rf"\[ ?weights((?: {_NUMBER})+) ?(?:,|\])")
    usual = _PREFERENCE * np.eye(len(names))[choice]
    weights = np.array(listed[1].split(), float) if listed else usual
    if len(weights) != len(names):
        raise ValueError(f"there are {len(weights)} weights for {len(names)} choices")
    if weights[choice] < weights.max():
        favourite = names[int(weights.argmax())]
        raise ValueError(
            f"the weights favour {favourite}, not {names[choice]}; drop or change them"
        )
    return weights


def _read_outputs(spaces: Spaces, reader: _Reader) -> tuple[Array, Array]:
    """Return intercepts and slopes. Unnamed, a choice scores 0 and an amount is mid-range."""
    names, slopes = action_names(spaces), np.zeros((spaces.outputs, spaces.inputs))
    k = reader.choose(names)
    if not spaces.choices:
        verb, intercepts = "is", np.add(spaces.action_low, spaces.action_high) / 2
    elif reader.take(r"(?=scores\b)"):
        verb, intercepts = "scores", np.zeros(spaces.choices)
    else:
        return _read_weights(names, k, reader), slopes
    while True:
        reader.expect(rf"{verb}\b", f"{verb.upper()} and a number")
        intercepts[k], slopes[k] = _read_plane(spaces, reader, _unit(spaces.action_units, k))
        if not reader.word("and"):
            return intercepts, slopes
        k = reader.choose(names)


def _read_plane(spaces: Spaces, reader: _Reader, unit: str = "") -> tuple[float, Array]:
    """Read a sum such as `1.5 N - 3 * angle + spin`, and return its intercept and slopes."""
    intercept, slopes = 0.0, np.zeros(spaces.inputs)
    sign = reader.take("[-+]?")
    while sign:
        number = reader.take(_NUMBER)
        amount = float(number[0] if number else 1) * (-1 if sign[0] == "-" else 1)
        if number and not reader.take("[*×·]"):
            intercept += amount
            reader.word(unit)
        else:
            slopes[reader.choose(spaces.names, "" if number else "a number or ")] += amount
        sign = reader.take("[-+]")
    return intercept, slopes


def _unit(units: Sequence[str], index: int) -> str:
    return units[index] if units else ""


def _like(amount: float, size: float) -> str:
    """Keep four digits, and more of an amount that other terms cancel down to `size`."""
    lost = math.floor(math.log10(abs(amount / size))) if amount and size else 0
    return f"{amount:.{4 + min(max(lost, 0), 8)}g}"


def _rounded(amount: float, span: float) -> str:
    """Keep enough decimals to place an amount within a thousandth of its range."""
    return f"{amount:z.{max(3 - math.floor(math.log10(span)), 0)}f}"
