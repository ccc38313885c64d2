"""Slow, obvious float64 versions of the fuzzy kernels, and ways to read the kernels' arrays."""

from types import SimpleNamespace

import numpy as np

from fastcritic import kernels as k

FIELDS = "centre", "inverse_width", "weight", "value", "mean_error", "mean_square_error"
SLOPES = "slope", "value_slope"


def random_rules(count, inputs, outputs, seed=0, min_firing=1e-15, widths=(0.2, 0.8), linear=False):
    random = np.random.default_rng(seed)
    rules = k.new_rules(count + 1, inputs, outputs, min_firing, linear)
    for _ in range(count):
        centre, weights = random.uniform(-1, 1, inputs), random.normal(size=outputs)
        k.insert_rule(rules, f32(centre), 1.0, random.normal(), f32(weights))
    set_field(rules, "inverse_width", 1 / random.uniform(*widths, (count, inputs)))
    set_field(rules, "mean_error", random.normal(size=count))
    set_field(rules, "mean_square_error", random.uniform(size=count))
    for name in SLOPES:
        set_field(rules, name, random.normal(size=(count, *rules.blocks[name].shape[1:-1])))
    k.fit_boxes(rules)
    return rules


def f32(values):
    return np.array(values, np.float32)


def set_field(rules, name, values):
    blocks, lanes = np.divmod(np.arange(len(values)), k.LANES)
    np.moveaxis(rules.blocks[name], -1, 1)[blocks, lanes] = values


def unpack(rules):
    """Return each field as float64 with the rule first, and the widths."""
    plain = SimpleNamespace()
    for name in *FIELDS, *(SLOPES if rules.blocks["slope"].size else ()):
        by_rule = np.concatenate(np.moveaxis(rules.blocks[name], -1, 1))
        setattr(plain, name, by_rule[: rules.size[0]].astype(np.float64))
    plain.width = 1 / plain.inverse_width
    return plain


def dense(rules, firing):
    """Return a firing list as one number for each rule."""
    phi = np.zeros((len(rules.blocks), k.LANES))
    for entry in firing[: firing["count"][0]]:
        phi[entry["block"]] = entry["phi"]
    return phi.ravel()[: rules.size[0]]


def share_list(rules, x):
    firing, share = k.new_firing(rules, 2)
    k.normalise(firing, k.fire(rules, f32(x), firing)[0], share)
    return share


def outputs_at(rules, x):
    """Return V, then each A_k, from the kernels."""
    outputs = np.zeros(rules.blocks["weight"].shape[1], np.float32)
    return np.append(k.infer(rules, share_list(rules, x), 1.0, outputs), outputs)


def firing(plain, x):
    return np.exp(-(((x - plain.centre) / plain.width) ** 2).sum(axis=1) / 2)


def cut_firing(plain, x, cut):
    """Weak firing counts as none. Far from every rule, the strongest is scaled up to 1."""
    power = -(((x - plain.centre) / plain.width) ** 2).sum(axis=1) / 2
    phi = np.exp(power - (power.max() if power.max() < np.log(cut) / 2 else 0))
    return np.where(phi < cut, 0, phi)


def shares(plain, x):
    return firing(plain, x) / firing(plain, x).sum()


def own_outputs(plain, x):
    """Return each rule's own value, then its own outputs, shaped (rules, 1 + outputs)."""
    heights = np.column_stack([plain.value, plain.weight])
    if not hasattr(plain, "slope"):
        return heights
    slopes = np.concatenate([plain.value_slope[:, None], plain.slope], axis=1)
    return heights + np.einsum("jki,ji->jk", slopes, x - plain.centre)


def value(plain, x):
    return shares(plain, x) @ own_outputs(plain, x)[:, 0]


def printed_update(plain, x, action, error, s):
    """Apply equations 8 to 11, 18 and 19 as printed, with the learner's settings `s`."""
    share, gap = shares(plain, x), x - plain.centre
    factor = (error * plain.weight[:, action] * share * (1 - share))[:, None]
    plain.centre = plain.centre + s.centre_rate * factor * gap / plain.width**2
    plain.width = plain.width + s.width_rate * factor * gap**2 / plain.width**3
    plain.value += s.critic_rate * error * share
    plain.weight[:, action] += s.actor_rate * error * share
    plain.mean_error += s.error_rate * share * (error - plain.mean_error)
    plain.mean_square_error += s.error_rate * share * (error**2 - plain.mean_square_error)


def lambda_return_values(start, features, rewards, rate, gamma, decay, directions=None):
    """The online λ-return algorithm, which true online TD(λ) equals (van Seijen et al., 2016)."""
    history, directions = [start], directions or features
    for horizon in range(1, len(rewards) + 1):
        values = start
        for t in range(horizon):
            target = history[horizon - 1] @ features[horizon]
            for n in reversed(range(t, horizon)):
                bootstrap = history[n] @ features[n + 1]
                target = rewards[n] + gamma * ((1 - decay) * bootstrap + decay * target)
            values = values + rate * (target - values @ features[t]) * directions[t]
        history.append(values)
    return history[-1]
