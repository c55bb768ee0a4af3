"""Score candidates out of fold, and find their best mixture."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skmlx._data.features import Matrix
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.parallel import run_tasks
from skmlx.auto._portfolio import Candidate
from skmlx.ensemble import VotingClassifier
from skmlx.model_selection import Split, out_of_fold

# A lighter member is not worth its time and its room.
_LEAST_WEIGHT = 0.04


class Trial(NamedTuple):
    """A candidate's output for the held-out rows, in the model's columns."""

    proba: np.ndarray
    sets: Any  # its own predictions, if they were asked for and it predicts whole sets


def run_trials(
    candidates: list[Candidate],
    data: TrainingSet,
    folds: list[Split],
    with_sets: bool,
    n_jobs: int | None,
) -> list[Trial]:
    """Rows come in the order of the folds, whose test rows must be sorted."""
    transformers = list(dict.fromkeys(candidate.transformer for candidate in candidates))
    features = list(run_tasks(_features, transformers, data.X, n_jobs=n_jobs, on="threads"))
    tasks = [
        (
            candidate.model,
            transformers.index(candidate.transformer),
            fold,
            with_sets and candidate.is_joint,
        )
        for candidate in candidates
        for fold in folds
    ]
    views = [data.with_features(X) for X in features]
    results = run_tasks(_run_fold, tasks, views, n_jobs=n_jobs, on="threads")
    parts = iter(list(results))
    trials = []
    for _ in candidates:
        proba, sets = zip(*(next(parts) for _ in folds), strict=True)
        trials.append(Trial(np.vstack(proba), None if sets[0] is None else np.vstack(sets)))
    return trials


def _features(transformer: Any, X: Matrix) -> Matrix:
    return X if transformer is None else clone(transformer).fit_transform(X)


def _run_fold(task: tuple[Any, int, Split, bool], views: list[TrainingSet]) -> Trial:
    model, view, fold, with_sets = task
    methods = ["predict_proba", "predict"] if with_sets else ["predict_proba"]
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


def blend(trials: list[Trial], weights: np.ndarray) -> np.ndarray:
    total = np.zeros_like(trials[0].proba)
    for at in np.flatnonzero(weights):
        total += np.float32(weights[at]) * trials[at].proba
    return total


def mixture(candidates: list[Candidate], weights: np.ndarray) -> Any:
    """Build the unfitted model that averages the candidates, with each transformer once."""
    members = []
    used = [(c, weight) for c, weight in zip(candidates, weights.tolist(), strict=True) if weight]
    for transformer in dict.fromkeys(candidate.transformer for candidate, _ in used):
        group = [(c.model, weight) for c, weight in used if c.transformer is transformer]
        if transformer is None:
            members += group
        else:
            pipeline = Pipeline([("features", transformer), ("model", _vote(group))])
            members.append((pipeline, sum(weight for _, weight in group)))
    return _vote(members)


def _vote(members: list[tuple[Any, float]]) -> Any:
    if len(members) == 1:
        return members[0][0]
    named = [(f"{type(m).__name__.lower()}-{at}", m) for at, (m, _) in enumerate(members, 1)]
    return VotingClassifier(named, weights=[weight for _, weight in members])
