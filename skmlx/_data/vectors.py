"""Columns whose cells are arrays, such as embeddings, for models that take plain numbers."""

from typing import Any

import numpy as np
import pandas as pd


def has_vector_cells(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        objects = [at for at, dtype in enumerate(X.dtypes) if dtype.kind == "O" and len(X) > 0]
        return any(_is_vector(X.iat[0, at]) for at in objects)
    is_column = isinstance(X, pd.Series | np.ndarray) and X.dtype == object and X.ndim == 1
    return is_column and _is_vector(next(iter(X), None))


def spread_vectors(X: Any) -> Any:
    """Give each entry of the arrays a column; in a frame it is named like ``embedding[3]``."""
    if not isinstance(X, pd.DataFrame):
        return _stacked(X, "X")
    parts = []
    for name, column in X.items():
        if _is_vector(column.iloc[0]):
            values = _stacked(column, f"Column {name!r}")
            column = pd.DataFrame(
                values, X.index, [f"{name}[{at}]" for at in range(values.shape[1])]
            )
        parts.append(column)
    return pd.concat(parts, axis=1).rename(columns=str)


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list | np.ndarray) and np.asarray(cell).dtype.kind in "biuf"


def _stacked(cells: Any, owner: str) -> np.ndarray:
    cells = list(cells)
    for row, cell in enumerate(cells):
        if np.shape(cell) != np.shape(cells[0]):
            raise ValueError(
                f"{owner} holds arrays of shape {np.shape(cells[0])}, but row {row} has the shape "
                f"{np.shape(cell)}. Give all rows an array of the same shape."
            )
    return np.array(cells)
