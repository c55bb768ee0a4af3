"""Cross-validators that keep each label's share, and copies of a row together."""

import math
import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator

from skmlx._data.features import Features, count_rows
from skmlx._data.labels import Labels, read_labels
from skmlx._data.training import number_groups
from skmlx._runtime.checks import Seed, check_integer, check_real, make_rng
from skmlx.model_selection._repeats import copies_to_keep, join_groups
from skmlx.model_selection._stratify import assign_groups, assign_rows, strata_of

Split = tuple[np.ndarray, np.ndarray]
# A number for each row, or None if no two rows would share one.
Numbers = np.ndarray | None


class _Stratified(BaseCrossValidator):
    n_splits: int
    order: int
    random_state: Seed
    split_copies: bool

    def split(self, X: Features | None, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the sorted training and test positions of each split.

        Parameters
        ----------
        X : anything with n_rows rows, or None
            Features, in which to find copies of a row.
        y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
            The labels to balance. Cells that are not annotated are balanced too.
        groups : array of shape (n_rows,), default=None
            Group of each row, for `MultilabelStratifiedGroupKFold`. The others warn of it.
        """
        labels = read_labels(y)
        check_lengths(len(labels), X=X, groups=groups)
        if groups is not None and not isinstance(self, MultilabelStratifiedGroupKFold):
            warnings.warn(
                f"{type(self).__name__} ignores groups, so rows of one group can fall on both "
                "sides. Use MultilabelStratifiedGroupKFold to keep them together.",
                stacklevel=2,
            )
        copies = None if self.split_copies else copies_to_keep(X, labels, [y])
        return self._splits(strata_of(labels, self.order), groups, copies)

    def get_n_splits(self, X: Features | None = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits; the arguments are not used."""
        return self.n_splits

    def _inner_splits(self, X: Features, labels: Labels, groups: Numbers) -> Iterator[Split]:
        """As the `cv` of a model, keep its groups whole: they hold what a sampler has linked."""
        group = number_groups(groups, len(labels))
        takes_groups = isinstance(self, MultilabelStratifiedGroupKFold)
        if group is None or takes_groups or self.split_copies or group.max() < self.n_splits:
            return self.split(X, labels, groups)
        together = whole_groups(group, copies_to_keep(X, labels, []), self.n_splits + 1)
        return self._splits(strata_of(labels, self.order), None, together)

    def _splits(self, strata: sparse.csr_array, groups: Any, copies: Numbers) -> Iterator[Split]:
        raise NotImplementedError


class MultilabelStratifiedKFold(_Stratified):
    """Folds of equal size, to one row, in which each label keeps its share.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds.
    shuffle : bool, default=False
        Whether rows are dealt out in random order.
    random_state : int, Generator or RandomState, default=None
        Seed of that order; needs ``shuffle=True``.
    order : {1, 2}, default=1
        Balance labels (1), or labels and pairs of labels (2).
    split_copies : bool, default=False
        Whether copies of a row may fall on both sides, which flatters a model. Keeping them
        together changes the sizes only if too few rows are unique.

    Examples
    --------
    >>> tags = [["a"], ["a"], ["b"], ["b"]]
    >>> [test.tolist() for _, test in MultilabelStratifiedKFold(2).split(tags, tags)]
    [[0, 2], [1, 3]]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        random_state: Seed = None,
        order: int = 1,
        split_copies: bool = False,
    ) -> None:
        check_integer("n_splits", n_splits, 2)
        if random_state is not None and not shuffle:
            raise ValueError("random_state has no effect without shuffling. Pass shuffle=True.")
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state
        self.order = order
        self.split_copies = split_copies

    def _splits(self, strata: sparse.csr_array, groups: Any, copies: Numbers) -> Iterator[Split]:
        return _k_folds(strata, self.n_splits, self._rng(), copies)

    def _rng(self) -> np.random.Generator | None:
        return make_rng(self.random_state) if self.shuffle else None


class MultilabelStratifiedGroupKFold(MultilabelStratifiedKFold):
    """Folds that keep groups whole, and balance labels and sizes as far as that allows.

    The parameters are those of `MultilabelStratifiedKFold`. Groups that share a copy of a row stay
    together too, as long as that leaves a group for each fold.

    Examples
    --------
    >>> tags, authors = [["a"], ["b"], ["a"], ["b"]], ["kim", "kim", "lee", "lee"]
    >>> folds = MultilabelStratifiedGroupKFold(2).split(tags, tags, groups=authors)
    >>> [test.tolist() for _, test in folds]
    [[0, 1], [2, 3]]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def _splits(self, strata: sparse.csr_array, groups: Any, copies: Numbers) -> Iterator[Split]:
        group = number_groups(groups, strata.shape[0])
        if group is None:
            raise ValueError("This splitter needs groups: pass groups=, with one id for each row.")
        group = whole_groups(group, copies, self.n_splits)
        shares = np.full(self.n_splits, 1 / self.n_splits)
        return _each_fold(assign_groups(strata, group, shares, self._rng()), self.n_splits)


class RepeatedMultilabelStratifiedKFold(_Stratified):
    """`MultilabelStratifiedKFold`, shuffled anew for each repeat.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds in each repeat.
    n_repeats : int, default=10
        Number of repeats.
    random_state : int, Generator or RandomState, default=None
        Seed of the shuffles.
    order : {1, 2}, default=1
        Balance labels (1), or labels and pairs of labels (2).
    split_copies : bool, default=False
        Whether copies of a row may fall on both sides, which flatters a model. Keeping them
        together changes the sizes only if too few rows are unique.

    Examples
    --------
    >>> RepeatedMultilabelStratifiedKFold(2, n_repeats=5).get_n_splits()
    10
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_repeats: int = 10,
        random_state: Seed = None,
        order: int = 1,
        split_copies: bool = False,
    ) -> None:
        check_integer("n_splits", n_splits, 2)
        check_integer("n_repeats", n_repeats)
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.random_state = random_state
        self.order = order
        self.split_copies = split_copies

    def get_n_splits(self, X: Features | None = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits; the arguments are not used."""
        return self.n_splits * self.n_repeats

    def _splits(self, strata: sparse.csr_array, groups: Any, copies: Numbers) -> Iterator[Split]:
        rng = make_rng(self.random_state)
        for _ in range(self.n_repeats):
            yield from _k_folds(strata, self.n_splits, rng, copies)


class MultilabelStratifiedShuffleSplit(_Stratified):
    """Independent random splits of exact sizes, in which each label keeps its share.

    Parameters
    ----------
    n_splits : int, default=10
        Number of splits.
    test_size, train_size : float or int, default=None
        Share or number of rows, rounded as in scikit-learn. One defaults to the rest; without
        either, a tenth of the rows is for testing.
    random_state : int, Generator or RandomState, default=None
        Seed of the splits.
    order : {1, 2}, default=1
        Balance labels (1), or labels and pairs of labels (2).
    split_copies : bool, default=False
        Whether copies of a row may fall on both sides, which flatters a model. Keeping them
        together changes the sizes only if too few rows are unique.

    Examples
    --------
    >>> tags = [["a"]] * 8 + [["b"]] * 4
    >>> _, test = next(MultilabelStratifiedShuffleSplit(test_size=3).split(tags, tags))
    >>> [tags[row] for row in test]
    [['a'], ['a'], ['b']]
    """

    def __init__(
        self,
        n_splits: int = 10,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Seed = None,
        order: int = 1,
        split_copies: bool = False,
    ) -> None:
        check_integer("n_splits", n_splits)
        self.n_splits = n_splits
        self.test_size = test_size
        self.train_size = train_size
        self.random_state = random_state
        self.order = order
        self.split_copies = split_copies

    def _splits(self, strata: sparse.csr_array, groups: Any, copies: Numbers) -> Iterator[Split]:
        n_rows, rng = strata.shape[0], make_rng(self.random_state)
        sizes = with_rest(split_sizes(n_rows, self.train_size, self.test_size, 0.1), n_rows)
        for _ in range(self.n_splits):
            part = assign_rows(strata, sizes, rng, copies)
            yield np.flatnonzero(part == 0), np.flatnonzero(part == 1)


def _k_folds(
    strata: sparse.csr_array, n_folds: int, rng: np.random.Generator | None, copies: Numbers
) -> Iterator[Split]:
    n_rows = strata.shape[0]
    _check_enough(n_folds, n_rows, "rows")
    sizes = n_rows // n_folds + (np.arange(n_folds) < n_rows % n_folds)
    return _each_fold(assign_rows(strata, sizes, rng, copies), n_folds)


def _each_fold(fold: np.ndarray, n_folds: int) -> Iterator[Split]:
    return ((np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(n_folds))


def whole_groups(groups: np.ndarray, copies: Numbers, n_parts: int) -> np.ndarray:
    """Join the groups that share copies of a row, unless too few for `n_parts` would be left."""
    _check_enough(n_parts, groups.max() + 1, "groups")
    joined = join_groups(groups, copies)
    return joined if joined is not None and joined.max() + 1 >= n_parts else groups


def _check_enough(n_folds: int, available: int, unit: str) -> None:
    if n_folds > available:
        raise ValueError(
            f"Cannot make {n_folds} folds of {available} {unit}: there are more folds than "
            f"{unit}. Ask for fewer folds."
        )


def check_lengths(n_rows: int, reference: str = "Y", **arrays: Any) -> None:
    for name, array in arrays.items():
        if array is not None and count_rows(array) != n_rows:
            raise ValueError(
                f"Found inconsistent numbers of samples: {name} has {count_rows(array)} rows, "
                f"but {reference} has {n_rows}."
            )


def with_rest(sizes: tuple[int, int], n_rows: int) -> np.ndarray:
    """The rows on neither side are a third part."""
    return np.trim_zeros(np.array([*sizes, n_rows - sum(sizes)]))


def split_sizes(
    n_rows: int, train_size: float | None, test_size: float | None, default_test_size: float
) -> tuple[int, int]:
    def rows(name: str, size: Any, rounding: Any) -> int:
        if isinstance(size, Integral):
            check_integer(name, size)
            return int(size)
        check_real(name, size, 0, 1)
        return rounding(size * n_rows)

    if train_size is None:
        n_test = rows("test_size", default_test_size if test_size is None else test_size, math.ceil)
        n_train = n_rows - n_test
    else:
        n_train = rows("train_size", train_size, math.floor)
        n_test = n_rows - n_train if test_size is None else rows("test_size", test_size, math.ceil)
    if min(n_train, n_test) < 1 or n_train + n_test > n_rows:
        raise ValueError(
            f"Cannot split {n_rows} rows into {n_train} for training and {n_test} for testing. "
            "Change train_size or test_size."
        )
    return n_train, n_test
