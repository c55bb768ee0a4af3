"""Read any table as floats, with NaN for a gap and a number for each category."""

from collections import Counter
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse
from sklearn.utils import check_array

from skmlx._data.features import Features, Matrix, is_sparse, is_text
from skmlx._runtime.display import shown

# For each feature, its categories from the commonest down, or None if it is a number.
Categories: TypeAlias = list[list[str] | None]

_MOST_CATEGORIES = 255
_WORDS = {"string", "bytes", "mixed", "mixed-integer", "categorical"}
_DATES = {"datetime64", "datetime", "date"}


def check_table(X: Features) -> Any:
    """Return a pandas frame, or a float array or canonical CSR matrix that may hold NaN."""
    if hasattr(X, "columns"):
        frame: Any = X.to_pandas() if hasattr(X, "to_pandas") else X
        if frame.shape[1] == 0:
            raise ValueError("X has no columns, but at least one is needed.")
        return frame
    if _is_plain(X):
        return X  # check_array takes longer than predicting one row does
    if is_text(X):
        raise ValueError(
            "X is raw text, but trees need a table. "
            "Put skmlx.preprocessing.FeatureEncoder() before the model in a pipeline."
        )
    try:
        matrix: Any = check_array(
            X, "csr", dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X"
        )
    except ValueError as error:
        if "could not convert" in str(error):
            raise ValueError(f"{error}. To use strings as categories, pass a frame.") from None
        raise
    if sparse.issparse(matrix) and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _is_plain(X: Any) -> bool:
    is_csr = sparse.issparse(X) and X.format == "csr" and X.has_canonical_format
    if not (is_csr or type(X) is np.ndarray):
        return False
    return X.dtype in (np.float32, np.float64) and X.ndim == 2 and 0 not in X.shape


def find_categories(X: Any, categorical_features: Any) -> Categories:
    """List the categories of the columns that hold strings or categories, or are declared to."""
    is_categorical = _declared(X, categorical_features)
    if isinstance(X, pd.DataFrame):
        is_categorical |= [infer_dtype(column) in _WORDS for _, column in X.items()]
    if is_sparse(X) and is_categorical.any():
        raise ValueError("Sparse X cannot have categorical_features. Pass an array or a frame.")
    categories: Categories = [None] * X.shape[1]
    for feature in np.flatnonzero(is_categorical):
        codes, names = _factorize(X.iloc[:, feature] if hasattr(X, "iloc") else X[:, feature])
        counts: Counter[str] = Counter()
        for name, count in zip(names, np.bincount(codes + 1)[1:], strict=True):
            counts[name] += count
        categories[feature] = [name for name, _ in counts.most_common(_MOST_CATEGORIES)]
    return categories


def as_numbers(X: Any, categories: Categories) -> Matrix:
    """Replace each category by its position, and one that is not listed by NaN."""
    if X.shape[1] != len(categories):
        raise ValueError(f"X has {X.shape[1]} features, but the model has {len(categories)}.")
    if not isinstance(X, pd.DataFrame):
        if categories.count(None) == len(categories):
            return X
        if is_sparse(X):
            raise ValueError("The model has categorical features. Pass an array or a frame.")
        X = pd.DataFrame(X)
    if len(X) == 1:
        with suppress(TypeError, ValueError):  # dates, pandas.NA, and cells to refuse
            return _one_row(X, categories)
    numbers = np.empty(X.shape[::-1])
    for out, (_, column), known in zip(numbers, X.items(), categories, strict=True):
        out[:] = _numbers(column) if known is None else _positions(column, known)
    return numbers.T


def _one_row(X: pd.DataFrame, categories: Categories) -> np.ndarray:
    """Taking a frame's columns apart takes far longer than predicting one row."""
    numbers = []
    for cell, known in zip(X.to_numpy(object)[0], categories, strict=True):
        if known is None:
            numbers.append(float(cell))
        else:
            is_listed = not pd.isna(cell) and _name(cell) in known
            numbers.append(known.index(_name(cell)) if is_listed else np.nan)
    return np.array([numbers])


def _declared(X: Any, features: Any) -> np.ndarray:
    mask = np.zeros(X.shape[1], bool)
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return mask
    given = np.asarray(features)
    if given.dtype == bool and given.shape == mask.shape:
        return given.copy()
    if given.ndim == 1 and given.dtype != bool:
        by_name = given.dtype.kind in "OU"
        choices = pd.Index(getattr(X, "columns", []) if by_name else range(len(mask)))
        if given.size == 0 or pd.Index(given).isin(choices).all():
            mask[choices.get_indexer(given)] = True
            return mask
    raise ValueError(
        f"categorical_features must be 'from_dtype', or list positions or names among the "
        f"{len(mask)} columns of X, or be a mask over them, not {features!r}."
    )


def _name(value: Any) -> str:
    """Name a category so that 1 and 1.0 agree, because one gap turns integers into floats."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def _factorize(column: Any) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(getattr(column, "array", column))
    return codes, [_name(value) for value in values.tolist()]


def _positions(column: pd.Series, known: list[str]) -> np.ndarray:
    codes, names = _factorize(column)
    position = dict(zip(known, range(len(known)), strict=True))
    return np.array([*(position.get(name, np.nan) for name in names), np.nan])[codes]


def _numbers(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    if infer_dtype(column) in _DATES:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    try:
        if column.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The model reads column {shown(column.name)} as numbers, but cannot here: {error}. "
            "Give a column the same type in fitting and in predicting."
        ) from None
