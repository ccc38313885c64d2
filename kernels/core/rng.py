"""Random numbers from explicit state: four uint64 words of Doty-Humphrey's SFC64 generator."""

import math
from typing import Annotated

import numpy as np

from ..compiler.arguments import buffer
from ..compiler.jit import Array, f32, kernel

u64 = np.uint64

Rng = Annotated[Array, buffer(lambda: 4, dtype=u64)]


def seed_rng(seed: int, stream: int = 0) -> Array:
    """Return a generator's state. Every pair of `seed` and `stream` gives an independent one."""
    sequence = np.random.SeedSequence(seed, spawn_key=(stream,))
    return np.array(np.random.SFC64(sequence).state["state"]["state"], np.uint64)


@kernel
def random_bits(rng: Rng) -> np.uint64:
    """Advance `rng` and return 64 bits, the same ones as `numpy.random.SFC64`."""
    a, b, c, counter = rng[0], rng[1], rng[2], rng[3]
    bits = a + b + counter
    rng[0] = b ^ (b >> u64(11))
    rng[1] = c + (c << u64(3))
    rng[2] = ((c << u64(24)) | (c >> u64(40))) + bits
    rng[3] = counter + u64(1)
    return bits


@kernel
def uniform(rng: Rng, low: float, high: float) -> float:
    """Advance `rng` and return a float64 from [low, high)."""
    return low + (high - low) * (float(np.int64(random_bits(rng) >> u64(11))) * 2.0**-53)


# Marsaglia and Tsang's ziggurat (2000): 256 layers of this area cover the bell curve.
_LAYERS, _LAYER_AREA, _TAIL_START = 256, 4.92867323399e-3, 3.6541528853610088


def _layer_edges() -> Array:
    edges = [_LAYER_AREA / math.exp(-(_TAIL_START**2) / 2), _TAIL_START]
    while len(edges) < _LAYERS:
        height = math.exp(-(edges[-1] ** 2) / 2) + _LAYER_AREA / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0], np.float32)


_EDGES = _layer_edges()
_HEIGHTS = np.exp(-(_EDGES.astype(np.float64) ** 2) / 2)


@kernel
def normal(rng: Rng) -> float:
    """Advance `rng` and return a standard normal float32."""
    while True:
        bits = np.int64(random_bits(rng))
        layer = bits & (_LAYERS - 1)
        sample = f32(bits >> 32) * f32(2.0**-31) * _EDGES[layer]
        if abs(sample) < _EDGES[layer + 1]:
            return sample
        if layer == 0:
            while True:
                beyond = -math.log(uniform(rng, 1.0, 0.0)) / _TAIL_START
                if -2 * math.log(uniform(rng, 1.0, 0.0)) > beyond * beyond:
                    return f32(math.copysign(_TAIL_START + beyond, sample))
        if uniform(rng, _HEIGHTS[layer], _HEIGHTS[layer + 1]) < math.exp(-0.5 * sample * sample):
            return sample
