"""What a decision rule is. Rules map outputs to outputs, so they compose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from skmlx._data.labels import Labels
from skmlx.metrics import Metric


@dataclass(frozen=True)
class Output:
    """What a model, or a rule on top of one, says about some rows, in model columns.

    Each part is computed only when it is called. `top_k` is there if the best labels can be found
    without all scores, and `joint` if whole label sets have probabilities.
    """

    scores: Callable[[], np.ndarray]
    are_margins: bool
    decided: Callable[[], Any] | None = None
    top_k: Callable[[int], tuple[np.ndarray, np.ndarray]] | None = None
    joint: Callable[[], tuple[sparse.csr_array, sparse.csr_array]] | None = None

    @classmethod
    def of(cls, scores: np.ndarray, are_margins: bool = False) -> "Output":
        return cls(lambda: scores, are_margins)

    def sets(self) -> Any:
        """The label sets that a rule has decided on, or else the labels likelier on than off."""
        if self.decided is not None:
            return self.decided()
        return self.scores() > neutral_threshold(self.are_margins)


class Rule(Protocol):
    def apply(self, output: Output) -> Output:
        """Return `output` with other scores, other sets, or both."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Scores of rows that the model was not trained on, from which rules are learnt."""

    scores: np.ndarray
    truth: Labels
    weight: np.ndarray | None = None
    are_margins: bool = False
    groups: np.ndarray | None = None

    def apply(self, rule: Rule) -> Output:
        return rule.apply(Output.of(self.scores, self.are_margins))

    def through(self, rule: Rule) -> "HeldOut":
        """The same rows as the next rule sees them."""
        output = self.apply(rule)
        return replace(self, scores=output.scores(), are_margins=output.are_margins)

    def merit(self, rule: Rule, metric: Metric) -> float:
        output = self.apply(rule)
        return metric.score(self.truth, output.sets(), output.scores(), self.weight)


def neutral_threshold(are_margins: bool) -> float:
    return 0.0 if are_margins else 0.5
