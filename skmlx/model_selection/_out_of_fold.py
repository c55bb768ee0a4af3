"""Predict each row with a model that was not trained on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from skmlx._data.features import Features, take_rows
from skmlx._data.resampled import row_groups_of
from skmlx._data.training import TrainingSet, number_groups, read_rows
from skmlx._estimator import FittedModel, final_estimator, is_pairwise, releases_gil
from skmlx._runtime.checks import Seed, check_option, check_sample_weight, make_rng
from skmlx._runtime.memory import check_memory
from skmlx._runtime.parallel import run_tasks
from skmlx.model_selection._folds import make_folds
from skmlx.model_selection._repeats import join_groups
from skmlx.model_selection._splitters import Split


def cross_val_predict(
    estimator: Any,
    X: Features,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    method: str | Sequence[str] = "predict",
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
    random_state: Seed = 0,
) -> Any:
    """Predict each row with a copy of `estimator` that was trained on the other folds.

    Every fold gives the same columns, in the order of `y` (tags are sorted), even if a label is
    constant in its training rows.

    Parameters
    ----------
    estimator : estimator
        Any multilabel classifier, or a pipeline that ends in one.
    X : anything with n_rows rows that `estimator` takes
        Features.
    y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        Target. In a matrix, NaN means "not annotated".
    groups : array of shape (n_rows,), default=None
        Group of each row. An integer `cv` keeps groups whole, and so do the estimator's own splits.
    cv : int, splitter or list of (train, test), default=5
        An integer means shuffled, stratified folds. Each row must be tested exactly once.
    method : {"predict", "predict_proba", "decision_function"} or a list, default="predict"
        What to compute. A list gives a tuple of results from the same fits.
    n_jobs : int, default=None
        Number of folds fitted at once.
    params : dict, default=None
        Arguments of ``fit``, such as ``sample_weight``; those with an entry per row are split.
    random_state : int, Generator or RandomState, default=0
        Seed of the folds of an integer `cv`.

    Returns
    -------
    ndarray of shape (n_rows, n_labels)
        As `method` returns it in skmlx: classes and two-class margins are vectors, and
        predictions are sparse if the estimator has ``sparse_output=True``.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, tags = [[0], [1], [8], [9]], [["a"], ["a"], ["a", "b"], ["a", "b"]]
    >>> cross_val_predict(KNeighborsClassifier(1), X, tags, cv=2).tolist()
    [[1, 0], [1, 0], [1, 1], [1, 1]]
    """
    methods = [method] if isinstance(method, str) else list(method)
    for name in methods:
        check_option("method", name, ("predict", "predict_proba", "decision_function"))
    X, labels = read_rows(X, y)
    params = dict(params or {})
    weight = params.pop("sample_weight", None)
    weight = check_sample_weight(weight, len(labels), len(labels.space.names))
    groups = number_groups(params.pop("groups", groups), len(labels))
    groups = join_groups(groups, row_groups_of(y))
    data = TrainingSet(X, labels.model_columns(), weight, groups, params)
    folds = make_folds(cv, replace(data, labels=labels), make_rng(random_state), strict=True)
    check_each_row_is_tested_once(folds, len(data))
    _, outputs = out_of_fold(estimator, data, folds, methods, n_jobs)
    sparse_output = getattr(final_estimator(estimator), "sparse_output", False)

    def finish(name: str, output: Any) -> Any:
        if name == "predict":
            return labels.space.predictions(output, sparse_output)
        if not labels.space.binary:
            return output
        return output[:, 0] if name == "decision_function" else labels.space.probabilities(output)

    results = tuple(map(finish, methods, outputs))
    return results[0] if isinstance(method, str) else results


def check_each_row_is_tested_once(folds: list[Split], n_rows: int) -> None:
    times_tested = np.bincount(np.concatenate([test for _, test in folds]), minlength=n_rows)
    if (times_tested != 1).any():
        row = np.flatnonzero(times_tested != 1)[0]
        raise ValueError(
            f"The folds must test each row once, but row {row} is tested "
            f"{times_tested[row]} times. Use an integer cv or a K-fold splitter."
        )


def held_out_scores(
    model: Any, data: TrainingSet, folds: list[Split], n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the tested rows, sorted, and the model's best scores for them."""
    rows, [scores] = out_of_fold(model, data, folds, [None], n_jobs)
    return rows, scores


def out_of_fold(
    model: Any,
    data: TrainingSet,
    folds: list[Split],
    methods: Sequence[str | None],
    n_jobs: int | None = None,
) -> tuple[np.ndarray, list[Any]]:
    """Return the tested rows, sorted, and each method's output for them, in model columns.

    The folds need not test each row once. "predict" gives a sparse boolean matrix.
    """
    rows = np.concatenate([test for _, test in folds])
    order, width = np.argsort(rows, kind="stable"), data.labels.shape[1]
    if set(methods) != {"predict"}:
        check_memory(
            16 * len(rows) * width,
            f"Out-of-fold scores for {len(rows):,} rows and {width:,} labels",
            "Use fewer rows, such as a held-out part.",
        )
    on: Any = "threads" if releases_gil(model) else "processes"
    results = run_tasks(_fit_and_predict, folds, model, data, methods, n_jobs=n_jobs, on=on)
    outputs: list[Any] = [
        (sparse.vstack(part, format="csr") if name == "predict" else np.concatenate(part))[order]
        for name, part in zip(methods, zip(*results, strict=True), strict=True)
    ]
    return rows[order], outputs


def _fit_and_predict(
    fold: Split, model: Any, data: TrainingSet, methods: Sequence[str | None]
) -> list[Any]:
    train, test = fold
    training, X_test = data.take(train), take_rows(data.X, test)
    if is_pairwise(model):
        training, X_test = training.with_features(training.X[:, train]), X_test[:, train]
    fitted = FittedModel.fit(clone(model), training)
    return [fitted.sets(X_test) if m == "predict" else fitted.scores(X_test, m) for m in methods]
