"""What a decision rule is. Rules map outputs to outputs, so they compose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from skmlx._data.constraints import Constraints
from skmlx._data.labels import Labels
from skmlx.decision._allowed import allowed_top_k, repaired
from skmlx.decision._coherence import coherent
from skmlx.metrics import Metric


@dataclass(frozen=True)
class Output:
    """What a model, or a rule on top of one, says about some rows, in model columns.

    Each part is computed only when it is called. `top_k` is there if the best labels can be found
    without all scores, and `joint` if whole label sets have probabilities. Every rule must keep
    the `constraints`, if there are any.
    """

    scores: Callable[[], np.ndarray]
    are_margins: bool
    decided: Callable[[], Any] | None = None
    top_k: Callable[[int], tuple[np.ndarray, np.ndarray]] | None = None
    joint: Callable[[], tuple[sparse.csr_array, sparse.csr_array]] | None = None
    constraints: Constraints | None = None

    @classmethod
    def of(cls, scores: np.ndarray, are_margins: bool = False) -> "Output":
        return cls(lambda: scores, are_margins)

    def sets(self) -> Any:
        """The label sets that a rule has decided on, or else the labels likelier on than off."""
        if self.decided is not None:
            return self.decided()
        scores, cut = self.scores(), neutral_threshold(self.are_margins)
        if self.constraints is None:
            return scores > cut
        return repaired(self.constraints, scores > cut, scores - cut)


class Rule(Protocol):
    def apply(self, output: Output) -> Output:
        """Return `output` with other scores, other sets, or both."""


@dataclass(frozen=True, eq=False)
class Constraining:
    """The rule that makes scores coherent, and binds all later rules to the `constraints`."""

    constraints: Constraints | None

    def apply(self, output: Output) -> Output:
        if (constraints := self.constraints) is None:
            return output

        def scores() -> np.ndarray:
            return coherent(constraints, output.scores(), output.are_margins)

        def top_k(k: int) -> tuple[np.ndarray, np.ndarray]:
            return allowed_top_k(constraints, scores(), k, output.are_margins)

        def sets() -> np.ndarray:
            """Keep the choices that were made, where they are more than the scores rounded."""
            own, chosen = output.scores(), output.sets()
            chosen = chosen.toarray() if sparse.issparse(chosen) else chosen
            cut = neutral_threshold(output.are_margins)
            gains = coherent(constraints, own, output.are_margins) - cut
            # Of a label that was chosen against its score, only the side of its threshold is known.
            gains = np.where(chosen == (own > cut), gains, np.where(chosen, 1e-6, -1e-6))
            return repaired(constraints, gains > 0, gains)

        decided = None if output.decided is None else sets
        return Output(scores, output.are_margins, decided, top_k, constraints=constraints)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Scores of rows that the model was not trained on, from which rules are learnt."""

    scores: np.ndarray
    truth: Labels
    weight: np.ndarray | None = None
    are_margins: bool = False
    groups: np.ndarray | None = None
    constraints: Constraints | None = None

    def apply(self, rule: Rule) -> Output:
        output = Output.of(self.scores, self.are_margins)
        return rule.apply(replace(output, constraints=self.constraints))

    def through(self, rule: Rule) -> "HeldOut":
        """The same rows as the next rule sees them."""
        output = self.apply(rule)
        seen = replace(self, scores=output.scores(), are_margins=output.are_margins)
        return replace(seen, constraints=output.constraints)

    def merit(self, rule: Rule, metric: Metric) -> float:
        output = self.apply(rule)
        return metric.score(self.truth, output.sets(), output.scores(), self.weight)


def neutral_threshold(are_margins: bool) -> float:
    return 0.0 if are_margins else 0.5
