"""One transformer for numbers, categories, dates and text."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features
from skmlx._runtime.checks import check_option
from skmlx.preprocessing._frames import (
    as_table,
    column_kind,
    common_values,
    one_hot,
    strings,
    unit_rows,
)
from skmlx.preprocessing._text import TextEncoder

_MAX_DENSE_CATEGORIES = 500
# Beside text, numbers and categories together get rows of about this length.
_TABULAR_LENGTH = 0.5


class FeatureEncoder(TransformerMixin, BaseEstimator):
    """Turn raw text, a mixed frame or a numeric matrix into input for any model.

    - Numbers and dates are standardised. A gap becomes the column's mean, and a column that has
      gaps in training gains a 0/1 column that marks them.
    - Rows of sparse input are scaled to unit length.
    - Categories are one-hot. Unknown ones are all zeros; in a column with more than 30, those
      seen once are left out, so a column of ids yields nothing.
    - Text becomes tf-idf of words, character n-grams and, if it is short, word pairs. Symbols
      are kept, so ``c++``, ``c#`` and ``c`` differ.

    The result is a CSR matrix if there is text, sparse input or over 500 categories.

    Parameters
    ----------
    char_ngrams : bool or "auto", default="auto"
        Whether text gets character n-grams. "auto" adds them where they pay for their cost:
        up to 50 million characters of short texts (300 or fewer on average), and up to 3 million
        of long ones.
    text : list of str, default=None
        Columns to treat as text whatever they hold. To make a column categories, give it a
        categorical dtype.

    Attributes
    ----------
    kinds_ : list of str
        For each input column: "number", "date", "sparse", "category" or "text".
    n_features_in_, feature_names_in_
        As in scikit-learn. Named columns are found by name, in any order and among others.

    Examples
    --------
    >>> frame = pd.DataFrame({"age": [30, 50, None], "plan": ["free", "paid", "free"]})
    >>> encoder = FeatureEncoder().fit(frame)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'age is missing', 'plan=free', 'plan=paid']
    >>> encoder.transform(frame)[0].tolist()
    [-1.0, 0.0, 1.0, 0.0]
    """

    def __init__(
        self, *, char_ngrams: bool | Literal["auto"] = "auto", text: list[str] | None = None
    ) -> None:
        self.char_ngrams = char_ngrams
        self.text = text

    def fit(self, X: Features, y: Any = None) -> Self:
        """Learn the kind, scale and vocabulary of each column; `y` is not used."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Features, y: Any = None) -> Any:
        """Fit, and return `X` encoded; this reads text only once."""
        check_option("char_ngrams", self.char_ngrams, ["auto", True, False])
        X = as_table(X)
        self.__dict__.pop("kinds_", None)
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        self.n_features_in_ = X.shape[1]
        kinds = self._find_kinds(X)
        self.columns_ = {
            kind: np.flatnonzero(np.array(kinds) == kind) for kind in sorted(set(kinds))
        }
        numbers = self._numbers(X)
        gaps = np.isnan(numbers)
        self.gaps_ = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
        self.scaler_ = None
        if numbers.size:
            unknown = gaps.all(axis=0)
            self.scaler_ = StandardScaler().fit(
                np.where(unknown, 0, numbers) if unknown.any() else numbers
            )
            self.scaler_.scale_[unknown] = np.inf
        self.categories_ = [common_values(strings(X, at)) for at in self._at("category")]
        self.text_encoders_ = [TextEncoder(self.char_ngrams) for _ in self._at("text")]
        columns = zip(self.text_encoders_, self._at("text"), strict=True)
        result = self._join(X, numbers, [e.fit_transform(strings(X, at)) for e, at in columns])
        if result.shape[1] == 0:
            raise ValueError(
                "X has nothing to learn from: its columns are empty, or hold a different word in "
                "every row, as ids do. Pass columns with numbers, categories or text."
            )
        self.kinds_ = kinds
        return result

    def transform(self, X: Features) -> Any:
        """Return `X` encoded, as an array or CSR matrix of shape (n_rows, n_features_out)."""
        check_is_fitted(self, "kinds_")
        X = self._training_columns(as_table(X, is_text=self.kinds_ == ["text"]))
        columns = zip(self.text_encoders_, self._at("text"), strict=True)
        return self._join(X, self._numbers(X), [e.transform(strings(X, at)) for e, at in columns])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns: ``age``, ``plan=free``, ``title: c++``, ``title: [ing ]``."""
        check_is_fitted(self, "kinds_")
        known = getattr(self, "feature_names_in_", None)
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to the number of features, "
                    f"{self.n_features_in_}, not {len(input_features)}."
                )
            if known is not None and list(input_features) != list(known):
                raise ValueError("input_features is not equal to feature_names_in_.")
            known = input_features
        columns = [f"x{at}" for at in range(self.n_features_in_)] if known is None else known
        names = [columns[at] for at in self._at("number", "date")]
        names += [f"{names[at]} is missing" for at in self.gaps_]
        for at, values in zip(self._at("category"), self.categories_, strict=True):
            names += [f"{columns[at]}={value}" for value in values]
        names += [columns[at] for at in self._at("sparse")]
        for at, encoder in zip(self._at("text"), self.text_encoders_, strict=True):
            prefix = "" if known is None and len(columns) == 1 else f"{columns[at]}: "
            names += [prefix + name for name in encoder.names()]
        return np.array(names, dtype=object)

    def _at(self, *kinds: str) -> np.ndarray:
        return np.concatenate([self.columns_.get(kind, np.arange(0)) for kind in kinds])

    def _name(self, at: int) -> str:
        return repr(self.feature_names_in_[at] if hasattr(self, "feature_names_in_") else int(at))

    def _find_kinds(self, X: Any) -> list[str]:
        forced = [self.text] if isinstance(self.text, str) else list(self.text or [])
        if lacking := [name for name in forced if name not in getattr(X, "columns", [])]:
            raise ValueError(f"text names {lacking[0]!r}, but X has no such column.")
        if not isinstance(X, pd.DataFrame):
            return ["sparse" if sparse.issparse(X) else "number"] * X.shape[1]
        return [
            "text" if name in forced else column_kind(X, at, dtype)
            for at, (name, dtype) in enumerate(X.dtypes.items())
        ]

    def _training_columns(self, X: Any) -> Any:
        names = getattr(self, "feature_names_in_", None)
        is_named = isinstance(X, pd.DataFrame) and isinstance(X.columns[0], str)
        if names is not None and is_named and list(X.columns) != list(names):
            if lacking := [name for name in names if name not in X.columns]:
                raise ValueError(
                    f"X lacks the column {', '.join(map(repr, lacking[:10]))}, which "
                    "FeatureEncoder was fitted on. Add it; its cells may be empty."
                )
            X = X[names]
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but FeatureEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        if not isinstance(X, pd.DataFrame) and len(self._at("text", "category", "date")):
            return pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
        return X

    def _numbers(self, X: Any) -> np.ndarray:
        at = self._at("number", "date")
        if not len(at):
            return np.empty((X.shape[0], 0))
        if not isinstance(X, pd.DataFrame):
            numbers = X.toarray() if sparse.issparse(X) else X
        elif "date" not in self.columns_ and all(d.kind in "biuf" for d in X.dtypes.iloc[at]):
            numbers = X.iloc[:, at].to_numpy(np.float64, na_value=np.nan)
        else:
            numbers = np.column_stack([self._converted(X.iloc[:, each], each) for each in at])
        if np.isinf(numbers).any():
            row, column = np.argwhere(np.isinf(numbers))[0]
            raise ValueError(
                f"Column {self._name(at[column])} of X holds infinity (row {row}). "
                "Replace it with a number, or with NaN for a gap."
            )
        return numbers

    def _converted(self, cells: pd.Series, at: int) -> np.ndarray:
        if is_date := at in self._at("date"):
            times = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
            values = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        elif cells.dtype.kind == "m":
            values = cells.dt.total_seconds()
        else:
            values = pd.to_numeric(cells.astype(object), errors="coerce")
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        for row in np.flatnonzero(np.isnan(numbers) & cells.notna().to_numpy()):
            # A column that was empty in training has no weight, whatever it holds now.
            if cells.iloc[row] != "" and not self._was_empty(at):
                wanted = "ISO dates" if is_date else "numbers"
                raise ValueError(
                    f"Column {self._name(at)} of X must hold {wanted}, but row {row} holds "
                    f"{cells.iloc[row]!r}. Correct it, or make it NaN."
                )
        return numbers

    def _was_empty(self, at: int) -> bool:
        if not hasattr(self, "kinds_") or self.scaler_ is None:
            return False
        return bool(np.isinf(self.scaler_.scale_[self._at("number", "date") == at]).all())

    def _join(self, X: Any, numbers: np.ndarray, texts: list[sparse.csr_matrix]) -> Any:
        tabular = []
        if self.scaler_ is not None:
            scaled = ((numbers - self.scaler_.mean_) / self.scaler_.scale_).astype(
                numbers.dtype, copy=False
            )
            gaps = np.isnan(scaled)
            scaled[gaps] = 0
            tabular += [scaled, gaps[:, self.gaps_]] if len(self.gaps_) else [scaled]
        for at, known in zip(self._at("category"), self.categories_, strict=True):
            tabular.append(one_hot(strings(X, at), known))
        rows = texts
        if len(at := self._at("sparse")):
            rows = [unit_rows(X.iloc[:, at] if isinstance(X, pd.DataFrame) else X), *texts]
        if not rows:
            if sum(map(len, self.categories_)) > _MAX_DENSE_CATEGORIES:
                return sparse.hstack(list(map(sparse.csr_matrix, tabular)), format="csr")
            dense = [part.toarray() if sparse.issparse(part) else part for part in tabular]
            return dense[0] if len(dense) == 1 else np.hstack(dense)
        if not tabular and len(rows) == 1:
            return rows[0]
        n_columns = numbers.shape[1] + sum(len(known) > 0 for known in self.categories_)
        blocks = [
            sparse.csr_matrix(p) * (_TABULAR_LENGTH / max(1, n_columns) ** 0.5) for p in tabular
        ]
        blocks += [block / len(rows) ** 0.5 for block in rows]
        return sparse.hstack(blocks, format="csr", dtype=np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
