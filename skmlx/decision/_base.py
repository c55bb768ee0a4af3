"""What the wrappers that decide from a multilabel model's scores have in common."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skmlx._data.constraints import Constraints
from skmlx._data.features import Features
from skmlx._data.labels import Labels, read_labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    FittedModel,
    NativeModel,
    final_estimator,
    layers,
    prepare_for,
    score_method,
    share_for,
)
from skmlx._meta import (
    MetaEstimator,
)
from skmlx._runtime.checks import Seed, make_rng
from skmlx.decision._rules import HeldOut, Output, Rule
from skmlx.metrics import Metric, check_scores, known_labels, parse_scoring
from skmlx.model_selection import Split, held_out_scores, make_folds
from skmlx.strategies import as_multilabel


class Decider(MetaEstimator):
    """One multilabel model with a `Rule` on top. A subclass supplies `_fit` and `_rule`."""

    fitted_: FittedModel

    takes_missing_labels = True
    takes_cell_weights = True
    # Whether it changes the scores, and leaves the choice of label sets to another rule.
    gives_only_scores = False

    @property
    def estimator_(self) -> Any:
        """The fitted base model."""
        return self.fitted_.model

    def label_constraints(self) -> Constraints | None:
        return constraints_of(self.estimator_)

    def with_own_labels(self, labels: Labels) -> Labels:
        inner = final_estimator(self._base())
        return inner.with_own_labels(labels) if isinstance(inner, NativeModel) else labels

    def labels_without_rows(self) -> np.ndarray | None:
        inner = final_estimator(self.estimator_)
        return inner.labels_without_rows() if isinstance(inner, NativeModel) else None

    def _rule(self) -> Rule:
        raise NotImplementedError

    def _multilabel_base(self, data: TrainingSet, rng: np.random.Generator | None = None) -> Any:
        return as_multilabel(self._new_base(rng), data.labels, getattr(self, "n_jobs", None))

    def _base_scores(self, X: Features, method: str | None = None) -> np.ndarray:
        scores = self.fitted_.scores(X, method)
        check_scores(scores, f"The output of {type(final_estimator(self.estimator_)).__name__}")
        return scores

    def _output(self, X: Features) -> Output:
        fitted = self.fitted_
        output = Output(
            partial(self._base_scores, X),
            self._base_gives_margins(),
            top_k=partial(fitted.top_k, X) if fitted.ranks_natively else None,
            joint=partial(fitted.set_probabilities, X) if fitted.is_joint else None,
            constraints=self.label_constraints(),
        )
        return self._rule().apply(output)

    def _base_gives_margins(self) -> bool:
        base = self.estimator_ if hasattr(self, "fitted_") else self._base()
        return score_method(base) == "decision_function"

    def _has_probabilities(self) -> bool:
        return not self._base_gives_margins()

    def _has_margins(self) -> bool:
        return hasattr(self._base(), "decision_function")

    def _probabilities(self, X: Features) -> np.ndarray:
        return self._output(X).scores()

    def _margins(self, X: Features) -> np.ndarray:
        return self._base_scores(X, "decision_function")

    def _sets(self, X: Features) -> Any:
        return self._output(X).sets()

    def _top_k(self, X: Features, k: int) -> tuple[np.ndarray, np.ndarray]:
        own_top_k = self._output(X).top_k
        return super()._top_k(X, k) if own_top_k is None else own_top_k(k)

    def _completed(self, labels: Labels) -> Labels:
        """The labels with the ancestors that the base model takes them to imply."""
        constraints = self.label_constraints()
        return labels if constraints is None else constraints.hierarchy.completed(labels)

    def _held_out(self, scores: np.ndarray, truth: Labels, weight: np.ndarray | None) -> HeldOut:
        are_margins, constraints = self._base_gives_margins(), self.label_constraints()
        return HeldOut(scores, self._completed(truth), weight, are_margins, constraints=constraints)

    def _read_target(self, y: Any) -> Labels:
        # A frozen model keeps its own columns, whichever tags these rows happen to hold.
        labels = read_labels(y)
        if (frozen := frozen_core(self._base())) is None:
            return self.with_own_labels(labels)
        space = FittedModel.of(frozen, labels.space).space
        known = known_labels(labels.named_columns(), space)
        return known if space.named else labels


class HeldOutDecider(Decider):
    """A `Decider` that learns from scores of rows which the base model was not trained on."""

    cv: Any
    n_jobs: int | None
    random_state: Seed

    takes_cell_weights = False
    _own_fit_arguments = ("held_out",)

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
            Group of each row. An integer `cv` keeps groups whole, and so does the base model.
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
        return super().fit(X, y, sample_weight, groups, held_out=held_out, **params)

    def _fit_and_hold_out(self, data: TrainingSet) -> HeldOut:
        """Fit the base model, and return its held-out scores."""
        rng = make_rng(0 if self.random_state is None else self.random_state)
        base, given = self._multilabel_base(data, rng), data.params.get("held_out")
        data = replace(data, params=self._inner_params(data.params))
        if isinstance(base, FrozenEstimator):
            self.fitted_ = FittedModel.fit(base, data)
            self._check_result_fits(data.X)
            rows, scores = np.arange(len(data)), self._stack(data.X, self._base_scores)
        elif given is not None:
            rows, scores = map(np.asarray, given)
            if scores.shape != (len(rows), data.labels.shape[1]):
                raise ValueError(
                    f"held_out needs scores of shape {len(rows), data.labels.shape[1]}, but "
                    f"their shape is {scores.shape}."
                )
            self.fitted_ = FittedModel.fit(base, data)
        else:
            folds = self._folds(data, rng)
            data = share_for(base, data)
            # With the same derived parameters, the folds score on the final model's scale.
            prepare_for(base, data)
            self.fitted_ = FittedModel.fit(clone(base), data)
            rows, scores = held_out_scores(base, data, folds, self.n_jobs)
        check_scores(scores, "The held-out output of the base model")
        weight = None if data.weight is None else data.weight[rows]
        return self._held_out(scores, data.labels[rows], weight)

    def _folds(self, data: TrainingSet, rng: np.random.Generator) -> list[Split]:
        return make_folds(self.cv, data, rng)

    def _constant_labels(self, data: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
        """Mark the labels that the base model never saw on, and those it never saw off."""
        on, off = self._completed(data.labels).counts(data.weight)
        trained_here = frozen_core(self._base()) is None
        never_on, predicted = trained_here & (on == 0), self.labels_without_rows()
        if trained_here and predicted is not None:
            never_on &= ~predicted
        return never_on, trained_here & (off == 0) & (on > 0)


def constraints_of(model: Any) -> Constraints | None:
    """The rules that a fitted model keeps, even inside a pipeline, a search or a frozen model."""
    inner = final_estimator(model)
    return inner.label_constraints() if isinstance(inner, NativeModel) else None


def frozen_core(model: Any) -> FrozenEstimator | None:
    """Return the frozen model from which the scores of `model` come, if there is one."""
    nested = layers(model)
    frozen = next((layer for layer in nested if isinstance(layer, FrozenEstimator)), None)
    if frozen is None and isinstance(nested[-1], Decider):
        return frozen_core(nested[-1].estimator)
    return frozen


def set_metric(scoring: Any) -> Metric:
    """Return the metric of label sets that `scoring`, a name or one of our scorers, stands for."""
    metric = parse_scoring(scoring)
    if metric.needs != "sets":
        raise ValueError(
            f"scoring is {scoring!r}, which judges scores and not decisions. Choose a set metric, "
            "such as 'f1_samples'."
        )
    return metric
