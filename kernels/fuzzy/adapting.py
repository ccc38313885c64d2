"""What lets one set of settings suit any task: shapes that learn alike at every scale, inputs whose
scales may move, and a full base that makes room.

`share` is the list from `normalise`.
"""

import numpy as np

from ..compiler.jit import Array, helper
from ..compiler.vectors import LANES, blocks_for, broadcast, if_less, load, store, total
from .layout import fit_boxes, mark_stale
from .rules import NOWHERE, RuleBase, listed, offset, own_value
from .updates import add_to, move_centre

# Use fades towards this and not 0, which keeps it clear of slow denormal numbers.
_LEAST_USE = 1e-20


@helper
def local_square_error(rules: RuleBase, share: Array) -> float:
    """Return Σ g_j Φ_j: the usual δ² around this input."""
    mean = broadcast(0)
    for entry in listed(share):
        mean += load(entry.phi, 0) * load(rules.blocks[entry.block].mean_square_error, 0)
    return total(mean)


@helper
def update_shapes_in_widths(
    rules: RuleBase,
    share: Array,
    x: Array,
    value: float,
    error_size: float,
    centre_change: float,
    width_change: float,
    min_width: float,
) -> None:
    """Follow the gradient of V as `update_shapes` does, by steps that no scale can make large.

    The changes are η·δ / `error_size`. Each rule's step is multiplied by σ_ij², and divided by
    1 + d_j and by the size of v_j - V or of δ, whichever is larger. So η is a share of a width.
    """
    for entry in listed(share):
        block, distance = rules.blocks[entry.block], broadcast(1)
        mark_stale(rules, entry.block)
        for i in range(len(block.centre)):
            distance += offset(block, i, x) * offset(block, i, x)
        lead = (own_value(block, entry) - value) / error_size
        sensitivity = load(entry.phi, 0) * if_less(lead, -1, -1, if_less(1, lead, 1, lead))
        pull, stretch = (
            sensitivity * centre_change / distance,
            sensitivity * width_change / distance,
        )
        for i in range(len(block.centre)):
            inverse_width, away = load(block.inverse_width, i), offset(block, i, x)
            growth, least = 1 + stretch * away * away, inverse_width * min_width
            move_centre(block, i, pull * (x[i] - load(block.centre, i)))
            store(block.inverse_width, i, inverse_width / if_less(growth, least, least, growth))


@helper
def rescale_rules(rules: RuleBase, scaling: Array, wanted: Array, resize: bool) -> None:
    """Make `scaling` equal `wanted`, and restate the rules so that their outputs stay the same.

    With `resize`, the widths keep their numbers instead, and so follow the new scale.
    """
    for i in range(scaling.shape[1]):
        stretch, shift = wanted[1, i] / scaling[1, i], (scaling[0, i] - wanted[0, i]) * wanted[1, i]
        scaling[0, i], scaling[1, i] = wanted[0, i], wanted[1, i]
        for b in range(blocks_for(rules.size[0])):
            block = rules.blocks[b]
            centre, inverse_width = load(block.centre, i), load(block.inverse_width, i)
            in_use = if_less(centre, NOWHERE, 1, 0)
            factor = if_less(centre, NOWHERE, stretch, 1)
            store(block.centre, i, centre * factor + in_use * shift)
            store(block.inverse_width, i, inverse_width if resize else inverse_width / factor)
            if len(block.value_slope):
                store(block.value_slope, i, load(block.value_slope, i) / factor)
                for k in range(len(block.weight)):
                    store(block.slope[k], i, load(block.slope[k], i) / factor)
    fit_boxes(rules)


@helper
def count_use(rules: RuleBase, share: Array, amount: float) -> None:
    """Add amount·Φ_j to each rule's use."""
    for entry in listed(share):
        add_to(rules.blocks[entry.block].use, 0, amount * load(entry.phi, 0))


@helper
def fade_use(rules: RuleBase, factor: float) -> None:
    for b in range(blocks_for(rules.size[0])):
        use = rules.blocks[b].use
        store(use, 0, load(use, 0) * factor + _LEAST_USE)


@helper
def idlest_rule(rules: RuleBase, limit: float) -> int:
    """Return the rule with the least use, or -1 if none has less than `limit`."""
    idlest, least = -1, np.float32(limit)
    for rule in range(rules.size[0]):
        use = rules.blocks[rule // LANES].use[rule % LANES]
        if use < least:
            idlest, least = rule, use
    return idlest
