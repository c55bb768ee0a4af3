"""The binned training rows as kernels read them, and the division of rows by a split."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skmlx._data.features import is_sparse
from skmlx._runtime.jit import routine
from skmlx.boosting._binning import Binned
from skmlx.boosting._trees import goes_right


class Table(NamedTuple):
    """Bin b of feature f has the slot ``first_slot[f] + b`` in a histogram.

    Dense rows are in `columns`. Sparse rows are held twice: their slots row by row, for
    histograms, and their bins column by column, for splits.
    """

    is_sparse: bool
    first_slot: np.ndarray
    is_categorical: np.ndarray
    zero_bins: np.ndarray
    feature_of_slot: np.ndarray
    columns: np.ndarray  # (n_features, n_rows)
    row_starts: np.ndarray
    row_slots: np.ndarray
    column_starts: np.ndarray
    column_rows: np.ndarray
    column_bins: np.ndarray

    @classmethod
    def of(cls, binned: Binned) -> "Table":
        binning, codes = binned.binning, binned.codes
        first_slot = binning.starts + 2 * np.arange(len(binning) + 1)
        is_categorical = np.array([names is not None for names in binning.columns.categories])
        feature_of_slot = np.arange(len(binning)).repeat(np.diff(first_slot))
        features = first_slot, is_categorical, binning.zero_bins, feature_of_slot
        if not is_sparse(codes):
            starts, indices = np.zeros(0, np.int64), np.zeros(0, np.uint32)
            no_cells = starts, indices, starts, indices, np.zeros(0, np.uint8)
            return cls(False, *features, np.require(codes.T, requirements=["C", "W"]), *no_cells)
        by_column = sparse.csc_array(codes)
        return cls(
            True,
            *features,
            np.zeros((0, 0), np.uint8),
            codes.indptr.astype(np.int64),
            (first_slot[codes.indices] + codes.data).astype(np.uint32),
            by_column.indptr.astype(np.int64),
            by_column.indices.astype(np.uint32),
            by_column.data,
        )


class Scratch(NamedTuple):
    """Room for one thread to read and divide rows. `marks` is all zero between uses."""

    marks: np.ndarray
    bins: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, n_rows: int) -> "Scratch":
        return cls(
            np.zeros(n_rows, np.uint8), np.zeros(n_rows, np.uint8), np.zeros(n_rows, np.uint32)
        )


@routine
def read_bins(table: Table, feature: int, rows: np.ndarray, scratch: Scratch) -> None:
    """Write one feature's bin for each of `rows` into ``scratch.bins``."""
    bins, marks = scratch.bins, scratch.marks
    if not table.is_sparse:
        column = table.columns[feature]
        for at in range(len(rows)):
            bins[at] = column[rows[at]]
        return
    zero = table.zero_bins[feature]
    start, stop = table.column_starts[feature], table.column_starts[feature + 1]
    if 8 * len(rows) < stop - start:
        for at in range(len(rows)):
            bins[at] = _search_row(table, rows[at], feature)
        return
    filled, filled_bins = table.column_rows[start:stop], table.column_bins[start:stop]
    for at in range(len(filled)):
        marks[filled[at]] = filled_bins[at] ^ zero
    for at in range(len(rows)):
        bins[at] = marks[rows[at]] ^ zero
    for at in range(len(filled)):
        marks[filled[at]] = 0


@routine
def _search_row(table: Table, row: int, feature: int) -> int:
    slots = table.row_slots[table.row_starts[row] : table.row_starts[row + 1]]
    first, stop = table.first_slot[feature], table.first_slot[feature + 1]
    found = 0
    for at in range(len(slots)):
        found += slots[at] - first + 1 if (first <= slots[at]) & (slots[at] < stop) else 0
    return found - 1 if found else table.zero_bins[feature]


@routine
def partition(
    table: Table, feature: int, rule: np.ndarray, rows: np.ndarray, scratch: Scratch
) -> int:
    """Move the rows that go left to the front, keeping their order, and return their number."""
    read_bins(table, feature, rows, scratch)
    bins, right = scratch.bins, scratch.rows
    n_left = n_right = np.uint64(0)
    # Writing to both sides spares a branch that the processor could not foresee.
    for at in range(len(rows)):
        row, step = rows[at], goes_right(rule, bins[at])
        rows[n_left] = right[n_right] = row
        n_right += step
        n_left += np.uint64(1) - step
    rest = rows[n_left:]
    for at in range(len(rest)):
        rest[at] = right[at]
    return len(rows) - len(rest)
