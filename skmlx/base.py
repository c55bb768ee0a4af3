"""The base class that keeps the contract for every skmlx classifier."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self, cast

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from skmlx._data.features import Features, Table, as_rows, check_numeric, count_rows, take_rows
from skmlx._data.labels import Labels, LabelSpace, read_labels
from skmlx._data.resampled import resampled_like, row_groups_of
from skmlx._data.training import TrainingSet, number_groups
from skmlx._data.vectors import has_vector_cells, spread_vectors
from skmlx._estimator import NativeModel, missing_labels_error
from skmlx._kernels.product import sigmoid
from skmlx._kernels.ranking import top_k
from skmlx._runtime.checks import check_integer, check_sample_weight
from skmlx._runtime.memory import BATCH_CELLS, check_memory
from skmlx._runtime.parallel import run_tasks
from skmlx.metrics import get_scorer
from skmlx.model_selection import join_groups


class MultilabelClassifier(NativeModel, ClassifierMixin, BaseEstimator):
    """Base class of every skmlx classifier.

    A subclass takes a ``sparse_output`` parameter and supplies `_fit`, one or both of
    `_margins` and `_probabilities`, and `_sets` if its best label set is not the thresholded
    marginals. These hooks see checked features, canonical labels and one batch of rows at a
    time, and return ``label_space_.n_columns`` columns.

    Attributes
    ----------
    label_names_ : ndarray of shape (n_labels,)
        Name of each output column: tags, frame columns, classes, or positions.
    n_labels_ : int
        Number of output columns.
    classes_ : ndarray
        The classes of a 1-D target. For labels, what scikit-learn's scorers need to see.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    sparse_output: bool

    label_names_: np.ndarray
    n_labels_: int
    classes_: np.ndarray
    n_features_in_: int
    feature_names_in_: np.ndarray

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    def fit(
        self, X: Features, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Fit the model. If that fails, the model stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, n_features)
            Features. A wrapper takes whatever its base model takes.
        y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
            Target. In a matrix, NaN means "not annotated".
        sample_weight : array of shape (n_rows,) or (n_rows, n_labels), default=None
            Weight of each row, or of each cell where the model fits labels one by one.
        groups : array of shape (n_rows,), default=None
            Group of each row. Every split made in fitting, at any depth, keeps groups whole.
        **params : dict
            Further arguments that the estimator documents, or that its base model takes.

        Returns
        -------
        self
            The fitted model.
        """
        groups = params.pop("inner_groups", groups)  # how they get past a search without routing
        with self._all_or_nothing():
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            self._fit(self._training_set("fit", X, y, sample_weight, groups, params))
        return self

    def predict(self, X: Features) -> Any:
        """Predict a 0/1 matrix in the dtype of ``Y`` (CSR under ``sparse_output``), or classes."""
        X = self._check_prediction_data(X)
        space = self.label_space_
        if space.exclusive:
            return self._stack(X, lambda rows: space.names[self._scores(rows).argmax(axis=1)])
        if self.sparse_output and not space.is_classes:
            parts = self._batches(X, lambda rows: space.predictions(self._sets(rows), True))
            return sparse.vstack(list(parts), format="csr")
        self._check_result_fits(X, np.dtype(space.dtype).itemsize)
        return self._stack(X, lambda rows: space.predictions(self._sets(rows)))

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Features) -> np.ndarray:
        """Return P(label on), of shape (n_rows, n_labels), strictly inside (0, 1)."""
        X = self._check_prediction_data(X)
        self._check_result_fits(X)
        return self._stack(X, self._named_scores)

    @available_if(lambda self: self._has_margins())
    def decision_function(self, X: Features) -> np.ndarray:
        """Return margins of shape (n_rows, n_labels), or (n_rows,) for two classes."""
        X = self._check_prediction_data(X)
        self._check_result_fits(X)
        margins = self._stack(X, self._margins)
        return margins[:, 0] if self.label_space_.binary else margins

    def predict_top_k(self, X: Features, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and scores of each row's `k` best labels, best first.

        Both have shape (n_rows, k). The scores are probabilities if the model has them, and
        margins otherwise. No matrix of all rows and all labels is formed.
        """
        X = self._check_prediction_data(X)
        check_integer("k", k)
        if k > self.n_labels_:
            raise ValueError(f"k is {k}, but the model has only {self.n_labels_} labels.")
        indices, scores = zip(*self._batches(X, lambda rows: self._top_k(rows, k)), strict=True)
        return np.concatenate(indices), np.concatenate(scores)

    def score(self, X: Features, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose annotated labels are all predicted right."""
        return get_scorer("subset_accuracy")(self, X, y, sample_weight=sample_weight)

    def sets_and_scores(self, X: Features) -> tuple[np.ndarray, np.ndarray]:
        """Return the predicted labels as a boolean matrix, and their scores, in one pass over `X`.

        The scores are probabilities if the model has them, and margins otherwise.
        """
        X, space = self._check_prediction_data(X), self.label_space_
        if space.is_classes:
            return self.predict(X)[:, None] == space.names, self._stack(X, self._named_scores)
        self._check_result_fits(X)
        sets, scores = zip(*self._batches(X, self._sets_and_scores), strict=True)
        dense = [part.toarray() if sparse.issparse(part) else part for part in sets]
        return np.concatenate(dense).astype(bool, copy=False), self._widened(np.concatenate(scores))

    # Hooks

    def _fit(self, data: TrainingSet) -> None:
        """Check the parameters and learn. Any column of `labels` may be constant."""
        raise NotImplementedError

    def _check_features(self, X: Features) -> Features:
        return check_numeric(X)

    def _reads_numbers(self) -> bool:
        return not self.takes_raw_features

    def _has_probabilities(self) -> bool:
        return True

    def _has_margins(self) -> bool:
        return False

    def _margins(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _probabilities(self, X: Any) -> np.ndarray:
        """P(column on); clipping, and normalising for classes, are done by the caller."""
        margins = self._margins(X)
        return softmax(margins, axis=1) if self.label_space_.exclusive else sigmoid(margins)

    def _sets(self, X: Any) -> Any:
        """The best label sets, as a dense or sparse boolean matrix; not asked of many classes."""
        return self._scores(X) > (0.5 if self._has_probabilities() else 0)

    def _sets_and_scores(self, X: Any) -> tuple[Any, np.ndarray]:
        """Both at once, for a model in which they share their work."""
        return self._sets(X), self._scores(X)

    def _top_k(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        return top_k(self._named_scores(X), k)

    def _batch_rows(self) -> int:
        """How many rows the hooks can take at once in modest memory."""
        return BATCH_CELLS // self.n_labels_

    # Shared machinery

    def _scores(self, X: Any) -> np.ndarray:
        return self._probabilities(X) if self._has_probabilities() else self._margins(X)

    def _named_scores(self, X: Any) -> np.ndarray:
        return self._widened(self._scores(X))

    def _widened(self, scores: np.ndarray) -> np.ndarray:
        space = self.label_space_
        return space.probabilities(scores) if self._has_probabilities() else space.margins(scores)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _training_set(
        self, method: str, X: Features, y: Any, weight: Any, groups: Any, params: dict[str, Any]
    ) -> TrainingSet:
        """Check the arguments of `method`, and record the features and labels on a first call."""
        weight, groups = resampled_like(y, weight), resampled_like(y, groups)
        params = {name: value for name, value in params.items() if value is not None}
        self.check_fit_arguments(method, params)
        is_first, labels = not self.__sklearn_is_fitted__(), self._read_target(y)
        X = self._check_rows(X, reset=is_first)
        if count_rows(X) != len(labels):
            raise ValueError(
                f"X and Y have inconsistent numbers of samples: {count_rows(X)} and "
                f"{len(labels)}. Each row of X needs one row of Y."
            )
        if len(labels.space.names) == 0:
            raise ValueError("Y has no labels to learn: it has no columns, or no row has a tag.")
        if labels.missing is not None and not self.takes_missing_labels:
            raise missing_labels_error(self)
        self._remember_labels(labels.space)
        per_cell = self.takes_cell_weights and not labels.space.is_classes
        if labels.space.named and set(getattr(weight, "columns", ())) == set(self.label_names_):
            weight = weight[self.label_names_.tolist()]
        weight = check_sample_weight(weight, len(labels), self.n_labels_ if per_cell else None)
        groups = join_groups(number_groups(groups, len(labels)), row_groups_of(y))
        return TrainingSet(X, labels.model_columns(), weight, groups, params)

    def _read_target(self, y: Any) -> Labels:
        return self.with_own_labels(read_labels(y))

    def _remember_labels(self, space: LabelSpace) -> None:
        self.label_space_ = space
        self.label_names_ = space.names
        self.n_labels_ = len(space.names)
        self.classes_ = space.classes

    def _check_prediction_data(self, X: Features) -> Features:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._check_rows(X, reset=False)

    def _check_rows(self, X: Features, reset: bool) -> Features:
        X = as_rows(X)
        if has_vector_cells(X) and self._reads_numbers():
            X = spread_vectors(X)
        if not reset and hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            names = self.feature_names_in_.tolist()
            is_reordered = list(X.columns) != names and set(names) <= set(X.columns)
            if is_reordered and self.takes_raw_features:
                X = cast(Table, X)[names]
        shape: Any = getattr(X, "shape", ())
        unnamed = isinstance(X, np.ndarray) or sparse.issparse(X)
        if unnamed and len(shape) > 1 and not hasattr(self, "feature_names_in_"):
            # validate_data takes as long as predicting one row, so it only words the error.
            if reset:
                self.n_features_in_ = shape[1]
            elif shape[1] != getattr(self, "n_features_in_", None):
                validate_data(self, X, reset=False, skip_check_array=True)
        elif len(shape) > 1 or _is_nested_matrix(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
        if count_rows(X) == 0:
            raise ValueError("X has 0 samples, but at least one is needed.")
        return self._check_features(X)

    def _check_result_fits(self, X: Features, cell_bytes: int = 8) -> None:
        check_memory(
            count_rows(X) * self.n_labels_ * cell_bytes,
            f"A dense result of {count_rows(X):,} rows and {self.n_labels_:,} labels",
            "Use predict_top_k, predict with sparse_output=True, or fewer rows at a time.",
        )

    def _batches(
        self, X: Features, compute: Callable[[Any], Any], step: int | None = None
    ) -> Iterator[Any]:
        n_rows, step = count_rows(X), max(1, self._batch_rows() if step is None else step)
        if n_rows <= step:
            return iter([compute(X)])
        return run_tasks(
            lambda start: compute(take_rows(X, slice(start, start + step))),
            range(0, n_rows, step),
            n_jobs=getattr(self, "n_jobs", None),
            on="local threads",
        )

    def _stack(self, X: Features, compute: Callable[[Any], np.ndarray]) -> np.ndarray:
        parts = self._batches(X, compute)
        first, n_rows = next(parts), count_rows(X)
        if len(first) == n_rows:
            return first
        result = np.empty((n_rows, *first.shape[1:]), first.dtype)
        result[: len(first)] = first
        for index, part in enumerate(parts, start=1):
            result[index * len(first) :][: len(part)] = part
        return result

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "label_space_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_label = True
        return tags


def _is_nested_matrix(X: Features) -> bool:
    if not isinstance(X, list | tuple) or len(X) == 0:
        return False
    return isinstance(X[0], list | tuple | np.ndarray) and len(set(map(len, X))) == 1


class IncrementalClassifier(MultilabelClassifier):
    """A classifier that also learns from mini-batches. A subclass supplies `_partial_fit`."""

    __metadata_request__partial_fit: ClassVar = {"sample_weight": True, "classes": True}

    @available_if(lambda self: self._is_incremental())
    def partial_fit(
        self, X: Features, y: Any, classes: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Learn from one mini-batch, going on from the current model.

        Parameters
        ----------
        X, y, sample_weight, **params
            As in `fit`.
        classes : array, default=None
            All classes or tags, if the first call lacks some. A matrix needs none.

        Returns
        -------
        self
            The updated model.
        """
        labels = self._batch_labels(read_labels(y), classes)
        with self._all_or_nothing():
            data = self._training_set("partial_fit", X, labels, sample_weight, None, params)
            self._partial_fit(data)
        return self

    def _partial_fit(self, data: TrainingSet) -> None:
        raise NotImplementedError

    def _is_incremental(self) -> bool:
        return True

    def _batch_labels(self, labels: Labels, classes: Any) -> Labels:
        """Put a mini-batch's labels in the columns of the first one, or in those of `classes`."""
        if self.__sklearn_is_fitted__():
            space = self.label_space_
        elif classes is not None and labels.space.form in ("classes", "tags"):
            space = LabelSpace(read_labels(classes).space.names, labels.space.form)
        else:
            return labels
        if labels.space.form == space.form == "frame" and labels.shape[1] < len(space.names):
            raise ValueError(
                f"Y has {labels.shape[1]} of the model's {len(space.names)} label columns. "
                "Give every mini-batch all of them: encode_labels(tags, labels=label_names_)."
            )
        labels, unknown = labels.align(space)
        if unknown.shape[1]:
            raise ValueError(
                f"Y holds {unknown.space.names.tolist()[0]!r}, which the first call to "
                "partial_fit did not. List every class or tag in that call, with classes=."
            )
        return labels
