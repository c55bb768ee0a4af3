"""What ``class_weight`` means for labels and for classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skmlx._data.labels._canonical import Labels
from skmlx._runtime.checks import check_real


def class_weights(
    class_weight: Any, labels: Labels, sample_weight: np.ndarray | None
) -> np.ndarray:
    """Return the weight of each model column's rows that are on, and off: (2, n_columns).

    Among three or more classes, a row is weighted only in the column where it is on.
    """
    space, n_columns = labels.space, labels.shape[1]
    weights = np.ones((2, n_columns))
    if class_weight is None:
        return weights
    if isinstance(class_weight, str) and class_weight == "balanced":
        counts = np.array(labels.counts(sample_weight))
        n_classes = np.count_nonzero(counts[0]) if space.exclusive else 2
        np.divide(counts.sum(axis=0), n_classes * counts, out=weights, where=counts > 0)
        weights[1] = 1 if space.exclusive else weights[1]
    elif isinstance(class_weight, Mapping) and space.exclusive:
        weights[0] = _look_up(class_weight, space.names.tolist())
    elif isinstance(class_weight, Mapping):
        weights.T[:] = _look_up(
            class_weight, space.names.tolist()[::-1] if space.binary else [1, 0]
        )
    elif isinstance(class_weight, list) and len(class_weight) == n_columns and not space.is_classes:
        weights.T[:] = [_look_up(one_label, [1, 0]) for one_label in class_weight]
    else:
        raise ValueError(
            "class_weight must be None, 'balanced', a dict, or a list with a dict for each of "
            f"the {n_columns} labels, not {class_weight!r}."
        )
    return weights


def _look_up(weights: Mapping[Any, float], classes: list[Any]) -> list[float]:
    # A fold may lack a class, so an unknown key is wrong only if a class goes without.
    unknown = [key for key in weights if key not in classes]
    if unknown and not all(name in weights for name in classes):
        raise ValueError(f"class_weight has the key {unknown[0]!r}; use keys among {classes}.")
    for key, weight in weights.items():
        check_real(f"class_weight[{key!r}]", weight, ends="[)")
    return [weights.get(name, 1.0) for name in classes]
