"""What holds traffic up beside signals and other traffic: barriers, busy crossings, speed signs."""

from typing import Any

from ..compiler.jit import Array, helper, record
from ..compiler.short_loops import each
from .ctm import Network
from .flow import slow

NARROWS, SLOWS = range(2)
HOLDUP = record(u4="second kind subject", f4="factor")
"""From this second, the movement `subject` keeps this `factor` of its capacity (NARROWS), or the
group `subject` that of its speed (SLOWS). Each subject has one at second 0."""


@helper
def hold_up(flow: Any, network: Network, holdups: Array, done: int, now: int) -> int:
    """Apply those that are due, after the first `done`, and return how many are done then."""
    for holdup in each(holdups, done, len(holdups)):
        if holdup.second > now:
            break
        if holdup.kind == NARROWS:
            network.movements[holdup.subject].passable = holdup.factor
        else:
            slow(flow, network, holdup.subject, holdup.factor)
        done += 1
    return done
