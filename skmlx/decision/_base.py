"""What the wrappers that decide from a multilabel model's scores have in common."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skmlx._data.features import Features, take_rows
from skmlx._data.labels import Labels, read_labels
from skmlx._estimator import layers, score_method, take_params
from skmlx._meta import Wrapper
from skmlx._runtime.checks import Seed, make_rng
from skmlx.base import MultilabelClassifier
from skmlx.linear import LinearClassifier
from skmlx.metrics import (
    Metric,
    Scorer,
    check_scores,
    find_metric,
    get_scorer,
    known_labels,
    output_space,
)
from skmlx.model_selection import FittedModel, make_folds, out_of_fold


class Decider(Wrapper):
    """A wrapper around one multilabel model, whose scores it passes on unless told otherwise."""

    takes_missing_labels = True
    takes_cell_weights = True

    @property
    def estimator_(self) -> Any:
        """The fitted base model."""
        return self.fitted_.model

    def _fit_base(self, base: Any, X: Features, labels: Labels, params: dict[str, Any]) -> None:
        self.fitted_ = FittedModel.fit(base, X, labels, params)

    def _base_scores(self, X: Features, method: str | None = None) -> np.ndarray:
        scores = self.fitted_.scores(X, method)[:, -self.label_space_.n_columns :]
        check_scores(scores, f"The output of {type(layers(self.estimator_)[-1]).__name__}")
        return scores

    def _base_gives_margins(self) -> bool:
        return score_method(self._base()) == "decision_function"

    def _has_probabilities(self) -> bool:
        return not self._base_gives_margins()

    def _has_margins(self) -> bool:
        return hasattr(self._base(), "decision_function")

    def _probabilities(self, X: Features) -> np.ndarray:
        return self._base_scores(X)

    def _margins(self, X: Features) -> np.ndarray:
        return self._base_scores(X, "decision_function")

    def _check_training_data(
        self, X: Features, y: Any, sample_weight: Any, classes: Any = None
    ) -> tuple[Any, Labels, np.ndarray | None]:
        # A frozen model keeps its own columns, whichever tags these rows happen to hold.
        if (frozen := frozen_core(self._base())) is not None:
            y = read_labels(y)
            space = output_space(frozen, y.space)
            known = known_labels(y, space)
            y = known if space.named else y
        return super()._check_training_data(X, y, sample_weight, classes)


class HeldOutDecider(Decider):
    """A `Decider` that learns from scores of rows which the base model was not trained on."""

    cv: Any
    n_jobs: int | None
    random_state: Seed

    takes_cell_weights = False

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    def fit(
        self,
        X: Features,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        held_out: tuple[np.ndarray, np.ndarray] | None = None,
        **params: Any,
    ) -> Self:
        """Fit the base model on all rows, and learn from its out-of-fold scores.

        A frozen base model is only asked for its scores, so give it rows that it has not seen.

        Parameters
        ----------
        X : anything with n_rows rows that the base model takes
            Features.
        y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
            Target. In a matrix, NaN means "not annotated".
        sample_weight : array of shape (n_rows,), default=None
            Weight of each row, here and in the base model.
        groups : array of shape (n_rows,), default=None
            Group of each row. An integer `cv` keeps groups whole.
        held_out : (rows, scores), default=None
            Positions of rows and the base model's out-of-fold scores for them, if you already
            have those. They take the place of `cv`.
        **params : dict
            Further arguments of the base model's ``fit``.

        Returns
        -------
        self
            The fitted model.
        """
        routed = self._route("fit", sample_weight=sample_weight, **params)
        return MultilabelClassifier.fit(
            self, X, y, sample_weight, groups=groups, held_out=held_out, params=routed
        )

    def _fit_and_hold_out(
        self,
        X: Features,
        labels: Labels,
        weight: np.ndarray | None,
        groups: Any,
        held_out: tuple[np.ndarray, np.ndarray] | None,
        params: dict[str, Any],
        refit: bool = True,
    ) -> tuple[np.ndarray, Labels, np.ndarray | None]:
        """Fit the base model; return held-out scores, and the labels and weights of their rows.

        Without `refit`, the model that is kept learns from the training rows of one fold only.
        """
        rng = make_rng(0 if self.random_state is None else self.random_state)
        base = self._new_base(rng)
        if isinstance(base, FrozenEstimator):
            self._fit_base(base, X, labels, params)
            self._check_result_fits(X)
            return self._stack(X, self._base_scores), labels, weight
        if params.get("sample_weight") is not None and weight is not None:
            params = params | {"sample_weight": weight}
        if groups is not None and isinstance(base, HeldOutDecider):
            params = params | {"groups": groups}
        if held_out is not None:
            rows, scores = map(np.asarray, held_out)
            if scores.shape != (len(rows), labels.shape[1]) or not refit:
                raise ValueError(
                    f"held_out needs scores of shape {len(rows), labels.shape[1]}, and cannot be "
                    f"used with min_precision; their shape is {scores.shape}."
                )
            check_scores(scores, "held_out")
            self._fit_base(base, X, labels, params)
            return scores, labels[rows], None if weight is None else weight[rows]
        folds = make_folds(self.cv, X, labels, groups, rng)
        if refit:
            self._fit_base(clone(base), X, labels, params)
        else:
            train = max((train for train, _ in folds), key=len)
            own_params = take_params(params, train, len(labels))
            self._fit_base(clone(base), take_rows(X, train), labels[train], own_params)
        if type(base) is LinearClassifier:
            # With the final model's C, the folds score on its scale.
            base.set_params(C=self.estimator_.C_)
        rows, (scores,) = out_of_fold(base, X, labels, folds, None, self.n_jobs, params)
        scores = scores[:, -labels.shape[1] :]
        check_scores(scores, "The out-of-fold output of the base model")
        return scores, labels[rows], None if weight is None else weight[rows]

    def _constant_labels(self, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """Mark the labels that the base model never saw on, and those it never saw off."""
        on, off = labels.counts()
        trained_here = frozen_core(self._base()) is None
        return trained_here & (on == 0), trained_here & (off == 0) & (on > 0)


def frozen_core(model: Any) -> FrozenEstimator | None:
    """Return the frozen model from which the scores of `model` come, if there is one."""
    nested = layers(model)
    frozen = next((layer for layer in nested if isinstance(layer, FrozenEstimator)), None)
    if frozen is None and isinstance(nested[-1], Decider):
        return frozen_core(nested[-1].estimator)
    return frozen


def set_metric(scoring: Any) -> Metric:
    """Return the metric of label sets that `scoring`, a name or one of our scorers, stands for."""
    if not isinstance(scoring, str | Scorer):
        raise ValueError(
            f"scoring must be the name of a set metric, such as 'f1_macro', not {scoring!r}."
        )
    metric = find_metric((get_scorer(scoring) if isinstance(scoring, str) else scoring).name)
    if metric.needs != "sets":
        raise ValueError(
            f"scoring is {scoring!r}, which judges scores and not decisions. Choose a set metric, "
            "such as 'f1_samples'."
        )
    return metric
