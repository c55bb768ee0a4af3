"""What a `cv` parameter means, everywhere in skmlx."""

import warnings
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet, number_groups
from skmlx._runtime.checks import Seed, check_integer
from skmlx.model_selection._repeats import fold_groups
from skmlx.model_selection._splitters import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    Split,
    _Stratified,
)


def make_folds(
    cv: Any, data: TrainingSet, random_state: Seed = None, *, strict: bool = False
) -> list[Split]:
    """List the training and test positions that `cv` stands for.

    An integer means shuffled stratified folds, which keep groups and copies of a row whole, and
    are always the same without a seed. An estimator's inner folds must cope with any input, so
    their number is cut to that of the rows or groups, and a lone row is both sides of one split;
    under `strict` those cases are errors.
    """
    labels, groups = data.labels, data.groups
    if isinstance(cv, Integral):
        check_integer("cv", cv, 2)
        n_folds = int(cv)
        if (with_copies := fold_groups(data)) is not None and with_copies.max() + 1 >= n_folds:
            groups = with_copies
        if not strict:
            if len(data) == 1:
                return [(np.arange(1), np.arange(1))]
            groups = splittable(groups)
            n_folds = min(n_folds, len(data) if groups is None else len(pd.unique(groups)))
        kind = MultilabelStratifiedKFold if groups is None else MultilabelStratifiedGroupKFold
        seed = 0 if random_state is None else random_state
        # The copies are among the groups already.
        cv = kind(n_folds, shuffle=True, random_state=seed, split_copies=True)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(
            f"cv must be a number of folds, a splitter or a list of (train, test), not {cv!r}."
        )
    if isinstance(cv, _Stratified):
        cv = cv._inner_splits(data.X, labels, groups)
    elif hasattr(cv, "split"):
        cv = cv.split(data.X, _plain(labels), groups)
    rows = np.arange(len(labels))
    folds = [(rows[train], rows[test]) for train, test in cv]
    if not folds:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    return folds


def time_ordered_folds(times: Any, n_folds: int = 4, *, groups: Any = None) -> list[Split]:
    """Make folds that train on earlier rows and test on later ones, the latest first.

    The later half of the rows is cut into `n_folds` periods. Each is tested by a model of all
    rows before it. The rows need not be sorted, and rows of the same time stay together.

    Parameters
    ----------
    times : array of shape (n_rows,)
        When each row arose: numbers or datetimes.
    n_folds : int, default=4
        Number of periods; fewer come back if the distinct times do not allow more.
    groups : array of shape (n_rows,), default=None
        Group of each row. Earlier rows of a group that is tested are not trained on.

    Returns
    -------
    list of (train, test)
        Positions of rows, for any `cv` parameter.

    Examples
    --------
    >>> [(train.tolist(), test.tolist()) for train, test in time_ordered_folds([4, 1, 3, 2], 2)]
    [([1, 2, 3], [0]), ([1, 3], [2])]
    """
    check_integer("n_folds", n_folds)
    times = pd.Series(np.asarray(times)).infer_objects()
    if times.dtype.kind not in "iufmM":
        raise ValueError(
            f"times must be numbers or datetimes, but it holds {times.iloc[0]!r}. "
            "Convert text with pandas.to_datetime."
        )
    if times.isna().any():
        raise ValueError(f"Row {times.isna().argmax()} has no time. Give it one, or drop the row.")
    rank, groups = pd.factorize(times, sort=True)[0], number_groups(groups, len(times))
    places = np.linspace(len(rank) / 2, len(rank), n_folds, endpoint=False).astype(np.intp)
    starts = np.unique(np.sort(rank)[places].clip(1))
    folds = []
    for start, stop in pairwise([*starts, len(rank)]):
        is_train, is_test = rank < start, (rank >= start) & (rank < stop)
        if groups is not None:
            is_train &= ~np.isin(groups, groups[is_test])
        if is_train.any() and is_test.any():
            folds.append((np.flatnonzero(is_train), np.flatnonzero(is_test)))
    if not folds:
        raise ValueError(
            "The rows cannot be split by time: they all have the same time, or every group goes "
            "on to the end. Split by groups alone, or give finer times."
        )
    return folds[::-1]


def splittable(groups: np.ndarray | None) -> np.ndarray | None:
    """A lone group, as an outer fold of very few groups leaves, has to be split by rows."""
    if groups is None or groups.min() < groups.max():
        return groups
    warnings.warn("All rows are in one group, so an inner split has to cut it.", stacklevel=2)
    return None


def _plain(labels: Labels) -> Any:
    """The target for another library's splitter, which few read; sparse if it is very large."""
    too_large = labels.shape[0] * labels.shape[1] > 2**28 and not labels.space.is_classes
    return labels.on if too_large else labels.plain()
