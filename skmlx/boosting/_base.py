"""What boosted trees and the forest share: tables with gaps and categories, seen as bins."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from skmlx._data.features import Features, count_rows, take_rows
from skmlx._data.labels import Labels, class_weights
from skmlx._data.training import TrainingSet, as_row_counts
from skmlx._runtime.checks import Seed, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.base import MultilabelClassifier
from skmlx.boosting._binning import Binned, Binning
from skmlx.boosting._columns import check_table

# Batches are what threads share out when predicting.
_BATCH_ROWS = 4000
# Gains square sums of weights in float32. Weights this large drown the penalty at any scale.
_LARGEST_MEAN_WEIGHT, _LARGEST_CLASS_WEIGHT = 1e9, 1e6


class TreeEnsemble(MultilabelClassifier):
    """A classifier that sees its features as bins."""

    categorical_features: Any
    n_jobs: int | None

    binning_: Binning

    takes_missing_labels = True
    takes_cell_weights = True

    def _check_features(self, X: Features) -> Features:
        return check_table(X)

    def _check_rows(self, X: Features, reset: bool) -> Features:
        if not reset and hasattr(X, "columns") and count_rows(X) > 0:
            # scikit-learn's check of names takes longer than predicting a row. Without names the
            # model is under a wrapper, which checks them and may add columns.
            names = getattr(self, "feature_names_in_", None)
            if names is None or np.array_equal(names, X.columns):
                return check_table(X)
        return super()._check_rows(X, reset)

    def _binned(self, table: Any, data: TrainingSet, max_bins: int) -> Binned:
        """Bin all rows, by the quantiles and categories of those that have weight."""
        weight = data.row_weight
        if weight is None or weight.all():
            return Binned.of(table, max_bins, self.categorical_features, self.n_jobs)
        counted = take_rows(table, np.flatnonzero(weight))
        return Binned.of(counted, max_bins, self.categorical_features).alike(table)

    def _by_batch(self, compute: Callable[[np.ndarray], np.ndarray], table: Any) -> np.ndarray:
        parts = [compute(columns) for columns in self.binning_.batches(table)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _batch_rows(self) -> int:
        return min(_BATCH_ROWS, BATCH_CELLS // self.n_labels_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def rng_of(random_state: Seed) -> np.random.Generator:
    return make_rng(0 if random_state is None else random_state)


def missing_cells(labels: Labels) -> sparse.csr_array:
    """The cells that are not annotated, as a matrix even if there are none."""
    return sparse.csr_array(labels.shape, dtype=bool) if labels.missing is None else labels.missing


def in_range(data: TrainingSet) -> TrainingSet:
    """Scale tiny weights up to numbers of rows, and huge ones down to what float32 can square."""
    if data.weight is None:
        return data
    weight = as_row_counts(data.weight)
    return replace(data, weight=weight / max(1, (weight / _LARGEST_MEAN_WEIGHT).mean()))


def split_weights(
    class_weight: Any, data: TrainingSet, balanced_in: TrainingSet
) -> tuple[np.ndarray | None, np.ndarray]:
    """The weights of rows or cells, and those of each column's rows that are on and off.

    Among three or more classes, the weight of its class goes into the weight of a row.
    """
    by_class = class_weights(class_weight, balanced_in.labels, balanced_in.weight)
    is_exclusive, weight = data.labels.space.exclusive, in_range(data).weight
    if (largest := (by_class[0] if is_exclusive else by_class).max()) > 0:
        by_class = by_class / (largest / np.clip(largest, 1, _LARGEST_CLASS_WEIGHT))
    if is_exclusive and class_weight is not None:
        of_class = data.labels.on @ by_class[0]
        return (of_class if weight is None else weight * of_class), np.ones_like(by_class)
    return weight, by_class
