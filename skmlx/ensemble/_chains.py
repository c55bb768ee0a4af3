"""Ensembles of classifier chains (Read et al. 2009)."""

from typing import Any

import numpy as np

from skmlx._data.features import Features, take_rows
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import Links, fit_model, label_scores, take_params
from skmlx._kernels.product import sigmoid
from skmlx._meta import Columns, Wrapper, fit_columns
from skmlx._runtime.checks import Seed, check_integer, check_real, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.parallel import run_tasks
from skmlx.linear import LinearModel
from skmlx.strategies import ClassifierChain, check_chainable, follow_links, link_values


class ChainEnsemble(Wrapper):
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

    def _fit(self, data: TrainingSet) -> None:
        X, labels, sample_weight = data.X, data.labels, data.weight
        params = data.params
        check_integer("n_estimators", self.n_estimators)
        check_real("max_samples", self.max_samples, 0, 1, ends="(]")
        n_labels, rng = labels.shape[1], make_rng(self.random_state)
        check_chainable(X, n_labels, self.n_estimators)
        self.orders_ = np.array([rng.permutation(n_labels) for _ in range(self.n_estimators)])
        self.columns_: Columns | None = None
        self.chains_: list[ClassifierChain] = []
        linear = isinstance(self._base(), LinearModel)
        if linear and self.max_samples == 1 and not labels.space.is_classes:
            self._fit_jointly(X, labels, sample_weight, params)
            return
        n_rows = max(1, round(self.max_samples * len(labels)))
        tasks = [
            (
                ClassifierChain(self._new_base(rng), order=order.tolist()),
                np.sort(rng.choice(len(labels), n_rows, replace=False)),
            )
            for order in self.orders_
        ]
        shared = X, labels, params | {"sample_weight": sample_weight}
        # The joint solver has threads of its own.
        n_jobs = 1 if linear else self.n_jobs
        self.chains_ = list(run_tasks(_fit_chain, tasks, *shared, n_jobs=n_jobs, on="processes"))

    def _fit_jointly(
        self, X: Features, labels: Labels, weight: np.ndarray | None, params: dict[str, Any]
    ) -> None:
        label_of_column = np.tile(np.arange(labels.shape[1]), self.n_estimators)
        steps = np.argsort(self.orders_, axis=1)
        visible = np.hstack([step[:, None] < step for step in steps])
        links = Links(link_values(labels, weight), visible, np.arange(labels.shape[1]))
        if weight is not None and weight.ndim == 2:
            weight = weight[:, label_of_column]
        base = self._new_base()
        if isinstance(base.class_weight, list):
            base.set_params(class_weight=base.class_weight * self.n_estimators)
        columns = labels.columns(label_of_column)
        self.columns_ = fit_columns(base, X, columns, weight, links=links, **params)

    def _has_probabilities(self) -> bool:
        return hasattr(self._base(), "predict_proba")

    def _has_margins(self) -> bool:
        return not self._has_probabilities()

    def _probabilities(self, X: Features) -> np.ndarray:
        return self._mean_scores(X)

    def _margins(self, X: Features) -> np.ndarray:
        return self._mean_scores(X)

    def _mean_scores(self, X: Features) -> np.ndarray:
        n_chains, n_labels = self.orders_.shape
        if self.columns_ is None:
            return sum(label_scores(chain, X)[:, -n_labels:] for chain in self.chains_) / n_chains
        scores = self.columns_.margins(X)
        link_weights = np.ascontiguousarray(self.columns_.coef.T[-n_labels:])
        follow_links(scores, link_weights, self.orders_, self.orders_)
        scores = sigmoid(scores) if self._has_probabilities() else scores
        return scores.reshape(-1, n_chains, n_labels).mean(axis=1)

    def _batch_rows(self) -> int:
        return (
            super()._batch_rows()
            if self.columns_ is None
            else BATCH_CELLS // 8 // self.orders_.size
        )


def _fit_chain(
    task: tuple[ClassifierChain, np.ndarray], X: Features, labels: Labels, params: dict[str, Any]
) -> ClassifierChain:
    chain, rows = task
    if len(rows) < len(labels):
        X, labels, params = take_rows(X, rows), labels[rows], take_params(params, rows, len(labels))
    return fit_model(chain, X, labels, **params)
