"""Add rows to features and targets, keeping the form in which they came."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.features import count_rows, take_rows
from skmlx._data.labels import Labels


def with_copies(values: Any, rows: np.ndarray) -> Any:
    """Return the rows of `values`, followed by copies of `rows`."""
    everything = np.concatenate([np.arange(count_rows(values)), rows])
    taken = take_rows(values, everything)
    return taken.reset_index(drop=True) if isinstance(taken, pd.DataFrame | pd.Series) else taken


def with_labels(y: Any, added: Labels, seeds: np.ndarray) -> Any:
    """Return the target `y`, followed by the rows `added`, which were made from `seeds`."""
    if added.space.is_classes or len(added) == 0:
        return with_copies(y, seeds)  # a class is that of all the seed's neighbours
    if isinstance(y, Labels):
        parts = y, added
        missing = [sparse.csr_array(p.shape) if p.missing is None else p.missing for p in parts]
        both = Labels.unnamed(sparse.vstack([y.on, added.on]), sparse.vstack(missing))
        return replace(both, space=y.space)
    if added.space.form == "tags":
        return _with_tags(y, added)
    if sparse.issparse(y):
        cells = added.on.astype(y.dtype)
        if added.missing is not None:
            cells = cells + np.nan * added.missing.astype(y.dtype)
        return type(y)(sparse.vstack([y, cells], format="csr"))
    values = added.dense()
    if isinstance(y, pd.DataFrame):
        more = pd.DataFrame(values, columns=y.columns).astype(y.dtypes.to_dict())
        return pd.concat([y, more], ignore_index=True)
    if hasattr(y, "vstack"):  # polars, where a gap is null
        more = type(y)(values.astype(np.float64), schema=y.columns, orient="row")
        return y.vstack(more.fill_nan(None).cast(y.schema))
    if isinstance(y, np.ndarray) and y.ndim == 2:
        return np.concatenate([y, values.astype(y.dtype)])
    return _extended(y, values.tolist())


def _with_tags(y: Any, added: Labels) -> Any:
    names = added.space.names[added.on.indices].tolist()
    # Lists of integers would be read as a matrix.
    are_sets = any(isinstance(cell, set | frozenset) for cell in y)
    collection = set if are_sets else list
    return _extended(y, [collection(names[a:b]) for a, b in pairwise(added.on.indptr.tolist())])


def _extended(y: Any, cells: list[Any]) -> Any:
    """Append to a target that has one collection for each row."""
    if isinstance(y, list | tuple):
        return [*y, *cells]
    if isinstance(y, np.ndarray):
        return np.fromiter([*y, *cells], object)
    if isinstance(y, pd.Series):
        return pd.Series([*y, *cells], name=y.name, dtype=object)
    return type(y)(y.name, [*y.to_list(), *cells], dtype=y.dtype)  # polars
