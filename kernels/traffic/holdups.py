"""What holds traffic up beside signals and other traffic: barriers, busy crossings, speed signs."""

from ..compiler.jit import Array, helper, record
from ..compiler.short_loops import each
from .ctm import Network

NARROWS, SLOWS = range(2)
HOLDUP = record(u4="second kind subject", f4="factor")
"""From this second, the movement `subject` keeps this `factor` of its capacity (NARROWS), or the
group `subject` that of its speed (SLOWS). Each subject has one at second 0."""


@helper
def hold_up(network: Network, holdups: Array, done: int, now: int) -> int:
    """Apply those that are due, after the first `done`, and return how many are done then."""
    for holdup in each(holdups, done, len(holdups)):
        if holdup.second > now:
            break
        if holdup.kind == NARROWS:
            network.movements[holdup.subject].passable = holdup.factor
        else:
            group = network.groups[holdup.subject]
            chains = network.chains[group.block]
            ratio = holdup.factor * (chains.last_row[group.column] + 1) / group.free_time
            chains.ratio[group.column] = min(ratio, 1)
        done += 1
    return done
