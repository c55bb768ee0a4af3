"""What the cells of each column weigh when they are off and on."""

from typing import Any

import numpy as np

from skmlx._labels import LabelSpace
from skmlx._validation import check_real


def class_weights(class_weight: Any, space: LabelSpace, counts: np.ndarray) -> np.ndarray | None:
    """Return weights shaped like `counts`: off and on, by column. Many classes use only "on"."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = counts > 0
        n_classes = present[1].sum() if space.exclusive else present.sum(axis=0)
        return counts.sum(axis=0) / np.where(present, n_classes * counts, np.inf)
    if isinstance(class_weight, dict) and space.is_classes:
        weights = _look_up(class_weight, space.names.tolist())
        return weights[:, None] if space.binary else np.stack([weights, weights])
    per_label = [class_weight] * space.n_columns if isinstance(class_weight, dict) else class_weight
    if (
        space.is_classes
        or not isinstance(per_label, list | tuple)
        or [isinstance(entry, dict) for entry in per_label] != [True] * space.n_columns
    ):
        raise ValueError(
            "class_weight must be None, 'balanced', a dict, or a list with one dict for each "
            f"label, not {class_weight!r}."
        )
    return np.column_stack([_look_up(entry, [0, 1]) for entry in per_label])


def _look_up(weights: dict[Any, float], classes: list[Any]) -> np.ndarray:
    for name, weight in weights.items():
        check_real(f"class_weight[{name!r}]", weight, ends="[)")
    strangers = [name for name in weights if name not in classes]
    if strangers and not all(name in weights for name in classes):
        raise ValueError(f"class_weight names {strangers[0]!r}, but the classes are {classes}.")
    return np.array([weights.get(name, 1.0) for name in classes], dtype=np.float64)
