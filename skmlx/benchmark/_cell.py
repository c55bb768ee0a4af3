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
from threadpoolctl import threadpool_limits

from skmlx._data.labels import Labels
from skmlx._estimator import FittedModel, NativeModel, reads_raw_rows, score_method
from skmlx._runtime.display import printable
from skmlx._runtime.parallel import run_tasks
from skmlx.benchmark._building import seeded_model
from skmlx.benchmark._clock import Clock
from skmlx.benchmark._code import python_lines
from skmlx.benchmark._data import Fold, View
from skmlx.benchmark._records import BASELINE, Cell, Settings
from skmlx.benchmark._rule import better_threshold, with_threshold
from skmlx.benchmark._strategies import Strategy
from skmlx.benchmark._unseen import without_unseen
from skmlx.decision import TunedThresholdClassifier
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
    # Options such as `keep` and `pretrained`, for a named strategy that reads raw features.
    columns: dict[str, Any]
    settings: Settings
    # Worker processes would not know scikit-learn's configuration.
    config: dict[str, Any] = field(default_factory=get_config)


def takes_raw_features(entrant: Any) -> bool:
    """Whether `entrant` prepares features itself, as a pipeline does."""
    parts = [entrant] if isinstance(entrant, Strategy) else _parts(entrant)
    return any(map(reads_raw_rows, parts))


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
    settings, clock = job.settings, Clock(job.settings.timeout)
    model = seeded_model(job.entrant, fold.train, settings.scoring, job.columns, fold.seed)
    for part in _parts(model):
        if isinstance(part, NativeModel):
            part.warm_up()
    train, X_test, truth = fold.train, fold.test.X, fold.test.labels
    if not isinstance(model, NativeModel):
        # The fold is shared, and another library's model may write into its input.
        train, X_test = train.with_features(deepcopy(train.X)), deepcopy(X_test)
    wide = isinstance(model, NativeModel) and len(truth) * truth.shape[1] > _MAX_DENSE_CELLS

    model, threshold, trial_seconds = _with_rule(model, job, fold, clock)
    code = python_lines([job.preprocessor, model] if job.view == "prepared" else [model])
    if wide:
        model.set_params(sparse_output=True)
    needs = {name: find_metric(name).needs for name in settings.metrics}
    ranks = set(needs.values()) != {"sets"}
    fitted, fit_seconds = clock.time(lambda: FittedModel.fit(model, train))
    (predicted, scores), predict_seconds = clock.time(
        lambda: (fitted.predicted(X_test), _scores(fitted, X_test, wide) if ranks else None)
    )
    predicted, scores = without_unseen(model, fold.is_unseen, predicted, scores)

    offered = {
        "sets": True,
        "scores": scores is not None,
        "probabilities": isinstance(scores, np.ndarray) and hasattr(model, "predict_proba"),
    }
    if not offered[needs[settings.scoring]]:
        raise ValueError(f"{settings.scoring} needs {needs[settings.scoring]}, and it gives none.")
    metrics = [name for name in needs if offered[needs[name]]]
    whole = compare(truth, predicted, scores)
    hits, n_true, n_predicted = whole.per_label
    return replace(
        job.cell,
        scores=dict.fromkeys(needs) | {name: _score(name, whole) for name in metrics},
        partial_scores=_jackknife(metrics, fold, predicted, scores) if fold.is_alone else {},
        fit_seconds=trial_seconds + fit_seconds,
        predict_seconds=predict_seconds,
        model_bytes=_pickled_size(model),
        hits=hits.tolist(),
        mistakes=(n_true + n_predicted - 2 * hits).tolist(),
        code=code,
        threshold=threshold,
    )


def _with_rule(model: Any, job: Job, fold: Fold, clock: Clock) -> tuple[Any, float | None, float]:
    """Return the model with its decision rule, the threshold if any, and the time spent."""
    mode, scoring = job.settings.tune_thresholds, job.settings.scoring
    if not mode or job.cell.strategy == BASELINE:
        return model, None, 0.0
    if mode != "auto":
        return TunedThresholdClassifier(model, scoring=scoring, random_state=fold.seed), None, 0.0
    trial = fold.trial if isinstance(model, NativeModel) else deepcopy(fold.trial)
    threshold, seconds = clock.time(lambda: better_threshold(model, trial, find_metric(scoring)))
    return with_threshold(model, threshold), threshold, seconds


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


def _jackknife(
    metrics: list[str], fold: Fold, sets: Labels, scores: Any
) -> dict[str, list[float | None]]:
    """Each metric with each block of test rows left out in turn."""
    blocks = np.random.default_rng(fold.seed).permutation(len(sets)) % _BLOCKS
    partial: dict[str, list[float | None]] = {name: [] for name in metrics}
    for block in np.unique(blocks):
        if len(rows := np.flatnonzero(blocks != block)):
            rest = compare(
                fold.test.labels[rows], sets[rows], None if scores is None else scores[rows]
            )
            for name in metrics:
                partial[name].append(_score(name, rest))
    return partial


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
