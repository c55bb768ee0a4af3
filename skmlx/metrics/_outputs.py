"""A fitted model's predictions and scores, with the names of their columns."""

from dataclasses import replace
from typing import Any

import numpy as np

from skmlx._data.features import Features
from skmlx._data.labels import CONSTANT_MARGIN, Labels, LabelSpace, read_labels
from skmlx._estimator import acceptable_features, label_scores, label_space, layers, score_method


def output_space(model: Any, target: LabelSpace) -> LabelSpace:
    """Say what a model's columns mean, given the space of a target that it is held against."""
    space = label_space(model)
    if space is None:
        classes = getattr(layers(model)[-1], "classes_", None)
        if target.is_classes and isinstance(classes, np.ndarray):
            return LabelSpace(classes, "classes")
        return target
    # scikit-learn's models take a lone label for the classes 0 and 1.
    lone_label = len(target.names) == 1
    # A model without tags may number its labels, as if they were classes.
    numbered = space.names.tolist() == list(range(len(target.names)))
    misread = space.is_classes and not target.is_classes and (lone_label or numbered)
    return target if misread else space


def predicted_sets(model: Any, X: Features, target: LabelSpace) -> Labels:
    """Return a model's predictions as labels of its own space."""
    space = output_space(model, target)
    predicted = model.predict(acceptable_features(model, X))
    if space.is_classes:
        # Read as positions, since a class name may look like joined tags.
        order = np.argsort(space.names)
        positions = order[np.searchsorted(space.names, np.ravel(predicted), sorter=order)]
        numbers = LabelSpace(np.arange(len(order)), "classes")
        return replace(read_labels(positions).align(numbers)[0], space=space)
    if np.ndim(predicted) == 1:
        predicted = predicted[:, None]
    sets = read_labels(predicted)
    _check_width(sets.shape[1], space)
    return replace(sets, space=space)


def own_scores(
    model: Any, X: Features, target: LabelSpace, method: str | None = None
) -> tuple[LabelSpace, np.ndarray]:
    """Return the space of a model's columns, and its scores for them."""
    space, scores = output_space(model, target), label_scores(model, X, method)
    if len(space.names) == 1 and scores.shape[1] == 2:
        scores = scores[:, 1:]
    _check_width(scores.shape[1], space)
    return space, scores


def scores_in(target: LabelSpace, model: Any, X: Features, method: str | None = None) -> np.ndarray:
    """Return a model's scores in the columns of `target`; those that it lacks are surely off."""
    method = method or score_method(model)
    space, scores = own_scores(model, X, target, method)
    lowest = -CONSTANT_MARGIN if method == "decision_function" else 0
    return rearranged(scores, space, target, lowest)


def rearranged(
    scores: np.ndarray, space: LabelSpace, target: LabelSpace, fill: float
) -> np.ndarray:
    """Move the columns of `space` to their places in `target`, by name if both have names."""
    if not (space.named and target.named) or np.array_equal(space.names, target.names):
        _check_width(scores.shape[1], target)
        return scores
    position = {name: index for index, name in enumerate(space.names.tolist())}
    source = np.array([position.get(name, -1) for name in target.names.tolist()], dtype=np.intp)
    moved = scores[:, source]
    moved[:, source < 0] = fill
    return moved


def _check_width(n_columns: int, space: LabelSpace) -> None:
    if n_columns != len(space.names):
        raise ValueError(
            f"The model gives {n_columns} columns, but Y has {len(space.names)} labels. Without "
            "names on both sides, labels are matched by position: pass the same columns."
        )
