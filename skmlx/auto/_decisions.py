"""Choose how held-out probabilities become label sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skmlx._data.labels import Labels, marks
from skmlx.decision import (
    SetDecodingClassifier,
    ThresholdClassifier,
    apply_thresholds,
    decode_marginals,
    tune_thresholds,
)
from skmlx.metrics import evaluate, find_metric


class Decision(NamedTuple):
    rule: Any  # an unfitted wrapper, still without its base model
    sets: Any
    score: float


@dataclass(frozen=True)
class Judge:
    """Scores output for the held-out rows; greater is better."""

    scoring: str
    truth: Labels
    weight: np.ndarray | None
    most_labels: int | None = None

    def decide(self, proba: np.ndarray, thorough: bool = True) -> Decision:
        """The best of the rules that suit the metric; without `thorough`, the simplest."""
        rules = self._rules(proba, thorough)
        decisions = (Decision(rule, sets, self.score(sets, proba)) for rule, sets in rules)
        return max(decisions, key=lambda decision: decision.score)

    def score(self, sets: Any, proba: np.ndarray) -> float:
        metric = find_metric(self.scoring)
        truth, predicted, scores = self.named(sets, proba)
        output: Any = {"Y_pred": predicted} if metric.needs == "sets" else {"Y_score": scores}
        values = evaluate(truth, metrics=self.scoring, sample_weight=self.weight, **output)
        return metric.merit(values[self.scoring])

    def named(self, sets: Any, proba: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        """Truth, predictions and probabilities as metrics take them: two classes, two columns."""
        space = self.truth.space
        if not space.is_classes:
            return self.truth, sets, proba
        predicted = Labels(space, marks(sets))
        return self.truth.named_columns(), predicted.named_columns(), space.probabilities(proba)

    def _rules(self, proba: np.ndarray, thorough: bool) -> Iterator[tuple[Any, Any]]:
        metric, space = find_metric(self.scoring), self.truth.space

        def cut(threshold: Any, fewest: int = 0, most: int | None = self.most_labels) -> Any:
            rule = ThresholdClassifier(threshold=threshold, min_labels=fewest, max_labels=most)
            return rule, apply_thresholds(proba, np.full(proba.shape[1], threshold), fewest, most)

        if space.exclusive:
            yield ThresholdClassifier(), proba.argmax(axis=1)[:, None] == np.arange(proba.shape[1])
        elif space.binary:
            tunable = metric.needs == "sets" and metric.average == "macro"
            for threshold in [0.5, *np.arange(1, 20) / 20][: 20 if tunable else 1]:
                yield cut(float(threshold))
        elif metric.k:
            yield cut(0.5, *[min(metric.k, proba.shape[1])] * 2)
        else:
            goal = metric if metric.needs == "sets" else find_metric("f1_micro")
            # Calibrated labels share their best threshold, unless each label counts alike.
            per_label = thorough and goal.average in ("macro", "weighted")
            by_row = thorough and goal.average == "samples"
            for fewest in [0, 1] if by_row else [0]:
                thresholds = tune_thresholds(
                    proba, self.truth, goal, self.weight, from_margins=False, min_labels=fewest,
                    strategy="per_label" if per_label else "global", max_labels=self.most_labels,
                )  # fmt: skip
                # Whatever the held-out rows say, a sure label stays on and a hopeless one off.
                thresholds = thresholds.clip(1e-6, 1 - 1e-6)
                yield cut(thresholds if per_label else float(thresholds[0]), fewest)
            if by_row and goal.overlap and 0 not in goal.overlap[:2] and self.most_labels is None:
                yield (
                    SetDecodingClassifier(scoring=self.scoring),
                    decode_marginals(proba, goal.overlap),
                )
