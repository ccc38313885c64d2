"""Each kernel of the fuzzy learner, called 10,000 times from compiled code."""

from typing import ClassVar, NamedTuple

import numpy as np

from fastcritic import kernels as k

from .repeat import repeated

POINTS = 64


class Scene(NamedTuple):
    """A rule base, with the firing at each of several points."""

    rules: k.RuleBase
    x: np.ndarray
    share: np.ndarray
    scratch: np.ndarray
    trace: np.ndarray
    outputs: np.ndarray


def scene(count: int) -> Scene:
    random = np.random.default_rng(0)
    rules, outputs = k.new_rules(count + 1, 2, 3), np.zeros(3, np.float32)
    for centre in random.uniform(-1, 1, (count, 2)).astype(np.float32):
        k.insert_rule(rules, centre, 1.3 / count**0.5, random.normal(), outputs)
    k.sort_rules(rules)
    x = random.uniform(-1, 1, (POINTS, 2)).astype(np.float32)
    share, scratch = k.new_firing(rules, POINTS), k.new_firing(rules)
    for point, entries in zip(x, share, strict=True):
        k.normalise(scratch, k.fire(rules, point, scratch)[0], entries)
    trace = k.new_firing(rules)
    for entries in share[:16]:
        k.update_critic(rules, entries, trace, 0.0, 1.0, 0.0, 0.0, 0.0)
    return Scene(rules, x, share, scratch, trace, outputs)


def insert_and_merge(n: int, s: Scene) -> None:
    k.insert_rule(s.rules, s.x[n % POINTS], 0.1, 0.0, s.outputs)
    k.merge_rules(s.rules, 0, s.rules.size[0] - 1, False)


RULE_KERNELS = {
    "fire": lambda n, s: k.fire(s.rules, s.x[n % POINTS], s.scratch)[0],
    "normalise": lambda n, s: k.normalise(s.share[n % POINTS], 1.0, s.scratch),
    "infer": lambda n, s: k.infer(s.rules, s.share[n % POINTS], 1.0, s.outputs),
    "review": lambda n, s: sum(k.review(s.rules, s.share[n % POINTS], s.trace)),
    "update_critic": lambda n, s: k.update_critic(
        s.rules, s.share[n % POINTS], s.trace, 1e-4, 0.9, 0.1, 0.0, 0.0
    ),
    "prune_trace": lambda n, s: k.prune_trace(s.trace),
    "update_actor": lambda n, s: k.update_actor(s.rules, s.share[n % POINTS], n % 3, 1e-4),
    "track_errors": lambda n, s: k.track_errors(s.rules, s.share[n % POINTS], 1.0, 0.1),
    "update_shapes": lambda n, s: k.update_shapes(
        s.rules, s.share[n % POINTS], s.x[n % POINTS], 0.0, -1, 1e-12, 1e-12, 1e-3
    ),
    "strongest_rule": lambda n, s: k.strongest_rule(s.share[n % POINTS]),
    "is_strained": lambda n, s: k.is_strained(s.rules, n % k.LANES, 3.0, -1.0, False),
    "distance_to_centres": lambda n, s: k.distance_to_centres(s.rules, s.x[n % POINTS]),
    "find_twin": lambda n, s: k.find_twin(s.rules, n % k.LANES, 0.01, 1.0),
    "insert_rule+merge_rules": insert_and_merge,
    "fit_boxes": lambda n, s: k.fit_boxes(s.rules),
    "sort_rules": lambda n, s: k.sort_rules(s.rules) if n % 100 == 0 else None,
}

RANDOM_KERNELS = {
    "uniform": lambda n, rng, values, allowed: k.uniform(rng, 0.0, 1.0),
    "normal": lambda n, rng, values, allowed: k.normal(rng),
    "noise_from_value": lambda n, rng, values, allowed: k.noise_from_value(n * -1e-3),
    "choose_discrete": lambda n, rng, values, allowed: k.choose_discrete(
        values[0], allowed, 1, rng
    ),
    "choose_continuous": lambda n, rng, values, allowed: k.choose_continuous(
        values[0], values[1:3], 1.0, rng, values[3], values[4]
    ),
}


class Rules:
    """`sort_rules` is called only 100 times."""

    params: ClassVar = [list(RULE_KERNELS), [32, 256, 4096]]
    param_names: ClassVar = ["kernel", "rules"]

    def setup(self, kernel: str, rules: int) -> None:
        self.calls = repeated(RULE_KERNELS[kernel], scene(rules))

    def time_calls(self, kernel: str, rules: int) -> None:
        self.calls()


class Exploration:
    params: ClassVar = list(RANDOM_KERNELS)
    param_names: ClassVar = ["kernel"]

    def setup(self, kernel: str) -> None:
        values, allowed = np.zeros((5, 3), np.float32), np.ones(3, np.bool_)
        self.calls = repeated(RANDOM_KERNELS[kernel], k.seed_rng(0), values, allowed)

    def time_calls(self, kernel: str) -> None:
        self.calls()
