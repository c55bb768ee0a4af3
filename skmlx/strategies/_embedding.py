"""Compress the labels to a few numbers, predict those by regression, and expand them again."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, eigsh
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.linear_model import Ridge
from sklearn.utils import get_tags

from skmlx._data.eval_sets import refuse_eval_sets
from skmlx._data.features import Features, check_numeric, is_text
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    acceptable_features,
    final_estimator,
    fit_model,
    prepare_for,
)
from skmlx._meta import (
    MetaEstimator,
)
from skmlx._runtime.checks import Seed, check_integer, check_option, check_real, make_rng
from skmlx._runtime.memory import BATCH_CELLS, check_memory
from skmlx._runtime.parallel import run_tasks
from skmlx.linear import clip_wild_cells

_MOST_LABELS_SOLVED_DENSELY = 1500
_CORNER = 1e-3


class LabelEmbeddingClassifier(MetaEstimator):
    """Regression on a low-dimensional code of the labels.

    With centred labels ``Z`` and orthonormal rows ``V``, a regressor learns the codes ``Z V'``,
    and ``code V + mean`` estimates the chance of each label. A label is on above one half.

    Parameters
    ----------
    estimator : regressor, default=None
        Any regressor or pipeline; one that takes a single target is fitted once per component.
        None means ``Ridge()``, fitted with wild cells clipped; any other gets `X` as it is.
    n_components : int, default=100
        Length of the code, or the rank of the labels if that is lower.
    method : {"plst", "cplst"}, default="plst"
        "plst" (Tai and Lin, 2012) keeps the directions in which the labels vary most, the top
        eigenvectors of ``Z'Z``. "cplst" (Chen and Lin, 2012) keeps those that the features
        explain best, of ``Z'HZ`` with ``H`` the hat matrix of a ridge regression. It needs
        numeric features, and costs a regression on all labels.
    alpha : float, default=1.0
        Penalty of the ridge regression inside "cplst".
    n_jobs : int, default=None
        Components fitted at once, for a single-target regressor.
    random_state : int, Generator, RandomState or None, default=None
        Fills the regressor's unset seeds.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_labels)
        ``V``, the strongest direction first.
    mean_ : ndarray of shape (n_labels,)
        Share of the training rows that have each label.
    estimators_ : list
        One regressor for the whole code, or one for each component.

    Notes
    -----
    `decision_function` is the estimate less one half. `predict_proba` is the estimate held
    inside (0, 1) in a way that keeps its order.

    Examples
    --------
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(300, n_labels=20, random_state=0)
    >>> LabelEmbeddingClassifier(n_components=8).fit(X, Y).components_.shape
    (8, 20)
    """

    components_: np.ndarray
    mean_: np.ndarray
    estimators_: list[Any]
    corner_: float

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_components: int = 100,
        method: str = "plst",
        alpha: float = 1.0,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_components = n_components
        self.method = method
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _default_models(self) -> dict[str, Any]:
        routing = get_config()["enable_metadata_routing"]
        return {"estimator": Ridge().set_fit_request(sample_weight=True) if routing else Ridge()}

    def _fit(self, data: TrainingSet) -> None:
        X, labels = data.X, data.labels
        refuse_eval_sets(data, self)
        check_integer("n_components", self.n_components)
        check_option("method", self.method, ["plst", "cplst"])
        check_real("alpha", self.alpha)
        base = self._new_base(make_rng(self.random_state))
        regressor = final_estimator(base)
        if is_classifier(regressor):
            raise TypeError(
                f"The codes are real numbers, so estimator must be a regressor, not "
                f"{type(regressor).__name__}. Use Ridge, say, or BinaryRelevance for a classifier."
            )
        n_components = min(self.n_components, *labels.shape)
        check_memory(
            8 * n_components * (len(labels) + 3 * labels.shape[1]),
            f"A code of {n_components:,} components",
            "Lower n_components.",
        )
        Y = labels.on.astype(np.float64)
        weight = np.ones(len(labels)) if data.weight is None else data.weight
        self.mean_, self.corner_ = labels.prior(data.weight), _CORNER
        if self.method == "plst":
            scatter = _scatter(Y, self.mean_, weight)
        else:
            scatter = _explained_scatter(X, Y, self.mean_, weight, self.alpha)
        self.components_ = _top_eigenvectors(scatter, n_components)
        self.components_[:, np.isin(self.mean_, [0, 1])] = 0
        codes = Y @ self.components_.T - self.components_ @ self.mean_
        jointly = get_tags(regressor).target_tags.multi_output and codes.shape[1] > 1
        rng = make_rng(self.random_state)
        tasks = [(self._new_base(rng), target) for target in ([codes] if jointly else codes.T)]
        data = prepare_for(base, data)
        if self.estimator is None:
            data = _without_wild_cells(data)
        self.estimators_ = list(
            run_tasks(_fit_regressor, tasks, data, n_jobs=self.n_jobs, on="processes")
        )

    def _has_probabilities(self) -> bool:
        return True

    def _has_margins(self) -> bool:
        return True

    def _margins(self, X: Features) -> np.ndarray:
        X = acceptable_features(self.estimators_[0], X)
        codes = np.column_stack([regressor.predict(X) for regressor in self.estimators_])
        return codes @ self.components_ + (self.mean_ - 0.5)

    def _probabilities(self, X: Features) -> np.ndarray:
        # This is clip(margins + 1/2, 0, 1) with its corners rounded, so that nothing ties.
        margins = self._margins(X)
        to_ends = np.sqrt((margins + 0.5) ** 2 + self.corner_**2)
        to_ends += np.sqrt((margins - 0.5) ** 2 + self.corner_**2)
        return np.where(np.isin(self.mean_, [0, 1]), self.mean_, 0.5 + margins / to_ends)


def _without_wild_cells(data: TrainingSet) -> TrainingSet:
    """Least squares would give up a column to fit one such cell."""
    X = check_numeric(data.X)
    clipped = clip_wild_cells(X, data.weight)
    if clipped is X:
        return data
    if hasattr(data.X, "columns"):
        return data.with_features(pd.DataFrame(clipped, columns=data.X.columns))
    return data.with_features(clipped)


def _fit_regressor(task: tuple[Any, np.ndarray], data: TrainingSet) -> Any:
    regressor, codes = task
    return fit_model(regressor, data, codes)


def _scatter(Y: sparse.csr_array, mean: np.ndarray, weight: np.ndarray) -> Any:
    """``Z'WZ``, as an operator, since it is dense and ``Y'WY`` is not."""
    centre = aslinearoperator(np.sqrt(weight.sum()) * mean[None])
    return aslinearoperator(Y.T @ (sparse.diags_array(weight) @ Y)) - centre.T @ centre


def _explained_scatter(
    X: Features, Y: sparse.csr_array, mean: np.ndarray, weight: np.ndarray, alpha: float
) -> np.ndarray:
    """``Z'WHZ``, from ridge regressions on a few labels at a time."""
    if is_text(X):
        raise ValueError(
            'method="cplst" needs numeric features, but X is raw text. Put the vectoriser '
            'before this model in a pipeline, or use method="plst".'
        )
    X, n_labels = clip_wild_cells(check_numeric(X), weight), Y.shape[1]
    check_memory(24 * n_labels**2, f'"cplst" on {n_labels:,} labels', 'Use method="plst".')
    scatter, step = np.empty((n_labels, n_labels)), max(1, 4 * BATCH_CELLS // max(X.shape))
    for start in range(0, n_labels, step):
        part = slice(start, start + step)
        Z = Y[:, part].toarray() - mean[part]
        fitted = Ridge(alpha).fit(X, Z, weight).predict(X).reshape(Z.shape) * weight[:, None]
        scatter[:, part] = Y.T @ fitted - np.outer(mean, fitted.sum(axis=0))
    return (scatter + scatter.T) / 2


def _top_eigenvectors(scatter: Any, count: int) -> np.ndarray:
    """Up to `count` of them, as rows; those of eigenvalue 0 would only carry rounding error."""
    size = scatter.shape[0]
    if size <= max(_MOST_LABELS_SOLVED_DENSELY, 2 * count):
        values, vectors = np.linalg.eigh(scatter @ np.eye(size))
    else:
        values, vectors = eigsh(scatter, count, which="LA", v0=make_rng(0).normal(size=size))
    rank = max(1, np.count_nonzero(values > 1e-9 * values.max()))
    rows = vectors.T[np.argsort(-values, kind="stable")[: min(count, rank)]]
    # An eigenvector's sign is arbitrary, and a tree would notice it.
    lean = rows @ np.sqrt(np.arange(2, size + 2))
    return rows * np.where(lean < 0, -1, 1)[:, None]
