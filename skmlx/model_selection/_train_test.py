"""One split into a training and a test part."""

from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import as_rows, count_rows, take_rows
from skmlx._data.labels import read_labels
from skmlx._data.training import number_groups
from skmlx._runtime.checks import Seed, make_rng
from skmlx.model_selection._repeats import copies_to_keep
from skmlx.model_selection._splitters import check_lengths, split_sizes, whole_groups, with_rest
from skmlx.model_selection._stratify import assign_groups, assign_rows, strata_of


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Seed = None,
    shuffle: bool = True,
    stratify: Any = None,
    groups: Any = None,
    order: int = 1,
    split_copies: bool = False,
) -> list[Any]:
    """Split arrays into a training and a test part, in which each label keeps its share.

    Parameters
    ----------
    *arrays : arrays, sparse matrices, frames, Series or lists with n_rows rows
        What to split. Copies of a row are looked for in the first, so put the features there.
    test_size, train_size : float or int, default=None
        Share or number of rows, rounded as in scikit-learn. One defaults to the rest; without
        either, a quarter of the rows is for testing.
    random_state : int, Generator or RandomState, default=None
        Seed of the split.
    shuffle : bool, default=True
        If False, the first rows are for training, copies or not, and `stratify` and `groups` must
        be None.
    stratify : 0/1 matrix, tag collections or class vector, default=None
        The labels to balance. With None the split is plainly random.
    groups : array of shape (n_rows,), default=None
        Rows that share a group stay on one side; the sizes are then approximate.
    order : {1, 2}, default=1
        Balance labels (1), or labels and pairs of labels (2).
    split_copies : bool, default=False
        Whether copies of a row may fall on both sides, which flatters a model. Keeping them
        together changes the sizes only if too few rows are unique.

    Returns
    -------
    list
        The training and the test part of each array in turn, each in the array's own type.

    Examples
    --------
    >>> tags = [["a"], ["a"], ["b"], ["b"]]
    >>> train, test = train_test_split(tags, stratify=tags, test_size=0.5)
    >>> sorted(test)
    [['a'], ['b']]
    """
    if not arrays:
        raise ValueError("train_test_split needs at least one array to split.")
    if not shuffle and (stratify is not None or groups is not None):
        raise ValueError("A split by stratify or groups shuffles the rows. Drop shuffle=False.")
    indexable: list[Any] = [as_rows(array) for array in arrays]
    n_rows, rng = count_rows(indexable[0]), make_rng(random_state)
    others = {f"array {place}": array for place, array in enumerate(indexable[1:], start=2)}
    check_lengths(n_rows, "array 1", stratify=stratify, **others)
    n_train, n_test = split_sizes(n_rows, train_size, test_size, 0.25)
    sizes = with_rest((n_train, n_test), n_rows)
    labels, copies = None if stratify is None else read_labels(stratify), None
    if shuffle and not split_copies:
        copies = copies_to_keep(arrays[0], labels, [stratify, *arrays[1:]])
    if labels is None and groups is None and copies is None:
        rows = rng.permutation(n_rows) if shuffle else np.arange(n_rows)
        parts = [rows[:n_train], rows[n_train : n_train + n_test]]
    else:
        strata = sparse.csr_array((n_rows, 0)) if labels is None else strata_of(labels, order)
        if (group := number_groups(groups, n_rows)) is None:
            part = assign_rows(strata, sizes, rng, copies)
        else:
            part = assign_groups(strata, whole_groups(group, copies, 2), sizes / n_rows, rng)
        parts = [rng.permutation(np.flatnonzero(part == side)) for side in (0, 1)]
    return [
        take_rows(array, rows).asformat(given.format)
        if sparse.issparse(given)
        else take_rows(array, rows)
        for given, array in zip(arrays, indexable, strict=True)
        for rows in parts
    ]
