"""Hide identifiers and copies of the labels from every entrant."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.features import Features, is_sparse
from skmlx._data.labels import Labels
from skmlx._runtime.display import shown
from skmlx._runtime.options import option
from skmlx.preprocessing import ColumnRole, column_roles


def table_roles(X: Features, labels: Labels, keep: Any) -> list[ColumnRole]:
    """Return the role of each column, if `X` is a table."""
    if len(getattr(X, "shape", ())) != 2:
        return []
    # Which of day and month comes first has no bearing on what is set aside.
    roles = column_roles(X, labels, keep=keep, day_first=True)
    if not any(role.is_used for role in roles):
        raise ValueError(
            f"X has no usable feature: {described(set_aside(roles))}. Add columns that describe "
            f"the rows, or name one of these in {option('keep')}."
        )
    return roles


def set_aside(roles: list[ColumnRole]) -> dict[int, ColumnRole]:
    return {at: role for at, role in enumerate(roles) if not role.is_used}


def described(aside: dict[int, ColumnRole]) -> str:
    return "; ".join(f"{shown(c.name)} ({c.role}: {c.reason})" for c in aside.values())


def places_in(X_test: Any, X: Any, aside: dict[int, ColumnRole]) -> list[int]:
    """Where the columns set aside stand in a test set, whose frame may order them otherwise."""
    if not (hasattr(X, "columns") and hasattr(X_test, "columns")):
        return list(aside)
    names = {X.columns[at] for at in aside}
    return [at for at, name in enumerate(X_test.columns) if name in names]


def blanked(X: Any, positions: list[int]) -> Features:
    """Make columns constant. They keep their places, by which a pipeline may pick others."""
    if not positions:
        return X
    if is_sparse(X):
        X = deepcopy(X)
        X.data[np.isin(X.indices, positions)] = 0
        X.eliminate_zeros()
    elif isinstance(X, np.ndarray):
        X = np.array(X)
        X[:, positions] = [_blank(isinstance(cell, str)) for cell in X[0, positions]]
    elif isinstance(X, pd.DataFrame):
        X = X.copy()
        for at in positions:
            X.isetitem(at, np.full(len(X), _blank(X.dtypes.iloc[at].kind not in "biuf")))
    else:  # polars
        blanks = {X.columns[at]: _blank(not X.dtypes[at].is_numeric()) for at in positions}
        X = X.with_columns(type(X)({name: [blank] * len(X) for name, blank in blanks.items()}))
    return X


def _blank(is_text: bool) -> str | int:
    return "" if is_text else 0
