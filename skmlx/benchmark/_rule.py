"""Choose between a model's own decision rule and a tuned threshold, from training rows alone.

A copy of the model learns from a third of the rows, which costs about a third of a fit, and is
scored on others. One threshold serves all labels: the score is flat near the best one, so it
carries over to the model of all rows, which thresholds for single labels would not.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, final_estimator, score_method
from skmlx._meta import fresh_copy
from skmlx.auto import AutoClassifier
from skmlx.decision import (
    HeldOut,
    ThresholdClassifier,
    Thresholds,
    TunedThresholdClassifier,
    tune_thresholds,
)
from skmlx.metrics import Metric
from skmlx.model_selection import make_folds

_MIN_ROWS = 30
_MAX_SCORED_ROWS = 1000
_MAX_SCORED_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Trial:
    """Training rows, split into those that a copy learns from and those that it is scored on."""

    learnt: TrainingSet
    scored: TrainingSet

    @classmethod
    def of(cls, data: TrainingSet, seed: int) -> "Trial | None":
        """Return None where there are too few rows, or where the best class is predicted."""
        if len(data) < _MIN_ROWS or data.labels.space.exclusive:
            return None
        others, third = make_folds(3, data, seed)[0]
        limit = min(_MAX_SCORED_ROWS, max(_MIN_ROWS, _MAX_SCORED_CELLS // data.labels.shape[1]))
        scored = np.sort(np.random.default_rng(seed).permutation(others)[:limit])
        return cls(data.take(third), data.take(scored))


def better_threshold(model: Any, trial: Trial | None, metric: Metric) -> float | None:
    """Return a threshold that beats the unfitted `model`'s own rule in the trial, if one does."""
    tunes_itself = isinstance(final_estimator(model), AutoClassifier | TunedThresholdClassifier)
    if trial is None or tunes_itself or score_method(model) == "predict":
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about a model that is not kept
            fitted = FittedModel.fit(fresh_copy(model), trial.learnt)
            own_sets, scores = fitted.sets(trial.scored.X), fitted.scores(trial.scored.X)
    except Exception as error:  # a model may need more rows, or only pretend to have scores
        warnings.warn(f"No threshold could be tuned: {error}", stacklevel=2)
        return None
    truth = trial.scored.labels
    held_out = HeldOut(scores, truth, None, score_method(fitted.model) == "decision_function")
    threshold = float(f"{tune_thresholds(held_out, metric, strategy='global')[0]:.4g}")
    merit = held_out.merit(Thresholds(np.full(scores.shape[1], threshold)), metric)
    is_better = math.isfinite(threshold) and merit > metric.score(truth, own_sets, None, None)
    return threshold if is_better else None


def with_threshold(model: Any, threshold: float | None) -> Any:
    return model if threshold is None else ThresholdClassifier(model, threshold=threshold)
