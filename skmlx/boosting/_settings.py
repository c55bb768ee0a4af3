"""Check the parameters of boosting, and derive from the size of the table those left at "auto"."""

from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Any, Self

import numpy as np

from skmlx._runtime.checks import check_integer, check_option, check_real
from skmlx.boosting._binning import MOST_BINS
from skmlx.boosting._growing import Limits
from skmlx.boosting._splitting import N_GRADIENTS

# With fewer rows, a validation part costs more than stopping on it gains.
_ROWS_TO_STOP_EARLY = 2_000
_ROWS_PER_BLOCK = 12_000
# Below this many cells of features and labels, a tree takes less time than handing it to a thread.
_CELLS_FOR_THREADS = 500_000
# Two trees from the same margins may take the same step twice, which must stay well below 1.
_FASTEST_IN_PARALLEL = 0.35

# The fits on folds only measure overfitting, so they cover the same distance in longer steps.
_RATE_IN_FOLDS = 0.25

# Each "auto" is interpolated in the logarithm of the number of rows. All were chosen on held-out
# training rows of public data sets.
_ROWS = (300, 2_000, 10_000, 100_000, 1_000_000)
_AUTO = {
    "learning_rate": (0.07, 0.07, 0.18, 0.22, 0.25),
    "max_leaf_nodes": (31, 63, 127, 127, 127),
    "min_samples_leaf": (3, 5, 10, 20, 20),
    "max_bins": (16, 16, 32, 64, 128),
    "subsample": (0.7, 0.7, 0.55, 0.4, 0.1),
    "max_features": (0.12, 0.12, 0.3, 0.4, 0.4),
}
# A few features must each be cut finely, and that costs little.
_BINS_IN_ALL = 1024
# Without a given limit, a tree has this many leaves, and more only while its splits gain so many
# standard deviations more than chance.
_FREE_LEAVES = 24
_DEVIATIONS = 3
# The learning rate times the rounds: the most with early stopping, all without, and the patience.
_MOST_TOTAL_STEP, _FIXED_TOTAL_STEP, _PATIENCE_STEP = 200, 13, 2


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _real(model: Any, name: str, n_rows: int, highest: float) -> float:
    value = getattr(model, name)
    if is_auto(value):
        return float(np.interp(np.log(n_rows), np.log(_ROWS), _AUTO[name]))
    check_real(name, value, 0, highest, ends="(]" if highest == 1 else "()")
    return float(value)


def _integer(model: Any, name: str, n_rows: int, lowest: int) -> int:
    value = getattr(model, name)
    if is_auto(value):
        return round(_real(model, name, n_rows, np.inf))
    check_integer(name, value, lowest)
    return int(value)


def _patience(model: Any, learning_rate: float) -> int:
    if is_auto(model.n_iter_no_change):
        return max(10, ceil(_PATIENCE_STEP / learning_rate))
    check_integer("n_iter_no_change", model.n_iter_no_change)
    return int(model.n_iter_no_change)


def bin_count(model: Any, n_rows: int, n_features: int) -> int:
    max_bins = _integer(model, "max_bins", n_rows, 2)
    if is_auto(model.max_bins):
        max_bins = min(max(max_bins, _BINS_IN_ALL // n_features), MOST_BINS)
    if max_bins > MOST_BINS:
        raise ValueError(f"max_bins must be at most {MOST_BINS}, not {max_bins}.")
    return max_bins


def stops_early(model: Any, n_rows: int, has_validation_data: bool) -> bool:
    check_option("early_stopping", model.early_stopping, ["auto", True, False])
    if is_auto(model.early_stopping):
        return has_validation_data or n_rows > _ROWS_TO_STOP_EARLY
    return bool(model.early_stopping)


def calibrates(model: Any) -> bool:
    check_option("calibrate", model.calibrate, [True, False])
    return model.calibrate and is_auto(model.early_stopping)


def block_count(model: Any, n_rows: int, n_labels: int) -> int:
    """Few rows gain from trees that all labels share; many can afford trees for a few labels."""
    if is_auto(model.n_blocks):
        return min(ceil(n_labels / N_GRADIENTS), ceil(n_rows / _ROWS_PER_BLOCK))
    check_integer("n_blocks", model.n_blocks)
    return min(model.n_blocks, n_labels)


@dataclass(frozen=True)
class Settings:
    """The parameters of one fit. `patience` is None if it does not stop early."""

    learning_rate: float
    max_iter: int
    fixed_iter: int  # the rounds of a block that has nothing to stop on
    max_leaves: int
    free_leaves: int
    max_depth: int
    min_rows: int
    l2: float
    feature_share: float
    fewest_features: int
    row_share: float
    patience: int | None
    tol: float
    learns_validation_rows: bool
    is_large: bool
    records_loss: bool = True

    @classmethod
    def of(cls, model: Any, shape: tuple[int, int, int], is_split: bool, is_given: bool) -> Self:
        """`shape` counts rows, features and labels; validation rows are split off, or given."""
        n_rows, n_features, n_labels = shape
        check_real("l2_regularization", model.l2_regularization, ends="[)")
        check_real("validation_fraction", model.validation_fraction, 0, 1)
        check_real("tol", model.tol, 0, 1, ends="[)")
        stops = is_split or (is_given and stops_early(model, n_rows, True))
        learning_rate = _real(model, "learning_rate", n_rows, np.inf)
        min_rows = _integer(model, "min_samples_leaf", n_rows, 1)
        if is_auto(model.min_samples_leaf):
            min_rows = min(min_rows, ceil(n_rows / 20))
        max_leaves = max(2, n_rows // min_rows)
        if model.max_leaf_nodes is not None:
            max_leaves = min(max_leaves, _integer(model, "max_leaf_nodes", n_rows, 2))
        patience = _patience(model, learning_rate)
        if is_auto(model.max_iter):
            fixed_iter = ceil(_FIXED_TOTAL_STEP * max(1, n_rows / _ROWS[1]) ** 0.2 / learning_rate)
            max_iter = ceil(_MOST_TOTAL_STEP / learning_rate) if stops else fixed_iter
        else:
            max_iter = fixed_iter = _integer(model, "max_iter", n_rows, 1)
        fewest_features = int(np.clip(n_features // 2, 8, 24))
        return cls(
            learning_rate=learning_rate,
            max_iter=max_iter,
            fixed_iter=fixed_iter,
            max_leaves=max_leaves,
            free_leaves=_FREE_LEAVES if is_auto(model.max_leaf_nodes) else max_leaves,
            max_depth=n_rows if model.max_depth is None else _integer(model, "max_depth", 0, 1),
            min_rows=min_rows,
            l2=float(model.l2_regularization),
            feature_share=_real(model, "max_features", n_rows, 1),
            fewest_features=fewest_features if is_auto(model.max_features) else 1,
            row_share=_real(model, "subsample", n_rows, 1),
            patience=patience if stops else None,
            tol=model.tol,
            learns_validation_rows=is_split,
            is_large=n_rows * (n_features + n_labels) >= _CELLS_FOR_THREADS,
        )

    def for_folds(self) -> Self:
        """The settings of a quick fit that overfits about as much as this one."""
        total_step = self.learning_rate * self.max_iter
        n_rounds = min(self.max_iter, ceil(total_step / _RATE_IN_FOLDS))
        rate = total_step / n_rounds
        return replace(self, learning_rate=rate, max_iter=n_rounds, records_loss=False)

    @property
    def parallel_trees(self) -> int:
        """How many trees a block grows from the same margins."""
        is_random = self.row_share < 1 or self.feature_share < 1
        is_gentle = self.learning_rate <= _FASTEST_IN_PARALLEL and self.max_iter > 1
        return 2 if self.is_large and is_random and is_gentle else 1

    def limits(self, n_labels: int) -> Limits:
        # A random split's gain is about chi-squared. Its mean is the number of labels, and it has
        # a degree of freedom for each gradient of the sketch.
        deviation = n_labels * sqrt(2 / min(n_labels, N_GRADIENTS))
        return Limits(self.max_depth, self.free_leaves, n_labels + _DEVIATIONS * deviation)

    def n_features(self, n_allowed: int) -> int:
        return min(n_allowed, max(self.fewest_features, ceil(self.feature_share * n_allowed)))
