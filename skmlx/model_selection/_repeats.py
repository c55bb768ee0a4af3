"""Find the rows that are copies of one another, which a split must keep together.

Equal rows are either copies, which new data will not hold, or coincidences, as in a table of a
few categories, where new rows are old rows too. Splitting copies flatters a model, and keeping
coincidences together hides what it can learn.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skmlx._data.features import CSR, Features, count_rows, is_sparse, rows_of
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import make_rng
from skmlx.preprocessing import ColumnRole, as_table, row_groups

# Rows recur by nature if each occurs about this often, and they are few or look sampled.
_OFTEN, _FEW = 8, 30
# Columns depend on each other, so a row may be this much commoner than its cells suggest.
_DEPENDENCE = 10
_MOST_COLUMNS = 1000


class RelatedRows(NamedTuple):
    """Numberings of the rows, each None if it joins no rows."""

    copies: np.ndarray | None
    by_identifier: np.ndarray | None

    @classmethod
    def of(cls, X: Features, labels: Labels, roles: list[ColumnRole], keep: Any) -> "RelatedRows":
        """Copies may differ in the columns that `roles` sets aside."""
        has_groups = any(column.role == "group" for column in roles)
        by_identifier = row_groups(X, labels, keep=keep) if has_groups else None
        used = [at for at, column in enumerate(roles) if column.is_used]
        if 0 < len(used) < len(roles):
            table = as_table(X)
            X = getattr(table, "iloc", table)[:, used]
        return cls(copy_groups(X), by_identifier)

    @property
    def n_copies(self) -> int:
        return 0 if self.copies is None else len(self.copies) - int(self.copies.max()) - 1

    def joined_with(self, groups: np.ndarray | None) -> np.ndarray | None:
        joined = join_groups(join_groups(groups, self.by_identifier), self.copies)
        return groups if joined is None or joined.max() == 0 else joined


def fold_groups(data: TrainingSet) -> np.ndarray | None:
    """Number the rows that must stay together: those that share a group, or are copies."""
    return RelatedRows(copy_groups(data.X), None).joined_with(data.groups)


def join_groups(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """Number the smallest groups in which those of both numberings are whole."""
    if first is None or second is None:
        return second if first is None else first
    offset = first.max() + 1
    size = offset + second.max() + 1
    links = sparse.coo_array((np.ones(len(first), bool), (first, offset + second)), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]


def copy_groups(X: Features) -> np.ndarray | None:
    """Give copies of a row one number and every other row its own; None if there are no copies."""
    table = _comparable(X)
    distinct, _ = pd.factorize(_row_hashes(table))
    sizes = np.bincount(distinct)
    if len(sizes) == len(distinct) or _has_few_kinds(table, sizes):
        return None
    size = sizes[distinct]
    # An empty text, say, which many rows share and new rows will share too.
    is_stock = size >= max(_OFTEN, 4 * np.median(sizes), len(size) / 100)
    is_coincidence = _DEPENDENCE * _expected_equals(table, size) >= size - 1
    is_copy = ~(is_stock | is_coincidence)
    if not is_copy.any():
        return None
    return pd.factorize(np.where(is_copy, distinct, -1 - np.arange(len(size))))[0]


def _comparable(X: Features) -> pd.DataFrame | np.ndarray | CSR:
    if is_sparse(X):
        return X
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return X.reshape(len(X), -1)
    if isinstance(X, list | tuple):
        X = pd.Series(X)
    frame = pd.DataFrame(X)
    if all(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        return frame.sparse.to_coo().tocsr()
    cells = (_comparable_cells(frame.iloc[:, at]) for at in range(frame.shape[1]))
    return pd.DataFrame(dict(enumerate(cells)))


def _comparable_cells(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biufmM":
        return column.to_numpy()

    def comparable(cell: object) -> str:
        if isinstance(cell, np.ndarray):  # whose text leaves the middle out
            return f"{cell.dtype} {cell.shape} {hash(cell.tobytes())}"
        return " ".join(str(cell).casefold().split())

    return np.array([comparable(cell) for cell in column.tolist()], dtype=object)


def _row_hashes(table: pd.DataFrame | np.ndarray | CSR) -> np.ndarray:
    if isinstance(table, np.ndarray):
        return np.fromiter((hash(row.tobytes()) for row in table), np.int64, len(table))
    if is_sparse(table):
        # Rows with NaN cannot be told apart this way, so each is taken for new.
        projected = table @ make_rng(0).normal(size=table.shape[1])
        return np.where(np.isnan(projected), np.arange(len(projected)) + 0.5, projected)
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


def _has_few_kinds(table: pd.DataFrame | np.ndarray | CSR, sizes: np.ndarray) -> bool:
    """Whether the rows come from a small stock, of which new rows will be more."""
    if table.shape[1] == 1 and not is_sparse(table):
        values = pd.Series(np.asarray(table)[:1000, 0])
        is_measured = values.dtype.kind == "f" and (values % 1 > 0).any()
        cells = values.astype(str).str
        is_prose = cells.count(" ").mean() >= 2 or cells.len().mean() >= 20
        if not (is_measured or is_prose):
            return True
    # Sampling gives counts whose variance is at least their mean; copying gives equal counts.
    looks_sampled = sizes.var() >= sizes.mean() / 2
    return sizes.mean() >= _OFTEN and (len(sizes) <= _FEW or looks_sampled)


def _expected_equals(table: pd.DataFrame | np.ndarray | CSR, size: np.ndarray) -> np.ndarray:
    """How many other rows would equal each, if the columns were independent.

    A cell's share is counted without the `size` equal rows, so that copies do not explain
    themselves.
    """
    n_rows = count_rows(table)
    n_others = np.maximum(n_rows - size, 1)
    if is_sparse(table):
        rows, (cells, _) = (
            rows_of(table),
            pd.factorize(table.indices + 1j * np.nan_to_num(table.data)),
        )
        shares = (np.bincount(cells)[cells] - size[rows]) / n_others[rows]
        return n_rows * np.exp(np.bincount(rows, np.log(shares.clip(1e-300)), n_rows))
    expected = np.full(n_rows, float(n_rows))
    for column in _numbered_columns(table):
        expected *= (np.bincount(column)[column] - size) / n_others
        if _DEPENDENCE * expected[size > 1].max() < 1:
            break
    return expected


def _numbered_columns(table: pd.DataFrame | np.ndarray) -> Iterator[np.ndarray]:
    """Yield the columns as numbers of their values; of a very wide table, evenly spaced ones."""
    by_position = table.iloc if isinstance(table, pd.DataFrame) else table
    for at in range(0, table.shape[1], 1 + table.shape[1] // _MOST_COLUMNS):
        yield pd.factorize(by_position[:, at], use_na_sentinel=False)[0]
