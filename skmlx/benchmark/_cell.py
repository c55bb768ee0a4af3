"""Fit, time and score one entrant on one fold."""

import pickle
import warnings
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

import skmlx
from skmlx._data.labels import Labels
from skmlx._estimator import FittedModel, NativeModel, score_method
from skmlx._meta import fresh_copy
from skmlx._runtime.display import printable
from skmlx._runtime.parallel import run_tasks
from skmlx.benchmark._clock import Clock
from skmlx.benchmark._code import python_lines
from skmlx.benchmark._data import Fold, View
from skmlx.benchmark._records import BASELINE, Cell, Settings
from skmlx.benchmark._strategies import Strategy
from skmlx.metrics import Comparison, compare, find_metric, measure, top_scores

_BLOCKS = 10
_MAX_DENSE_CELLS = 2**27
_TOP = 100


@dataclass(frozen=True, eq=False)
class Job:
    """All that a cell depends on but its data. `cell` is the blank to fill in."""

    cell: Cell
    entrant: Any
    view: View
    preprocessor: Any
    settings: Settings
    # Worker processes would not know scikit-learn's configuration.
    config: dict[str, Any] = field(default_factory=get_config)


def takes_raw_features(entrant: Any) -> bool:
    """Whether `entrant` prepares features itself, as a pipeline does."""
    parts = [entrant] if isinstance(entrant, Strategy) else _parts(entrant)
    return any(isinstance(p, Pipeline) or getattr(p, "takes_raw_features", False) for p in parts)


def run_cell(job: Job, fold: Fold, one_core: bool = False) -> Cell:
    """Return the finished cell, or one that says what went wrong."""
    if isinstance(job.entrant, Strategy) and (remedy := job.entrant.missing_extra()):
        return replace(job.cell, error=f"skipped: {remedy}")
    # Boosters start an OpenMP thread per core, and crawl when several processes do so at once.
    threads = threadpool_limits(1, "openmp") if one_core else nullcontext()
    try:
        with threads, config_context(**job.config), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            # As a task, so that BLAS has one thread and rounds alike wherever the cell runs.
            (cell,) = run_tasks(_measure, [job], fold, n_jobs=1, on="processes")
    except Exception as error:
        return replace(job.cell, error=f"failed: {_summary(error)}")
    relevant = [w.message for w in caught if issubclass(w.category, UserWarning | RuntimeWarning)]
    return replace(cell, warnings=list(dict.fromkeys(map(_summary, relevant)))[:3])


def _measure(job: Job, fold: Fold) -> Cell:
    model, settings, truth = _build(job, fold), job.settings, fold.test.labels
    code = python_lines([job.preprocessor, model] if job.view == "prepared" else [model])
    train, X_test = fold.train, fold.test.X
    if not isinstance(model, NativeModel):
        # The fold is shared, and another library's model may write into its input.
        train, X_test = train.with_features(deepcopy(train.X)), deepcopy(X_test)
    for part in _parts(model):
        if isinstance(part, NativeModel):
            part.warm_up()
    wide = isinstance(model, NativeModel) and len(truth) * truth.shape[1] > _MAX_DENSE_CELLS
    if wide:
        model.set_params(sparse_output=True)
    needs = {name: find_metric(name).needs for name in settings.metrics}
    ranks = set(needs.values()) != {"sets"}

    clock = Clock(settings.timeout)
    fitted, fit_seconds = clock.time(lambda: FittedModel.fit(model, train))
    (predicted, scores), predict_seconds = clock.time(
        lambda: (fitted.predicted(X_test), _scores(fitted, X_test, wide) if ranks else None)
    )

    offered = {
        "sets": True,
        "scores": scores is not None,
        "probabilities": isinstance(scores, np.ndarray) and hasattr(model, "predict_proba"),
    }
    if not offered[needs[settings.scoring]]:
        raise ValueError(f"{settings.scoring} needs {needs[settings.scoring]}, and it gives none.")
    whole = compare(truth, predicted, scores)
    hits, n_true, n_predicted = whole.per_label
    return replace(
        job.cell,
        scores={name: _score(name, whole) if offered[needs[name]] else None for name in needs},
        partial_scores=_jackknife(settings, truth, predicted, scores) if fold.is_alone else [],
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        model_bytes=_pickled_size(model),
        hits=hits.tolist(),
        mistakes=(n_true + n_predicted - 2 * hits).tolist(),
        code=code,
    )


def _build(job: Job, fold: Fold) -> Any:
    model, settings = job.entrant, job.settings
    if isinstance(model, Strategy):
        model = model.build(fold.train.X, fold.train.labels.named_columns(), settings.scoring)
    if settings.tune_thresholds and job.cell.strategy != BASELINE:
        model = skmlx.TunedThresholdClassifier(model, scoring=settings.scoring)
    model = fresh_copy(model)
    if model.get_params(deep=False).get("random_state", 0) is None:
        model.set_params(random_state=settings.random_state)
    return fresh_copy(model, np.random.default_rng(settings.random_state))


def _parts(model: Any) -> list[Any]:
    return [model, *model.get_params().values()]


def _scores(fitted: FittedModel, X: Any, wide: bool) -> Any:
    if score_method(fitted.model) == "predict":
        return None
    if wide:
        warnings.warn(f"Ranking metrics saw only each row's best {_TOP} labels.", stacklevel=1)
        return top_scores(fitted, X, _TOP)
    try:
        return fitted.named_scores(X)
    except AttributeError:
        # scikit-multilearn has a predict_proba even if its base model has none.
        return None


def _jackknife(settings: Settings, truth: Labels, sets: Labels, scores: Any) -> list[float | None]:
    """The deciding score with each block of test rows left out in turn."""
    blocks = np.random.default_rng(settings.random_state).permutation(len(truth)) % _BLOCKS
    ranks = find_metric(settings.scoring).needs != "sets"
    kept = [np.flatnonzero(blocks != block) for block in np.unique(blocks)]
    return [
        _score(settings.scoring, compare(truth[rows], sets[rows], scores[rows] if ranks else None))
        for rows in kept
        if len(rows)
    ]


def _score(name: str, comparison: Comparison) -> float | None:
    value = float(measure(name, comparison))
    return value if np.isfinite(value) else None


def _pickled_size(model: Any) -> int | None:
    sizes: list[int] = []
    try:
        counter = SimpleNamespace(write=lambda data: sizes.append(memoryview(data).nbytes))
        cloudpickle.dump(model, counter, protocol=5)
    except (pickle.PicklingError, TypeError):
        return None
    return sum(sizes)


def _summary(problem: BaseException | str) -> str:
    text = " ".join(str(problem).split())
    return f"{type(problem).__name__}: {printable(text, 400)}"
