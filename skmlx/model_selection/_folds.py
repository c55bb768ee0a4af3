"""What a `cv` parameter means, everywhere in skmlx."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._runtime.checks import Seed, check_integer
from skmlx.model_selection._splitters import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    Split,
    _Stratified,
)


def make_folds(
    cv: Any,
    X: Features,
    labels: Labels,
    groups: Any = None,
    random_state: Seed = 0,
    *,
    strict: bool = False,
) -> list[Split]:
    """List the training and test positions that `cv` stands for.

    An integer means shuffled stratified folds, which keep any `groups` whole. An estimator's
    inner folds must cope with any input, so their number is cut to that of the rows or groups,
    and a lone row is both sides of one split; under `strict` those cases are errors.
    """
    if isinstance(cv, Integral):
        check_integer("cv", cv, 2)
        available = len(labels) if groups is None else pd.Series(np.ravel(groups)).nunique()
        if len(labels) == 1 and not strict:
            return [(np.arange(1), np.arange(1))]
        n_folds = int(cv) if strict else max(2, min(int(cv), available))
        kind = MultilabelStratifiedKFold if groups is None else MultilabelStratifiedGroupKFold
        cv = kind(n_folds, shuffle=True, random_state=random_state)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(
            f"cv must be a number of folds, a splitter or a list of (train, test), not {cv!r}."
        )
    if hasattr(cv, "split"):
        cv = cv.split(X, labels if isinstance(cv, _Stratified) else _plain(labels), groups)
    rows = np.arange(len(labels))
    folds = [(rows[train], rows[test]) for train, test in cv]
    if not folds:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    return folds


def _plain(labels: Labels) -> Any:
    """The target for another library's splitter, which few read; sparse if it is very large."""
    too_large = labels.shape[0] * labels.shape[1] > 2**28 and not labels.space.is_classes
    return labels.on if too_large else labels.plain()
