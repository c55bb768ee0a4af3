"""What a `cv` parameter means, everywhere in skmlx."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np

from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_integer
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

    An integer means shuffled stratified folds, which keep groups whole and are always the same
    without a seed. An estimator's inner folds must cope with any input, so their number is cut to
    that of the rows or groups, and a lone row is both sides of one split; under `strict` those
    cases are errors.
    """
    labels, groups = data.labels, data.groups
    if isinstance(cv, Integral):
        check_integer("cv", cv, 2)
        n_folds = int(cv)
        if not strict:
            if len(data) == 1:
                return [(np.arange(1), np.arange(1))]
            groups = splittable(groups)
            n_folds = min(n_folds, len(data) if groups is None else len(np.unique(groups)))
        kind = MultilabelStratifiedKFold if groups is None else MultilabelStratifiedGroupKFold
        cv = kind(n_folds, shuffle=True, random_state=0 if random_state is None else random_state)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(
            f"cv must be a number of folds, a splitter or a list of (train, test), not {cv!r}."
        )
    if hasattr(cv, "split"):
        cv = cv.split(data.X, labels if isinstance(cv, _Stratified) else _plain(labels), groups)
    rows = np.arange(len(labels))
    folds = [(rows[train], rows[test]) for train, test in cv]
    if not folds:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    return folds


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
