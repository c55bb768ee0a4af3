"""What the estimators that are built on other models share."""

from skmlx._meta._columns import (
    Columns,
    ColumnsWrapper,
    ConstantClassifier,
    column_scores,
    fit_columns,
    update_columns,
)
from skmlx._meta._wrapper import Wrapper, fresh_copy
