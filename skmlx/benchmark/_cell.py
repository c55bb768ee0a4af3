"""Fit, time and score one entrant on one fold."""

import pickle
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
from sklearn.pipeline import Pipeline

import skmlx
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, NativeModel, score_method
from skmlx._meta import fresh_copy
from skmlx._runtime.parallel import run_tasks
from skmlx.benchmark._clock import Clock
from skmlx.benchmark._code import python_lines
from skmlx.benchmark._data import Fold, View
from skmlx.benchmark._records import BASELINE, Cell, Settings
from skmlx.benchmark._strategies import Strategy
from skmlx.metrics import Comparison, compare, find_metric, measure, top_scores

_BLOCKS = 10
_MAX_DENSE_CELLS = 2**27
_TOP_LABELS = 100


@dataclass(frozen=True, eq=False)
class Job:
    """All that a cell depends on but its data. `cell` is the blank to fill in."""

    cell: Cell
    entrant: Any
    view: View
    preprocessor: Any
    settings: Settings
    only_fold: bool


def takes_raw_features(entrant: Any) -> bool:
    """Whether `entrant` prepares features itself, as a pipeline does."""
    if isinstance(entrant, Strategy):
        return entrant.name == "auto"
    own = ("AutoClassifier", "NeuralTextClassifier")
    return any(isinstance(p, Pipeline) or type(p).__name__ in own for p in _parts(entrant))


def run_cell(job: Job, fold: Fold, clock: Clock) -> Cell:
    """Return the finished cell, or one that says what went wrong."""
    if isinstance(job.entrant, Strategy) and (remedy := job.entrant.missing_extra()):
        return replace(job.cell, error=f"skipped: {remedy}")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            # As a task, so that BLAS has one thread and rounds alike wherever the cell runs.
            (cell,) = run_tasks(_measure, [job], fold, clock, n_jobs=1, on="processes")
    except Exception as error:
        return replace(job.cell, error=f"failed: {_summary(error)}")
    relevant = [w.message for w in caught if issubclass(w.category, UserWarning | RuntimeWarning)]
    return replace(cell, warnings=list(dict.fromkeys(map(_summary, relevant)))[:3])


def _measure(job: Job, fold: Fold, clock: Clock) -> Cell:
    model, settings = _build(job, fold), job.settings
    code = python_lines([job.preprocessor, model] if job.view == "prepared" else [model])
    if not isinstance(model, NativeModel):
        # The fold is shared, and another library's model may write into its input.
        fold = replace(fold, X_train=deepcopy(fold.X_train), X_test=deepcopy(fold.X_test))
    if any(type(part).__module__.startswith("skmlx.neural") for part in _parts(model)):
        _start_tensorflow()
    wide = (
        isinstance(model, NativeModel)
        and fold.test.shape[0] * fold.test.shape[1] > _MAX_DENSE_CELLS
    )
    if wide:
        model.set_params(sparse_output=True)
    fitted, fit_seconds = clock.time(
        lambda: FittedModel.fit(model, TrainingSet(fold.X_train, fold.train.model_columns()))
    )
    needs = {name: find_metric(name).needs for name in settings.metrics}

    def predict() -> tuple[Labels, Any]:
        sets = fitted.predicted(fold.X_test)
        ranked = set(needs.values()) != {"sets"}
        return sets, _scores(fitted, fold, wide) if ranked else None

    (sets, scores), predict_seconds = clock.time(predict)
    offered = {
        "sets": True,
        "scores": scores is not None,
        "probabilities": isinstance(scores, np.ndarray) and hasattr(model, "predict_proba"),
    }
    metrics = [name for name in settings.metrics if offered[needs[name]]]
    if settings.scoring not in metrics:
        raise ValueError(f"{settings.scoring} needs {needs[settings.scoring]}, and it gives none.")

    def comparison(rows: np.ndarray) -> Comparison:
        ranked = needs[settings.scoring] != "sets"
        return compare(fold.test[rows], sets[rows], scores[rows] if ranked else None)

    whole = compare(fold.test, sets, scores)
    hits, true, predicted = whole.per_label
    return replace(
        job.cell,
        scores=dict.fromkeys(settings.metrics) | {name: _score(name, whole) for name in metrics},
        partial_scores=_jackknife(job, len(sets), comparison) if job.only_fold else [],
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        model_bytes=_pickled_size(model),
        hits=hits.tolist(),
        mistakes=(true + predicted - 2 * hits).tolist(),
        code=code,
    )


def _build(job: Job, fold: Fold) -> Any:
    model, settings = job.entrant, job.settings
    if isinstance(model, Strategy):
        model = model.build(fold.X_train, fold.train, settings.scoring)
    if settings.tune_thresholds and job.cell.strategy != BASELINE:
        model = skmlx.TunedThresholdClassifier(model, scoring=settings.scoring)
    model = fresh_copy(model)
    if model.get_params(deep=False).get("random_state", 0) is None:
        model.set_params(random_state=settings.random_state)
    return fresh_copy(model, np.random.default_rng(settings.random_state))


def _parts(model: Any) -> list[Any]:
    return [model, *model.get_params().values()]


@cache
def _start_tensorflow() -> None:
    """Pay for the import and for TensorFlow's first graph before the clock runs."""
    skmlx.NeuralClassifier(epochs=1).fit(np.eye(4), np.eye(4)).predict(np.eye(4))


def _scores(fitted: FittedModel, fold: Fold, wide: bool) -> Any:
    model = fitted.model
    if score_method(model) == "predict":
        return None
    if not wide:
        try:
            return fitted.named_scores(fold.X_test)
        except AttributeError:
            # scikit-multilearn has a predict_proba even if its base model has none.
            return None
    k = min(_TOP_LABELS, model.n_labels_)
    warnings.warn(f"Ranking metrics saw only each row's best {k} labels.", stacklevel=1)
    return top_scores(fitted, fold.X_test, k)


def _jackknife(
    job: Job, n_rows: int, comparison: Callable[[np.ndarray], Comparison]
) -> list[float | None]:
    blocks = np.random.default_rng(job.settings.random_state).permutation(n_rows) % _BLOCKS
    kept = [np.flatnonzero(blocks != block) for block in range(min(_BLOCKS, n_rows))]
    return [_score(job.settings.scoring, comparison(rows)) for rows in kept if len(rows)]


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
    return f"{type(problem).__name__}: {text[:400]}{'…' * (len(text) > 400)}"
