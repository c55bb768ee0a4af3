"""The one reader of fitted models, whoever made them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from skmlx._data.eval_sets import convert_with_eval_sets
from skmlx._data.features import Features, count_rows, take_rows
from skmlx._data.labels import CONSTANT_MARGIN, Labels, LabelSpace, marks, read_labels
from skmlx._data.training import TrainingSet
from skmlx._estimator._fitting import fit_model
from skmlx._estimator._nesting import (
    call,
    final_estimator,
    layers,
    takes_one_target,
    unwrap,
)
from skmlx._estimator._protocols import NativeModel
from skmlx._kernels.ranking import top_k


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A fitted model whose outputs come in the columns of `space`.

    `scores` and `sets` give model columns, in which two classes share one. The other methods
    give a column for each name. A name that the model lacks is off.

    Many models of other libraries refuse a column that never varies. They are shown only the
    columns in `learnt` (None for all), and the others keep their `prior`.
    """

    model: Any
    space: LabelSpace
    learnt: np.ndarray | None = None
    prior: np.ndarray | None = None
    constant_margin: float = CONSTANT_MARGIN

    @classmethod
    def fit(cls, model: Any, data: TrainingSet) -> Self:
        """Fit `model` in place, unless it is frozen."""
        space = data.labels.space
        if isinstance(model, FrozenEstimator):
            # Fail now, not at the first prediction, if it is unfitted or has other columns.
            check_is_fitted(model.estimator)
            cls.of(model, space)
            frozen = cls(model, space)
            frozen.scores(take_rows(data.X, slice(1)))
            return frozen
        if space.is_classes and _needs_numbered_classes(model):
            return cls._fit_numbered(model, data)
        is_frozen_inside = any(isinstance(layer, FrozenEstimator) for layer in layers(model))
        if isinstance(final_estimator(model), NativeModel) or is_frozen_inside or space.exclusive:
            return cls(fit_model(model, data), space)
        prior = data.labels.prior(data.weight)
        learnt = np.flatnonzero((prior > 0) & (prior < 1))
        if len(learnt) == len(prior):
            return cls(fit_model(model, convert_with_eval_sets(data, lambda rows: rows)), space)
        if len(learnt):
            fit_model(model, convert_with_eval_sets(data, lambda rows: rows.columns(learnt)))
        return cls(model, space, learnt, prior)

    @classmethod
    def _fit_numbered(cls, model: Any, data: TrainingSet) -> Self:
        """Show the model the classes that these rows have as 0, 1, 2..."""
        learnt = np.flatnonzero(data.labels.named_columns().counts()[0])
        numbered = LabelSpace(np.arange(len(learnt)), "classes")

        def renumber(rows: TrainingSet) -> TrainingSet:
            labels = Labels(numbered, rows.labels.named_columns().on[:, learnt])
            is_known = np.diff(labels.on.indptr) > 0
            return replace(rows, labels=labels.model_columns()).take(np.flatnonzero(is_known))

        fit_model(model, convert_with_eval_sets(data, renumber))
        return cls(model, data.labels.space, learnt, np.zeros(len(data.labels.space.names)))

    @classmethod
    def of(cls, model: Any, target: LabelSpace) -> Self:
        """Read a fitted model in its own columns; `target` names those that it only numbers."""
        space = _output_space(model, target)
        is_positional = space is target and not isinstance(final_estimator(model), NativeModel)
        are_positions = target.names.tolist() == list(range(len(target.names)))
        if target.form == "tags" and (is_positional or not space.named) and not are_positions:
            raise ValueError(
                "Y holds tags, but the model was fitted on columns without names, so they cannot "
                "be matched. Pass encode_labels(tags, labels=...) with the training columns."
            )
        return cls(model, space)

    @classmethod
    def probed(cls, model: Any, X: Features) -> Self:
        """Read a fitted model in its own columns, where there is no target to hold it against."""
        inner = final_estimator(model)
        if isinstance(inner, NativeModel):
            return cls(model, inner.label_space_)
        first = call(model, "predict", take_rows(X, slice(1)))
        if first.ndim == 1 or (first.shape[1] == 1 and takes_one_target(model)):
            return cls(model, LabelSpace(np.asarray(inner.classes_), "classes"))
        return cls.of(model, LabelSpace(np.arange(first.shape[1]), "matrix"))

    @property
    def is_constant(self) -> bool:
        return self.learnt is not None and len(self.learnt) == 0

    @property
    def ranks_natively(self) -> bool:
        """Whether the model has its own way to its best labels, which may not score them all."""
        return isinstance(final_estimator(self.model), NativeModel) and self._has_our_columns

    def scores(self, X: Features, method: str | None = None) -> np.ndarray:
        """The dense output of `method`, by default the best that the model has."""
        return self.named_scores(X, method)[:, -self.space.n_columns :]

    def named_scores(self, X: Features, method: str | None = None) -> np.ndarray:
        method = method or score_method(self.model)
        are_margins = method == "decision_function"
        if self.prior is None:
            scores = self._own_scores(X, method)
            if self._has_our_columns:
                return scores
            lowest = -self.constant_margin if are_margins else 0
            return rearranged(scores, self._own_space, self.space, lowest)
        prior = (
            np.append(1 - self.prior, self.prior)
            if len(self.prior) < len(self.space.names)
            else self.prior
        )
        constants = self.constant_margin * (2 * prior - 1) if are_margins else prior
        scores = np.tile(constants, (count_rows(X), 1))
        if not self.is_constant:
            scores[:, self.learnt] = self._own_scores(X, method)
        return scores

    def sets(self, X: Features) -> sparse.csr_array:
        """What the model's own ``predict`` says, as a boolean matrix."""
        return self.predicted(X).model_columns().on

    def predicted(self, X: Features) -> Labels:
        if self.prior is not None:
            return Labels(self.space, marks(self.named_scores(X, "predict") > 0.5))
        own = Labels(self._own_space, marks(self._own_sets(X)))
        return replace(own, space=self.space) if self._has_our_columns else own.align(self.space)[0]

    def sets_and_scores(self, X: Features) -> tuple[Any, np.ndarray]:
        """The boolean matrix of `predicted`, dense or sparse, and the `named_scores`."""
        if isinstance(self.model, NativeModel) and self._has_our_columns:
            return self.model.sets_and_scores(X)
        return self.predicted(X).on, self.named_scores(X)

    def classes(self, X: Features) -> np.ndarray:
        """The predictions of a model of classes, which some libraries give as a column."""
        predicted = np.ravel(call(self.model, "predict", X))
        return predicted if self.learnt is None else self.space.names[self.learnt[predicted]]

    def top_k(self, X: Features, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns and scores of each row's `k` best labels, best first."""
        if not self.ranks_natively:
            return top_k(self.named_scores(X), k)
        model, X = unwrap(self.model, X)
        return model.predict_top_k(X, k)

    @property
    def is_joint(self) -> bool:
        """Whether the model gives probabilities of whole label sets."""
        return hasattr(final_estimator(self.model), "predict_set_proba") and self._has_our_columns

    def set_probabilities(self, X: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Label sets, (n_sets, n_labels), and each row's probabilities of them."""
        model, X = unwrap(self.model, X)
        sets, proba = model.predict_set_proba(X)
        return sparse.csr_array(sets), sparse.csr_array(proba)

    @cached_property
    def _own_space(self) -> LabelSpace:
        if self.learnt is not None:
            form: Any = "classes" if self.space.is_classes else "matrix"
            return LabelSpace(np.arange(len(self.learnt)), form)
        return _output_space(self.model, self.space)

    @cached_property
    def _has_our_columns(self) -> bool:
        return self.learnt is None and _are_same_columns(self._own_space, self.space)

    def _own_scores(self, X: Features, method: str) -> np.ndarray:
        if method == "predict":
            sets = self._own_sets(X)
            return (sets.toarray() if sparse.issparse(sets) else sets).astype(np.float64)
        scores = call(self.model, method, X)
        if isinstance(scores, list):
            # Forests give a matrix per label, with one column if the label never varied.
            per_label = zip(scores, self.model.classes_, strict=True)
            scores = np.column_stack([part @ (classes == 1) for part, classes in per_label])
        scores = scores.toarray() if sparse.issparse(scores) else np.asarray(scores)
        if scores.ndim == 1:  # the margin of the second of two classes
            scores = np.column_stack([-scores, scores])
        if len(self._own_space.names) == 1 and not self._own_space.is_classes:
            scores = self._lone_label(scores)
        _check_width(scores.shape[1], self._own_space)
        return scores if scores.dtype.kind == "f" else scores.astype(np.float64)

    def _lone_label(self, scores: np.ndarray) -> np.ndarray:
        """scikit-learn takes a lone label for the classes 0 and 1, or for the one that it saw."""
        if scores.shape[1] == 2:
            return scores[:, 1:]
        was_never_on = np.array_equal(getattr(self.model, "classes_", []), [0])
        return np.zeros_like(scores) if was_never_on else scores

    def _own_sets(self, X: Features) -> Any:
        """A dense or sparse 0/1 matrix with a column for each name of the model's own space."""
        predicted = call(self.model, "predict", X)
        space, inner = self._own_space, final_estimator(self.model)
        is_vector = np.ndim(predicted) == 1 or np.shape(predicted)[1] == 1
        if space.is_classes or (is_vector and len(space.names) > 1):
            classes = space.names if space.is_classes else np.asarray(inner.classes_)
            predicted = _one_hot(np.ravel(predicted), classes)
        elif not isinstance(inner, NativeModel):
            predicted = read_labels(predicted[:, None] if predicted.ndim == 1 else predicted).on
        _check_width(predicted.shape[1], space)
        return predicted


def score_method(model: Any) -> str:
    """Name the best scores that `model` offers: probabilities, margins, or bare predictions."""
    offered = (name for name in ("predict_proba", "decision_function") if hasattr(model, name))
    return next(offered, "predict")


def rearranged(
    scores: np.ndarray, space: LabelSpace, target: LabelSpace, fill: float
) -> np.ndarray:
    """Move the columns of `space` to their places in `target`, by name if both have names."""
    if _are_same_columns(space, target):
        return scores
    position = {name: index for index, name in enumerate(space.names.tolist())}
    source = np.array([position.get(name, -1) for name in target.names.tolist()], dtype=np.intp)
    moved = scores[:, source]
    moved[:, source < 0] = fill
    return moved


def _needs_numbered_classes(model: Any) -> bool:
    """XGBoost refuses any classes but 0, 1, 2..., and has no tag that says so."""
    return hasattr(final_estimator(model), "get_xgb_params")


def _output_space(model: Any, target: LabelSpace) -> LabelSpace:
    """Say what a model's columns mean, given the space of a target that it is held against."""
    inner = final_estimator(model)
    if isinstance(inner, NativeModel):
        own = inner.label_space_
        is_lone_label = own.binary and len(target.names) == 1 and not target.is_classes
        return target if is_lone_label else own
    classes = getattr(inner, "classes_", None)
    if not isinstance(classes, np.ndarray) or classes.ndim != 1:
        return target
    if target.is_classes:
        return LabelSpace(classes, "classes")
    # A multilabel model numbers its labels in classes_, or lists just 0 and 1 as XGBoost does.
    are_numbers = classes.tolist() == list(range(len(classes)))
    if len(target.names) == 1 or (are_numbers and len(classes) == len(target.names)):
        return target
    if takes_one_target(inner):
        return LabelSpace(classes, "classes")
    return target if are_numbers else LabelSpace(classes, "tags")


def _are_same_columns(space: LabelSpace, target: LabelSpace) -> bool:
    if space.named and target.named:
        return np.array_equal(space.names, target.names)
    _check_width(len(space.names), target)
    return True


def _one_hot(predicted: np.ndarray, classes: np.ndarray) -> Any:
    if len(classes) <= 2:  # the model of one column, for which a sparse matrix costs too much
        return predicted[:, None] == classes
    order = np.argsort(classes)
    columns = order[np.searchsorted(classes, predicted, sorter=order)]
    cells = np.ones(len(columns), bool), columns, np.arange(len(columns) + 1)
    return sparse.csr_array(cells, (len(columns), len(classes)))


def _check_width(n_columns: int, space: LabelSpace) -> None:
    if n_columns != len(space.names):
        raise ValueError(
            f"The model gives {n_columns} columns, but Y has {len(space.names)} labels. Without "
            "names on both sides, labels are matched by position: pass the same columns."
        )
