"""Splits that keep every label's share, and out-of-fold predictions."""

from skmlx.model_selection._folds import make_folds, splittable, time_ordered_folds
from skmlx.model_selection._out_of_fold import (
    check_each_row_is_tested_once,
    cross_val_predict,
    held_out_scores,
    out_of_fold,
)
from skmlx.model_selection._repeats import (
    RelatedRows,
    copy_groups,
    equal_rows,
    fold_groups,
    join_groups,
)
from skmlx.model_selection._splitters import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    MultilabelStratifiedShuffleSplit,
    RepeatedMultilabelStratifiedKFold,
    Split,
)
from skmlx.model_selection._train_test import train_test_split

__all__ = [
    "MultilabelStratifiedGroupKFold",
    "MultilabelStratifiedKFold",
    "MultilabelStratifiedShuffleSplit",
    "RepeatedMultilabelStratifiedKFold",
    "cross_val_predict",
    "time_ordered_folds",
    "train_test_split",
]
