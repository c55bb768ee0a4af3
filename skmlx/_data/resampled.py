"""A resampled target carries the groups of its rows, since a pipeline hands on only X and y.

A row that a sampler added is in one group with the rows that it was made from. A selection or a
reordering of the target's rows carries nothing.
"""

from typing import Any

import numpy as np
import pandas as pd

_KEY = "skmlx_row_groups"


class _Array(np.ndarray):
    """NumPy's own arrays take no attributes."""

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(result)
        return plain[()] if plain.ndim == 0 else plain

    def __reduce__(self) -> tuple[Any, ...]:
        return with_row_groups, (np.asarray(self), row_groups_of(self))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class _List(list):
    """Nor do lists."""


def with_row_groups(Y: Any, groups: np.ndarray | None) -> Any:
    """Attach `groups` to a target that the caller has just built, and return it."""
    if groups is None:
        return Y
    if isinstance(Y, pd.DataFrame | pd.Series):
        # As text, since pandas copies and compares attrs, and writes them to Parquet as JSON.
        Y.attrs[_KEY] = groups.astype("<i4").tobytes().hex()
        return Y
    if isinstance(Y, np.ndarray):
        Y = Y.view(_Array)
    elif isinstance(Y, list | tuple):
        Y = _List(Y)
    setattr(Y, _KEY, groups)
    return Y


def row_groups_of(Y: Any) -> np.ndarray | None:
    """The group of each row, if a sampler returned `Y`."""
    if not isinstance(Y, pd.DataFrame | pd.Series):
        return getattr(Y, "__dict__", {}).get(_KEY)
    if _KEY not in Y.attrs:
        return None
    groups = np.frombuffer(bytes.fromhex(Y.attrs[_KEY]), "<i4").astype(np.intp)
    return groups if Y.index.equals(pd.RangeIndex(len(groups))) else None
