"""Score candidates out of fold, and find their best mixture."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skmlx._data.features import Matrix
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import JointLearner
from skmlx._meta import fresh_copy
from skmlx._runtime.parallel import run_tasks
from skmlx._runtime.progress import tracked
from skmlx.auto._portfolio import Candidate
from skmlx.auto._table import Table
from skmlx.ensemble import VotingClassifier
from skmlx.model_selection import Split, out_of_fold

# A lighter member is not worth its time and its room.
_LEAST_WEIGHT = 0.04
# On text, where every member is large, one must also raise the score by this share.
_LEAST_GAIN = 0.004

Members = list[tuple[Any, float]]


class Trial(NamedTuple):
    """A candidate's output for the held-out rows, in the model's columns."""

    proba: np.ndarray
    sets: Any  # its own predictions, if they were asked for and it predicts whole sets


def run_trials(
    candidates: list[Candidate],
    data: TrainingSet,
    table: Table | None,
    folds: list[Split],
    with_sets: bool,
    n_jobs: int | None,
) -> list[Trial]:
    """Rows come in the order of the folds, whose test rows must be sorted."""
    transformers = list(dict.fromkeys(candidate.transformer for candidate in candidates))
    features = list(run_tasks(_features, transformers, data.X, n_jobs=n_jobs, on="threads"))
    views, tasks = [data.with_features(X) for X in features], []
    # The dearest go first, so that no thread is left alone with one at the end.
    for candidate in sorted(candidates, key=lambda candidate: -candidate.seconds):
        view = transformers.index(candidate.transformer)
        if candidate.reads_table:
            own = data if table is None else data.with_features(table.frame)
            model = candidate.model
            view = len(views)
            views.append(model.share(own) if isinstance(model, JointLearner) else own)
        tasks += [(candidate, view, fold, with_sets and candidate.is_joint) for fold in folds]
    inner_jobs = n_jobs if len(tasks) == 1 else None
    running = run_tasks(_run_fold, tasks, views, inner_jobs, n_jobs=n_jobs, on="threads")
    results = list(tracked(running, "Trying models", len(tasks)))
    trials = []
    for candidate in candidates:
        parts = [part for task, part in zip(tasks, results, strict=True) if task[0] is candidate]
        proba, sets = zip(*parts, strict=True)
        trials.append(Trial(np.vstack(proba), None if sets[0] is None else np.vstack(sets)))
    return trials


def _features(transformer: Any, X: Matrix) -> Matrix:
    return X if transformer is None else clone(transformer).fit_transform(X)


def _run_fold(
    task: tuple[Candidate, int, Split, bool], views: list[TrainingSet], n_jobs: int | None
) -> Trial:
    candidate, view, fold, with_sets = task
    methods = ["predict_proba", "predict"] if with_sets else ["predict_proba"]
    model = fresh_copy(candidate.model, n_jobs=n_jobs)
    _, (proba, *sets) = out_of_fold(model, views[view], [fold], methods, n_jobs=1)
    return Trial(proba.astype(np.float32), sets[0].toarray() if with_sets else None)


def blend_weights(trials: list[Trial], truth: Labels, weight: np.ndarray | None) -> np.ndarray:
    """Non-negative weights, summing to 1, with the least squared error on the annotated cells."""
    gram, step = np.zeros((len(trials), len(trials))), 1 + 2**18 // truth.shape[1]
    for start in range(0, len(truth), step):
        rows = slice(start, start + step)
        errors = np.nan_to_num(np.stack([t.proba[rows] for t in trials]) - truth[rows].dense())
        if weight is not None:
            errors = errors * np.sqrt(weight[rows, None])
        errors = errors.reshape(len(trials), -1).astype(np.float64)
        gram += errors @ errors.T
    # Least w'Gw on the simplex is, up to scale, least |R w|^2 + (sum(w) - 1)^2 with R'R = G.
    root = np.linalg.cholesky(gram / (gram.trace() or 1) + 1e-9 * np.eye(len(trials))).T
    system = np.vstack([root, np.ones(len(trials))])
    weights = nnls(system, np.eye(len(system))[-1])[0]
    weights[weights < min(_LEAST_WEIGHT * weights.sum(), weights.max())] = 0
    return weights / weights.sum()


def paying_weights(
    trials: list[Trial], truth: Labels, weight: np.ndarray | None, score: Callable[[Trial], float]
) -> np.ndarray:
    """Start from the best trial alone, and add each of the others that pays."""
    if len(trials) == 1:
        return np.ones(1)
    scores = [score(Trial(trial.proba, None)) for trial in trials]
    first, *others = np.argsort(-np.nan_to_num(scores, nan=-np.inf), kind="stable")
    weights, best = np.eye(len(trials))[first], scores[first]
    helpful = blend_weights(trials, truth, weight) > 0
    for other in others:
        if not helpful[other]:
            continue
        members, wider = np.append(np.flatnonzero(weights), other), np.zeros(len(trials))
        wider[members] = blend_weights([trials[at] for at in members], truth, weight)
        if (merit := score(Trial(blend(trials, wider), None))) > best + _LEAST_GAIN * abs(best):
            weights, best = wider, merit
    return weights


def blend(trials: list[Trial], weights: np.ndarray) -> np.ndarray:
    if np.count_nonzero(weights) == 1:
        return trials[weights.argmax()].proba
    total = np.zeros_like(trials[0].proba)
    for at in np.flatnonzero(weights):
        total += np.float32(weights[at]) * trials[at].proba
    return total


def mixture(
    candidates: list[Candidate], weights: np.ndarray, table: Table | None, n_jobs: int | None
) -> Any:
    """Build the unfitted model that averages the candidates, with each transformer once."""
    used = [(c, weight) for c, weight in zip(candidates, weights.tolist(), strict=True) if weight]
    trees = [(c.final_model(), weight) for c, weight in used if c.reads_table]
    others = [(c, weight) for c, weight in used if not c.reads_table]
    members = []
    for transformer in dict.fromkeys(candidate.transformer for candidate, _ in others):
        group = [(c.final_model(), weight) for c, weight in others if c.transformer is transformer]
        members += _after(transformer, group, n_jobs)
    members = _after(None if table is None else table.encoder, members, n_jobs)
    return _vote(trees + members, n_jobs)


def _after(transformer: Any, members: Members, n_jobs: int | None) -> Members:
    """Put `members` behind `transformer`, as one member that has the weight of them all."""
    if transformer is None or not members:
        return members
    pipeline = Pipeline([("features", transformer), ("model", _vote(members, n_jobs))])
    return [(pipeline, sum(weight for _, weight in members))]


def _vote(members: Members, n_jobs: int | None) -> Any:
    if len(members) == 1:
        return members[0][0]
    named = [(f"{type(m).__name__.lower()}-{at}", m) for at, (m, _) in enumerate(members, 1)]
    return VotingClassifier(named, weights=[weight for _, weight in members], n_jobs=n_jobs)
