"""Random numbers inside kernels (SplitMix64), from a state that the caller owns."""

import numpy as np

from skmlx._runtime.jit import routine


def random_stream(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**63, size=1, dtype=np.uint64)


@routine
def random_below(stream: np.ndarray, limit: int) -> np.int64:
    """An integer in [0, limit), for a limit below 2**32."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))


@routine
def draw_to(stream: np.ndarray, items: np.ndarray, at: int) -> None:
    """One step of a shuffle: swap a random one of ``items[at:]`` into place `at`."""
    other = at + random_below(stream, len(items) - at)
    items[at], items[other] = items[other], items[at]
