"""Look up and count integer keys, which stand for tokens and n-grams."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from skmlx._runtime.jit import bare_kernel, routine

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class RowKeys(NamedTuple):
    """The keys of several rows; those of row i are ``keys[bounds[i] : bounds[i + 1]]``."""

    keys: np.ndarray
    bounds: np.ndarray

    def numbered(self) -> tuple["RowKeys", np.ndarray]:
        """Number the keys in order of appearance, and also return the key of each number."""
        numbers, distinct = pd.factorize(self.keys)
        return RowKeys(numbers, self.bounds), distinct

    def without_repeats(self, n_distinct: int) -> "RowKeys":
        """Of `numbered` keys, keep the first of each in its row. This overwrites the keys."""
        bounds = self.bounds.copy()
        _drop_repeats(self.keys, bounds, np.full(n_distinct, -1))
        return RowKeys(self.keys[: bounds[-1]], bounds)

    def frequencies(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct keys, and how many rows have each."""
        numbers, distinct = self.numbered()
        return distinct, np.bincount(numbers.without_repeats(len(distinct)).keys)


class KeyIndex:
    """A hash table from keys to their positions. One look-up in a pandas index costs far more."""

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = np.array(keys, np.int64)
        # With linear probing, and at most a quarter full.
        self._slots = np.full(4 << len(keys).bit_length(), -1, np.int32)
        _fill_slots(self._keys, self._slots)

    def positions(self, keys: np.ndarray) -> np.ndarray:
        """The position of each of `keys`, or -1."""
        found = np.empty(len(keys), np.int64)
        _find(self._keys, self._slots, keys, found)
        return found


@routine
def mixed(value: np.uint64) -> np.uint64:
    """A one-to-one scrambling of 64 bits."""
    product = value * _GOLDEN_RATIO
    return product ^ (product >> np.uint64(32))


@routine
def _slot_of(key: int, known: np.ndarray, slots: np.ndarray) -> int:
    """The slot that holds `key`, or the free one where it belongs."""
    mask = len(slots) - 1
    slot = np.int64(mixed(mixed(np.uint64(key)))) & mask
    while slots[slot] >= 0 and known[slots[slot]] != key:
        slot = (slot + 1) & mask
    return int(slot)


@bare_kernel
def _fill_slots(known: np.ndarray, slots: np.ndarray) -> None:
    for at in range(len(known)):
        slots[_slot_of(known[at], known, slots)] = at


@bare_kernel
def _find(known: np.ndarray, slots: np.ndarray, keys: np.ndarray, found: np.ndarray) -> None:
    for at in range(len(keys)):
        found[at] = slots[_slot_of(keys[at], known, slots)]


@bare_kernel
def _drop_repeats(positions: np.ndarray, bounds: np.ndarray, last_row: np.ndarray) -> None:
    start = n_kept = 0
    for row in range(len(bounds) - 1):
        stop = bounds[row + 1]
        for at in range(start, stop):
            position = positions[at]
            if last_row[position] != row:
                last_row[position] = row
                positions[n_kept] = position
                n_kept += 1
        start = stop
        bounds[row + 1] = n_kept
