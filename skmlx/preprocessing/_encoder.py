"""One transformer for numbers, categories, dates and text."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features, SparseDense, count_rows
from skmlx._runtime.checks import check_option
from skmlx._runtime.display import shown
from skmlx._runtime.options import option
from skmlx.preprocessing._amounts import to_amounts
from skmlx.preprocessing._bags import as_bag, bag_scaling, row_totals, total_unit, with_column
from skmlx.preprocessing._dates import ISO, Cycle, learn_cycles, to_seconds
from skmlx.preprocessing._embedder import TextEmbedder, clone_sharing, column_vectors, make_embedder
from skmlx.preprocessing._frames import (
    GAP_WORDS,
    as_frame,
    as_table,
    common_values,
    fold,
    has_names,
    has_sparse_storage,
    is_string_list,
    numeric_columns,
    one_hot,
    strings,
    varies,
    vector_width,
    vectors,
)
from skmlx.preprocessing._relevance import bounded_scaling
from skmlx.preprocessing._roles import ColumnRole, list_roles, usable_labels
from skmlx.preprocessing._scaling import Scaling
from skmlx.preprocessing._survey import USED, Columns, Survey
from skmlx.preprocessing._text import TextEncoder
from skmlx.preprocessing._tokens import default_tokenizer

_CATEGORY_WIDTH = 200
_MAX_DENSE_CATEGORIES = 500
# Beside text, numbers and categories together get rows of about this length.
_TABULAR_LENGTH = 0.5


class FeatureEncoder(TransformerMixin, BaseEstimator):
    """Turn raw text, a mixed frame or a numeric matrix into input for any model.

    - Identifiers, and columns that copy `y`, are set aside.
    - Numbers, dates and arrays of numbers are standardised, once wild cells are pulled in, and are
      held within their range in training. A gap becomes the column's mean, and a column that has
      gaps in training gains a 0/1 column. Dates also give their month, weekday and hour.
    - A hundred or more columns that are mostly zeros, stored densely or not, keep their zeros.
      Rows of counts or tf-idf are scaled to unit length, and rows of counts gain their total.
    - Categories are one-hot, whatever their case. Unknown ones are all zeros; in a column with
      more than 30, those seen once are left out.
    - Text becomes tf-idf of words, character n-grams and, if it is short, word pairs. Symbols
      are kept, so ``c++``, ``c#`` and ``c`` differ.

    The result is CSR if `X` is sparse, or has text or over 500 categories.

    Parameters
    ----------
    char_ngrams : bool or "auto", default="auto"
        Whether text gets character n-grams. "auto" adds them where they pay for their cost:
        up to 50 million characters of short texts (300 or fewer on average), and up to 3 million
        of long ones.
    text : list of str, default=None
        Columns to treat as text whatever they hold. To make a column categories, give it a
        categorical dtype.
    keep : list of str, default=None
        Columns to use even if they look like identifiers or copies of the labels. Those of a
        matrix are given by position.
    day_first : bool, default=None
        Whether 03/04/2024 is in April. It is needed only if no date in the column shows the order.
    densify : bool, default=False
        Whether sparse `X` that holds only measurements comes out as an array. Once standardised
        they have no zeros, and most models are faster on an array.
    pretrained : bool, str, path or object, default=None
        A model as in `TextEmbedder`, or True for the default one. Each text column then also gives
        its vector, in the last columns. They are stored densely, beside the sparse ones.
    n_jobs : int, default=None
        Threads that encode text; -1 means all cores.

    Attributes
    ----------
    roles_ : list of ColumnRole
        The name, role and reason of each input column.
    kinds_ : list of str
        The roles alone.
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
    reasons_: dict[str, str]
    gap_words_: list[str]
    decimal_marks_: dict[str, str]
    date_formats_: list[list[str]]
    cycles_: list[list[Cycle]]
    vector_widths_: list[int]
    gaps_: np.ndarray
    scaling_: Scaling | None
    bag_scaling_: Scaling | None
    bag_total_: float | None
    categories_: list[np.ndarray]
    category_width_: int | None
    text_encoders_: list[TextEncoder]
    tabular_length_: float
    sparse_output_: bool
    embedder_: TextEmbedder | None = None

    def __init__(
        self,
        *,
        char_ngrams: bool | Literal["auto"] = "auto",
        text: Columns = None,
        keep: Columns = None,
        day_first: bool | None = None,
        densify: bool = False,
        pretrained: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.char_ngrams = char_ngrams
        self.text = text
        self.keep = keep
        self.day_first = day_first
        self.densify = densify
        self.pretrained = pretrained
        self.n_jobs = n_jobs

    @property
    def roles_(self) -> list[ColumnRole]:
        return list_roles(self._input_names(), self.kinds_, self.reasons_)

    def fit(self, X: Features, y: Any = None) -> Self:
        """Learn the role, scale and vocabulary of each column.

        `y` shows which columns copy the labels, and which tails and parts of dates matter.
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Features, y: Any = None, *, phrases: Sequence[str] = ()) -> Any:
        """Fit, and return `X` encoded; this reads text only once.

        The terms of `phrases`, such as the names of labels, join the vocabulary of each text.
        """
        check_option("char_ngrams", self.char_ngrams, ["auto", True, False])
        X = as_table(X)
        self.__dict__.pop("kinds_", None)
        self.__dict__.pop("feature_names_in_", None)
        if has_names(X):
            self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        self.n_features_in_ = X.shape[1]
        labels = usable_labels(y, X)
        survey = Survey(X, labels, self.text, self.keep, self.day_first)
        survey.warn_of_doubtful_copies()
        found = {kind: np.flatnonzero(survey.kinds == kind) for kind in USED}
        self.columns_ = {kind: at for kind, at in found.items() if len(at)}
        self.reasons_, self.gap_words_ = survey.reasons, sorted(GAP_WORDS)
        self.decimal_marks_ = {str(at): mark for at, mark in survey.decimal_marks.items()}
        self._check_usable(X, survey.kinds.tolist())
        self.date_formats_ = [survey.date_formats[at] for at in self._at("date")]
        self.vector_widths_ = [vector_width(X.iloc[:, at]) for at in self._at("vector")]
        numbers = self._numbers(X)
        self.gaps_ = self._marked_gaps(np.isnan(numbers))
        self.scaling_ = bounded_scaling(numbers, labels) if numbers.size else None
        self.cycles_ = [learn_cycles(seconds, labels) for seconds in self._dates(numbers)]
        bag = self._bag(X)
        self.bag_scaling_, self.bag_total_ = None, None
        if bag is not None:
            self.bag_scaling_ = bag_scaling(bag)
            self.bag_total_ = total_unit(bag) if self.bag_scaling_.unit_rows else None
        self.category_width_ = _CATEGORY_WIDTH
        self.categories_ = [
            common_values(strings(X, at), _CATEGORY_WIDTH) for at in self._at("category")
        ]
        cells = [strings(X, at) for at in self._at("text")]
        self.embedder_ = self._fitted_embedder()
        tokenizer = default_tokenizer()
        learnt = [
            TextEncoder.learn(column, tokenizer, self.char_ngrams, self.n_jobs, phrases)
            for column in cells
        ]
        self.text_encoders_ = [encoder for encoder, _ in learnt]
        self.tabular_length_ = _TABULAR_LENGTH
        is_wide = sum(map(len, self.categories_)) > _MAX_DENSE_CATEGORIES
        stays_sparse = has_sparse_storage(X) and (bag is not None or not self.densify)
        self.sparse_output_ = bool(learnt) or is_wide or stays_sparse
        result = self._join(X, numbers, bag, [rows for _, rows in learnt])
        result = self._with_vectors(result, cells)
        if result.shape[1] == 0:
            raise ValueError(
                "X has nothing to learn from: its columns are empty, or no word in them occurs "
                "twice. Pass columns with numbers, categories or text."
            )
        self.kinds_ = survey.kinds.tolist()
        return result

    def transform(self, X: Features) -> Any:
        """Return `X` encoded, as an array or CSR matrix of shape (n_rows, n_features_out)."""
        if not hasattr(self, "kinds_"):  # the check itself takes as long as encoding a row
            check_is_fitted(self, "kinds_")
        is_text = self._is_only("text")
        if is_text and is_string_list(X):  # a frame would take longer than that too
            return self._with_vectors(self.text_encoders_[0].transform(X, self.n_jobs), [X])
        X = self._training_columns(as_table(X, is_text))
        cells = [strings(X, at) for at in self._at("text")]
        columns = zip(self.text_encoders_, cells, strict=True)
        texts = [encoder.transform(column, self.n_jobs) for encoder, column in columns]
        return self._with_vectors(self._join(X, self._numbers(X), self._bag(X), texts), cells)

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
        columns = self._input_names() if known is None else known
        names = self._number_names(columns)
        names += [f"{names[at]} is missing" for at in self.gaps_]
        for at, cycles in zip(self._at("date"), self.cycles_, strict=True):
            names += [f"{columns[at]}: {name}" for cycle in cycles for name in cycle.names()]
        for at, values in zip(self._at("category"), self.categories_, strict=True):
            names += [f"{columns[at]}={value}" for value in values]
        names += [columns[at] for at in self._at("sparse")]
        if self.bag_total_ is not None:
            names.append("row total")
        is_bare = known is None and len(columns) == 1
        prefixes = ["" if is_bare else f"{columns[at]}: " for at in self._at("text")]
        for prefix, encoder in zip(prefixes, self.text_encoders_, strict=True):
            names += [prefix + name for name in encoder.names()]
        if self.embedder_ is not None:
            positions = range(self.embedder_.n_features_out_)
            names += [f"{prefix}<vector {at}>" for prefix in prefixes for at in positions]
        return np.array(names, dtype=object)

    def _number_names(self, columns: Any) -> list[str]:
        names = [columns[at] for at in self._at("number", "date")]
        for at, width in zip(self._at("vector"), self.vector_widths_, strict=True):
            names += [f"{columns[at]}[{position}]" for position in range(width)]
        return names

    def _at(self, *kinds: str) -> np.ndarray:
        found = [self.columns_[kind] for kind in kinds if kind in self.columns_]
        return np.concatenate(found) if found else np.arange(0)

    def _name(self, at: int) -> str:
        return repr(self.feature_names_in_[at] if hasattr(self, "feature_names_in_") else int(at))

    def _input_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_.tolist()
        return [f"x{at}" for at in range(self.n_features_in_)]

    def _is_only(self, kind: str) -> bool:
        return list(self.columns_) == [kind] and len(self.columns_[kind]) == 1

    def _check_usable(self, X: Any, kinds: list[str]) -> None:
        """Refuse a table that has nothing but constants left beside the columns set aside."""
        used = self._at(*USED)
        if len(used) == len(kinds) or any(varies(X, at) for at in used):
            return
        roles = list_roles(self._input_names(), kinds, self.reasons_)
        aside = [role for role in roles if not role.is_used][:5]
        causes = "; ".join(f"{shown(role.name)} ({role.role}: {role.reason})" for role in aside)
        raise ValueError(
            f"X has no usable feature, and so nothing to learn from. Set aside: {causes}. Add "
            f"columns that describe the rows, or name one of these in {option('keep')}."
        )

    def _marked_gaps(self, gaps: np.ndarray) -> np.ndarray:
        """The numbers that have gaps and values; the first stands for a whole vector."""
        widths = np.array([1] * len(self._at("number", "date")) + self.vector_widths_, int)
        first = np.cumsum(widths) - widths
        if not gaps.any():
            return first[:0]
        n_gaps = gaps.sum(axis=0)[first]
        return first[(n_gaps > 0) & (n_gaps < len(gaps))]

    def _training_columns(self, X: Any) -> Any:
        """Put the columns where they stood in training; those set aside may be absent."""
        is_named = isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns)
        if self._is_only("vector") and X.shape[1] > self.n_features_in_ and not is_named:
            X = pd.Series(list(np.asarray(X))).to_frame()
        names = getattr(self, "feature_names_in_", None)
        if names is not None and is_named and list(X.columns) != list(names):
            if lacking := [name for name in names[self._at(*USED)] if name not in X.columns]:
                raise ValueError(
                    f"X lacks the column {', '.join(map(repr, lacking[:10]))}, which "
                    "FeatureEncoder was fitted on. Add it; its cells may be empty."
                )
            X = X.reindex(columns=names)
        elif X.shape[1] != self.n_features_in_ and X.shape[1] == len(used := self._at(*USED)):
            X = as_frame(X).set_axis(np.sort(used), axis=1)
            X = X.reindex(columns=range(self.n_features_in_))
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but FeatureEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        if not isinstance(X, pd.DataFrame) and len(self._at("text", "category", "date")):
            return as_frame(X)
        return X

    def _fitted_embedder(self) -> TextEmbedder | None:
        embedder = make_embedder(self.pretrained, -1 if self.n_jobs is None else self.n_jobs)
        if embedder is None:
            return None
        if "text" not in self.columns_:
            unused = f"No column was read as text, so {option('pretrained')} has no effect."
            warnings.warn(unused, stacklevel=2)
            return None
        return embedder.fit()

    def _with_vectors(self, terms: Any, cells: list[Any]) -> Any:
        if self.embedder_ is None:
            return terms
        return SparseDense.join(terms, column_vectors(self.embedder_, cells))

    def _bag(self, X: Any) -> sparse.csr_matrix | None:
        if "sparse" not in self.columns_:
            return None
        return as_bag(numeric_columns(X, self.columns_["sparse"]))

    def _dates(self, numbers: np.ndarray) -> np.ndarray:
        """The seconds of each date column, one to a row."""
        start = len(self._at("number"))
        return numbers[:, start : start + len(self.date_formats_)].T

    def _numbers(self, X: Any) -> np.ndarray:
        at = self._at("number", "date")
        if not len(at):
            numbers = np.empty((count_rows(X), 0))
        elif not isinstance(X, pd.DataFrame) or (
            "date" not in self.columns_ and all(d.kind in "biuf" for d in X.dtypes.to_numpy()[at])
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
        if at in (dates := self._at("date").tolist()):
            formats = self.date_formats_[dates.index(at)]
            numbers = to_seconds(cells, formats)
            wanted = "ISO dates" if formats == [ISO] else f"dates of the form {formats[0]}"
        else:
            if cells.dtype.kind == "m":
                cells = cells.dt.total_seconds()
            values = cells
            if mark := self.decimal_marks_.get(str(at)):
                values = to_amounts(cells, mark)
            elif cells.dtype.kind not in "biuf":
                values = pd.to_numeric(cells.astype(object), errors="coerce")
            numbers, wanted = values.to_numpy(np.float64, na_value=np.nan), "numbers"
        unread = np.flatnonzero(np.isnan(numbers) & cells.notna().to_numpy())
        for row, cell in zip(unread, cells.iloc[unread].tolist(), strict=True):
            # A column that was empty in training has no weight, whatever it holds now.
            if fold(str(cell)) not in self.gap_words_ and not self._was_empty(at):
                raise ValueError(
                    f"Column {self._name(at)} of X must hold {wanted}, but row {row} holds "
                    f"{shown(cell)}. Correct it, or make it NaN."
                )
        return numbers

    def _was_empty(self, at: int) -> bool:
        if not hasattr(self, "kinds_") or self.scaling_ is None:
            return False
        return not self.scaling_.scale[np.flatnonzero(self._at("number", "date") == at)].any()

    def _join(self, X: Any, numbers: np.ndarray, bag: Any, texts: list[sparse.csr_matrix]) -> Any:
        tabular = []
        if self.scaling_ is not None:
            scaled = self.scaling_.apply(numbers)
            gaps = np.isnan(scaled)
            scaled[gaps] = 0
            tabular += [scaled, gaps[:, self.gaps_]] if len(self.gaps_) else [scaled]
        for seconds, cycles in zip(self._dates(numbers), self.cycles_, strict=True):
            tabular += [cycle.encode(seconds) for cycle in cycles]
        for at, known in zip(self._at("category"), self.categories_, strict=True):
            tabular.append(one_hot(strings(X, at), known, self.category_width_))
        rows = texts
        if self.bag_scaling_ is not None:
            terms = self.bag_scaling_.apply(bag)
            if self.bag_total_ is not None:
                terms = with_column(terms, (row_totals(bag) / self.bag_total_).clip(0, 1))
            rows = [terms, *texts]
        blocks, dtype = tabular + rows, None
        if rows and len(blocks) > 1:
            n_columns = numbers.shape[1] + sum(len(known) > 0 for known in self.categories_)
            n_columns += sum(map(len, self.cycles_))
            factor = self.tabular_length_ / max(1, n_columns) ** 0.5
            blocks = [block * factor for block in tabular]
            blocks += [block / len(rows) ** 0.5 for block in rows]
            dtype = np.float32
        if self.sparse_output_:
            blocks = [b if sparse.issparse(b) else sparse.csr_matrix(b) for b in blocks]
            return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csr", dtype)
        blocks = [block.toarray() if sparse.issparse(block) else block for block in blocks]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks, dtype=dtype)

    def __sklearn_clone__(self) -> Self:
        return clone_sharing(self, "pretrained", BaseEstimator.__sklearn_clone__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
