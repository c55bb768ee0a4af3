"""One transformer for numbers, categories, dates and text."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features
from skmlx._runtime.checks import check_option
from skmlx.preprocessing._bags import as_bag, bag_columns, bag_scaling
from skmlx.preprocessing._frames import (
    as_table,
    column_kind,
    common_values,
    numeric_columns,
    one_hot,
    strings,
    vector_width,
    vectors,
)
from skmlx.preprocessing._scaling import Scaling
from skmlx.preprocessing._text import TextEncoder
from skmlx.preprocessing._tokens import default_tokenizer

_KINDS = ("number", "date", "vector", "sparse", "category", "text")
_MAX_DENSE_CATEGORIES = 500
# Beside text, numbers and categories together get rows of about this length.
_TABULAR_LENGTH = 0.5


class FeatureEncoder(TransformerMixin, BaseEstimator):
    """Turn raw text, a mixed frame or a numeric matrix into input for any model.

    - Numbers, dates and arrays of numbers are standardised, once wild cells are pulled in. A gap
      becomes the column's mean, and a column that has gaps in training gains a 0/1 column.
    - A hundred or more columns that are mostly zeros, stored densely or not, keep their zeros.
      Rows of counts or tf-idf are scaled to unit length.
    - Categories are one-hot. Unknown ones are all zeros; in a column with more than 30, those
      seen once are left out, so a column of ids yields nothing.
    - Text becomes tf-idf of words, character n-grams and, if it is short, word pairs. Symbols
      are kept, so ``c++``, ``c#`` and ``c`` differ.

    The result is CSR if there is text, over 500 categories or such columns stored sparsely.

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
        For each input column: "number", "date", "vector", "sparse", "category" or "text".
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

    n_features_in_: int
    feature_names_in_: np.ndarray
    kinds_: list[str]
    columns_: dict[str, np.ndarray]
    vector_widths_: list[int]
    gaps_: np.ndarray
    scaling_: Scaling | None
    bag_scaling_: Scaling | None
    categories_: list[np.ndarray]
    text_encoders_: list[TextEncoder]
    tabular_length_: float
    sparse_output_: bool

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
        found = {kind: np.flatnonzero(kinds == kind) for kind in _KINDS}
        self.columns_ = {kind: at for kind, at in found.items() if len(at)}
        self.vector_widths_ = [vector_width(X.iloc[:, at]) for at in self._at("vector")]
        numbers = self._numbers(X)
        self.gaps_ = self._marked_gaps(np.isnan(numbers))
        self.scaling_ = Scaling.standard(numbers) if numbers.size else None
        bag = self._bag(X)
        self.bag_scaling_ = None if bag is None else bag_scaling(as_bag(bag))
        self.categories_ = [common_values(strings(X, at)) for at in self._at("category")]
        learnt = [
            TextEncoder.learn(strings(X, at), default_tokenizer(), self.char_ngrams)
            for at in self._at("text")
        ]
        self.text_encoders_ = [encoder for encoder, _ in learnt]
        self.tabular_length_ = _TABULAR_LENGTH
        is_wide = sum(map(len, self.categories_)) > _MAX_DENSE_CATEGORIES
        self.sparse_output_ = bool(learnt) or sparse.issparse(bag) or is_wide
        result = self._join(X, numbers, [rows for _, rows in learnt])
        if result.shape[1] == 0:
            raise ValueError(
                "X has nothing to learn from: its columns are empty, or hold a different word in "
                "every row, as ids do. Pass columns with numbers, categories or text."
            )
        self.kinds_ = kinds.tolist()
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
        for at, width in zip(self._at("vector"), self.vector_widths_, strict=True):
            names += [f"{columns[at]}[{position}]" for position in range(width)]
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

    def _find_kinds(self, X: Any) -> np.ndarray:
        forced = [self.text] if isinstance(self.text, str) else list(self.text or [])
        if lacking := [name for name in forced if name not in getattr(X, "columns", [])]:
            raise ValueError(f"text names {lacking[0]!r}, but X has no such column.")
        kinds = np.full(X.shape[1], "number", dtype="U8")
        numeric = np.arange(X.shape[1])
        if isinstance(X, pd.DataFrame):
            for at, (name, dtype) in enumerate(X.dtypes.items()):
                kinds[at] = "text" if name in forced else column_kind(X, at, dtype)
            numeric = np.flatnonzero((kinds == "number") & [d.kind in "biuf" for d in X.dtypes])
        if len(numeric):
            kinds[numeric[bag_columns(numeric_columns(X, numeric))]] = "sparse"
        return kinds

    def _marked_gaps(self, gaps: np.ndarray) -> np.ndarray:
        """The numbers that have gaps and values; the first stands for a whole vector."""
        widths = np.array([1] * len(self._at("number", "date")) + self.vector_widths_, int)
        first = np.cumsum(widths) - widths
        n_gaps = gaps.sum(axis=0)[first]
        return first[(n_gaps > 0) & (n_gaps < len(gaps))]

    def _training_columns(self, X: Any) -> Any:
        if self.kinds_ == ["vector"] and X.shape[1] > 1 and not _is_named(X):
            X = pd.Series(list(np.asarray(X))).to_frame()
        names = getattr(self, "feature_names_in_", None)
        if names is not None and _is_named(X) and list(X.columns) != list(names):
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

    def _bag(self, X: Any) -> Any:
        return numeric_columns(X, self._at("sparse")) if "sparse" in self.columns_ else None

    def _numbers(self, X: Any) -> np.ndarray:
        at = self._at("number", "date")
        if not len(at):
            numbers = np.empty((X.shape[0], 0))
        elif not isinstance(X, pd.DataFrame) or (
            "date" not in self.columns_ and all(d.kind in "biuf" for d in X.dtypes.iloc[at])
        ):
            numbers = numeric_columns(X, at)
            numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
        else:
            numbers = np.column_stack([self._converted(X.iloc[:, each], each) for each in at])
        for column, width in zip(self._at("vector"), self.vector_widths_, strict=True):
            numbers = np.hstack([numbers, vectors(X.iloc[:, column], width)])
            at = np.append(at, [column] * width)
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
        if not hasattr(self, "kinds_") or self.scaling_ is None:
            return False
        return not self.scaling_.scale[np.flatnonzero(self._at("number", "date") == at)].any()

    def _join(self, X: Any, numbers: np.ndarray, texts: list[sparse.csr_matrix]) -> Any:
        tabular = []
        if self.scaling_ is not None:
            scaled = self.scaling_.apply(numbers.astype(np.float64, copy=False))
            scaled = scaled.astype(numbers.dtype, copy=False)
            gaps = np.isnan(scaled)
            scaled[gaps] = 0
            tabular += [scaled, gaps[:, self.gaps_]] if len(self.gaps_) else [scaled]
        for at, known in zip(self._at("category"), self.categories_, strict=True):
            tabular.append(one_hot(strings(X, at), known))
        rows = texts
        if self.bag_scaling_ is not None:
            rows = [self.bag_scaling_.apply(as_bag(self._bag(X))), *texts]
        blocks, dtype = tabular + rows, None
        if rows and len(blocks) > 1:
            n_columns = numbers.shape[1] + sum(len(known) > 0 for known in self.categories_)
            factor = self.tabular_length_ / max(1, n_columns) ** 0.5
            blocks = [block * factor for block in tabular]
            blocks += [block / len(rows) ** 0.5 for block in rows]
            dtype = np.float32
        if self.sparse_output_:
            blocks = list(map(sparse.csr_matrix, blocks))
            return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csr", dtype)
        blocks = [block.toarray() if sparse.issparse(block) else block for block in blocks]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks, dtype=dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _is_named(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and isinstance(X.columns[0], str)
