"""The promises that a saved model makes: which rows they leave to review, and whether they held."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, final_estimator, unwrap
from skmlx._runtime.checks import make_rng
from skmlx.cli._output import say
from skmlx.decision import SelectiveClassifier, TunedThresholdClassifier
from skmlx.metrics import Metric, jackknife_error, parse_scoring
from skmlx.model_selection import fold_groups

_BLOCKS = 10
_RECALLED = {
    "both": "all labels, and of a row's labels,",
    "micro": "all labels",
    "samples": "a row's labels",
}


class Promise(NamedTuple):
    """`wrapper` promises that its "precision", "recall" or "accuracy" reaches `level`."""

    name: str
    level: float
    wrapper: Any

    @property
    def is_per_label(self) -> bool:
        return self.name != "accuracy" and self.wrapper.strategy == "per_label"

    def __str__(self) -> str:
        level, sure = f"{100 * self.level:g}%", f"{100 * self.wrapper.confidence:g}% confidence"
        if self.name == "accuracy":
            return f"at least {level} of the rows not marked for review are wholly right ({sure})"
        space = self.wrapper.label_space_
        if self.is_per_label or space.binary:
            subject = f"the class {str(space.names[1])!r}" if space.binary else "each label"
            certainty = sure if self.name == "precision" else "on average"
            return f"{subject} has a {self.name} of at least {level} ({certainty})"
        if self.name == "precision":
            return f"at least {level} of the predicted labels are right ({sure})"
        subject = _RECALLED[self.wrapper.recall_average]
        return f"on average, at least {level} of {subject} are found"

    def metrics(self) -> dict[str, str]:
        """The metrics that must reach the level, each with what it is called in a report."""
        if self.name == "accuracy":
            return {"subset_accuracy": "accuracy"}
        if self.name == "precision" or self.is_per_label or self.wrapper.label_space_.binary:
            return {f"{self.name}_micro": self.name}
        both = {"recall_micro": "recall", "recall_samples": "recall of a row"}
        average = self.wrapper.recall_average
        return both if average == "both" else {f"recall_{average}": both[f"recall_{average}"]}


def promises_of(model: Any) -> list[Promise]:
    """The promises about what `model` predicts, from the outside in."""
    wrapper = final_estimator(model)
    if isinstance(wrapper, SelectiveClassifier):
        return [
            Promise("accuracy", wrapper.min_accuracy, wrapper),
            *promises_of(wrapper.estimator_),
        ]
    if not isinstance(wrapper, TunedThresholdClassifier):
        return []
    levels = {"precision": wrapper.min_precision, "recall": wrapper.min_recall}
    return [Promise(name, level, wrapper) for name, level in levels.items() if level is not None]


def needs_review(model: Any, X: Features) -> np.ndarray:
    """Mark the rows that are not confident, or else those whose labels a promise has changed."""
    wrapper, X = unwrap(model, X)
    if isinstance(wrapper, SelectiveClassifier):
        return ~wrapper.is_confident(X)
    promised = FittedModel(wrapper, wrapper.label_space_).sets(X)
    return (promised != wrapper.fitted_.sets(X)).sum(axis=1) > 0


def show_outcomes(model: Any, X: Features, truth: Labels) -> None:
    """Say whether each promise of `model` held on these rows. Labels new to it are misses."""
    for promise in promises_of(model):
        space = promise.wrapper.label_space_
        (known, unknown), sets = truth.align(space), FittedModel(model, space).sets(X)
        known = known.model_columns()
        if unknown.on.nnz and not (promise.is_per_label or space.is_classes):
            known, sets = _with_misses(known, unknown, sets)
        rows = TrainingSet(sets, known, groups=fold_groups(TrainingSet(X, known)))
        say("")
        say(f"Promised: {promise}.", "bold")
        if promise.name == "accuracy":
            is_confident = ~needs_review(model, X)
            say(f"Rows marked for review: {1 - is_confident.mean():.1%}.")
            rows = rows.take(np.flatnonzero(is_confident))
        for metric, title in promise.metrics().items():
            if promise.is_per_label:
                say(_outcome_by_label(metric, promise.level, rows))
            else:
                say(_outcome(metric, title, promise.level, rows))


def _with_misses(known: Labels, unknown: Labels, sets: Any) -> tuple[Labels, Any]:
    """Add the `unknown` columns to the truth, and empty ones to the predicted `sets`."""

    def widened(cells: Any) -> sparse.csr_array:
        return sparse.hstack([cells, sparse.csr_array(unknown.shape, dtype=bool)], format="csr")

    missing = None if known.missing is None else widened(known.missing)
    return Labels.unnamed(sparse.hstack([known.on, unknown.on]), missing), widened(sets)


def _outcome(metric: str, title: str, level: float, rows: TrainingSet) -> str:
    value, low, high = _measure(metric, rows)
    if np.isnan(value):
        return "These rows cannot show whether that holds: it applies to none of them."
    found = f"the {title} is {value:.3f}{interval_text(low, high)}"
    if value >= level:
        return f"It held: {found}."
    if not high < level:
        return f"It was missed, but by no more than chance explains: {found}."
    return f"It did not hold: {found}. Are these rows like the training rows?"


def _outcome_by_label(metric: str, level: float, rows: TrainingSet) -> str:
    columns = np.arange(rows.X.shape[1])[:, None]
    parts = (rows.columns(at).with_features(rows.X[:, at]) for at in columns)
    values, _, highs = np.array([_measure(metric, part) for part in parts]).T
    return (
        f"It held for {np.sum(values >= level):,} of the {np.sum(values >= 0):,} labels "
        f"that these rows test, and {np.sum(highs < level):,} missed it by more than "
        "chance explains."
    )


def _measure(metric: str, rows: TrainingSet) -> tuple[float, float, float]:
    """What a promise is about, with its interval. The features of `rows` are predicted sets."""
    if metric != "subset_accuracy":
        counted: Any = rows.X if metric == "precision_micro" else rows.labels.on
        rows = rows.take(np.flatnonzero(np.diff(counted.indptr)))
    truth = rows.labels.independent()
    return with_interval(parse_scoring(metric), truth, rows.X, None, rows.groups)


def with_interval(
    metric: Metric, truth: Labels, sets: Any, scores: np.ndarray | None, groups: np.ndarray | None
) -> tuple[float, float, float]:
    """A score, and its 95% interval by the delete-a-group jackknife."""
    if len(truth) == 0:
        return np.nan, np.nan, np.nan

    def measure(rows: np.ndarray) -> float:
        part = None if metric.needs == "sets" or scores is None else scores[rows]
        return abs(metric.score(truth[rows], sets[rows], part, None))

    unit = np.arange(len(truth)) if groups is None else pd.factorize(groups)[0]
    block = make_rng(0).permutation(unit.max() + 1)[unit] % _BLOCKS
    score, n_blocks = measure(np.arange(len(truth))), block.max() + 1
    if n_blocks < 2:
        return score, np.nan, np.nan
    partial_scores = np.array([measure(np.flatnonzero(block != at)) for at in range(n_blocks)])
    radius = stats.t.ppf(0.975, n_blocks - 1) * jackknife_error(partial_scores)
    if radius == 0:  # the rule of three
        radius = 3 / (unit.max() + 1)
    highest = 1 if metric.greater_is_better else np.inf
    return score, max(score - radius, 0), min(score + radius, highest)


def interval_text(low: float, high: float) -> str:
    return "" if np.isnan(low) else f" (95% interval {low:.3f} to {high:.3f})"
