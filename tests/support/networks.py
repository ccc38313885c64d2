"""Small road networks, and a way to step one from Python."""

import numpy as np

from fastcritic import Scenario, Traffic, kernels as k
from fastcritic.sims.traffic.roads.layout import of_groups

# 10 m/s, 0.15 vehicles a metre, 0.5 vehicles a second, and no lost time.
TEXTBOOK = {"speed": 36, "clearance": 0, "startup": 0, "min_green": 0, "max_red": 3600}
GREEN, RED = 0, 1


def textbook(roads, phases, seconds=3600, junction=(), **settings):
    """One junction J, whose last phase is all red, under steady arrivals."""
    junctions = {"J": {"phases": [*phases, []], **dict(junction)}}
    scenario = Scenario(defaults=TEXTBOOK, period=seconds, roads=roads, junctions=junctions)
    settings = {"arrivals": "steady", "view": "phases", "interval": 1} | settings
    return Traffic(scenario=scenario, **settings)


def one_lane(rate, **options):
    """A 300 m lane, a signal, and one cell beyond it."""
    roads = {
        "in": {"to": "J", "demand": rate * 3600, "turns": {"out": 1}},
        "out": {"from": "J", "length": 10},
    }
    return textbook(roads, [["in"]], **options)


def random_network(seed):
    """Junctions joined at random, with shared lanes, short roads, yielding and inner trip ends."""
    random = np.random.default_rng(seed)
    nodes = [f"J{n}" for n in range(random.integers(1, 6))]
    ends = [(None, node) for node in nodes for _ in range(2)] + [(node, None) for node in nodes]
    ends += [tuple(map(str, random.choice(nodes, 2))) for _ in range(2 * len(nodes))]
    roads = {
        f"r{n}": {
            "from": start,
            "to": end,
            "length": float(random.choice([0.5, 25, 80, 400]) * random.uniform(1, 2)),
            "speed": random.uniform(20, 90),
            "lanes": int(random.integers(1, 4)),
            "demand": random.uniform(0, 300 if start else 1500, 3).tolist(),
        }
        for n, (start, end) in enumerate(ends)
    }
    junctions = {}
    for node in nodes:
        incoming = [name for name, road in roads.items() if road["to"] == node]
        outgoing = [name for name, road in roads.items() if road["from"] == node]
        for name in incoming:
            road = roads[name]
            *shares, road["ends"] = random.dirichlet([1] * len(outgoing) + [0.3]).tolist()
            road["turns"] = dict(zip(outgoing, shares, strict=True))
            road["lane_use"] = [[outgoing[0]]] * (road["lanes"] - 1) + [outgoing]
        turns = [f"{source} > {target}" for source in incoming for target in outgoing]
        count = random.integers(2, 5)
        phases = [
            turns[p::count] + [t for t in turns if random.random() < 0.2] for p in range(count)
        ]
        junctions[node] = {
            "phases": phases if node == "J0" or random.random() < 0.7 else [],
            "give_way": {incoming[0]: [incoming[1]]},
            "order": str(random.choice(["free", "cyclic"])),
            "clearance": random.uniform(0, 4),
            "min_green": random.uniform(0, 8),
            "max_red": random.uniform(60, 90),
        }
    return Scenario(period=200, roads=roads, junctions=junctions)


class Stepper:
    def __init__(self, sim, seed=0):
        self.sim, self.state, self.exchange = sim, sim.build(), k.new_exchange(sim.spaces)
        self.network, self.totals = self.state.network, self.state.totals[0]
        self._arguments = self.state, self.exchange, k.seed_rng(seed)
        self._step = k.compile_cached(k.step.dispatch(k.TrafficState).py_func, *self._arguments)
        k.compile_cached(k.reset.dispatch(k.TrafficState).py_func, *self._arguments)(
            *self._arguments
        )

    def step(self, action, times=1):
        self.exchange.action[:, 0] = action
        return [self._step(*self._arguments) for _ in range(times)][-1]

    def groups(self, road):
        return self.network.groups[self.network.groups["road"] == self.sim.layout.roads.index(road)]

    def of(self, road, field):
        return of_groups(self.network.chains, field, self.groups(road)).sum()

    def cell_indices(self, road):
        (group,) = self.groups(road)
        return group["head"] + k.LANES * np.arange(int(self.of(road, "last_row")) + 1)

    def cells(self, road):
        """From the stop line back."""
        return self.network.cells[self.cell_indices(road)]

    def departed(self, road):
        return self.groups(road)["departed"].sum()
