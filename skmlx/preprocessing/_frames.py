"""Bring any input to a frame or a matrix, and tell what a frame's columns hold."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like
from scipy import sparse
from sklearn.utils import check_array

from skmlx._data.features import Features, as_rows
from skmlx.preprocessing._tokens import default_tokenizer

_FEW_CATEGORIES = 30
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+Z-]*)?")


def as_table(X: Features, is_text: bool = False) -> Any:
    """Return a pandas frame, or a float array or CSR matrix if `X` is an array of numbers."""
    if isinstance(X, Mapping):
        if all(map(is_list_like, X.values())):
            raise ValueError(
                "X is a dict of lists, which may be columns or one row. "
                "Pass pandas.DataFrame(X) for columns, or [X] for one row."
            )
        X = [dict(X)]
    X = as_rows(X)
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, list | tuple):
        is_records = len(X) > 0 and isinstance(X[0], dict)
        X = pd.DataFrame(X) if is_records else np.array(X, dtype=object)
    elif not (sparse.issparse(X) or isinstance(X, pd.DataFrame)):
        X = np.asarray(X)
    if isinstance(X, np.ndarray):
        has_words = X.dtype.kind in "OUS"
        if X.ndim == 1:
            has_words = is_text or (has_words and any(map(_is_text_or_list, X)))
        X = pd.DataFrame(X) if has_words else X
    if not isinstance(X, pd.DataFrame):
        dtypes = [np.float64, np.float32]
        return check_array(X, "csr", dtype=dtypes, ensure_all_finite=False, input_name="X")
    if 0 in X.shape:
        raise ValueError(f"X has the shape {X.shape}, but at least one row and column are needed.")
    if not X.columns.is_unique:
        name = X.columns[X.columns.duplicated()][0]
        raise ValueError(f"X has two columns named {name!r}. Give each its own name.")
    return X


def _is_text_or_list(cell: Any) -> bool:
    return isinstance(cell, str | bytes) or is_list_like(cell)


def column_kind(X: pd.DataFrame, at: int, dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if dtype.kind in "biufm":
        return "number"
    inferred = infer_dtype(X.iloc[:, at], skipna=True)
    if inferred in _NUMBERS:
        return "number"
    if inferred in ("mixed", "unknown-array") and vector_width(X.iloc[:, at]):
        return "vector"
    cells = [cell for cell in strings(X, at) if cell]
    distinct = list(dict.fromkeys(cells))
    if inferred.startswith("date") or (distinct and all(map(_ISO_DATE.fullmatch, distinct))):
        dates = pd.to_datetime(pd.Series(distinct), errors="coerce", format="ISO8601", utc=True)
        if dates.notna().all():
            return "date"
    if X.shape[1] == 1:
        return "text"
    sample = distinct[:: max(1, len(distinct) // 500)]
    n_words = np.mean([_count_words(cell) for cell in sample] or [0])
    is_varied = len(distinct) > min(_FEW_CATEGORIES, len(cells) / 2)
    return "text" if n_words > 4 or (n_words >= 1.5 and is_varied) else "category"


def _count_words(cell: str) -> int:
    # An id such as 4f1c-9a2b-77 is one word, although it splits into tokens.
    if re.fullmatch(r"[\w:-]*", cell, re.ASCII) and re.search(r"\d", cell):
        return 1
    tokens = default_tokenizer().tokenize(cell[:200])
    return sum(token[-1].isalnum() or len(token) > 1 for token in tokens)


def strings(X: pd.DataFrame, at: int) -> list[str]:
    """Return a column as strings, with "" for gaps."""
    return [cell if type(cell) is str else _string(cell) for cell in X.iloc[:, at].tolist()]


def _string(cell: Any) -> str:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        parts = list(map(_string, cell))
        return " ".join(sorted(parts) if isinstance(cell, set | frozenset) else parts)
    if isinstance(cell, bytes):
        return cell.decode()
    if pd.isna(cell):
        return ""
    # A gap turns a column of whole numbers into floats, and 7.0 must stay the category 7.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def common_values(cells: list[str]) -> np.ndarray:
    """The categories worth a column, sorted."""
    counts = Counter(cells)
    least = 1 if len(counts) <= _FEW_CATEGORIES else 2
    return np.array(sorted(value for value, count in counts.items() if count >= least), dtype=str)


def one_hot(cells: list[str], known: np.ndarray) -> sparse.csr_matrix:
    position = {value: at for at, value in enumerate(known.tolist())}
    columns = np.array([position.get(cell, -1) for cell in cells])
    found = columns >= 0
    entries = (np.ones(found.sum()), columns[found], np.append(0, np.cumsum(found)))
    return sparse.csr_matrix(entries, (len(cells), len(known)))


def vector_width(cells: pd.Series) -> int:
    """The length of the arrays of numbers that a column holds, or 0 if it holds something else."""
    filled = cells.dropna().tolist()
    if not all(isinstance(cell, list | tuple | np.ndarray) for cell in filled):
        return 0
    lengths = set(map(len, filled)) - {0}
    content = infer_dtype([value for cell in filled[:100] for value in cell], skipna=True)
    # Lists of whole numbers that differ in length are ids, and so are words.
    is_ids = content == "integer" and len(lengths) > 1
    return max(lengths, default=0) if content in _NUMBERS and not is_ids else 0


def vectors(cells: pd.Series, width: int) -> np.ndarray:
    """Stack a column of arrays; a gap or an empty array gives a row of NaN."""
    matrix = np.full((len(cells), width), np.nan)
    for row, (cell, is_gap) in enumerate(zip(cells, cells.isna(), strict=True)):
        if np.shape(cell) == (width,):
            matrix[row] = cell
        elif not is_gap and np.size(cell):
            raise ValueError(
                f"Column {cells.name!r} of X must hold arrays of {width} numbers, but row {row} "
                f"has the shape {np.shape(cell)}. Correct it, or make it None."
            )
    return matrix


def numeric_columns(X: Any, at: np.ndarray) -> Any:
    """The columns `at` of a frame or matrix, as an array, or as CSR if all are stored sparsely."""
    if not isinstance(X, pd.DataFrame):
        return X if len(at) == X.shape[1] else X[:, at]
    X = X.iloc[:, at]
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in X.dtypes):
        return X.astype(pd.SparseDtype(np.float64, 0.0)).sparse.to_coo().tocsr()
    return X.to_numpy(np.float64, na_value=np.nan)
