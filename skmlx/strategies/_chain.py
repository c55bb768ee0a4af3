"""Classifier chains (Read et al. 2009)."""

import warnings
from typing import Any, Literal

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import clone

from skmlx._data.features import Features, append_columns, count_rows, rows_of, take_rows
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import Links, acceptable_features, layers, unwrap
from skmlx._kernels.product import sigmoid
from skmlx._meta import ColumnsWrapper, ConstantClassifier, column_scores, fit_columns
from skmlx._runtime.checks import Seed, check_integer, check_option, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.model_selection import cross_val_predict, make_folds
from skmlx.strategies._chain_order import chain_order, check_chainable, link_values
from skmlx.strategies._chain_search import Beam, beam_search, follow_links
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
        ``fit(X, Y, groups=...)`` gives the folds their groups.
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

    Examples
    --------
    >>> from skmlx import ClassifierChain
    >>> X, Y = [[0], [1], [2], [3]], [[0, 0], [0, 0], [1, 1], [1, 1]]
    >>> ClassifierChain(order=[1, 0], inference="exact").fit(X, Y).predict([[0], [3]]).tolist()
    [[0, 0], [1, 1]]
    """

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
        models = self.columns_.estimators
        links = [models[label] for label in self.order_]
        if self.columns_.separate is None:
            # The joint solver holds zeros for the labels that a link does not see.
            for step, link in enumerate(links):
                link.n_features_in_ = self.n_features_in_ + step * self._linked
                link.coef_ = link.coef_[:, : link.n_features_in_]
        return links

    def _set_probabilities(self, X: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
        def likely_sets(rows: Features) -> tuple[Any, Any]:
            beam = self._search(rows)
            proba = likely(beam.proba)
            sets = beam.sets[rows_of(proba), proba.indices][:, np.argsort(self.order_)]
            own_sets = (proba.data, np.arange(proba.nnz), proba.indptr)
            return sparse.csr_array(sets), sparse.csr_array(own_sets)

        return merge_sets(self._batches(X, likely_sets, self._search_rows()))

    def _fit(self, data: TrainingSet) -> None:
        X, labels, sample_weight = data.X, data.labels, data.weight
        groups = data.groups
        params = data.params
        n_labels, rng = labels.shape[1], make_rng(self.random_state)
        check_chainable(X, n_labels)
        self._check_inference()
        self.order_ = chain_order(self.order, labels, rng)
        links = None
        if self._linked:
            if self.cv is None:
                values = link_values(labels, sample_weight)
            else:
                values = self._out_of_fold_labels(X, labels, sample_weight, groups, params)
            visible = np.arange(n_labels)[:, None] < np.argsort(self.order_)
            links = Links(values[:, self.order_], visible, self.order_)
        self.columns_ = fit_columns(
            self._new_base(rng), X, labels, sample_weight, n_jobs=self.n_jobs, links=links, **params
        )
        if links is not None and len(layers(self.columns_.base)) > 1:
            self._warn_if_links_are_discarded(X, links, labels)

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

    def _out_of_fold_labels(
        self,
        X: Features,
        labels: Labels,
        sample_weight: np.ndarray | None,
        groups: Any,
        params: dict[str, Any],
    ) -> sparse.csr_array:
        plain = clone(self).set_params(
            cv=None, order=self.order_.tolist(), inference="greedy", sparse_output=True
        )
        folds = make_folds(self.cv, X, labels, groups, self.random_state)
        params = params if sample_weight is None else params | {"sample_weight": sample_weight}
        predicted = cross_val_predict(plain, X, labels, cv=folds, params=params)
        return sparse.csr_array(predicted, dtype=np.float64)

    def _warn_if_links_are_discarded(self, X: Features, links: Links, labels: Labels) -> None:
        """Show each link one of its training rows with the least and the greatest labels."""
        for step, link in enumerate(self.estimators_):
            if step == 0 or isinstance(link, ConstantClassifier):
                continue
            rows = np.flatnonzero(~np.isnan(labels.columns(self.order_[[step]]).dense()))
            seen = links.values[:, :step][rows]
            ends = [end.toarray().reshape(1, step) for end in (seen.min(axis=0), seen.max(axis=0))]
            if np.array_equal(*ends):
                continue
            off, on = (unwrap(link, self._with_labels(take_rows(X, rows[:1]), e))[1] for e in ends)
            if joblib.hash(off) == joblib.hash(on):
                warnings.warn(
                    f"The link for label {self.label_names_.tolist()[self.order_[step]]!r} "
                    "discards the label columns that the chain appends to X, so it works as in "
                    "binary relevance. Let them through, for example with "
                    "ColumnTransformer(remainder='passthrough'), or transform X before the chain.",
                    stacklevel=2,
                )
                return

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
        if not self.columns_.linear:
            return self._walk(X, "decision_function")
        margins, steps = self.columns_.margins(X), np.arange(self.n_labels_)
        follow_links(margins, self._link_weights(), self.order_[None], steps[None])
        return margins

    def _probabilities(self, X: Features) -> np.ndarray:
        if not self._linked:
            return self.columns_.probabilities(X)
        if self._searches:
            return self._search(X).marginals[:, np.argsort(self.order_)]
        return sigmoid(self._margins(X)) if self.columns_.linear else self._walk(X, "predict_proba")

    def _sets(self, X: Features) -> np.ndarray:
        if not self._linked:
            return self.columns_.decisions(X)
        if self._searches:
            beam = self._search(X)
            best = beam.sets[np.arange(len(beam.sets)), beam.proba.argmax(axis=1)]
            return best[:, np.argsort(self.order_)]
        return (self._margins(X) if self.columns_.linear else self._walk(X, "predict")) > 0

    def _walk(self, X: Features, method: str) -> np.ndarray:
        """Follow the chain greedily with any base model, collecting the output of `method`."""
        X = acceptable_features(self.columns_.base, X)
        chosen, scores = np.zeros((2, count_rows(X), self.n_labels_))
        for step, link in enumerate(self.estimators_):
            features = self._with_labels(X, chosen[:, :step])
            chosen[:, step] = column_scores(link, features, "predict")
            same = method == "predict"
            scores[:, step] = chosen[:, step] if same else column_scores(link, features, method)
        return scores[:, np.argsort(self.order_)]

    def _search(self, X: Features) -> Beam:
        if self.columns_.linear:
            margins, weights = self.columns_.margins(X), self._link_weights()

            def conditional(prefixes: np.ndarray) -> np.ndarray:
                step = prefixes.shape[2]
                label = self.order_[step]
                linked = np.einsum("nwk,k->nw", prefixes, weights[:step, label].astype(np.float64))
                return sigmoid(margins[:, label, None] + linked)

        else:
            X, links = acceptable_features(self.columns_.base, X), self.estimators_

            def conditional(prefixes: np.ndarray) -> np.ndarray:
                n_rows, n_kept, step = prefixes.shape
                repeated = take_rows(X, np.repeat(np.arange(n_rows), n_kept))
                features = self._with_labels(repeated, prefixes.reshape(n_rows * n_kept, step))
                return column_scores(links[step], features, "predict_proba").reshape(n_rows, n_kept)

        return beam_search(conditional, count_rows(X), self.n_labels_, self._width())

    def _with_labels(self, X: Features, earlier: np.ndarray) -> Features:
        names = self.label_names_[self.order_[: earlier.shape[1]]]
        return append_columns(X, earlier.astype(np.float64), names.tolist())

    def _link_weights(self) -> np.ndarray:
        return np.ascontiguousarray(self.columns_.coef.T[-self.n_labels_ :])

    def _width(self) -> int:
        return 2**self.n_labels_ if self.inference == "exact" else self.beam_width

    def _search_rows(self) -> int:
        # Models that are not linear get a copy of the row for each prefix.
        copied = 0 if self.columns_.linear else min(getattr(self, "n_features_in_", 0), 1000)
        return BATCH_CELLS // (self._width() * (self.n_labels_ + copied))

    def _batch_rows(self) -> int:
        return self._search_rows() if self._searches else super()._batch_rows()
