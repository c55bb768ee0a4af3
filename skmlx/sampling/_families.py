"""Pair rows with neighbours so that the linked rows can still be dealt out to folds.

A synthetic row must share a fold with both rows that it lies between. Partners drawn freely would
link all the rows of a rare label, and through shared rows those of many labels, into one group,
which no fold could then both learn and test.
"""

from collections import Counter

import numpy as np

# No family grows beyond this share of a minority label's rows, or of all rows.
_SHARE_OF_LABEL, _SHARE_OF_ROWS = 1 / 3, 1 / 10
_ANY_LABEL = -1


class Families:
    """Disjoint sets of groups (union-find), with the rows of each minority label that they hold."""

    def __init__(self, groups: np.ndarray, bags: dict[int, np.ndarray]) -> None:
        self._groups = groups
        self._parent = np.arange(groups.max(initial=0) + 1)
        self._limits = {label: max(2, _SHARE_OF_LABEL * len(bag)) for label, bag in bags.items()}
        self._limits[_ANY_LABEL] = max(2, _SHARE_OF_ROWS * len(groups))
        self._counts: dict[int, Counter[int]] = {}
        sizes = np.bincount(groups).tolist()
        for label, bag in bags.items():
            for group in groups[bag].tolist():
                self._counts.setdefault(group, Counter({_ANY_LABEL: sizes[group]}))[label] += 1

    def pair(self, row: int, candidates: list[int]) -> int:
        """Link `row` to the first candidate whose family it may join, and return that, or `row`."""
        own = self._root(row)
        for candidate in candidates:
            other = self._root(candidate)
            if other == own or self._merge(own, other):
                return candidate
        return row

    def groups(self) -> np.ndarray:
        """Number the family of each row."""
        parent = self._parent
        while (parent[parent] != parent).any():
            parent = parent[parent]
        return np.unique(parent[self._groups], return_inverse=True)[1]

    def _root(self, row: int) -> int:
        at = self._groups[row]
        while self._parent[at] != at:
            at = self._parent[at]
        return int(at)

    def _merge(self, first: int, second: int) -> bool:
        small, large = sorted((first, second), key=lambda root: self._counts[root][_ANY_LABEL])
        into = self._counts[large]
        for label, count in self._counts[small].items():
            if into[label] and into[label] + count > self._limits[label]:
                return False
        into.update(self._counts.pop(small))
        self._parent[small] = large
        return True
