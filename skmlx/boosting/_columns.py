"""Read any table as floats, with NaN for a gap and a number for each category."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse
from sklearn.utils import check_array

from skmlx._data.features import Features, Matrix, is_sparse, is_text
from skmlx._runtime.display import shown

# For each feature, its categories from the commonest down, or None if it is a number.
Categories: TypeAlias = list[list[str] | None]

# A feature has one byte, so a column's further categories go into further features.
_PER_FEATURE = 255
_MOST_CATEGORIES = 16 * _PER_FEATURE
# A category with fewer rows is not worth a further feature.
_FEWEST_ROWS = 5
# So many different strings may be categories even if they hardly repeat.
_FEW_CATEGORIES = 50
_WORDS_OF_TEXT = 4
_WORDS = {"string", "bytes", "mixed", "mixed-integer", "categorical"}
_KINDS = {
    **dict.fromkeys(
        ["integer", "floating", "mixed-integer-float", "decimal", "boolean"], "numbers"
    ),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "dates"),
    **dict.fromkeys(["timedelta64", "timedelta"], "durations"),
    "string": "strings",
    "bytes": "bytes",
}


def check_table(X: Features) -> Any:
    """Return a pandas frame, or a float array or canonical CSR matrix that may hold NaN."""
    if hasattr(X, "columns"):
        frame: Any = X.to_pandas() if hasattr(X, "to_pandas") else X
        if frame.shape[1] == 0:
            raise ValueError("X has no columns, but at least one is needed.")
        return frame
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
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


@dataclass(eq=False)
class Columns:
    """How a table becomes features: feature f is read from the column at ``sources[f]``.

    `kinds` has what that column held in fitting, or None if it was read as plain numbers.
    """

    sources: np.ndarray
    kinds: list[str | None]
    categories: Categories

    @classmethod
    def of(cls, X: Any, categorical_features: Any) -> Self:
        """Take for categories the columns that hold strings or categories, or are declared to."""
        is_declared = _declared(X, categorical_features)
        if not isinstance(X, pd.DataFrame) and not is_declared.any():
            return cls(np.arange(X.shape[1]), [None] * X.shape[1], [None] * X.shape[1])
        if is_sparse(X):
            raise ValueError("Sparse X cannot have categorical_features. Pass an array or a frame.")
        features: list[tuple[int, str | None, list[str] | None]] = []
        for at, (_, column) in enumerate(pd.DataFrame(X).items()):
            kind, content = _kind(column), infer_dtype(column)
            if not is_declared[at] and content not in _WORDS:
                features.append((at, kind if kind in ("dates", "durations") else None, None))
                continue
            counts = _count(column)
            if not is_declared[at] and content != "categorical":
                _check_categories(column.name, counts)
            features += [(at, kind or "mixed values", names) for names in _divide(counts)]
        sources, kinds, categories = zip(*features, strict=True)
        return cls(np.array(sources), list(kinds), list(categories))

    @property
    def n_columns(self) -> int:
        return int(self.sources[-1]) + 1

    def select(self, is_kept: np.ndarray) -> "Columns":
        """Some features, for a table that has only their columns."""
        return Columns(
            np.unique(self.sources[is_kept], return_inverse=True)[1],
            list(compress(self.kinds, is_kept)),
            list(compress(self.categories, is_kept)),
        )

    def followed_by(self, other: "Columns") -> "Columns":
        sources = np.concatenate([self.sources, self.n_columns + other.sources])
        return Columns(sources, self.kinds + other.kinds, self.categories + other.categories)

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """Add up the values of the features of each column."""
        return np.bincount(self.sources, values)

    def as_numbers(self, X: Any) -> Matrix:
        """Replace each category by its position, and one that is not listed by NaN."""
        if X.shape[1] != self.n_columns:
            raise ValueError(f"X has {X.shape[1]} features, but the model has {self.n_columns}.")
        if not isinstance(X, pd.DataFrame):
            if self.kinds.count(None) == len(self.kinds):
                return X
            if is_sparse(X):
                raise ValueError("The model has categories or dates. Pass an array or a frame.")
            X = pd.DataFrame(X)
        if len(X) == 1:
            with suppress(TypeError, ValueError, KeyError):
                return self._one_row(X)
        numbers = np.empty((len(self.sources), len(X)))
        for at, (first, (_, column)) in enumerate(zip(self._firsts, X.items(), strict=True)):
            if at not in self._ranks:
                numbers[first] = _numbers(column, self.kinds[first] or "numbers")
                continue
            ranks, codes = _rank(column, self._ranks[at], self.kinds[first])
            for part in range(np.count_nonzero(self.sources == at)):
                is_own = (ranks >= 0) & (ranks // _PER_FEATURE == part)
                numbers[first + part] = np.where(is_own, ranks % _PER_FEATURE, np.nan)[codes]
        return numbers.T

    def _one_row(self, X: pd.DataFrame) -> np.ndarray:
        """Taking a frame's columns apart takes far longer than predicting one row.

        Dates, pandas.NA, unseen categories and cells to refuse raise, and take the long way.
        """
        numbers, cells = np.full((1, len(self.sources)), np.nan), X.to_numpy(object)[0]
        for at, (first, cell) in enumerate(zip(self._firsts, cells, strict=True)):
            if self.kinds[first] is None:
                numbers[0, first] = float(cell)
            elif not pd.isna(cell):
                part, position = divmod(self._ranks[at][_name(cell)], _PER_FEATURE)
                numbers[0, first + part] = position
        return numbers

    @property
    def _firsts(self) -> list[int]:
        """The first feature of each column."""
        return np.searchsorted(self.sources, np.arange(self.n_columns)).tolist()

    @cached_property
    def _ranks(self) -> dict[int, dict[str, int]]:
        """For each categorical column, the rank of each of its categories."""
        listed: dict[int, list[str]] = {}
        for at, names in zip(self.sources.tolist(), self.categories, strict=True):
            if names is not None:
                listed.setdefault(at, []).extend(names)
        return {at: {name: rank for rank, name in enumerate(own)} for at, own in listed.items()}

    def check_state(self) -> None:
        sources = self.sources
        is_sound = (
            sources.dtype.kind == "i"
            and sources.shape == (len(self.kinds),) == (len(self.categories),)
            and sources[:1].tolist() == [0]
            and np.isin(np.diff(sources), [0, 1]).all()
        )
        if not is_sound:
            raise ValueError("the features do not fit the columns")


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


def _kind(column: pd.Series) -> str | None:
    """What a column holds; None if that is mixed, or nothing."""
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    return _KINDS.get(infer_dtype(column.cat.categories if is_coded else column))


def _name(value: Any) -> str:
    """Name a category so that True, 1 and 1.0 agree, and 0.1 in either precision."""
    if isinstance(value, bool | np.bool_ | float | np.floating):
        return str(int(value) if float(value).is_integer() else np.float32(value))
    return str(value)


def _factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(column)
    return codes, [_name(value) for value in values.tolist()]


def _count(column: pd.Series) -> Counter[str]:
    codes, names = _factorize(column)
    counts: Counter[str] = Counter()
    for name, count in zip(names, np.bincount(codes + 1)[1:], strict=True):
        counts[name] += count
    return counts


def _check_categories(name: Any, counts: Counter[str]) -> None:
    """Refuse strings that new rows will not repeat, since the trees would learn nothing of them."""
    sample, half = list(counts)[:: 1 + len(counts) // 200], counts.total() / 2
    has_sentences = sum(len(cell.split()) for cell in sample) >= _WORDS_OF_TEXT * len(sample)
    if len(counts) > (min(_FEW_CATEGORIES, half) if has_sentences else max(_FEW_CATEGORIES, half)):
        raise ValueError(
            f"Column {shown(name)} has {len(counts):,} different strings in {counts.total():,} "
            f"rows, such as {shown(sample[-1])}, which do not look like categories. For text, or "
            "numbers or dates that are written as strings, put "
            "skmlx.preprocessing.FeatureEncoder() before the model. Drop an identifier. "
            "If they are categories, list the column in categorical_features."
        )


def _divide(counts: Counter[str]) -> list[list[str]]:
    """The categories of each of a column's features."""
    names = [
        name
        for rank, (name, count) in enumerate(counts.most_common(_MOST_CATEGORIES))
        if rank < _PER_FEATURE or count >= _FEWEST_ROWS
    ]
    return [names[at : at + _PER_FEATURE] for at in range(0, max(1, len(names)), _PER_FEATURE)]


def _rank(
    column: pd.Series, known: dict[str, int], kind: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """The ranks of the distinct values, -1 for the unseen and the gap; and each row's value."""
    codes, names = _factorize(column)
    ranks = [known.get(name, -1) for name in names]
    if known and -1 in ranks and kind in _KINDS.values() and _kind(column) not in (kind, None):
        raise _changed_type(column, f"categories that are {kind}", f"it holds {_kind(column)}")
    return np.array([*ranks, -1]), codes


def _numbers(column: pd.Series, kind: str) -> np.ndarray:
    if kind == "numbers" and isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    if column.isna().all():
        return np.full(len(column), np.nan)
    held = _kind(column)
    if held != kind and (kind != "numbers" or held in ("dates", "durations")):
        raise _changed_type(column, kind, f"it holds {held or 'other values'}")
    if kind != "numbers":
        return _seconds(column, kind)
    try:
        if column.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise _changed_type(column, kind, str(error)) from None


def _seconds(column: pd.Series, kind: str) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if kind == "dates":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    return pd.to_timedelta(column).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def _changed_type(column: pd.Series, fitted: str, cause: str) -> ValueError:
    return ValueError(
        f"The model reads column {shown(column.name)} as {fitted}, but cannot here: {cause}. "
        "Give a column the same type in fitting and in predicting."
    )
