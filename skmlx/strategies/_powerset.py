"""Label powerset, with the pruning of Read, Pfahringer and Holmes (2008)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.eval_sets import refuse_eval_sets
from skmlx._data.features import Features, count_rows
from skmlx._data.labels import read_labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, final_estimator, prepare_for, share_for
from skmlx._runtime.checks import Seed, check_integer, make_rng
from skmlx._runtime.memory import BATCH_CELLS, check_memory
from skmlx.strategies._joint import JointModel
from skmlx.strategies._label_sets import label_margins, likely, marginals

_SUBSETS_PER_ROW = 2


class LabelPowerset(JointModel):
    """One multiclass model whose classes are the label sets seen in training.

    `predict` gives the likeliest set and `predict_proba` the exact marginals, so a predicted
    label may have a probability below one half. Time and memory grow with rows times sets.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The multiclass model; None means `LinearClassifier`, that is, softmax regression.
    min_count : int, default=1
        Sets seen in fewer rows are not classes. Such a row counts instead for the two largest
        classes that are subsets of its set, and is left out if there is none.
    max_sets : int, default=None
        Keep at most this many of the commonest sets, and prune the rest likewise.
    n_jobs : int, default=None
        Threads for prediction, and for a skmlx base model.
    random_state : int, default=None
        Seed for a base model whose own seed is unset.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    label_sets_ : sparse boolean array of shape (n_sets, n_labels)
        The set that each class stands for.
    estimator_ : classifier or None
        The fitted model, whose classes number those sets; None if there is only one set.

    Examples
    --------
    >>> from skmlx import LabelPowerset
    >>> X, Y = [[0], [1], [4], [5]], [["a"], ["a"], ["b", "c"], ["b", "c"]]
    >>> LabelPowerset().fit(X, Y).predict([[0], [6]]).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """

    label_sets_: sparse.csr_array
    fitted_: FittedModel | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        min_count: int = 1,
        max_sets: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.min_count = min_count
        self.max_sets = max_sets
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    @property
    def estimator_(self) -> Any:
        return None if self.fitted_ is None else self.fitted_.model

    def _set_probabilities(self, X: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
        parts = self._batches(X, lambda rows: likely(self._set_scores(rows), self.negligible_))
        return self.label_sets_, sparse.vstack(list(parts), format="csr")

    def _fit(self, data: TrainingSet) -> None:
        self._check_parameters()
        refuse_eval_sets(data, self)
        sets, classes = data.labels.distinct()
        # A row with any weight is at least one row.
        counts = np.bincount(classes, np.ceil(data.row_counts))
        commonest = np.argsort(-counts, kind="stable")[: self.max_sets]
        kept = np.sort(commonest[counts[commonest] >= self.min_count])
        if len(kept) == 0:
            raise ValueError(
                f"No label set occurs in min_count={self.min_count} rows; the commonest occurs "
                f"in {counts.max():.0f}. Lower min_count."
            )
        check_memory(
            4 * len(data) * len(kept),
            f"A label powerset of {len(kept):,} sets on {len(data):,} rows",
            "Prune rare sets with min_count or max_sets, or use OutputCodeClassifier.",
        )
        base = self._new_base(make_rng(self.random_state))
        data = share_for(base, data)
        prepare_for(base, data)  # X goes on as it came, since that is how it comes to predict
        if len(kept) < len(counts):
            rows, classes = _stand_ins(sets, counts, kept)[classes].nonzero()
            data = data.take(rows)
        self.label_sets_, self.fitted_ = sets[kept], None
        if len(kept) > 1:
            numbered = read_labels(classes).model_columns()
            self.fitted_ = FittedModel.fit(base, replace(data, labels=numbered))

    def _check_parameters(self) -> None:
        check_integer("min_count", self.min_count)
        if self.max_sets is not None:
            check_integer("max_sets", self.max_sets)
        inner = final_estimator(self._base())
        if isinstance(getattr(inner, "class_weight", None), Mapping | list):
            raise ValueError(
                "The base model's classes are numbered label sets, which its class_weight cannot "
                "name. Use class_weight='balanced', or pass sample_weight to fit."
            )
        if getattr(inner, "decision_function_shape", None) == "ovo":
            raise ValueError("A powerset needs a score for each class: use 'ovr', not 'ovo'.")

    def _set_scores(self, X: Features) -> np.ndarray:
        if self.fitted_ is None:
            return np.ones((count_rows(X), 1))
        return self.fitted_.named_scores(X)

    def _probabilities(self, X: Features) -> np.ndarray:
        return marginals(self._set_scores(X), self.label_sets_)

    def _margins(self, X: Features) -> np.ndarray:
        return label_margins(self._set_scores(X), self.label_sets_, self.constant_margin_)

    def _sets(self, X: Features) -> sparse.csr_array:
        if self.fitted_ is None:
            return self.label_sets_[np.zeros(count_rows(X), np.intp)]
        return self.label_sets_[self.fitted_.classes(X)]

    def _batch_rows(self) -> int:
        return BATCH_CELLS // max(self.label_sets_.shape)


def _stand_ins(sets: sparse.csr_array, counts: np.ndarray, kept: np.ndarray) -> sparse.csr_array:
    """Mark for each set the kept sets that stand in for it: itself, or its largest subsets."""
    sizes = np.diff(sets.indptr)
    pruned = np.setdiff1d(np.arange(len(counts)), kept)
    whole, part = [kept], [np.arange(len(kept))]
    members = sets.astype(np.int32)
    candidates = members[kept].T.tocsr()
    for some in np.array_split(pruned, 1 + len(pruned) * len(kept) // BATCH_CELLS):
        shared = (members[some] @ candidates).tocoo()
        is_subset = shared.data == sizes[kept][shared.col]
        row, column = shared.row[is_subset], shared.col[is_subset]
        order = np.lexsort((column, -counts[kept][column], -sizes[kept][column], row))
        row, column = row[order], column[order]
        best = np.arange(len(row)) - np.searchsorted(row, row) < _SUBSETS_PER_ROW
        whole.append(some[row[best]])
        part.append(column[best])
    cells = np.concatenate(whole), np.concatenate(part)
    return sparse.csr_array((np.ones(len(cells[0]), bool), cells), (len(counts), len(kept)))
