"""Ensembles of classifier chains (Read et al. 2009)."""

from typing import Any

import numpy as np

from skmlx._data.eval_sets import convert_with_eval_sets
from skmlx._data.features import Features
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, JointLearner, fit_model, share_for
from skmlx._meta import Columns, MetaEstimator, fit_columns
from skmlx._runtime.checks import Seed, check_integer, check_real, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.parallel import run_tasks
from skmlx.strategies import Chains, ClassifierChain, chain_links, check_chainable, link_values


class ChainEnsemble(MetaEstimator):
    """The mean of several greedy classifier chains, each in a random order.

    With `LinearClassifier` as the base model and all rows in every chain, the links of all
    chains are one joint fit.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The base model, as in `ClassifierChain`. If it has no probabilities, margins are averaged.
    n_estimators : int, default=10
        Number of chains.
    max_samples : float, default=1.0
        Share of the rows that each chain is trained on, drawn without replacement.
    n_jobs : int, default=None
        Processes that fit chains, or threads of `LinearClassifier`.
    random_state : int, default=None
        Seed for the orders, the rows, and a base model whose own seed is unset.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    orders_ : ndarray of shape (n_estimators, n_labels)
        The order of each chain.

    Examples
    --------
    >>> from skmlx import ChainEnsemble
    >>> X, Y = [[0], [1], [2], [3]], [[0, 0], [0, 0], [1, 1], [1, 1]]
    >>> ChainEnsemble(random_state=0).fit(X, Y).score(X, Y)
    1.0
    """

    orders_: np.ndarray
    columns_: Columns | None  # the links of all chains, if they are one joint fit
    chains_: list[ClassifierChain]

    takes_missing_labels = True
    takes_cell_weights = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        max_samples: float = 1.0,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def check_state(self) -> None:
        if self.columns_ is not None:
            self._joint_chains(self.columns_).check_state()

    def _fit(self, data: TrainingSet) -> None:
        check_integer("n_estimators", self.n_estimators)
        check_real("max_samples", self.max_samples, 0, 1, ends="(]")
        n_labels, rng = data.labels.shape[1], make_rng(self.random_state)
        check_chainable(data.X, n_labels, self.n_estimators)
        self.orders_ = np.array([rng.permutation(n_labels) for _ in range(self.n_estimators)])
        self.columns_, self.chains_ = None, []
        is_joint = isinstance(self._base(), JointLearner)
        if is_joint and self.max_samples == 1 and not data.labels.space.is_classes:
            self.columns_ = self._fit_jointly(data)
            return
        data = share_for(self._base(), data)
        n_rows = max(1, round(self.max_samples * len(data)))
        tasks = [
            (
                ClassifierChain(self._new_base(rng), order=order.tolist()),
                np.sort(rng.choice(len(data), n_rows, replace=False)),
            )
            for order in self.orders_
        ]
        n_jobs = 1 if is_joint else self.n_jobs  # a joint learner has threads of its own
        self.chains_ = list(run_tasks(_fit_chain, tasks, data, n_jobs=n_jobs, on="processes"))

    def _fit_jointly(self, data: TrainingSet) -> Columns:
        each_label, base = np.arange(self.n_labels_), self._new_base()
        if isinstance(getattr(base, "class_weight", None), list):
            base.set_params(class_weight=base.class_weight * self.n_estimators)
        links = chain_links(link_values(data), self.orders_, each_label)
        columns = np.tile(each_label, self.n_estimators)
        data = convert_with_eval_sets(data, lambda rows: rows.columns(columns))
        return fit_columns(base, data, links=links)

    def _joint_chains(self, columns: Columns) -> Chains:
        return Chains(columns, self.orders_, np.arange(self.n_labels_), self.label_names_)

    def _probabilities(self, X: Features) -> np.ndarray:
        return self._mean(X, "predict_proba")

    def _margins(self, X: Features) -> np.ndarray:
        return self._mean(X, "decision_function")

    def _mean(self, X: Features, method: str) -> np.ndarray:
        if self.columns_ is None:
            members = [FittedModel(chain, self.label_space_) for chain in self.chains_]
            return np.divide(sum(member.scores(X, method) for member in members), len(members))
        scores = self._joint_chains(self.columns_).greedy(X, method)
        return scores.reshape(-1, *self.orders_.shape).mean(axis=1)

    def _batch_rows(self) -> int:
        if self.columns_ is None:
            return super()._batch_rows()
        return BATCH_CELLS // 8 // self.orders_.size


def _fit_chain(task: tuple[ClassifierChain, np.ndarray], data: TrainingSet) -> ClassifierChain:
    chain, rows = task
    return fit_model(chain, data.take(rows) if len(rows) < len(data) else data)
