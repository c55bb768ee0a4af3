"""Keep groups whole in the folds of models that cannot be told of them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import Pipeline

from skmlx._data.training import TrainingSet
from skmlx._estimator._nesting import final_estimator, resamples
from skmlx._estimator._protocols import NativeModel


@contextmanager
def whole_groups(model: Any, data: TrainingSet, target: Any) -> Iterator[None]:
    """For one fit, replace each `cv` within `model` by folds that keep the groups whole."""
    given = []
    for part, has_same_rows in [] if data.groups is None else _splitting_parts(model):
        if has_same_rows and not resamples(model):
            given.append((part, part.cv, _folds(part.cv, data, target)))
        else:
            warnings.warn(
                f"The folds of {type(part).__name__} cannot keep groups whole, since it gets "
                f"other rows than {type(model).__name__} does. Put it outside that model, or "
                "use skmlx's own wrappers, which pass groups on.",
                stacklevel=2,
            )
    try:
        for part, _, folds in given:
            part.cv = folds
        yield
    finally:
        for part, cv, _ in given:
            part.cv = cv


def _splitting_parts(model: Any) -> Iterator[tuple[Any, bool]]:
    """Yield the predictors with a `cv` that get no groups, and whether they get all rows."""
    is_routed, final = get_config()["enable_metadata_routing"], final_estimator(model)
    pending = [(model, True)]
    while pending:
        part, has_same_rows = pending.pop()
        gets_groups = isinstance(part, NativeModel) and (is_routed or part is final)
        if gets_groups or isinstance(part, FrozenEstimator):
            continue
        if _splits(part):
            yield part, has_same_rows
        has_same_rows = has_same_rows and _passes_all_rows(part) and not _splits(part)
        pending += [
            (inner, has_same_rows)
            for name, inner in part.get_params().items()
            if "__" not in name and hasattr(inner, "get_params") and not isinstance(inner, type)
        ]


def _passes_all_rows(model: Any) -> bool:
    """Whether `model` fits its inner models on all its rows, so that their positions still hold."""
    if isinstance(model, Pipeline | OneVsRestClassifier | MultiOutputClassifier | ClassifierChain):
        return True
    from sklearn.ensemble import VotingClassifier  # slow to import

    return isinstance(model, VotingClassifier)


def _splits(model: Any) -> bool:
    cv = getattr(model, "cv", ())
    if cv is None:  # five folds, except in a chain, where it is none
        return not isinstance(model, ClassifierChain | NativeModel)
    return hasattr(model, "predict") and (isinstance(cv, Real) or hasattr(cv, "get_n_splits"))


def _folds(cv: Any, data: TrainingSet, target: Any) -> list[Any]:
    if not hasattr(cv, "get_n_splits"):
        n_groups = len(np.unique(np.asarray(data.groups)))
        are_classes = np.ndim(target) == 1 and target.dtype.kind != "f"
        kind = StratifiedGroupKFold if are_classes else GroupKFold
        cv = kind(max(2, min(cv if isinstance(cv, int) else 5, n_groups)))
    return list(cv.split(data.X, target, data.groups))
