"""The steps from encoded rows to the model that `AutoClassifier` fits."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skmlx._data.labels import Labels, marks
from skmlx._data.training import TrainingSet
from skmlx._meta import fresh_copy
from skmlx._runtime.checks import make_rng
from skmlx.auto._blending import Trial, blend, blend_weights, mixture, run_trials
from skmlx.auto._decisions import as_classifier, best_rule, simple_rule
from skmlx.auto._portfolio import Candidate, Effort, choose_candidates, needs_tree
from skmlx.decision import CalibratedClassifier, Calibration, HeldOut, fit_calibration
from skmlx.metrics import Metric, label_report
from skmlx.model_selection import Split, make_folds

# Every candidate keeps this many held-out scores at most.
_MAX_HELD_OUT_CELLS = 20_000_000


class Choice(NamedTuple):
    """An unfitted model, with the weights of the candidates in it and its held-out output."""

    model: Any
    fit_params: dict[str, Any]
    weights: np.ndarray
    output: Trial
    score: float


@dataclass(frozen=True, eq=False)
class Search:
    """The candidates, and their output for the held-out `rows`."""

    metric: Metric
    candidates: list[Candidate]
    trials: list[Trial]
    rows: np.ndarray
    truth: Labels
    weight: np.ndarray | None
    max_labels: int | None  # set for a label tree, which then need not score all labels
    seed: int
    n_jobs: int | None

    @classmethod
    def run(
        cls, data: TrainingSet, metric: Metric, effort: Effort, seed: int, n_jobs: int | None
    ) -> "Search":
        folds = _folds(data, effort, seed)
        candidates = choose_candidates(data.X, data.labels, effort, len(folds) + 1, seed)
        judges_whole_sets = (
            metric.average == "samples" and metric.needs == "sets" and not metric.overlap
        )
        trials = run_trials(candidates, data, folds, judges_whole_sets, n_jobs)
        rows = np.concatenate([test for _, test in folds])
        weight = None if data.weight is None else data.weight[rows]
        max_labels = None
        if needs_tree(data.X, data.labels):
            max_labels = max(1, int(np.diff(data.labels.on.indptr).max()))
        truth = data.labels[rows]
        return cls(metric, candidates, trials, rows, truth, weight, max_labels, seed, n_jobs)

    def best(self) -> Choice:
        """The blend, unless one model's own label sets are better."""
        with_sets = [at for at, trial in enumerate(self.trials) if trial.sets is not None]
        return max([self._blend(), *map(self._alone, with_sets)], key=lambda choice: choice.score)

    def leaderboard(self, best: Choice) -> list[tuple[str, float, float]]:
        names, scores = [c.name for c in self.candidates], map(self._score, self.trials)
        board = list(zip(names, scores, best.weights.tolist(), strict=True))
        return [("blend", best.score, np.nan), *board] if len(board) > 1 else board

    def label_table(self, best: Choice) -> dict[str, np.ndarray]:
        (proba, sets), space = best.output, self.truth.space
        predicted = Labels(space, marks(sets)).named_columns()
        proba = space.probabilities(proba) if space.is_classes else proba
        report = label_report(
            self.truth.named_columns(), predicted, proba, sample_weight=self.weight
        )
        return {column: report[column].to_numpy() for column in report}

    def _blend(self) -> Choice:
        weights = blend_weights(self.trials, self.truth, self.weight)
        held_out = HeldOut(blend(self.trials, weights), self.truth, self.weight)
        model, fit_params = fresh_copy(mixture(self.candidates, weights), n_jobs=self.n_jobs), {}
        if self.max_labels is None:
            model = CalibratedClassifier(model, random_state=self.seed)
            fit_params = {"held_out": (self.rows, held_out.scores)}
            held_out = held_out.through(Calibration(fit_calibration(held_out)[0]))
        rule = best_rule(held_out, self.metric, self.max_labels)
        output = Trial(held_out.scores, held_out.apply(rule).sets())
        model = as_classifier(rule, self.metric, model)
        return Choice(model, fit_params, weights, output, self._score(output))

    def _alone(self, at: int) -> Choice:
        weights, trial = np.eye(len(self.trials))[at], self.trials[at]
        return Choice(mixture(self.candidates, weights), {}, weights, trial, self._score(trial))

    def _score(self, trial: Trial) -> float:
        if trial.sets is not None:
            return self.metric.score(self.truth, trial.sets, trial.proba, self.weight)
        held_out = HeldOut(trial.proba, self.truth, self.weight)
        return held_out.merit(simple_rule(held_out, self.metric, self.max_labels), self.metric)


def _folds(data: TrainingSet, effort: Effort, seed: int) -> list[Split]:
    """As many of the folds as it takes to score enough rows."""
    folds = make_folds(effort.n_folds, data, seed)
    most_rows = 1 + _MAX_HELD_OUT_CELLS // data.labels.shape[1]
    n_folds = math.ceil(min(effort.enough_rows, most_rows) / len(folds[0][1]))
    rng = make_rng(seed)
    return [(train, np.sort(rng.permutation(test)[:most_rows])) for train, test in folds[:n_folds]]
