"""The base class of ensembles whose members each learn a subset of the labels."""

from typing import Any

import numpy as np

from skmlx._data.features import Features, check_numeric, count_rows
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import acceptable_features, fit_model, label_scores, releases_gil
from skmlx._meta import Wrapper, fresh_copy
from skmlx._runtime.checks import Seed, make_rng
from skmlx._runtime.memory import check_memory
from skmlx._runtime.parallel import run_tasks
from skmlx.linear import LinearModel, settle_C


class SubsetEnsemble(Wrapper):
    """One multilabel model for each subset of the labels; the subsets cover them all.

    A label's probability is the mean over the members that have it. Without probabilities,
    members that overlap vote. Members that do not overlap simply predict their own labels.
    """

    n_jobs: int | None
    random_state: Seed

    def _choose_subsets(
        self, labels: Labels, sample_weight: np.ndarray | None, rng: np.random.Generator
    ) -> list[np.ndarray]:
        raise NotImplementedError

    def _member(self, base: Any, n_labels: int) -> Any:
        """Make a fresh copy of the base model into a model of that many labels."""
        raise NotImplementedError

    def _fit(self, data: TrainingSet) -> None:
        X, labels, sample_weight = data.X, data.labels, data.weight
        params = data.params
        rng = make_rng(self.random_state)
        if labels.space.is_classes:
            # Classes exclude each other, and only a model that sees them all can know that.
            self.subsets_ = [np.arange(labels.shape[1])]
        else:
            self.subsets_ = self._choose_subsets(labels, sample_weight, rng)
        self.coverage_ = np.bincount(np.concatenate(self.subsets_))
        seeds = None if self.random_state is None else rng
        n_jobs = self.n_jobs if len(self.subsets_) == 1 else None
        base, X = self._base(), self._for_members(X)
        if isinstance(base, LinearModel):
            check_memory(
                4 * X.shape[1] * self.coverage_.sum(),
                f"An ensemble of {len(self.subsets_):,} linear models on {X.shape[1]:,} features",
                "Use LabelTreeClassifier, which keeps few weights per label, or fewer features.",
            )
            base = settle_C(fresh_copy(base), X, labels, sample_weight)
        members = [self._member(fresh_copy(base, seeds, n_jobs), len(s)) for s in self.subsets_]
        self.estimators_ = list(
            run_tasks(
                _fit_member,
                zip(members, self.subsets_, strict=True),
                *(X, labels, sample_weight, params),
                n_jobs=self.n_jobs,
                on="threads" if releases_gil(members[0]) else "processes",
            )
        )

    def _for_members(self, X: Features) -> Features:
        """Make once the conversion that every member would otherwise make for itself."""
        base = self._base()
        return check_numeric(X) if isinstance(base, LinearModel) else acceptable_features(base, X)

    def _has_probabilities(self) -> bool:
        return hasattr(self._base(), "predict_proba")

    def _has_margins(self) -> bool:
        return not self._has_probabilities()

    def _probabilities(self, X: Features) -> np.ndarray:
        return self._mean(X, "predict_proba")

    def _margins(self, X: Features) -> np.ndarray:
        if self._disjoint and all(hasattr(m, "decision_function") for m in self.estimators_):
            return self._mean(X, "decision_function")
        return self._mean(X, "predict") - 0.5

    def _sets(self, X: Features) -> np.ndarray:
        return self._mean(X, "predict") > 0.5 if self._disjoint else super()._sets(X)

    @property
    def _disjoint(self) -> bool:
        return bool(self.coverage_.max() == 1)

    def _mean(self, X: Features, method: str) -> np.ndarray:
        X = self._for_members(X)
        total = np.zeros((len(self.coverage_), count_rows(X)))
        for subset, member in zip(self.subsets_, self.estimators_, strict=True):
            total[subset] += label_scores(member, X, method)[:, -len(subset) :].T
        return np.divide(total.T, self.coverage_, order="C")


def _fit_member(
    task: tuple[Any, np.ndarray],
    X: Features,
    labels: Labels,
    sample_weight: np.ndarray | None,
    params: dict[str, Any],
) -> Any:
    member, subset = task
    own = labels if labels.space.is_classes else labels.columns(subset)
    return fit_model(member, X, own, sample_weight, **params)
