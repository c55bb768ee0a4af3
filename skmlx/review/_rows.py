"""Find the ids of the rows under review, and show a person which row a finding is about."""

from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.features import Features, is_text, take_rows
from skmlx._data.labels import Labels
from skmlx.preprocessing import ColumnRole, as_table, column_roles


def roles_of(X: Features, labels: Labels | None, keep: Any = None) -> list[ColumnRole]:
    """The roles of a frame's columns. Anything else has no ids to set aside or to show."""
    if not hasattr(X, "columns"):
        return []
    # Which of day and month comes first has no bearing on ids and texts.
    return column_roles(X, labels, keep=keep, day_first=True)


def without_ids(X: Features, roles: list[ColumnRole]) -> Features:
    used = [at for at, column in enumerate(roles) if column.is_used]
    if len(used) in (0, len(roles)):
        return X
    return as_table(X).iloc[:, used]


def with_id_and_text(found: pd.DataFrame, X: Any, roles: list[ColumnRole]) -> pd.DataFrame:
    """Add the index, the identifiers and the texts of each ``row``."""
    rows, columns = found["row"].to_numpy(), {}
    is_indexed = isinstance(X, pd.DataFrame | pd.Series)
    if is_indexed and not X.index.equals(pd.RangeIndex(len(X))):
        columns[X.index.name or "index"] = X.index[rows].tolist()
    if is_text(X):
        columns[getattr(X, "name", None) or "text"] = list(take_rows(X, rows))
    elif hasattr(X, "columns"):
        table = as_table(X)
        for role in ("identifier", "group", "text"):
            for at in np.flatnonzero([column.role == role for column in roles]):
                columns[roles[at].name] = table.iloc[rows, at].array
    for name, values in columns.items():
        found[_free_name(name, found.columns)] = values
    return found


def _free_name(name: Any, taken: Any) -> Any:
    while name in taken:
        name = f"{name}_"
    return name
