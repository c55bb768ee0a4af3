"""The base class of ensembles whose members each learn a subset of the labels."""

from typing import Any

import numpy as np

from skmlx._data.eval_sets import convert_with_eval_sets
from skmlx._data.features import Features, check_numeric, count_rows
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    FittedModel,
    JointLearner,
    acceptable_features,
    prepare_for,
    releases_gil,
)
from skmlx._meta import (
    MetaEstimator,
    fresh_copy,
)
from skmlx._runtime.checks import Seed, make_rng
from skmlx._runtime.memory import check_memory
from skmlx._runtime.parallel import run_tasks


class SubsetEnsemble(MetaEstimator):
    """One multilabel model for each subset of the labels; the subsets cover them all.

    A label's probability is the mean over the members that have it. Without probabilities,
    members that overlap vote. Members that do not overlap simply predict their own labels.
    """

    n_jobs: int | None
    random_state: Seed

    subsets_: list[np.ndarray]
    coverage_: np.ndarray
    members_: list[FittedModel]

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in self.members_]

    def _choose_subsets(self, data: TrainingSet, rng: np.random.Generator) -> list[np.ndarray]:
        raise NotImplementedError

    def _member(self, base: Any) -> Any:
        """Make a fresh copy of the base model into a model of several labels."""
        raise NotImplementedError

    def _fit(self, data: TrainingSet) -> None:
        rng = make_rng(self.random_state)
        if data.labels.space.is_classes:
            # Classes exclude each other, and only a model that sees them all can know that.
            self.subsets_ = [np.arange(data.labels.shape[1])]
        else:
            self.subsets_ = self._choose_subsets(data, rng)
        self.coverage_ = np.bincount(np.concatenate(self.subsets_))
        base = fresh_copy(self._base())
        if isinstance(base, JointLearner) and base.is_linear:
            n_features = check_numeric(data.X).shape[1]
            check_memory(
                4 * n_features * self.coverage_.sum(),
                f"An ensemble of {len(self.subsets_):,} linear models on {n_features:,} features",
                "Use LabelTreeClassifier, which keeps few weights per label, or fewer features.",
            )
        data = prepare_for(base, data)
        n_jobs = self.n_jobs if len(self.subsets_) == 1 else None
        models = [self._member(self._copy(base, rng, n_jobs)) for _ in self.subsets_]
        tasks = zip(models, self.subsets_, strict=True)
        on: Any = "threads" if releases_gil(models[0]) else "processes"
        self.members_ = list(run_tasks(_fit_member, tasks, data, n_jobs=self.n_jobs, on=on))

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
        # Make once the conversion that every member would otherwise make for itself.
        base = self._base()
        is_linear = isinstance(base, JointLearner) and base.is_linear
        X = check_numeric(X) if is_linear else acceptable_features(base, X)
        total = np.zeros((len(self.coverage_), count_rows(X)))
        for subset, member in zip(self.subsets_, self.members_, strict=True):
            total[subset] += self._member_scores(member, X, method).T
        return np.divide(total.T, self.coverage_, order="C")

    def _member_scores(self, member: FittedModel, X: Any, method: str) -> np.ndarray:
        return member.scores(X, method)


def _fit_member(task: tuple[Any, np.ndarray], data: TrainingSet) -> FittedModel:
    model, subset = task
    if not data.labels.space.is_classes:
        data = convert_with_eval_sets(data, lambda rows: rows.columns(subset))
    return FittedModel.fit(model, data)
