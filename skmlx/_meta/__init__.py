"""What the estimators that are built on other models share."""

from skmlx._meta._base import MetaEstimator, fresh_copy
from skmlx._meta._column_fitting import fit_columns, unfitted_columns, update_columns
from skmlx._meta._columns import (
    Columns,
    ColumnsWrapper,
    ConstantClassifier,
    as_estimator,
    member_scores,
)
