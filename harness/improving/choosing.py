"""Choosing a method, and the signals that it gets, by observing episodes.

The most promising next episode always goes first: another seed for a method that may be the best,
or the same method with the signals that it harms left on their programmes.
"""

import dataclasses
import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fastcritic.improving.judges import Judge
from fastcritic.improving.methods import Method
from fastcritic.improving.observations import Observation, mean_score, mean_signals
from fastcritic.improving.surveys import Request
from fastcritic.traffic.sumo.episode import STUCK_SECONDS

_MOST_SEEDS = 6
# One episode's delay strays by about this share.
_NOISE = 0.06
# A signal loses if its delay grows by this share, and by this share of all signals' delay.
_LOSS, _LEAST_LOSS = 0.1, 0.002
# A plan that locks up or starves a road itself excuses this much of the same.
_EXCUSE = 1.25


@dataclasses.dataclass(eq=False)
class Record:
    """A method, and what it showed on each seed."""

    method: Method
    seen: dict[int, Observation] = dataclasses.field(default_factory=dict)

    @property
    def observations(self) -> list[Observation]:
        return list(self.seen.values())

    @property
    def delay(self) -> float:
        return mean_score(self.observations, "delay")

    def faults(self, plan: "Record") -> list[str]:
        """Return why it may not be handed back, whatever its delay."""
        found = (fault(seen, plan.observations) for seen in self.observations)
        return list(dict.fromkeys(filter(None, found)))


def fault(seen: Observation, plan: Sequence[Observation]) -> str | None:
    stuck = functools.reduce(operator.or_, (Counter(own.stuck) for own in plan))
    wait = max(2 * STUCK_SECONDS, _EXCUSE * max(own.scores["longest_wait"] for own in plan))
    if seen.breaches:
        return "it broke a safety time"
    is_stuck = any(count > _EXCUSE * stuck[signal] for signal, count in seen.stuck.items())
    if is_stuck or seen.scores["longest_wait"] > wait:
        return "it locked up"
    return None


class _Lead(NamedTuple):
    """An episode that is worth observing."""

    hope: float
    """The delay that it may show."""
    record: Record
    seed: int
    left: frozenset[str] = frozenset()
    """If any, it is of a new method, which leaves these signals too."""


class Search:
    def __init__(
        self, judge: Judge, plan: Record, neighbours: Mapping[str, set[str]], first_seed: int
    ) -> None:
        self.records: list[Record] = []
        self._judge, self._plan, self._neighbours = judge, plan, neighbours
        self._first_seed, self._tried = first_seed, set[tuple[str, frozenset[str]]]()

    def add(self, methods: Sequence[Method]) -> None:
        self._observe([(Record(method), self._first_seed) for method in methods])

    def run(self, at_once: int, has_time: Callable[[], bool]) -> None:
        while has_time() and (leads := self._leads()[:at_once]):
            self._observe([self._take(lead) for lead in leads])

    def ranked(self) -> list[Record]:
        """Return those without a fault, the surest first. A signal's loss counts twice."""

        def caution(record: Record) -> float:
            losers = sum(self._losers(record).values())
            return record.delay * (1 + _NOISE / math.sqrt(len(record.seen))) + losers

        return sorted((own for own in self.records if not own.faults(self._plan)), key=caution)

    def _observe(self, wanted: Sequence[tuple[Record, int]]) -> None:
        requests = [Request(record.method, seed) for record, seed in wanted]
        for (record, seed), seen in zip(wanted, self._judge.observe(requests), strict=True):
            self.records += [] if record.seen else [record]
            record.seen[seed] = seen

    def _take(self, lead: _Lead) -> tuple[Record, int]:
        if not lead.left:
            return lead.record, lead.seed
        self._tried.add(_identity(lead))
        return Record(lead.record.method.leaving(lead.left)), lead.seed

    def _leads(self) -> list[_Lead]:
        """Return the episodes that may change the choice, the most promising first."""
        sound = self.ranked()
        bar = min([self._plan.delay, *(record.delay for record in sound[:1])])
        leads: dict[object, _Lead] = {}
        for record in self.records:
            for lead in self._retreats(record):
                if _identity(lead) not in self._tried:
                    leads.setdefault(_identity(lead), lead)
        for record in sound:
            seeds = (self._first_seed + n for n in range(_MOST_SEEDS))
            for count, seed in enumerate(
                (n for n in seeds if n not in record.seen), len(record.seen)
            ):
                hope = record.delay * (1 - _NOISE / math.sqrt(count))
                leads[record, seed] = _Lead(hope, record, seed)
        return sorted(
            (lead for lead in leads.values() if lead.hope < bar), key=lambda own: own.hope
        )

    def _retreats(self, record: Record) -> Iterator[_Lead]:
        """Yield sets of signals to leave alone, to be tried on the seed that went worst."""
        seed = max(record.seen, key=lambda n: (bool(self._fault(record, n)), record.seen[n].delay))
        controlled, is_faulty = set(record.method.controlled), bool(self._fault(record, seed))
        losers = self._losers(
            Record(record.method, {seed: record.seen[seed]}) if is_faulty else record
        )
        blamed = {*losers, *(record.seen[seed].stuck if is_faulty else ())} & controlled
        beside = {other for name in blamed for other in self._neighbours[name]}
        close = beside | {name for name in blamed if self._neighbours[name]}
        worst = sorted(blamed, key=lambda name: (-losers.get(name, 0), name))[:1]
        clump = {*worst, *(other for name in worst for other in self._neighbours[name])}
        # A jam spreads, so leaving its likely cause is hoped to mend every signal that it reached.
        mended = record.seen[seed].delay if is_faulty else record.delay
        for rank, left in enumerate([close, clump, blamed] if is_faulty else [blamed, clump]):
            left = left & controlled
            gain = sum(loss for name, loss in losers.items() if is_faulty or name in left)
            if left and left != controlled:
                hope = min(mended - gain, self._plan.delay) * (1 + (rank - 2) * _NOISE / 2)
                yield _Lead(hope, record, seed, frozenset(left))

    def _fault(self, record: Record, seed: int) -> str | None:
        return fault(record.seen[seed], self._plan.observations)

    def _losers(self, record: Record) -> dict[str, float]:
        """Return what each signal that it controls and harms adds to the mean delay of a trip."""
        before, after = mean_signals(self._plan.observations), mean_signals(record.observations)
        least = _LEAST_LOSS * sum(service.delay for service in before.values())
        trips = max(mean_score(record.observations, "vehicles"), 1)
        return {
            name: loss / trips
            for name in record.method.controlled
            if (loss := after[name].delay - before[name].delay)
            > max(_LOSS * before[name].delay, least)
        }


def _identity(lead: _Lead) -> tuple[str, frozenset[str]]:
    method = lead.record.method
    return method.name, lead.left | set(method.sim.uncontrolled)
