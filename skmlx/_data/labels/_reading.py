"""Recognise the form of a target and check its values."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from numbers import Number
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from skmlx._data.features import as_csr
from skmlx._data.labels._canonical import Labels, marks
from skmlx._data.labels._cells import COLLECTIONS, CellFormat, flags_of, infer_format, tags_of
from skmlx._data.labels._space import LabelSpace, distinct_names


def read_labels(Y: Any) -> Labels:
    """Read a 0/1 matrix (NaN for "not annotated"), tag collections or a class vector."""
    if isinstance(Y, Labels):
        return Y
    if Y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    if sparse.issparse(Y):
        return _read_matrix(Y) if Y.ndim == 2 else _read_vector(Y.toarray())
    if hasattr(Y, "columns"):
        return _read_frame(Y)
    if isinstance(Y, list | tuple):
        return _read_vector(np.fromiter(Y, dtype=object, count=len(Y)))
    values = np.asarray(Y)
    if values.ndim == 1:
        return _read_vector(values, _is_categorical(getattr(Y, "dtype", None)))
    if values.ndim == 2:
        return _read_matrix(values)
    raise ValueError(
        f"Y must be a matrix, a list of tag collections or a vector of classes, but it is a "
        f"{type(Y).__name__} with {values.ndim} dimensions."
    )


def read_tags(rows: Iterable[Collection[Any]]) -> Labels:
    """Read one collection of tags per row; the labels are the distinct tags, sorted."""
    rows = list(rows)
    tags = np.fromiter(chain.from_iterable(rows), dtype=object)
    starts = np.cumsum([0, *map(len, rows)])
    names, columns = _sorted_names(tags, lambda at: np.searchsorted(starts, at, "right") - 1)
    on = sparse.csr_array((np.ones(len(tags), bool), columns, starts), (len(rows), len(names)))
    return Labels(LabelSpace(names, "tags"), marks(on))


def read_cells(cells: Collection[Any], cell_format: CellFormat) -> Labels:
    """Read a column that `infer_format` has judged. Classes come as one tag a row."""
    if cell_format.form == "positions":
        return _read_matrix(np.array([flags_of(cell) for cell in cells]))
    if cell_format.form == "keys":
        frame = pd.DataFrame(list(cells)).sort_index(axis=1)
        # Dicts that never say "off" do so by leaving a key out.
        return _read_frame(frame if (frame == 0).any(axis=None) else frame.mask(frame.isna(), 0))
    return read_tags(tags_of(cell, cell_format.sep) for cell in cells)


def _read_frame(frame: Any) -> Labels:
    names = distinct_names(frame.columns, "Y")
    dtypes = list(frame.dtypes)
    if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return _read_matrix(frame.sparse.to_coo(), names)
    labels = _read_matrix(frame.to_numpy(), names, all(map(_is_categorical, dtypes)))
    if dtypes and all(hasattr(dtype, "numpy_dtype") for dtype in dtypes):
        # Nullable columns arrive as objects.
        common = np.result_type(*(dtype.numpy_dtype for dtype in dtypes))
        if common.kind in "biuf":
            return replace(labels, space=replace(labels.space, dtype=common.name))
    return labels


def _read_matrix(matrix: Any, names: np.ndarray | None = None, categorical: bool = False) -> Labels:
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(as_csr(matrix, "Y"), copy=True)
        matrix.sum_duplicates()
    values = matrix.data if sparse.issparse(matrix) else matrix
    unknown = np.zeros((), bool) if values.dtype.kind in "biu" else pd.isna(values)
    if values.dtype.kind in "OUS":
        # Nullable and mixed frames arrive as objects, and pandas' NA cannot be compared.
        values = np.where(unknown, 0, values.astype(object))
    if values.dtype == object and any(isinstance(v, COLLECTIONS) for v in values.flat[:1]):
        on, invalid = np.zeros(values.shape, bool), np.ones(values.shape, bool)
    else:
        on = values == 1
        invalid = (values != 0) & ~(on | unknown)

    def cells(mask: np.ndarray) -> sparse.csr_array:
        if sparse.issparse(matrix):
            mask = sparse.csr_array((mask, matrix.indices, matrix.indptr), matrix.shape)
        return marks(mask)

    if invalid.any():
        if matrix.shape[1] == 1:
            return _read_column(matrix, categorical)
        row, column = (int(at[0]) for at in cells(invalid).nonzero())
        _refuse_value(matrix[row, column], row, column if names is None else names[column])
    missing = cells(unknown) if unknown.any() else None
    dtype = values.dtype.name if values.dtype.kind in "biuf" else "int64"
    if names is None:
        return Labels(LabelSpace(np.arange(matrix.shape[1]), "matrix", dtype), cells(on), missing)
    return Labels(LabelSpace(names, "frame", dtype), cells(on), missing)


def _refuse_value(value: Any, row: int, column: Any) -> NoReturn:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, int | float):
        remedy = "Convert the column to 0 and 1, or turn tags into columns with encode_labels."
    elif value < 0:
        remedy = f'If {value} means "off", pass Y > 0; if it means "unknown", use NaN.'
    elif value < 1:
        remedy = "If these are probabilities, choose a cut-off and pass, say, Y >= 0.5."
    else:
        remedy = (
            "If these are counts, pass Y > 0; if they are tag numbers, pass one set per row; "
            "if each column has several classes, use scikit-learn's MultiOutputClassifier."
        )
    raise ValueError(
        f"Y must hold 0 and 1, but column {column!r} holds {value!r} (row {row}). {remedy}"
    )


def _read_column(column: Any, categorical: bool) -> Labels:
    vector = (column.toarray() if sparse.issparse(column) else column)[:, 0]
    labels = _read_vector(vector, categorical)
    if labels.space.is_classes:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. It is read as one "
            "class per row; pass shape (n,), for example with ravel().",
            DataConversionWarning,
            stacklevel=2,
        )
    return labels


def _read_vector(values: np.ndarray, categorical: bool = False) -> Labels:
    if values.dtype == object and any(isinstance(value, COLLECTIONS) for value in values):
        return _read_collections(values)
    names, columns = _sorted_names(values, int)
    if names.dtype.kind in "fc":
        fractions = names[~np.isfinite(names) | (names != np.round(names))]
        if len(fractions):
            raise ValueError(
                f"Unknown label type: continuous. Y holds {fractions[0]}, but classes are "
                "whole numbers or strings. Bin the values, or use a regressor."
            )
    if not categorical and names.dtype.kind in "OU":
        found = infer_format(names)
        if found.form == "positions":
            return read_cells(names, found)[columns]
        if found.form != "classes":
            cell = max(names.tolist(), key=lambda name: len(tags_of(name, found.sep)))
            raise ValueError(
                f"Y holds tags written as text, such as {cell!r}. Pass encode_labels(Y) from "
                "skmlx.preprocessing, or, if each string is one class, give Y a categorical dtype."
            )
    on = sparse.eye_array(len(names), dtype=bool, format="csr")[columns]
    return Labels(LabelSpace(names, "classes"), on)


def _read_collections(rows: np.ndarray) -> Labels:
    for index, row in enumerate(rows):
        if not isinstance(row, COLLECTIONS):
            raise ValueError(
                f"The rows of Y are collections, but row {index} is {row!r}. "
                "Write one tag as ['tag'] and no tag as []."
            )
    if all(isinstance(row, Mapping) for row in rows):
        return read_cells(rows, CellFormat("keys"))
    first = next((cell for row in rows for cell in row if cell is not None), "")
    if not isinstance(first, Number | np.bool_) or any(
        isinstance(row, set | frozenset) for row in rows
    ):
        return read_tags(rows)
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"Nested lists of numbers are read as a 0/1 matrix, but row 0 of Y has "
                f"{len(rows[0])} entries and row {index} has {len(row)}. If the numbers are "
                "tags, pass sets: [set(row) for row in Y]."
            )
    return _read_matrix(np.array(rows.tolist()))


def _sorted_names(values: np.ndarray, row_of: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct tags or classes, sorted, and the position of each value among them."""
    codes, names = pd.factorize(values)
    if (codes < 0).any():
        raise ValueError(
            f"Y holds NaN or None in place of a tag or class (row {row_of(codes.argmin())}). "
            "Drop it; only a 0/1 matrix can mark cells as not annotated."
        )
    if names.dtype == object:
        is_text = np.array([isinstance(name, str) for name in names], dtype=bool)
        if is_text.any() and not is_text.all():
            raise ValueError(
                f"Y mixes strings, such as {names[is_text][0]!r}, with other values, such as "
                f"{names[~is_text][0]!r}. Convert them all to one type."
            )
        if len(names) and all(isinstance(name, Number | np.bool_) for name in names):
            names = np.array(names.tolist())
    order = np.argsort(names)
    return names[order], np.argsort(order)[codes]


def _is_categorical(dtype: Any) -> bool:
    # The names that pandas and polars print, so that polars need not be imported.
    return str(dtype).startswith(("category", "Categorical", "Enum"))
