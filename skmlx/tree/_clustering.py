"""Arrange labels in a balanced tree, so that labels of like rows are near each other."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from skmlx._kernels.product import affine
from skmlx._runtime.jit import kernel
from skmlx._runtime.parallel import run_tasks

_MAX_ROUNDS = 6
# Entries of a unit-length profile below this hardly move a cosine, and are most of them.
_NEGLIGIBLE = 0.01


class Layout(NamedTuple):
    """A tree whose leaves all lie at one depth. Each node holds a run of `leaves`."""

    leaves: np.ndarray  # the labels, from left to right
    levels: list[np.ndarray]  # for each depth, where its nodes' runs start, and the last one ends


def label_profiles(
    X: sparse.csr_array, rows_of_label: sparse.csr_array, weight: np.ndarray | None
) -> sparse.csr_array:
    """Describe each label by the direction of the sum of its rows."""
    members = rows_of_label.astype(X.dtype)
    if weight is not None:
        members.data[:] = weight[members.indices] / weight.max()
    profiles = sparse.csr_array(normalize(members @ X, copy=False))
    profiles.data[np.abs(profiles.data) < _NEGLIGIBLE] = 0
    profiles.eliminate_zeros()
    return profiles


def cluster_labels(
    profiles: sparse.csr_array, n_children: int, rng: np.random.Generator, n_jobs: int | None
) -> Layout:
    n_labels = profiles.shape[0]
    depth = 0  # levels between the root and the leaves
    while n_children ** (depth + 1) < n_labels:
        depth += 1
    # A node costs in proportion to its children, so those levels are as narrow as they can be.
    fan_out = 1
    while n_children * fan_out**depth < n_labels:
        fan_out += 1
    groups, levels = [np.arange(n_labels)], [np.array([0, n_labels])]
    for levels_below in reversed(range(depth)):
        capacity = n_children * fan_out**levels_below
        tasks = zip(groups, rng.integers(2**32, size=len(groups)), strict=True)
        splits = run_tasks(_split, tasks, profiles, capacity, n_jobs=n_jobs, on="threads")
        groups = [group for split in splits for group in split]
        levels.append(np.cumsum([0, *map(len, groups)]))
    return Layout(np.concatenate(groups), [*levels, np.arange(n_labels + 1)])


def take_used(matrix: sparse.csr_array, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Select `rows` and the columns that they use; return that matrix and those columns."""
    part = matrix[rows]
    used = np.zeros(matrix.shape[1], bool)
    used[0] = True  # a matrix needs a column
    _mark(part.indices, used)
    columns = np.flatnonzero(used)
    place = np.empty(matrix.shape[1], part.indices.dtype)
    place[columns] = np.arange(len(columns))
    renumbered = part.data, place.take(part.indices), part.indptr
    return sparse.csr_array(renumbered, shape=(len(rows), len(columns))), columns


@kernel
def _mark(indices: np.ndarray, used: np.ndarray) -> None:
    for index in indices:
        used[index] = True


def _split(
    task: tuple[np.ndarray, int], all_profiles: sparse.csr_array, capacity: int
) -> list[np.ndarray]:
    """Balanced spherical k-means into as few groups as hold the labels."""
    labels, seed = task
    n_groups = -(-len(labels) // capacity)
    profiles, _ = take_used(all_profiles, labels)
    sizes = np.array([len(part) for part in np.array_split(labels, n_groups)])
    group = np.full(len(labels), -1)
    first_centres = np.random.default_rng(seed).choice(len(labels), n_groups, replace=False)
    group[first_centres] = range(n_groups)
    for _ in range(_MAX_ROUNDS):
        centres = np.zeros((profiles.shape[1], n_groups), np.float32)
        _add_to_centres(profiles.indptr, profiles.indices, profiles.data, group, centres)
        lengths = np.sqrt(np.einsum("jk,jk->k", centres, centres))
        likeness = affine(profiles, centres, np.zeros(1)) / np.maximum(lengths, 1e-30)
        before, group = group, np.empty_like(group)
        # Labels with most to lose from their second choice choose first.
        ranked = np.sort(likeness, axis=1)
        by_regret = np.argsort(ranked[:, -2:][:, 0] - ranked[:, -1], kind="stable")
        _assign(likeness, by_regret, sizes.copy(), group)
        if np.array_equal(before, group):
            break
    ordered = labels[np.argsort(group, kind="stable")]
    return [ordered[start:stop] for start, stop in pairwise(np.cumsum([0, *sizes]))]


@kernel
def _add_to_centres(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    group: np.ndarray,
    centres: np.ndarray,
) -> None:
    for label in range(len(group)):
        if group[label] >= 0:
            for at in range(starts[label], starts[label + 1]):
                centres[columns[at], group[label]] += values[at]


@kernel
def _assign(likeness: np.ndarray, order: np.ndarray, room: np.ndarray, group: np.ndarray) -> None:
    for label in order:
        best = -1
        for candidate in range(len(room)):
            if room[candidate] and (best < 0 or likeness[label, candidate] > likeness[label, best]):
                best = candidate
        group[label] = best
        room[best] -= 1
