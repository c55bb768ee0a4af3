"""Find the rows that are copies of one another, which a split must keep together.

Equal rows are either copies, which new data will not hold, or coincidences, as in a table of a
few categories, where new rows are old rows too. Splitting copies flatters a model, and keeping
coincidences together hides what it can learn.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skmlx._data.features import (
    CSR,
    Features,
    as_rows,
    count_rows,
    is_sparse,
    is_text,
    parts_of,
    rows_of,
)
from skmlx._data.labels import Labels
from skmlx._data.resampled import row_groups_of
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.progress import step
from skmlx.model_selection._near_copies import (
    SHORTEST_PROSE,
    folded,
    is_prose,
    mean_words,
    near_copies,
)
from skmlx.preprocessing import ColumnRole, as_table, find_words, row_groups

# Rows recur by nature if each occurs about this often, and they are few or look sampled.
_OFTEN, _FEW = 8, 30
# Columns depend on each other, so a row may be this much commoner than its cells suggest.
_DEPENDENCE = 10
# The most words in a name, and the least ratio of the variance of names' counts to their mean.
_NAME_WORDS, _UNEVEN = 5, 4
_FEW_COLUMNS, _MOST_COLUMNS = 4, 1000

Table: TypeAlias = pd.DataFrame | np.ndarray | CSR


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
        with step("Looking for repeated rows"):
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


def copies_to_keep(X: Any, labels: Labels | None, targets: list[Any]) -> np.ndarray | None:
    """Number the copies in `X`, and the rows that a sampler has linked in one of the `targets`.

    A splitter is often handed a placeholder for `X`, such as None, zeros or the labels themselves.
    What can only be indexed, as a loader of images can, is not read.
    """
    is_readable = isinstance(X, Iterable) or hasattr(X, "__array__")
    copies = None
    if is_readable and not any(X is y for y in targets) and not _shows_labels(X, labels):
        copies = copy_groups(as_rows(X))
    for y in targets:
        copies = join_groups(copies, row_groups_of(y))
    return None if copies is None or copies.max() == 0 else copies


def _shows_labels(X: Any, labels: Labels | None) -> bool:
    if labels is None or getattr(X, "shape", None) != labels.shape:
        return False
    cells = sparse.csr_array(X) if is_sparse(X) else pd.DataFrame(np.asarray(X))
    return (sparse.csr_array(cells == 1) != labels.on).nnz == 0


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
    if _differ_in_a_few_numbers(table):
        return None
    columns = table.items() if isinstance(table, pd.DataFrame) else []
    prose = [column for _, column in columns if is_prose(column)]
    if prose and table.shape[1] == 1:
        return _text_copies(prose[0], is_alone=True)
    groups = _copied_rows(_with_folded_text(table), has_prose=bool(prose))
    return _joined_by_text(groups, prose) if prose else groups


def equal_rows(X: Features) -> np.ndarray:
    """Give equal rows one number, whether they are copies or coincidences."""
    return pd.factorize(_row_hashes(_with_folded_text(_comparable(X))))[0]


def _differ_in_a_few_numbers(table: Table) -> bool:
    """A quick proof that a table of measurements has no equal rows."""
    if isinstance(table, pd.DataFrame):
        if any(dtype.kind not in "biuf" for dtype in table.dtypes):
            return False
    elif is_sparse(table):
        return False
    few = getattr(table, "iloc", table)[:, :: 1 + table.shape[1] // _FEW_COLUMNS]
    mixed = np.zeros(len(table))
    with np.errstate(all="ignore"):
        for column in np.asarray(few).T:
            mixed = math.e * mixed + column
    return len(pd.unique(mixed)) == len(mixed)


def _joined_by_text(groups: np.ndarray | None, prose: list[pd.Series]) -> np.ndarray | None:
    """Also join the rows that have the same text, with another annotator or time beside it.

    The main text is the wordiest column. Another may describe what many rows have in common, such
    as their author, and links through several such columns would chain most rows together.
    """
    main, *others = sorted(prose, key=mean_words, reverse=True)
    groups = join_groups(groups, _text_copies(main, is_alone=False))
    for texts in others:
        copies = _text_copies(texts, is_alone=False)
        if copies is None or _looks_like_authors(texts, np.bincount(copies)):
            continue
        joined = join_groups(groups, copies)
        if joined is not None and np.bincount(joined).max() < _too_many_copies(len(joined)):
            groups = joined
    return groups


def _looks_like_authors(texts: pd.Series, sizes: np.ndarray) -> bool:
    """Names are short, and a few of them fill far more rows than chance would give them."""
    return mean_words(texts) <= _NAME_WORDS and bool(sizes.var() >= _UNEVEN * sizes.mean())


def _text_copies(texts: pd.Series, is_alone: bool) -> np.ndarray | None:
    words = find_words(texts.tolist())
    kind = near_copies(words)
    sizes = np.bincount(kind)
    # Beside other columns, a description that many rows draw from a stock is a category.
    if sizes.mean() >= _OFTEN and (len(sizes) <= _FEW or (_looks_sampled(sizes) and not is_alone)):
        return None
    # New rows will be empty too, or say "thanks".
    is_stock = words.lengths < SHORTEST_PROSE
    if is_alone:
        is_stock &= sizes[kind] >= _OFTEN
    return _numbered_copies(kind, ~is_stock)


def _copied_rows(table: Table, has_prose: bool) -> np.ndarray | None:
    kind, _ = pd.factorize(_row_hashes(table))
    sizes = np.bincount(kind)
    if len(sizes) == len(kind) or (len(sizes) <= _FEW and sizes.mean() >= _OFTEN):
        return None
    is_small_stock = table.shape[1] == 1 or (sizes.mean() >= _OFTEN and _looks_sampled(sizes))
    if is_small_stock and not has_prose and not _has_measurements(table, len(sizes)):
        return None
    size = sizes[kind]
    return _numbered_copies(kind, _DEPENDENCE * _expected_equals(table, size) < size - 1)


def _numbered_copies(kind: np.ndarray, is_copy: np.ndarray) -> np.ndarray | None:
    is_copy = is_copy & (np.bincount(kind)[kind] < _too_many_copies(len(kind)))
    numbers, _ = pd.factorize(np.where(is_copy, kind, -1 - np.arange(len(kind))))
    return numbers if numbers.max() + 1 < len(numbers) else None


def _too_many_copies(n_rows: int) -> float:
    """What fills a tenth of the table, such as a form letter, will come again."""
    return max(_OFTEN, n_rows / 10)


def _looks_sampled(sizes: np.ndarray) -> bool:
    """Sampling gives counts whose variance is at least their mean; copying gives equal counts."""
    return bool(sizes.var() >= sizes.mean() / 2)


def _has_measurements(table: Table, n_kinds: int) -> bool:
    """Whether a column holds fractions so varied that two rows would hardly share one by chance."""
    columns: Iterable[np.ndarray]
    if isinstance(table, pd.DataFrame):
        columns = (table[name].to_numpy() for name in table.select_dtypes("floating"))
    else:
        columns = [table.data] if is_sparse(table) else table.T[:_MOST_COLUMNS]
    return any(len(np.unique(values[values % 1 > 0])) >= n_kinds / 2 for values in columns)


def _comparable(X: Features) -> Table:
    if len(parts := parts_of(X)) == 2:
        terms, vectors = parts
        return np.column_stack([vectors, _row_hashes(terms).astype(vectors.dtype)])
    if is_sparse(X):
        return X
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if hasattr(X, "__array__") and not isinstance(X, pd.DataFrame | pd.Series):
        X = np.asarray(X).reshape(count_rows(X), -1)
        if X.dtype.kind in "biuf":
            return X
    if isinstance(X, list | tuple):
        X = pd.Series(X, dtype=object if is_text(X) else None)
    frame = pd.DataFrame(X)
    if frame.shape[1] == 0:
        return np.zeros(frame.shape)
    if all(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        return frame.sparse.to_coo().tocsr()
    cells = (_comparable_cells(frame.iloc[:, at]) for at in range(frame.shape[1]))
    return pd.DataFrame(dict(enumerate(cells)))


def _comparable_cells(column: pd.Series) -> np.ndarray | pd.Series:
    if column.dtype.kind in "biufmM":
        return column.to_numpy()

    cells = column.to_numpy(object)
    if set(map(type, cells)) == {str}:
        return pd.Series(cells, dtype=object)

    def comparable(cell: object) -> str:
        if isinstance(cell, np.ndarray):  # whose text leaves the middle out
            return f"{cell.dtype} {cell.shape} {hash(cell.tobytes())}"
        return str(cell)

    return pd.Series(list(map(comparable, cells)), dtype=object)


def _with_folded_text(table: Table) -> Table:
    if not isinstance(table, pd.DataFrame):
        return table
    texts = {at: cells.map(folded) for at, cells in table.items() if cells.dtype.kind == "O"}
    return pd.DataFrame(dict(table.items()) | texts)


def _row_hashes(table: Table) -> np.ndarray:
    if isinstance(table, np.ndarray):
        return np.fromiter((hash(row.tobytes()) for row in table), np.int64, len(table))
    if is_sparse(table):
        # Rows with NaN cannot be told apart this way, so each is taken for new.
        projected = table @ make_rng(0).normal(size=table.shape[1])
        return np.where(np.isnan(projected), np.arange(len(projected)) + 0.5, projected)
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


def _expected_equals(table: Table, size: np.ndarray) -> np.ndarray:
    """How many other rows would equal each, if the columns were independent.

    A cell's share is counted without the `size` equal rows, so that copies do not explain
    themselves.
    """
    n_rows = count_rows(table)
    n_others = np.maximum(n_rows - size, 1)
    if is_sparse(table):
        rows, n_alike = _repeated_cells(table, size > 1)
        shares = (n_alike - size[rows]) / n_others[rows]
        return n_rows * np.exp(np.bincount(rows, np.log(shares.clip(1e-300)), n_rows))
    expected = np.full(n_rows, float(n_rows))
    for column in _numbered_columns(table):
        expected *= (np.bincount(column)[column] - size) / n_others
        if _DEPENDENCE * expected[size > 1].max() < 1:
            break
    return expected


def _repeated_cells(table: CSR, is_repeated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each stored cell of the repeated rows, its row and how many rows have a like cell."""
    repeated = table[is_repeated]
    n_filled = np.zeros(table.shape[1], np.intp)
    for start in range(0, len(table.indices), BATCH_CELLS):
        n_filled += np.bincount(table.indices[start : start + BATCH_CELLS], None, len(n_filled))
    n_alike = n_filled[repeated.indices]
    # A column that most rows fill tells them apart only by its values.
    if (is_full := n_filled > len(is_repeated) / 2).any():
        at = np.flatnonzero(is_full[table.indices])
        numbers, _ = pd.factorize(table.indices[at] + 1j * np.nan_to_num(table.data[at]))
        in_repeated = is_repeated[np.searchsorted(table.indptr, at, side="right") - 1]
        n_alike[is_full[repeated.indices]] = np.bincount(numbers)[numbers[in_repeated]]
    return np.flatnonzero(is_repeated)[rows_of(repeated)], n_alike


def _numbered_columns(table: pd.DataFrame | np.ndarray) -> Iterator[np.ndarray]:
    """Yield the columns as numbers of their values; of a very wide table, evenly spaced ones."""
    by_position = table.iloc if isinstance(table, pd.DataFrame) else table
    for at in range(0, table.shape[1], 1 + table.shape[1] // _MOST_COLUMNS):
        yield pd.factorize(by_position[:, at], use_na_sentinel=False)[0]
