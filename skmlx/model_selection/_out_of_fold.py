"""Predict each row with a model that was not trained on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from skmlx._data.features import Features, as_rows, count_rows, take_rows
from skmlx._data.labels import Labels, read_labels
from skmlx._estimator import is_pairwise, layers, releases_gil, score_method, take_params
from skmlx._runtime.checks import Seed, check_option
from skmlx._runtime.memory import check_memory
from skmlx._runtime.parallel import run_tasks
from skmlx.model_selection._fitted import FittedModel
from skmlx.model_selection._folds import make_folds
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
        Group of each row. An integer `cv` keeps groups whole.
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
    X, labels = as_rows(X), read_labels(y)
    if count_rows(X) != len(labels):
        raise ValueError(
            f"X and Y have inconsistent numbers of samples: {count_rows(X)} and {len(labels)}."
        )
    folds = make_folds(cv, X, labels, groups, random_state, strict=True)
    times_tested = np.bincount(np.concatenate([test for _, test in folds]), minlength=len(labels))
    if (times_tested != 1).any():
        row = np.flatnonzero(times_tested != 1)[0]
        raise ValueError(
            f"cross_val_predict needs folds that test each row once, but row {row} is tested "
            f"{times_tested[row]} times. Use an integer cv or a K-fold splitter."
        )
    _, outputs = out_of_fold(estimator, X, labels, folds, methods, n_jobs, params)
    sparse_output = getattr(layers(estimator)[-1], "sparse_output", False)

    def finish(name: str, output: Any) -> Any:
        if name == "predict":
            return labels.space.predictions(output, sparse_output)
        return output[:, 1] if name == "decision_function" and labels.space.binary else output

    results = tuple(map(finish, methods, outputs))
    return results[0] if isinstance(method, str) else results


def out_of_fold(
    model: Any,
    X: Features,
    labels: Labels,
    folds: list[Split],
    methods: Sequence[str] | None = None,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
) -> tuple[np.ndarray, list[Any]]:
    """Return the tested rows, sorted, and each method's output for them.

    The folds need not test each row once. Outputs have a column for each name of the labels:
    "predict" gives a sparse boolean matrix. The default is the model's best scores, dense.
    """
    scores_only = methods is None
    methods = [score_method(model)] if methods is None else methods
    rows = np.concatenate([test for _, test in folds])
    order, width = np.argsort(rows, kind="stable"), len(labels.space.names)
    if scores_only or set(methods) != {"predict"}:
        check_memory(
            16 * len(rows) * width,
            f"Out-of-fold scores for {len(rows):,} rows and {width:,} labels",
            "Use fewer rows, such as a held-out part.",
        )
    shared = (model, X, labels, methods, params or {})
    on: Any = "threads" if releases_gil(model) else "processes"
    parts = zip(*run_tasks(_fit_and_predict, folds, *shared, n_jobs=n_jobs, on=on), strict=True)
    outputs: list[Any] = [
        (sparse.vstack(part, format="csr") if name == "predict" else np.concatenate(part))[order]
        for name, part in zip(methods, parts, strict=True)
    ]
    if scores_only and methods == ["predict"]:
        outputs = [outputs[0].astype(np.float64).toarray()]
    return rows[order], outputs


def _fit_and_predict(
    fold: Split,
    model: Any,
    X: Features,
    labels: Labels,
    methods: Sequence[str],
    params: dict[str, Any],
) -> list[Any]:
    train, test = fold
    X_train, X_test = take_rows(X, train), take_rows(X, test)
    if is_pairwise(model):
        X_train, X_test = X_train[:, train], X_test[:, train]
    params = take_params(params, train, len(labels))
    fitted = FittedModel.fit(clone(model), X_train, labels[train], params)
    return [fitted.sets(X_test) if m == "predict" else fitted.scores(X_test, m) for m in methods]
