"""What the wrappers that make a promise about new rows have in common."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skmlx._data.features import Features, take_rows
from skmlx._data.labels import Labels, read_labels
from skmlx._data.resampled import row_groups_of
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, is_pairwise, prepare_for, share_for
from skmlx._runtime.checks import make_rng
from skmlx.decision._base import HeldOutDecider, frozen_core
from skmlx.decision._rules import HeldOut
from skmlx.linear import LinearClassifier
from skmlx.metrics import check_scores
from skmlx.model_selection import Split, fold_groups, make_folds, out_of_fold

_N_UNKNOWN = "n_unknown_labels"


class Shortfall(NamedTuple):
    """The highest level that some rows do prove, and how many times as many would prove the one
    that was asked for: infinity, if they give no sign that more would."""

    provable: float
    growth: float

    @classmethod
    def worst(cls, shortfalls: "list[Shortfall]") -> "Shortfall":
        """The shortfall of a proof that has to pass several tests."""
        levels, growths = zip(*shortfalls, strict=True)
        return cls(min(levels), max(growths))


class Pooling(NamedTuple):
    """Only the first `n_own` held-out rows were scored by the kept model, and the rest by others.

    A penalised convex loss gives much the same model on any fold (`is_stable`). Random or greedy
    learners can differ from fold to fold by more than the margin of a test.
    """

    n_own: int
    is_stable: bool


class Tested(NamedTuple):
    """Held-out scores and, if they were asked for, the base model's own sets for those rows.

    `n_unknown` counts each row's true labels that a frozen model does not know, and so misses.
    """

    held_out: HeldOut
    sets: Any
    pooling: Pooling | None
    n_unknown: np.ndarray


class PromisingDecider(HeldOutDecider):
    """A `HeldOutDecider` that keeps a model which was itself tested.

    A model refitted on all rows is bolder, so a threshold that was proved for the folds' models
    would prove nothing for it.
    """

    def _makes_promise(self) -> bool:
        return True

    def _read_target(self, y: Any) -> Labels:
        if self._makes_promise() and row_groups_of(y) is not None:
            raise ValueError(
                "Y comes from a sampler, and resampled rows prove nothing about new ones. Make "
                f"the pipeline with the sampler the base model of {type(self).__name__}."
            )
        return super()._read_target(y)

    def _training_set(
        self, method: str, X: Features, y: Any, weight: Any, groups: Any, params: dict[str, Any]
    ) -> TrainingSet:
        data = super()._training_set(method, X, y, weight, groups, params)
        if not self._makes_promise() or frozen_core(self._base()) is None:
            return data
        _, unknown = read_labels(y).align(self.label_space_)
        return replace(data, params=data.params | {_N_UNKNOWN: np.diff(unknown.on.indptr)})

    def _check_rows(self, X: Features, reset: bool) -> Features:
        if not reset and hasattr(X, "columns") and isinstance(self._base(), FrozenEstimator):
            return X  # it knows its own columns, and may not need all of those seen here
        return super()._check_rows(X, reset)

    def _fit_and_test(self, data: TrainingSet, with_sets: bool = False) -> Tested:
        """Fit the base model, and return held-out scores and, if asked, its own held-out sets."""
        params = dict(data.params)
        n_unknown = params.pop(_N_UNKNOWN, np.zeros(len(data), np.intp))
        data = replace(data, params=params)
        rng = make_rng(0 if self.random_state is None else self.random_state)
        base, methods = self._multilabel_base(data, rng), [None, "predict"] if with_sets else [None]
        is_frozen = isinstance(base, FrozenEstimator)
        if "held_out" in data.params or (is_pairwise(base) and not is_frozen):
            raise ValueError(
                "A promise is made for the very model that was tested, so it takes neither "
                "held_out nor a precomputed kernel. Fit the model on some rows, wrap it in "
                "FrozenEstimator, and fit the promise on the others."
            )
        # A row is one piece of evidence, however often it was copied or tested.
        groups = fold_groups(data)
        groups = np.arange(len(data)) if groups is None else groups
        others: list[Split] = []
        if is_frozen:
            self.fitted_ = FittedModel.fit(base, data)
            self._check_result_fits(data.X)
            rows, X = np.arange(len(data)), data.X
        else:
            (train, rows), *others = self._proving_folds(data, groups, rng)
            data = share_for(base, data)
            kept, X = data.take(train), take_rows(data.X, rows)
            # With the same derived parameters, all folds score on the kept model's scale.
            prepare_for(base, kept)
            self.fitted_ = FittedModel.fit(clone(base), kept)
        scores = self._stack(X, self._base_scores)
        sets = self._base_sets(X) if with_sets else None
        pooling = Pooling(len(rows), isinstance(base, LinearClassifier)) if others else None
        if others:
            more_rows, more = out_of_fold(base, data, others, methods, self.n_jobs)
            check_scores(more[0], "The held-out output of the base model")
            rows, scores = np.concatenate([rows, more_rows]), np.concatenate([scores, more[0]])
            sets = sparse.vstack([sets, more[1]], format="csr") if with_sets else None
        weight = None if data.weight is None else data.weight[rows]
        held_out = self._held_out(scores, data.labels[rows], weight)
        return Tested(replace(held_out, groups=groups[rows]), sets, pooling, n_unknown[rows])

    def _proving_folds(
        self, data: TrainingSet, groups: np.ndarray, rng: np.random.Generator
    ) -> list[Split]:
        """The folds whose test rows are evidence; first that of the model to keep."""
        folds = sorted(make_folds(self.cv, data, rng), key=lambda fold: -len(fold[0]))
        if isinstance(self.cv, Integral):
            return folds
        # Folds that leave rows out, as those by time do, test other models on other periods.
        if any(len(train) + len(test) < len(data) for train, test in folds):
            folds = folds[:1]
        folds = [(train, test[~np.isin(groups[test], groups[train])]) for train, test in folds]
        if len(folds[0][1]) == 0:
            raise ValueError(
                "cv tests only rows whose group or copy it also trains on, and those prove "
                "nothing about new rows. Pass a number of folds, or a splitter that takes groups."
            )
        return [(train, test) for train, test in folds if len(test)]

    def _base_sets(self, X: Features) -> sparse.csr_array:
        return sparse.vstack(list(self._batches(X, self.fitted_.sets)), format="csr")


def rows_needed(n_rows: int, growth: Any) -> Any:
    """`growth` times `n_rows`, rounded up to two digits, as it is a rough figure."""
    needed = n_rows * np.asarray(growth, np.float64)
    with np.errstate(invalid="ignore"):
        unit = 10 ** np.maximum(np.floor(np.log10(needed)) - 1, 0)
        return np.where(np.isfinite(needed), np.ceil(needed / unit - 1e-6) * unit, np.inf)


def what_would_do(provable: float, n_needed: float) -> str:
    """Say what could be promised in place of a level that was not proved, and what it takes."""
    instead = f"These rows prove {provable:g} at most" if provable else "These rows prove no level"
    if np.isinf(n_needed):
        return f"{instead}, and give no sign of how many rows, if any, would do."
    return f"{instead}; the one asked for would take about {n_needed:,.0f} rows like them."
