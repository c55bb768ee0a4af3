"""Compare strategies on the same folds."""

import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import skmlx
from skmlx._runtime.checks import check_integer, check_option, check_real
from skmlx.benchmark._baseline import BaselineClassifier
from skmlx.benchmark._building import shared_encoder, text_options
from skmlx.benchmark._cell import Job, takes_raw_features
from skmlx.benchmark._data import View, make_problems
from skmlx.benchmark._partial import Interrupted, comparable_part
from skmlx.benchmark._records import BASELINE, Cell, Settings
from skmlx.benchmark._results import Results
from skmlx.benchmark._run import Run
from skmlx.benchmark._strategies import Strategy, strategies
from skmlx.metrics import SET_METRICS, parse_scoring

METRICS = (*SET_METRICS, "ranking_average_precision")
_LIBRARIES = ("scikit-learn", "numpy", "scipy", "pandas", "numba")
_OPTIONAL_LIBRARIES = ("tensorflow", "keras", "scikit-multilearn", "lightgbm", "xgboost")


def compare(
    estimators: Mapping[str, Any] | Iterable[str] | None,
    X: Any,
    Y: Any = None,
    *,
    cv: Any = 5,
    test: Any = None,
    groups: Any = None,
    time: Any = None,
    keep: Any = None,
    day_first: bool | None = None,
    pretrained: Any = None,
    descriptions: Any = None,
    scoring: str = "f1_micro",
    metrics: Iterable[str] = METRICS,
    preprocessor: Any = "auto",
    tune_thresholds: bool | Literal["auto"] = "auto",
    timeout: float | None = None,
    n_jobs: int | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    random_state: int = 0,
    verbose: bool = False,
) -> Results:
    """Score estimators on the same folds, beside a baseline, and test whether they differ.

    Everything is learnt inside each training fold. An estimator that fails gets a row that says
    why, and the others go on.

    Parameters
    ----------
    estimators : dict of name to estimator, list of str, or None
        Any multilabel classifiers, searches and pipelines; they are cloned. Names, or None,
        are passed to `strategies`.
    X : features, Dataset, or dict of name to Dataset or (X, Y)
        Arrays, sparse matrices, frames or texts. A dict holds several data sets.
    Y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector, default=None
        The target, unless `X` holds it.
    cv : int, splitter or list of (train, test), default=5
        An integer means shuffled, stratified folds.
    test : Dataset or (X, Y), default=None
        A test set to use in place of folds. With several data sets, a dict by name.
    groups : array of shape (n_rows,), default=None
        Rows of one group stay in one fold, also of an estimator's own inner folds. With several
        data sets, a dict by name.
    time : array of shape (n_rows,), default=None
        Numbers or datetimes. The later half of the rows is cut into `cv` periods, and each is
        tested by models of the rows before it. With several data sets, a dict by name.
    keep : list of column names or positions, default=None
        Columns that are features although they look like identifiers or copies of the labels,
        which are otherwise hidden from every entrant. With several data sets, a dict by name.
    day_first : bool, default=None
        Whether a date such as 03/04/2024 begins with the day, where its column does not show it.
    pretrained : bool, str, path or object, default=None
        As in ``FeatureEncoder``, for the shared encoder and the strategies "label-text" and "auto".
    descriptions : dict, default=None
        What labels mean, for the strategies "label-text" and "auto". A label that only a
        fold's test rows have counts as a miss, unless it is described here.
    scoring : str, default="f1_micro"
        The metric that decides the verdict; see `skmlx.metrics.get_scorer_names`.
    metrics : list of str
        The other metrics to report.
    preprocessor : "auto", transformer or None, default="auto"
        Fitted once per fold for all estimators. "auto" is a ``FeatureEncoder``, except that
        estimators that are or hold a pipeline get the features as they came.
    tune_thresholds : "auto" or bool, default="auto"
        "auto" gives each estimator the better of its own rule and one threshold tuned for
        `scoring`, chosen on training rows. True wraps each in a ``TunedThresholdClassifier``,
        which takes about three times as long. False leaves each its own rule.
    timeout : float, default=None
        Seconds that an estimator may take to fit and predict one fold.
    n_jobs : int, default=None
        Number of cells, each an estimator on a fold, that run at once.
    out : path, default=None
        A folder for ``results.json``, ``results.csv``, ``results.tex`` and ``report.html``. Each
        cell is stored there when it finishes, and the same call resumes an interrupted run.
    overwrite : bool, default=False
        Whether to replace the output of a different run in `out`. No other file is replaced.
    random_state : int, default=0
        Seeds the folds, and the estimators that have no seed.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Results

    Raises
    ------
    Interrupted
        On Ctrl-C: a ``KeyboardInterrupt`` whose ``results`` hold the folds that were finished.

    Notes
    -----
    Under ``tune_thresholds="auto"``, a copy of the estimator learns from a third of each fold's
    training rows, and both rules are scored on up to 1,000 of the others. An estimator keeps its
    own rule if it has no scores or tunes thresholds itself. All do with fewer than 30 training
    rows, with three or more classes, or if `scoring` reads scores. The fit time includes this
    choice, the predict time covers sets and scores, and the size is that of the pickled model.

    Folds given as `cv` are used as they are, with a note if they separate related rows. Other
    libraries' models are not shown the labels that are constant in a fold. With `timeout` or
    several jobs, models run in worker processes, so a crash costs only its own row.

    Over several data sets the baseline is left out of the ranks and the Friedman test, where its
    last place would count as a difference. The best estimator must beat it in a separate Wilcoxon
    test.

    A stored cell depends on the code of your own classes and functions, but not on files that they
    read. Failed cells are tried again, and no cell is deleted. Results of an earlier skmlx can be
    loaded, but count as a different run.

    Examples
    --------
    >>> from skmlx import BinaryRelevance
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(300, random_state=0)
    >>> compare({"relevance": BinaryRelevance()}, X, Y).verdict().winner
    'relevance'
    """
    check_integer("random_state", random_state, 0)
    if timeout is not None:
        check_real("timeout", timeout)
    metrics = [metrics] if isinstance(metrics, str) else metrics
    parsed = {metric.name: metric for metric in map(parse_scoring, [scoring, *metrics])}
    scoring = next(iter(parsed))
    check_option("tune_thresholds", tune_thresholds, ["auto", True, False])
    if tune_thresholds == "auto" and parsed[scoring].needs != "sets":
        tune_thresholds = False
    if tune_thresholds and parsed[scoring].needs != "sets":
        raise ValueError(
            f"Thresholds cannot be tuned for {scoring}, which reads scores and not label sets. "
            "Decide by a metric such as f1_micro, or tune no thresholds."
        )
    entrants = _check_entrants(estimators) | {BASELINE: BaselineClassifier(scoring)}
    automatic = isinstance(preprocessor, str) and preprocessor == "auto"
    if not (automatic or preprocessor is None or hasattr(preprocessor, "fit_transform")):
        raise TypeError(f"preprocessor must be 'auto', a transformer or None: {preprocessor!r}.")
    own = [name for name, model in entrants.items() if automatic and takes_raw_features(model)]
    settings = Settings(
        scoring=scoring,
        metrics=list(parsed),
        lower_is_better=[name for name, metric in parsed.items() if not metric.greater_is_better],
        tune_thresholds="auto" if tune_thresholds == "auto" else bool(tune_thresholds),
        timeout=timeout and float(timeout),
        random_state=int(random_state),
        notes=[f"{name} prepares its own features, which its times include." for name in own],
    )
    text = text_options(entrants.values(), pretrained, descriptions)
    problems = make_problems(X, Y, cv, random_state, test=test, groups=groups, time=time, keep=keep)

    def view(name: str) -> View:
        if name == BASELINE:
            return "blind"
        return "raw" if name in own or preprocessor is None else "prepared"

    jobs = []
    for dataset, problem in problems.items():
        columns = {"keep": problem.keep, "day_first": day_first, **text}
        shared = shared_encoder(columns) if automatic else preprocessor
        for fold, name in product(range(len(problem.splits)), entrants):
            cell = Cell(dataset, name, fold)
            jobs.append(Job(cell, entrants[name], view(name), shared, columns, settings))
    run, versions = Run(problems, jobs), _versions()
    if out is not None:
        settings = replace(settings, fingerprint=run.store_in(Path(out), versions, overwrite))
    datasets = {name: problem.summary for name, problem in problems.items()}
    try:
        run.finish(n_jobs, verbose)
    except KeyboardInterrupt:
        # Without the fingerprint, a part cannot be saved over the whole.
        so_far = Results(run.cells(), datasets, replace(settings, fingerprint=None), versions)
        so_far = comparable_part(so_far, list(entrants))
        if not so_far.cells:
            raise
        raise Interrupted(so_far) from None
    results = Results(run.cells(), datasets, settings, versions, run.n_reused)
    if out is not None:
        results.save(out, overwrite)
    return results


def _check_entrants(estimators: Any) -> dict[str, Any]:
    if hasattr(estimators, "fit"):
        raise TypeError("estimators must be a dict, such as {'mine': model}, not one estimator.")
    if not isinstance(estimators, Mapping):
        estimators = strategies(estimators)
    if not estimators:
        raise ValueError("There is nothing to compare: name at least one estimator.")
    for name, model in estimators.items():
        if not isinstance(name, str) or name == BASELINE:
            raise ValueError(f"Names must be strings, and not {BASELINE!r}. Rename {name!r}.")
        usable = hasattr(model, "fit") and hasattr(model, "get_params")
        if isinstance(model, type) or not (usable or isinstance(model, Strategy)):
            raise TypeError(f"{name!r} must be an instance of an estimator, not {model!r}.")
    return dict(estimators)


def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version(), "skmlx": skmlx.__version__}
    for name in (*_LIBRARIES, *_OPTIONAL_LIBRARIES):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
