"""Classifier chains (Read et al. 2009)."""

import warnings
from typing import Any, Literal

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import clone

from skmlx._data.features import Features, rows_of, take_rows
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    Links,
    layers,
    share_for,
    unwrap,
)
from skmlx._meta import (
    ColumnsWrapper,
    as_estimator,
    fit_columns,
)
from skmlx._runtime.checks import Seed, check_integer, check_option, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.model_selection import (
    check_each_row_is_tested_once,
    make_folds,
    out_of_fold,
)
from skmlx.strategies._chain_inference import Chains
from skmlx.strategies._chain_order import chain_links, chain_order, check_chainable, link_values
from skmlx.strategies._joint import JointModel
from skmlx.strategies._label_sets import likely, merge_sets

_MAX_EXACT_LABELS = 20


class ClassifierChain(JointModel, ColumnsWrapper):
    """One classifier per label, each of which also sees the labels before it.

    The links model ``P(y | x) = prod_k P(y_k | x, y_1 ... y_{k-1})``. They do not depend on one
    another in training, so they are fitted in parallel. The classes of a class vector only
    exclude each other, which leaves nothing to link: they are fitted one against the rest.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The base model; None means `LinearClassifier`. It gets `X` with the earlier labels
        appended, in a frame as columns under their names.
    order : list, "random", "frequency" or "dependence", default=None
        Labels in the order of prediction, by position or name; None is the order of ``Y``.
        "frequency" starts with the commonest. "dependence" starts with the label that is most
        correlated with the rest, and goes on with whichever is most correlated with those
        placed. Outputs always follow the order of ``Y``.
    cv : int or splitter, default=None
        Train the links on out-of-fold predictions of the earlier labels, not on the true ones.
    inference : {"greedy", "beam", "exact"}, default="greedy"
        "greedy" commits to each label in turn, and its probabilities are conditional on those
        choices. "beam" predicts the likeliest of `beam_width` sets and averages probabilities
        over them. "exact" does so over all sets, for at most 20 labels.
    beam_width : int, default=10
        Sets kept for each row by "beam", and by `predict_set_proba` under "greedy".
    n_jobs : int, default=None
        Processes that fit clones, or threads of `LinearClassifier`.
    random_state : int, default=None
        Seed for a random order, the folds, and a base model whose own seed is unset.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    order_ : ndarray of shape (n_labels,)
        Columns of ``Y`` in the order of prediction.
    estimators_ : list of classifiers
        The links, in that order.

    Notes
    -----
    An unannotated earlier label enters a link as its prior. In a frame, a label's column is named
    ``label_x`` if ``x`` is taken, and spaces and JSON's punctuation become ``_``. A warning says if
    the base model discards these columns.

    Examples
    --------
    >>> from skmlx import ClassifierChain
    >>> X, Y = [[0], [1], [2], [3]], [[0, 0], [0, 0], [1, 1], [1, 1]]
    >>> ClassifierChain(order=[1, 0], inference="exact").fit(X, Y).predict([[0], [3]]).tolist()
    [[0, 0], [1, 1]]
    """

    order_: np.ndarray

    takes_missing_labels = True
    takes_cell_weights = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        order: Any = None,
        cv: Any = None,
        inference: Literal["greedy", "beam", "exact"] = "greedy",
        beam_width: int = 10,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.order = order
        self.cv = cv
        self.inference = inference
        self.beam_width = beam_width
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    @property
    def estimators_(self) -> list[Any]:
        if not self._linked:
            return super().estimators_
        return [as_estimator(self._chain.link(0, step)) for step in range(self.n_labels_)]

    def check_state(self) -> None:
        if self._linked:
            self._chain.check_state()

    def _fit(self, data: TrainingSet) -> None:
        rng = make_rng(self.random_state)
        check_chainable(data.X, data.labels.shape[1])
        self._check_inference()
        self.order_ = chain_order(self.order, data, rng)
        data, links = share_for(self._base(), data), None
        if self._linked:
            values = link_values(data) if self.cv is None else self._out_of_fold_labels(data)
            links = chain_links(values, self.order_[None], self.order_)
        self.columns_ = fit_columns(self._new_base(rng), data, self.n_jobs, links)
        if links is not None and len(layers(self.columns_.base)) > 1:
            self._warn_if_links_are_discarded(data, links)

    def _check_inference(self) -> None:
        check_option("inference", self.inference, ["greedy", "beam", "exact"])
        check_integer("beam_width", self.beam_width)
        if self.inference != "greedy" and not self._has_probabilities():
            raise ValueError(
                f"inference={self.inference!r} compares probabilities, which the base model "
                "lacks. Use inference='greedy', or a base model with predict_proba."
            )
        if self.inference == "exact" and self._linked and self.n_labels_ > _MAX_EXACT_LABELS:
            raise ValueError(
                f"inference='exact' would score 2**{self.n_labels_} label sets for every row; "
                f"the limit is {_MAX_EXACT_LABELS} labels. Use inference='beam'."
            )

    def _out_of_fold_labels(self, data: TrainingSet) -> sparse.csr_array:
        plain = clone(self).set_params(cv=None, order=self.order_.tolist(), inference="greedy")
        folds = make_folds(self.cv, data, self.random_state)
        check_each_row_is_tested_once(folds, len(data))
        _, [predicted] = out_of_fold(plain, data, folds, ["predict"])
        return predicted.astype(np.float64)

    def _warn_if_links_are_discarded(self, data: TrainingSet, links: Links) -> None:
        """Show each link one of its training rows with the least and the greatest labels."""
        for step in range(1, self.n_labels_):
            link, earlier = self._chain.link(0, step), self.order_[:step]
            if link.is_constant:
                continue
            rows = np.flatnonzero(~np.isnan(data.labels.columns(self.order_[[step]]).dense()))
            seen = links.values[:, :step][rows]
            ends = [end.toarray().reshape(1, step) for end in (seen.min(axis=0), seen.max(axis=0))]
            shown = (self._chain.with_labels(take_rows(data.X, rows[:1]), e, earlier) for e in ends)
            low, high = (joblib.hash(unwrap(link.model, row)[1]) for row in shown)
            if low == high and not np.array_equal(*ends):
                warnings.warn(
                    f"The link for label {self.label_names_.tolist()[self.order_[step]]!r} "
                    "discards the label columns that the chain appends to X, so it works as in "
                    "binary relevance. Let them through, for example with "
                    "ColumnTransformer(remainder='passthrough'), or transform X before the chain.",
                    stacklevel=2,
                )
                return

    @property
    def _chain(self) -> Chains:
        return Chains(self.columns_, self.order_[None], self.order_, self.label_names_)

    @property
    def _linked(self) -> bool:
        return not self.label_space_.is_classes

    @property
    def _searches(self) -> bool:
        return self._linked and self.inference != "greedy"

    def _has_margins(self) -> bool:
        return self.inference == "greedy" and super()._has_margins()

    def _margins(self, X: Features) -> np.ndarray:
        if not self._linked:
            return self.columns_.margins(X)
        return self._chain.greedy(X, "decision_function")

    def _probabilities(self, X: Features) -> np.ndarray:
        if not self._linked:
            return self.columns_.probabilities(X)
        if self._searches:
            return self._chain.search(X, self._width()).marginals
        return self._chain.greedy(X, "predict_proba")

    def _sets(self, X: Features) -> np.ndarray:
        if not self._linked:
            return self.columns_.decisions(X)
        if self._searches:
            beam = self._chain.search(X, self._width())
            return beam.sets[np.arange(len(beam.sets)), beam.proba.argmax(axis=1)]
        return self._chain.greedy(X, "predict")

    def _set_probabilities(self, X: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
        def likely_sets(rows: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
            beam = self._chain.search(rows, self._width())
            proba = likely(beam.proba, self.negligible_)
            own_sets = (proba.data, np.arange(proba.nnz), proba.indptr)
            sets = beam.sets[rows_of(proba), proba.indices]
            return sparse.csr_array(sets), sparse.csr_array(own_sets)

        return merge_sets(self._batches(X, likely_sets, self._search_rows()))

    def _width(self) -> int:
        return 2**self.n_labels_ if self.inference == "exact" else self.beam_width

    def _search_rows(self) -> int:
        # Models that are not linear get a copy of the row for each prefix.
        copied = 0 if self.columns_.is_linear else min(getattr(self, "n_features_in_", 0), 1000)
        return BATCH_CELLS // (self._width() * (self.n_labels_ + copied))

    def _batch_rows(self) -> int:
        return self._search_rows() if self._searches else super()._batch_rows()
