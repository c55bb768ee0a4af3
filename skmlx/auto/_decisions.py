"""Choose the rule by which held-out probabilities become label sets."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skmlx._data.labels import Labels
from skmlx.decision import (
    Decoding,
    HeldOut,
    SetDecodingClassifier,
    ThresholdClassifier,
    Thresholds,
    is_decodable,
    tune_thresholds,
)
from skmlx.metrics import Metric, parse_scoring

Decision = Thresholds | Decoding


def simple_rule(held_out: HeldOut, metric: Metric, max_labels: int | None) -> Thresholds:
    """One threshold for all labels, or as many labels as a metric at k looks at."""
    space, n_columns = held_out.truth.space, held_out.truth.shape[1]
    halves = np.full(n_columns, 0.5)
    if space.exclusive:
        return Thresholds(halves, 1, 1)
    if space.binary:
        # For accuracy and the metrics that rise with it, one half is best after calibration.
        counts_classes_apart = metric.needs == "sets" and metric.average in ("macro", "weighted")
        return (
            _tuned(held_out, metric, "global", 0, None)
            if counts_classes_apart
            else Thresholds(halves)
        )
    if metric.k:
        return untuned_rule(held_out.truth, metric)
    goal = metric if metric.needs == "sets" else parse_scoring("f1_micro")
    return _tuned(held_out, goal, "global", 0, max_labels)


def untuned_rule(labels: Labels, metric: Metric) -> Thresholds:
    """For too few rows to tune on: one half, and a label in each row if training had that."""
    halves = np.full(labels.shape[1], 0.5)
    if labels.space.is_classes:
        return Thresholds(halves)
    if metric.k:
        k = min(metric.k, len(halves))
        return Thresholds(halves, k, k)
    return Thresholds(halves, min_labels=1 if np.diff(labels.on.indptr).all() else 0)


def best_rule(held_out: HeldOut, metric: Metric, max_labels: int | None) -> Decision:
    rules = list(_suitable_rules(held_out, metric, max_labels))
    return rules[0] if len(rules) == 1 else max(rules, key=lambda r: held_out.merit(r, metric))


def as_classifier(rule: Decision, metric: Metric, model: Any) -> Any:
    """The public estimator that applies `rule` to an unfitted `model`."""
    if isinstance(rule, Decoding):
        return SetDecodingClassifier(model, scoring=metric.name)
    is_shared = (rule.values == rule.values[0]).all()
    threshold = float(rule.values[0]) if is_shared else rule.values
    limits: dict[str, Any] = {"min_labels": rule.min_labels, "max_labels": rule.max_labels}
    return ThresholdClassifier(model, threshold=threshold, **limits)


def _suitable_rules(
    held_out: HeldOut, metric: Metric, max_labels: int | None
) -> Iterator[Decision]:
    judges_sets = metric.needs == "sets" and not held_out.truth.space.is_classes
    # Calibrated labels share their best threshold, unless each label counts alike.
    if judges_sets and metric.average in ("macro", "weighted"):
        yield _tuned(held_out, metric, "per_label", 0, max_labels)
        return
    rule = simple_rule(held_out, metric, max_labels)
    is_calibrated = max_labels is None
    if judges_sets and is_calibrated and metric.name == "f1_micro":
        rule = _steadied(rule, held_out, metric)
    yield rule
    if judges_sets and metric.average == "samples":
        yield _tuned(held_out, metric, "global", 1, max_labels)
        if metric.overlap and is_decodable(metric) and max_labels is None:
            yield Decoding(metric.overlap)


def _steadied(tuned: Thresholds, held_out: HeldOut, f1: Metric) -> Thresholds:
    """For calibrated probabilities, the best threshold is half the best F1.

    That varies less from sample to sample than the peak of the curve does, so it is taken unless
    it scores a standard error lower.
    """
    best = held_out.merit(tuned, f1)
    half = Thresholds(np.full_like(tuned.values, max(best / 2, 1e-6)))
    error = (best * (1 - best) / max(1, held_out.truth.on.nnz)) ** 0.5
    return half if held_out.merit(half, f1) >= best - error else tuned


def _tuned(
    held_out: HeldOut, metric: Metric, strategy: str, min_labels: int, max_labels: int | None
) -> Thresholds:
    values = tune_thresholds(
        held_out, metric, strategy=strategy, min_labels=min_labels, max_labels=max_labels
    )
    # Whatever the held-out rows say, a sure label stays on and a hopeless one off.
    return Thresholds(values.clip(1e-6, 1 - 1e-6), min_labels, max_labels)
