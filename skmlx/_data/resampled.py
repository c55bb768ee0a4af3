"""A resampled target carries the origins of its rows, since a pipeline hands on only X and y.

A selection or a reordering of the target's rows carries nothing.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skmlx._data.features import count_rows, take_rows

_KEY = "skmlx_origins"


class Origins(NamedTuple):
    """For each row, the given row that it is or stems from, and a group that holds its sources."""

    rows: np.ndarray
    groups: np.ndarray


class _Array(np.ndarray):
    """NumPy's own arrays take no attributes."""

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(result)
        return plain[()] if plain.ndim == 0 else plain

    def __reduce__(self) -> tuple[Any, ...]:
        return with_origins, (np.asarray(self), origins_of(self))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class _List(list):
    """Nor do lists."""


def with_origins(Y: Any, origins: Origins | None) -> Any:
    """Attach `origins` to a target that the caller has just built, and return it."""
    if origins is None:
        return Y
    if isinstance(Y, pd.DataFrame | pd.Series):
        # As text, since pandas copies and compares attrs, and writes them to Parquet as JSON.
        Y.attrs[_KEY] = np.array(origins, "<i4").tobytes().hex()
        return Y
    if isinstance(Y, np.ndarray):
        Y = Y.view(_Array)
    elif isinstance(Y, list | tuple):
        Y = _List(Y)
    vars(Y)[_KEY] = origins
    return Y


def origins_of(Y: Any) -> Origins | None:
    """Where the rows come from, if a sampler returned `Y`."""
    if not isinstance(Y, pd.DataFrame | pd.Series):
        return getattr(Y, "__dict__", {}).get(_KEY)
    if _KEY not in Y.attrs:
        return None
    rows, groups = np.frombuffer(bytes.fromhex(Y.attrs[_KEY]), "<i4").astype(np.intp).reshape(2, -1)
    return Origins(rows, groups) if Y.index.equals(pd.RangeIndex(len(rows))) else None


def row_groups_of(Y: Any) -> np.ndarray | None:
    origins = origins_of(Y)
    return None if origins is None else origins.groups


def resampled_like(Y: Any, values: Any) -> Any:
    """Extend weights or groups of the rows that a sampler was given to the rows of its `Y`."""
    origins = origins_of(Y)
    if origins is None or np.ndim(values) == 0 or count_rows(values) != origins.rows.max() + 1:
        return values
    return take_rows(values, origins.rows)
