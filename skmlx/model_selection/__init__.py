"""Splits that keep every label's share, and out-of-fold predictions."""

from skmlx.model_selection._fitted import FittedModel
from skmlx.model_selection._folds import make_folds
from skmlx.model_selection._out_of_fold import cross_val_predict, out_of_fold
from skmlx.model_selection._splitters import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    MultilabelStratifiedShuffleSplit,
    RepeatedMultilabelStratifiedKFold,
    Split,
    train_test_split,
)

__all__ = [
    "MultilabelStratifiedGroupKFold",
    "MultilabelStratifiedKFold",
    "MultilabelStratifiedShuffleSplit",
    "RepeatedMultilabelStratifiedKFold",
    "cross_val_predict",
    "train_test_split",
]
