"""The steps from encoded rows to the model that `AutoClassifier` fits."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skmlx._data.constraints import Constraints
from skmlx._data.features import is_sparse
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._meta import fresh_copy
from skmlx._runtime.checks import make_rng
from skmlx.auto._blending import Trial, blend, blend_weights, mixture, paying_weights, run_trials
from skmlx.auto._decisions import Decision, as_classifier, best_rule, simple_rule
from skmlx.auto._hierarchical import HierarchyPortfolio, best_min_count
from skmlx.auto._portfolio import Candidate, Effort, Portfolio, needs_tree
from skmlx.auto._structure import Structure
from skmlx.auto._table import Table
from skmlx.auto._text import Text, TextPortfolio
from skmlx.decision import (
    CalibratedClassifier,
    Calibration,
    Constraining,
    HeldOut,
    Output,
    fit_calibration,
)
from skmlx.metrics import Metric, parse_scoring
from skmlx.model_selection import Split, make_folds
from skmlx.text import FoldScores, LabelTextClassifier, SharedStack

# Every candidate keeps this many held-out scores at most.
_MAX_HELD_OUT_CELLS = 20_000_000
_ENOUGH_CELLS = 3_000_000
# A found rule may cost this share of the score by putting a label in every row.
_MOST_COST = 0.005


@dataclass(frozen=True, eq=False)
class Choice:
    """The weight of each candidate, and the rules on their blend. Without a `rule`, the one
    candidate that has weight predicts its own label sets."""

    weights: np.ndarray
    calibration: Calibration | SharedStack | None = None
    rule: Decision | None = None
    constraints: Constraints | None = None

    def output(self, search: "Search") -> Trial:
        if self.rule is None:
            alone = search.trials[self.weights.argmax()]
            output = Output(lambda: alone.proba, are_margins=False, decided=lambda: alone.sets)
            output = Constraining(self.constraints).apply(output)
            return Trial(output.scores(), output.sets())
        held_out = search.calibrated(blend(search.trials, self.weights), self.calibration)
        held_out = held_out.through(Constraining(self.constraints))
        return Trial(held_out.scores, held_out.apply(self.rule).sets())


@dataclass(frozen=True, eq=False)
class Search:
    """The candidates, and their output for the held-out `rows`."""

    metric: Metric
    candidates: list[Candidate]
    table: Table | None
    trials: list[Trial]
    rows: np.ndarray
    truth: Labels
    weight: np.ndarray | None
    groups: np.ndarray | None
    max_labels: int | None  # set for a label tree, which then need not score all labels
    structure: Structure
    fold_scores: FoldScores | None  # set for text, which gets a shared stack

    @classmethod
    def run(
        cls,
        data: TrainingSet,
        table: Table | None,
        folds: list[Split],
        metric: Metric,
        effort: Effort,
        seed: int,
        n_jobs: int | None,
        structure: Structure,
        text: Text | None,
    ) -> "Search":
        is_subset_accuracy = (
            metric.needs == "sets" and metric.average == "samples" and not metric.overlap
        )
        shape = data.X, table, data.labels, effort, seed, n_jobs
        portfolio = Portfolio(*shape)
        if text is not None:
            portfolio = TextPortfolio(*shape, text.is_alone, is_subset_accuracy)
        candidates = portfolio.choose(len(folds) + 1)
        if text is None:
            candidates += HierarchyPortfolio(*shape, structure.given.parents).choose(len(folds) + 1)
        trials = run_trials(candidates, data, table, folds, is_subset_accuracy, n_jobs)
        rows = np.concatenate([test for _, test in folds])
        tested = data.with_features(np.arange(len(data))).take(rows)
        max_labels = None
        if text is None and needs_tree(data.X, data.labels):
            max_labels = max(1, int(np.diff(data.labels.on.indptr).max()))
        return cls(
            metric,
            candidates,
            table,
            trials,
            rows,
            tested.labels,
            tested.weight,
            tested.groups,
            max_labels,
            structure,
            None if text is None else FoldScores.of(data, folds, text.evidence),
        )

    @cached_property
    def min_count(self) -> int:
        """How many rows a label needs for a calibration of its own.

        Its errors disturb the order of cells across labels, on which one threshold relies.
        """
        if self.metric.average in ("macro", "weighted"):
            return 10
        if not self.structure.given.parents:
            return 50
        weights = blend_weights(self.trials, self.truth, self.weight)
        return best_min_count(self.held_out(blend(self.trials, weights)))

    def take(self, rows: np.ndarray) -> "Search":
        """Keep the rows of a mask. The others then have no part in finding rules either."""

        def part(values: Any) -> Any:
            return None if values is None else values[rows]

        return replace(
            self,
            trials=[Trial(*map(part, trial)) for trial in self.trials],
            rows=self.rows[rows],
            truth=self.truth[rows],
            weight=part(self.weight),
            groups=part(self.groups),
            structure=self.structure.without(self.rows[~rows]),
            fold_scores=self.fold_scores and self.fold_scores.take(rows),
        )

    def held_out(self, proba: np.ndarray) -> HeldOut:
        return HeldOut(proba, self.truth, self.weight)

    def calibrated(
        self, proba: np.ndarray, calibration: Calibration | SharedStack | None
    ) -> HeldOut:
        if isinstance(calibration, Calibration):
            return self.held_out(proba).through(calibration)
        if calibration is not None and self.fold_scores is not None:
            proba = calibration.held_out(proba, self.fold_scores)
        return self.held_out(proba)

    def _calibration(self, proba: np.ndarray) -> Calibration | SharedStack | None:
        if self.fold_scores is not None:
            return SharedStack.fit(proba, self.fold_scores)
        if self.max_labels is not None:
            return None
        return Calibration(fit_calibration(self.held_out(proba), min_count=self.min_count)[0])

    def best(self) -> Choice:
        """The calibrated blend with its best rule, unless one model's own sets are better."""
        if self.fold_scores is None:
            weights = blend_weights(self.trials, self.truth, self.weight)
        else:
            # One threshold says little about how a model will do on whole rows after the stack.
            by_rows = self.metric.needs == "sets" and self.metric.average == "samples"
            scorer = replace(self, metric=parse_scoring("f1_micro")) if by_rows else self
            weights = paying_weights(self.trials, self.truth, self.weight, scorer.score)
        proba = blend(self.trials, weights)
        calibration = self._calibration(proba)
        rule, constraints = self._decision(self.calibrated(proba, calibration))
        blended = Choice(weights, calibration, rule, constraints)
        alone = [
            Choice(np.eye(len(self.trials))[at], constraints=constraints)
            for at, trial in enumerate(self.trials)
            if trial.sets is not None
        ]
        if not alone:
            return blended
        return max([blended, *alone], key=lambda choice: self.score(choice.output(self)))

    def _decision(self, held_out: HeldOut) -> tuple[Decision, Constraints | None]:
        """The best decision rule, and the constraints that it keeps."""
        strict = self.structure.constraints
        held_out = held_out.through(Constraining(strict))
        if strict is None or not self.structure.may_be_empty:
            return best_rule(held_out, self.metric, self.max_labels), strict
        lenient = replace(held_out, constraints=replace(strict, never_empty=False))
        rule = best_rule(lenient, self.metric, self.max_labels)
        merit = lenient.merit(rule, self.metric)
        is_costly = held_out.merit(rule, self.metric) < merit - _MOST_COST * abs(merit)
        return rule, lenient.constraints if is_costly else strict

    def model(self, choice: Choice, seed: int, n_jobs: int | None) -> tuple[Any, dict[str, Any]]:
        """The unfitted estimator that `choice` stands for, and the arguments of its ``fit``."""
        blended = mixture(self.candidates, choice.weights, self.table, n_jobs)
        model = fresh_copy(blended, n_jobs=n_jobs)
        params: dict[str, Any] = {}
        if isinstance(choice.calibration, SharedStack):
            model, params = LabelTextClassifier(model), {"stack": choice.calibration}
        elif choice.calibration is not None:
            model = CalibratedClassifier(model, min_count=self.min_count, random_state=seed)
            params = {"held_out": (self.rows, blend(self.trials, choice.weights))}
        model = self.structure.around(model, choice.constraints)
        if choice.rule is not None:
            model = as_classifier(choice.rule, self.metric, model)
        return model, params

    def score(self, trial: Trial) -> float:
        """The metric of a trial's sets, or of its probabilities under the simplest rule."""
        if trial.sets is not None:
            return self.metric.score(self.truth, trial.sets, trial.proba, self.weight)
        held_out = self.held_out(trial.proba)
        return held_out.merit(simple_rule(held_out, self.metric, self.max_labels), self.metric)


def rows_to_score(data: TrainingSet, effort: Effort, metric: Metric, text: Text | None) -> int:
    if not is_sparse(data.X):  # every fold pays for boosted trees
        return effort.enough_rows // 2
    if text is None or metric.average in ("macro", "weighted"):
        return effort.enough_rows
    # A shared stack and one threshold are all that there is to learn.
    return min(effort.enough_rows // 2, max(3000, _ENOUGH_CELLS // data.labels.shape[1]))


def search_folds(
    cv: Any, data: TrainingSet, n_folds: int, enough_rows: int, seed: int
) -> list[Split]:
    """As many of the folds as it takes to score enough rows; all, if the user chose them."""
    folds = make_folds(n_folds if cv is None else cv, data, seed)
    most_rows = 1 + _MAX_HELD_OUT_CELLS // data.labels.shape[1]
    if cv is None:
        folds = folds[: math.ceil(min(enough_rows, most_rows) / len(folds[0][1]))]
    else:
        most_rows = 1 + most_rows // len(folds)
    rng = make_rng(seed)
    return [(train, np.sort(rng.permutation(test)[:most_rows])) for train, test in folds]
