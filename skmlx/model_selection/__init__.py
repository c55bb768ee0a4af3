"""Splits that keep every label's share, and out-of-fold predictions.

The folds of an integer ``cv`` keep duplicates together, except for rows that repeat by chance.
Equal rows repeat by chance in these cases:

- At most 30 rows are distinct, and they occur eight times or more on average.
- The table has neither text nor measurements, and either has one column or its rows occur that
  often, in counts that vary as in a random sample.
- The row occurs at least eight times and fills a tenth of the table.
- With independent columns, the row would recur at least a tenth as often as it does.
- The text is very short and common, or is one of a few descriptions beside other columns.
"""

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
