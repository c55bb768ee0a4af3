"""Bring any input to a frame or a matrix, and tell what a frame's columns hold."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeGuard
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like
from scipy import sparse
from sklearn.utils import check_array

from skmlx._data.features import Features, as_rows

FEW_CATEGORIES = 30
NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
# Among numbers or dates, these stand for a gap.
GAP_WORDS = {
    "", "-", "--", "?", ".", "#n/a", "<na>", "n/a", "na", "n.a.", "nan", "nat", "null", "none",
    "nil", "missing", "unknown", "0000-00-00", "0000-00-00 00:00", "0000-00-00 00:00:00",
    "0000-00-00 00:00:00.000000", "0000-00-00t00:00:00", "00/00/0000", "00.00.0000",
}  # fmt: skip
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def as_table(X: Features, is_text: bool = False) -> Any:
    """Return a pandas frame, or a float array or CSR matrix if `X` is an array of numbers."""
    if type(X) is np.ndarray and X.dtype in (np.float64, np.float32) and X.ndim == 2 and X.size:
        return X  # check_array takes longer than encoding one row does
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


def is_string_list(X: Any) -> TypeGuard[list[str]]:
    return type(X) is list and set(map(type, X)) == {str}


def has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def has_sparse_storage(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return any(isinstance(dtype, pd.SparseDtype) for dtype in X.dtypes)
    return sparse.issparse(X)


def as_frame(X: Any, at: np.ndarray | slice = slice(None)) -> pd.DataFrame:
    """The columns `at` of what `as_table` returned, as a frame."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, at]
    return pd.DataFrame(X[:, at].toarray() if sparse.issparse(X) else X[:, at])


def varies(X: Any, at: int) -> bool:
    column = as_frame(X, slice(at, at + 1))
    return any(len(set(strings(rows, 0))) > 1 for rows in (column.iloc[:10], column))


def _is_text_or_list(cell: Any) -> bool:
    return isinstance(cell, str | bytes) or is_list_like(cell)


def words_of(name: str) -> list[str]:
    """Split a name in any spelling into lower-case words.

    >>> words_of("postID"), words_of("Machine_Learning")
    (['post', 'id'], ['machine', 'learning'])
    """
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def fold(cell: str) -> str:
    """The form in which spellings that differ in case, Unicode form or padding are equal."""
    return normalize("NFKC", cell).casefold().strip()


def _category_key(cell: str) -> str:
    """Programs write the code 4 as 4.0 once its column has a gap or holds only numbers."""
    folded = fold(cell)
    whole = _WHOLE_NUMBER.fullmatch(folded)
    return whole[1] if whole else folded


def strings(X: pd.DataFrame, at: int) -> list[str]:
    """Return a column as strings, with "" for gaps."""
    cells = X.iloc[:, at]
    if cells.dtype.kind in "biuf" or isinstance(cells.dtype, pd.CategoricalDtype):
        codes, values = pd.factorize(cells.values)
        return np.array([*map(_string, values.tolist()), ""], dtype=object)[codes].tolist()
    values = cells.to_numpy(object).tolist()
    return values if is_string_list(values) else list(map(_string, values))


def _string(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        parts = list(map(_string, cell))
        return " ".join(sorted(parts) if isinstance(cell, set | frozenset) else parts)
    if isinstance(cell, bytes):
        return cell.decode()
    if pd.isna(cell):
        return ""
    # A gap turns a column of whole numbers into floats, and 7.0 must stay the category 7.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def common_values(cells: list[str], width: int) -> np.ndarray:
    """The categories worth a column, sorted, each in its commonest spelling and cut to `width`."""
    counts, spellings = Counter[str](), dict[str, str]()
    for cell, count in sorted(Counter(cells).items(), key=lambda item: (-item[1], item[0])):
        key = _category_key(cell[:width])
        counts[key] += count
        spellings.setdefault(key, cell[:width])
    least = 1 if len(counts) <= FEW_CATEGORIES else 2
    return np.array(sorted(spellings[key] for key in counts if counts[key] >= least), dtype=str)


def one_hot(cells: list[str], known: np.ndarray, width: int | None) -> sparse.csr_matrix:
    """Match the first `width` characters in any spelling, or whole cells exactly if it is None."""
    position = {value: at for at, value in enumerate(known.tolist())}
    if width is not None and (others := set(cells) - position.keys()):
        folded = {_category_key(value): at for value, at in position.items()}
        position |= {cell: folded.get(_category_key(cell[:width]), -1) for cell in others}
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
    return max(lengths, default=0) if content in NUMBER_TYPES and not is_ids else 0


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
    X = X if len(at) == X.shape[1] else X.iloc[:, at]
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in X.dtypes):
        return X.astype(pd.SparseDtype(np.float64, 0.0)).sparse.to_coo().tocsr()
    return X.to_numpy(np.float64, na_value=np.nan)
