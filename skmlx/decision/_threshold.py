"""Classifiers that cut a model's scores at given or tuned thresholds."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.features import Features
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel
from skmlx._runtime.checks import Seed, check_integer, check_option, check_real
from skmlx._runtime.display import listed
from skmlx.decision._base import Decider, set_metric
from skmlx.decision._promise import PromisingDecider, Tested, rows_needed, what_would_do
from skmlx.decision._proof import Prover
from skmlx.decision._recall import AVERAGES
from skmlx.decision._rules import neutral_threshold
from skmlx.decision._sets import Thresholds
from skmlx.decision._tuning import STRATEGIES, tune_thresholds
from skmlx.model_selection import Split

# More held-out rows than these, in all and for each label, no longer improve a threshold.
_ENOUGH_ROWS, _ENOUGH_TRUE_ROWS = 100_000, 1000
_CONFIDENCE = 0.95


class _Thresholded(Decider):
    min_labels: int
    max_labels: int | None
    thresholds_: np.ndarray

    def _limits(self) -> tuple[int, int | None]:
        """Check the limits on a row's size. They do not apply to classes."""
        check_integer("min_labels", self.min_labels, 0)
        if self.max_labels is not None:
            check_integer("max_labels", self.max_labels, max(1, self.min_labels))
        if self.min_labels > self.n_labels_:
            raise ValueError(
                f"min_labels is {self.min_labels}, but there are only {self.n_labels_} labels."
            )
        return (0, None) if self.label_space_.is_classes else (self.min_labels, self.max_labels)

    def _rule(self) -> Thresholds:
        return Thresholds(self.thresholds_, *self._limits())

    def _sets_and_scores(self, X: Features) -> tuple[Any, np.ndarray]:
        output = self._output(X)
        scores = output.scores()
        return self._rule().apply(replace(output, scores=lambda: scores)).sets(), scores


class ThresholdClassifier(_Thresholded):
    """Predict the labels that score above a threshold, within limits on their number.

    Top-k prediction is ``min_labels=max_labels=k``. With two classes the threshold applies to the
    second; with more, the best-scored class is predicted.

    Parameters
    ----------
    estimator : estimator, default=None
        Any multilabel classifier, which may be a ``FrozenEstimator``; None means
        `LinearClassifier`.
    threshold : float, array of shape (n_labels,), dict or "auto", default="auto"
        A probability, or a margin if the model has no probabilities. "auto" is 0.5, or 0 for
        margins. A dict or Series goes by label name, and other labels keep that default.
    min_labels : int, default=0
        Rows with fewer labels get their next best.
    max_labels : int, default=None
        Rows with more labels keep their best.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimator_ : estimator
        The fitted base model.
    thresholds_ : ndarray of shape (n_labels,)
        The threshold of each label; one entry for two classes.

    Examples
    --------
    >>> X, tags = [[2, 0], [0, 2], [0, 0], [0, 0]], [["wide"], ["tall"], [], []]
    >>> ThresholdClassifier(min_labels=1).fit(X, tags).predict([[0.1, 0]]).tolist()
    [[0, 1]]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        threshold: Any = "auto",
        min_labels: int = 0,
        max_labels: int | None = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.min_labels = min_labels
        self.max_labels = max_labels
        self.sparse_output = sparse_output

    def _fit(self, data: TrainingSet) -> None:
        self._limits()
        names = self.label_names_[-data.labels.shape[1] :].tolist()
        self.thresholds_ = self._read_thresholds(names)
        self.fitted_ = FittedModel.fit(self._multilabel_base(data), data)

    def _read_thresholds(self, names: list[Any]) -> np.ndarray:
        given, default = self.threshold, neutral_threshold(self._base_gives_margins())
        if isinstance(given, str):
            check_option("threshold", given, ["auto"])
            given = default
        elif isinstance(given, Mapping | pd.Series):
            given = dict(given)
            for name in given.keys() - set(names):
                raise ValueError(f"threshold names {name!r}, but the labels begin {names[:5]}.")
            given = [given.get(name, default) for name in names]
        values = np.array(given, dtype=np.float64)
        if values.shape not in ((), (len(names),)) or np.isnan(values).any():
            raise ValueError(
                f"threshold must be a number, or one for each of the {len(names)} labels, "
                f"not {self.threshold!r}."
            )
        outside = values[np.isfinite(values) & ((values < -1e-12) | (values > 1))]
        if self._has_probabilities() and outside.size:
            raise ValueError(
                f"threshold holds {outside[0]}, but it is compared with the base model's "
                "probabilities. Give a number from 0 to 1."
            )
        return np.full(len(names), values)


class TunedThresholdClassifier(_Thresholded, PromisingDecider):
    """Choose the thresholds that are best for a metric, from out-of-fold scores.

    The base model is then fitted on all rows, and its scores pass through unchanged. With two
    classes the threshold is that of the second, and the metric counts both, as its scorer does.
    With more, the best-scored class is predicted.

    Parameters
    ----------
    estimator : estimator, default=None
        Any multilabel classifier; None means `LinearClassifier`. A ``FrozenEstimator`` is not
        fitted again, and is tuned on all the rows given.
    scoring : str, default="f1_micro"
        Any set metric of `skmlx.metrics.get_scorer_names`.
    cv : int, splitter or list of (train, test), default=3
        An integer means shuffled, stratified folds. Tuning stops after those that hold 100,000
        rows and 1,000 true rows of every label.
    strategy : {"auto", "global", "per_label", "cardinality"}, default="auto"
        One threshold, one per label, or the one that predicts as many labels per row as are
        true. "auto" is "per_label", but "global" with `min_labels`, `max_labels`,
        `min_precision` or `min_recall`.
    shrinkage : float, default=10
        A label with this many true rows has its threshold moved halfway to the global one; rarer
        labels move further. With 0 each label gets its exact, and overfitted, best.
    min_precision : float, default=None
        Instead of `scoring`, get the best recall at this precision: that of all predictions
        ("global") or that of each label ("per_label"). So that the promise holds, the model that
        is kept learns from the training rows of one fold; a larger `cv` gives it more.
    min_recall : float, default=None
        Instead of `scoring`, get the smallest sets whose expected recall on new rows is this
        high, by conformal risk control: that of all labels together ("global") or that of each
        label ("per_label"). The model that is kept is as under `min_precision`.
    recall_average : {"both", "samples", "micro"}, default="both"
        What a global `min_recall` holds for: the mean over the rows that have a label
        ("samples"), the share of all true labels that are found ("micro"), or both.
    confidence : float, default=0.95
        The chance, at least, that the precision on new rows reaches `min_precision`.
    min_labels, max_labels : int, default=0 and None
        Limits on the number of labels in a row, as in `ThresholdClassifier`.
    n_jobs : int, default=None
        Number of folds fitted at once; also lent to a skmlx base model.
    random_state : int, Generator or RandomState, default=None
        Seed of the folds and of an unseeded base model. With None the folds are always the same.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimator_ : estimator
        The fitted base model.
    thresholds_ : ndarray of shape (n_labels,)
        A label is on above its threshold: a probability, or a margin if the model has no
        probabilities. It is infinite for a label that is never predicted.
    best_score_ : float
        The metric on the held-out scores, as a scorer gives it: under `min_precision` the
        recall, and under `min_recall` the precision. It is a little optimistic, since the
        thresholds were chosen on the same scores.
    unreachable_labels_ : ndarray
        Names of the labels for which the promise cannot be proved. Under `min_precision` they are
        never predicted, and under `min_recall` always.
    provable_, rows_needed_ : ndarray
        For each of those, the highest level that can be proved, and about how many rows the
        level asked for would take (infinite if more rows are unlikely to help).

    Examples
    --------
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(500, random_state=0)
    >>> TunedThresholdClassifier(scoring="f1_macro").fit(X, Y).thresholds_.shape
    (12,)
    """

    best_score_: float
    unreachable_labels_: np.ndarray
    provable_: np.ndarray
    rows_needed_: np.ndarray

    def __init__(
        self,
        estimator: Any = None,
        *,
        scoring: str = "f1_micro",
        cv: Any = 3,
        strategy: str = "auto",
        shrinkage: float = 10.0,
        min_precision: float | None = None,
        min_recall: float | None = None,
        recall_average: str = "both",
        confidence: float = _CONFIDENCE,
        min_labels: int = 0,
        max_labels: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.strategy = strategy
        self.shrinkage = shrinkage
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.recall_average = recall_average
        self.confidence = confidence
        self.min_labels = min_labels
        self.max_labels = max_labels
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _makes_promise(self) -> bool:
        return self.min_precision is not None or self.min_recall is not None

    def _fit(self, data: TrainingSet) -> None:
        metric, (fewest, most) = set_metric(self.scoring), self._limits()
        self._check_parameters()
        self.unreachable_labels_ = self.label_names_[:0]
        self.provable_, self.rows_needed_ = np.zeros(0), np.zeros(0)
        if self._makes_promise():
            tested = self._fit_and_test(data)
            held_out = replace(tested.held_out, truth=tested.held_out.truth.independent())
            self._keep_promise(tested._replace(held_out=held_out), data)
            other = "recall" if self.min_recall is None else "precision"
            metric = set_metric(f"{other}_{'macro' if self.strategy == 'per_label' else 'micro'}")
        elif self.label_space_.exclusive:
            held_out = self._fit_and_hold_out(data)
            self.thresholds_ = np.full(self.n_labels_, neutral_threshold(held_out.are_margins))
            fewest = most = 1
        else:
            held_out = self._fit_and_hold_out(data)
            self.thresholds_ = tune_thresholds(
                held_out, metric, strategy=self.strategy, shrinkage=self.shrinkage,
                min_labels=fewest, max_labels=most,
            )  # fmt: skip
            self.thresholds_[self._constant_labels(data)[1]] = -np.inf
        self.thresholds_[self._constant_labels(data)[0]] = np.inf
        self.best_score_ = held_out.merit(Thresholds(self.thresholds_, fewest, most), metric)

    def _check_parameters(self) -> None:
        check_option("strategy", self.strategy, STRATEGIES)
        check_option("recall_average", self.recall_average, AVERAGES)
        check_real("shrinkage", self.shrinkage, ends="[)")
        check_real("confidence", self.confidence, 0.5, 1, ends="[)")
        if not self._makes_promise():
            return
        name, level = self._promise()
        check_real(f"min_{name}", level, 0, 1)
        is_precision = name == "precision"
        for cause, applies in {
            "with min_recall, since one threshold keeps one promise": (
                is_precision and self.min_recall is not None
            ),
            "with min_labels, which forces doubtful labels": is_precision and self.min_labels > 0,
            "with a confidence, as it holds on average. Ask for a higher recall instead": (
                not is_precision and self.confidence != _CONFIDENCE
            ),
            "with strategy='cardinality'": self.strategy == "cardinality",
            "for three or more classes; give each row a set of one": self.label_space_.exclusive,
        }.items():
            if applies:
                raise ValueError(f"min_{name} cannot be promised {cause}.")

    def _promise(self) -> tuple[str, Any]:
        if self.min_precision is None:
            return "recall", self.min_recall
        return "precision", self.min_precision

    def _keep_promise(self, tested: Tested, data: TrainingSet) -> None:
        held_out, _, pooling, n_unknown = tested
        never_on, _ = self._constant_labels(data)
        (name, level), per_label = self._promise(), self.strategy == "per_label"
        prover = Prover(held_out, per_label, *self._limits())
        if name == "precision":
            self.thresholds_, failed = prover.precision(level, self.confidence, pooling)
        else:
            self.thresholds_, failed = prover.recall(level, self.recall_average, n_unknown)
            failed = {at: shortfall for at, shortfall in failed.items() if not never_on[at]}
        if not failed:
            return
        self.unreachable_labels_ = self.label_names_[-len(never_on) :][list(failed)]
        self.provable_, growth = np.array(list(failed.values())).T.copy()
        self.rows_needed_ = rows_needed(len(data), growth)
        names = self.unreachable_labels_.tolist()
        fate = "will not be predicted" if name == "precision" else "will always be predicted"
        if held_out.constraints is not None or self.max_labels is not None:
            fate += ", as far as rules and limits allow"
        subject = f"For {names[0]!r}: " if per_label else ""
        warnings.warn(
            f"{len(names)} label(s) cannot be shown to reach a {name} of {level}, and {fate}: "
            f"{listed(names, 5)}. {subject}{what_would_do(self.provable_[0], self.rows_needed_[0])}"
            " See unreachable_labels_, provable_ and rows_needed_.",
            stacklevel=5,
        )

    def _folds(self, data: TrainingSet, rng: np.random.Generator) -> list[Split]:
        """Of very many rows, only as many folds as it takes to place every label's threshold."""
        folds = super()._folds(data, rng)
        if not isinstance(self.cv, Integral) or len(data) <= _ENOUGH_ROWS:
            return folds
        counts = np.concatenate(data.labels.counts())
        rarest = counts[counts > 0].min(initial=len(data))
        share = max(_ENOUGH_ROWS / len(data), _ENOUGH_TRUE_ROWS / rarest)
        return folds[: math.ceil(share * len(folds))]
