"""A second model that learns from the out-of-fold scores of the first."""

from dataclasses import replace
from typing import Any

import numpy as np

from skmlx._data.features import Features, append_columns, is_text
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, share_for
from skmlx._runtime.checks import Seed, check_option, make_rng
from skmlx._runtime.memory import BATCH_CELLS, check_memory
from skmlx.decision import Output, constraints_of
from skmlx.ensemble._committee import Committee, Members
from skmlx.ensemble._shared_rules import shared_constraints
from skmlx.linear import LinearClassifier
from skmlx.model_selection import held_out_scores, make_folds


class StackingClassifier(Committee):
    """Predict each label from a first level's scores for all labels.

    The second level is trained on out-of-fold scores, so it sees the first level as it will be on
    new rows. The default is stacked binary relevance: a linear model at both levels, of which the
    second learns which labels go together. The result keeps the second level's label rules or, if
    it has none, those that all members of the first level keep.

    Parameters
    ----------
    estimator : classifier, pipeline or list of (name, model), default=None
        The first level: one model, or several as in `VotingClassifier`. None means
        `LinearClassifier`. Each gives its probabilities, or else its margins, or else its
        predictions. A ``FrozenEstimator`` must have been fitted on other rows.
    final_estimator : classifier or pipeline, default=None
        The second level; None means `LinearClassifier`. At either level, a classifier for a
        single target is wrapped in `BinaryRelevance`.
    passthrough : bool, default=False
        Whether the second level gets the features too, before the scores. A frame gains columns
        named ``<member>_<label>``.
    cv : int, splitter or list of (train, test), default=5
        An integer means shuffled, stratified folds. The second level learns from the tested rows.
    n_jobs : int, default=None
        Folds fitted at once, and threads of a skmlx model.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the folds, which are fixed under None too, and fills the models' unset seeds.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimators_ : list
        The first level, refitted on all rows; also in the dict `named_estimators_`.
    final_estimator_ : classifier
        The second level.

    Examples
    --------
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(200, n_labels=6, random_state=0)
    >>> StackingClassifier().fit(X, Y).final_estimator_.coef_.shape
    (6, 6)
    """

    final_: FittedModel

    _members_parameter = "estimator"

    def __init__(
        self,
        estimator: Any = None,
        *,
        final_estimator: Any = None,
        passthrough: bool = False,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.final_estimator = final_estimator
        self.passthrough = passthrough
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    @property
    def final_estimator_(self) -> Any:
        return self.final_.model

    def _default_models(self) -> dict[str, Any]:
        return {"estimator": LinearClassifier(), "final_estimator": LinearClassifier()}

    def _pairs(self) -> Members:
        given = self._base()
        return [("estimator", given)] if hasattr(given, "fit") else given

    def _final(self) -> Any:
        return self._base("final_estimator")

    def with_own_labels(self, labels: Labels) -> Labels:
        if len(super().with_own_labels(labels).space.names) > len(labels.space.names):
            raise ValueError(
                "A member describes a label that Y lacks, and a stack needs rows of each label. "
                "Use VotingClassifier, or leave that description out."
            )
        return labels

    def _fit(self, data: TrainingSet) -> None:
        X, labels = data.X, data.labels
        check_option("passthrough", self.passthrough, [True, False])
        if self.passthrough and is_text(X):
            raise ValueError(
                "passthrough=True appends scores to X, which is raw text. Put the vectoriser "
                "before this model in a pipeline, or use passthrough=False."
            )
        rng = make_rng(self.random_state)
        members = self._new_members(labels, rng)
        final = self._new_model(self._final(), labels, rng, self.n_jobs)
        width = labels.shape[1]
        check_memory(
            32 * len(members) * width * max(len(labels), width),
            f"Stacking {len(members) * width:,} scores for each of {len(labels):,} rows",
            "With so many labels, use LabelTreeClassifier.",
        )
        folds = make_folds(self.cv, data, None if self.random_state is None else rng)
        scores, own_data = [], [share_for(model, data) for _, model in members]
        for (_, model), own in zip(members, own_data, strict=True):
            rows, part = held_out_scores(model, own, folds, self.n_jobs)
            scores.append(part)
        self._fit_members(members, data, [own.params for own in own_data])
        tested = data.take(rows).without_validation()  # which has the first level's features
        if self.constraints_ is not None:
            tested = replace(tested, labels=self.constraints_.hierarchy.completed(tested.labels))
        self.final_ = FittedModel.fit(final, tested.with_features(self._join(tested.X, scores)))
        if constraints_of(self.final_estimator_) is not None:
            self.constraints_ = shared_constraints([self.final_])

    def _join(self, X: Features, scores: list[np.ndarray]) -> Features:
        if not self.passthrough:
            return np.hstack(scores)
        labels = self.label_names_[-scores[0].shape[1] :].tolist()
        names = [f"{member}_{label}" for member in self.member_names_ for label in labels]
        return append_columns(X, np.hstack(scores), names)

    def _second_level(self, X: Features, method: str) -> np.ndarray:
        inputs = self._join(X, [member.scores(X) for member in self.members_])
        return self.final_.scores(inputs, method)

    def _has_probabilities(self) -> bool:
        return hasattr(self._final(), "predict_proba")

    def _has_margins(self) -> bool:
        return hasattr(self._final(), "decision_function") or not self._has_probabilities()

    def _combined(self, X: Features) -> Output:
        def sets() -> np.ndarray:
            return self._second_level(X, "predict") > 0.5

        if self._has_probabilities():
            return Output(lambda: self._second_level(X, "predict_proba"), False, sets)
        return Output(lambda: self._combined_margins(X), True, sets)

    def _combined_margins(self, X: Features) -> np.ndarray:
        if hasattr(self.final_estimator_, "decision_function"):
            return self._second_level(X, "decision_function")
        return self._second_level(X, "predict") - 0.5

    def _batch_rows(self) -> int:
        return BATCH_CELLS // (self.n_labels_ * len(self.members_))
