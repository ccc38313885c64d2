"""A genetic algorithm over vectors of integers."""

from collections.abc import Callable

import numpy as np

from fastcritic.kernels.compiler.jit import Array

_ELITE, _TOURNAMENT = 2, 3
_MUTATED_GENES = 2


def evolve(
    cost: Callable[[Array], Array],
    low: Array,
    high: Array,
    founders: Array,
    population: int,
    generations: int,
    random: np.random.Generator,
) -> Array:
    """Return the cheapest genome found between `low` and `high`. `cost` scores many at once.

    The first generation is the `founders` and random genomes. Parents win tournaments, children
    take each gene from either parent and mutate by small steps, and the best few live on.
    """

    def legal(genomes: Array) -> Array:
        return np.round(genomes).clip(low, high).astype(np.int64)

    strangers = random.uniform(low, high, (population - len(founders), len(low)))
    genomes = legal(np.vstack([founders, strangers]))
    costs = cost(genomes)
    for _ in range(generations):
        ranked = costs.argsort(kind="stable")
        genomes, costs = genomes[ranked], costs[ranked]
        winners = random.integers(population, size=(2, population - _ELITE, _TOURNAMENT)).min(
            axis=2
        )
        mothers, fathers = genomes[winners]
        children = np.where(random.random(mothers.shape) < 0.5, mothers, fathers)
        mutates = random.random(children.shape) < max(_MUTATED_GENES / len(low), 0.05)
        children = legal(children + mutates * random.normal(0, 1 + 0.1 * children))
        genomes = np.vstack([genomes[:_ELITE], children])
        costs = np.append(costs[:_ELITE], cost(children))
    return genomes[costs.argmin()]
