"""Recognise the form of a target and check its values."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from skmlx._data.features import as_csr
from skmlx._data.labels._canonical import Labels, marks
from skmlx._data.labels._cells import Cells, read_cells
from skmlx._data.labels._format import CellError
from skmlx._data.labels._inference import holds_tags, infer_format
from skmlx._data.labels._literals import COLLECTIONS
from skmlx._data.labels._space import LabelSpace, distinct_names
from skmlx._data.labels._tags import read_tags, sorted_names
from skmlx._runtime.display import shown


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
        invalid = (values != 0) ^ on
        if unknown.any():
            invalid &= ~unknown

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
    names, columns = sorted_names(values, int)
    if names.dtype.kind in "fc":
        fractions = names[~np.isfinite(names) | (names != np.round(names))]
        if len(fractions):
            raise ValueError(
                f"Unknown label type: continuous. Y holds {fractions[0]}, but classes are "
                "whole numbers or strings. Bin the values, or use a regressor."
            )
    if not categorical and names.dtype.kind in "OU" and not _are_words(names):
        cells = Cells.of(names.tolist())
        if holds_tags(cells, np.bincount(columns)):
            return _read_text(replace(cells, rows=columns))
    n_rows = len(values)
    entries = np.ones(n_rows, bool), columns, np.arange(n_rows + 1)
    on = sparse.csr_array(entries, (n_rows, len(names)))
    return Labels(LabelSpace(names, "classes"), on)


def _are_words(names: np.ndarray) -> bool:
    """Whether the names have no space or sign that could join or enclose tags."""
    return all(isinstance(name, str) and name.isalnum() for name in names.tolist())


def _read_text(cells: Cells) -> Labels:
    """Read vectors and dicts that are written as text. Refuse tags: classes may be meant."""
    with suppress(CellError):
        found = infer_format(cells, match_case=True)
        if found.form in ("positions", "keys"):
            return read_cells(cells, found)
    raise ValueError(
        f"Y holds tags written as text, such as {shown(max(cells.written, key=len))}. Pass "
        "skmlx.preprocessing.encode_labels(Y), or, if each string is one class, give Y a "
        "categorical dtype."
    )


def _read_objects(rows: np.ndarray) -> Labels:
    cells = Cells.of(rows)
    try:
        return read_cells(cells, infer_format(cells, match_case=True))
    except CellError as error:
        raise ValueError(
            f"In row {error.row} of Y, {error} skmlx.preprocessing.encode_labels takes the options."
        ) from None


def _read_collections(rows: np.ndarray) -> Labels:
    for index, row in enumerate(rows):
        if not isinstance(row, COLLECTIONS):
            raise ValueError(
                f"The rows of Y are collections, but row {index} is {row!r}. "
                "Write one tag as ['tag'] and no tag as []."
            )
    first = next((cell for row in rows for cell in row if cell is not None), "")
    if isinstance(first, Mapping) or any(isinstance(row, Mapping) for row in rows):
        return _read_objects(rows)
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


def _is_categorical(dtype: Any) -> bool:
    # The names that pandas and polars print, so that polars need not be imported.
    return str(dtype).startswith(("category", "Categorical", "Enum"))
