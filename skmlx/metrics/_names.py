"""The metrics by name, and many of them at once."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from skmlx._data.constraints import LabelRules
from skmlx._data.labels import Labels, marks
from skmlx.metrics import _formulas as formulas
from skmlx.metrics import _probabilities as probabilities
from skmlx.metrics._comparison import Comparison, compare
from skmlx.metrics._hierarchical import count_broken, with_ancestors

SET_METRICS = ("f1_micro", "f1_macro", "f1_samples", "subset_accuracy", "hamming_loss")
SCORE_METRICS = ("ranking_average_precision", "ranking_loss", "one_error", "coverage_error")
HIERARCHICAL_METRICS = tuple(f"hierarchical_{m}_micro" for m in ("precision", "recall", "f1"))


class Metric(NamedTuple):
    """How to compute a named metric, and from what."""

    compute: Callable[..., float]
    needs: Literal["sets", "scores", "probabilities"]
    greater_is_better: bool = True
    overlap: formulas.Overlap | None = None
    average: str | None = None
    k: int | None = None
    needs_propensity: bool = False
    name: str = ""
    needs_rules: bool = False

    def merit(self, value: float) -> float:
        """Negate a loss, so that greater is better."""
        return value if self.greater_is_better else -value

    def score(self, truth: Labels, sets: Any, proba: Any, weight: np.ndarray | None) -> float:
        """The merit of outputs in model columns, of which only the one needed is looked at."""
        if self.needs == "sets":
            predicted = Labels(truth.space, marks(sets)).named_columns()
            return self.merit(self.compute(compare(truth, predicted, None, weight)))
        proba = truth.space.probabilities(proba) if truth.space.is_classes else proba
        return self.merit(self.compute(compare(truth, None, proba, weight)))


_PLAIN = {
    "subset_accuracy": Metric(formulas.subset_accuracy, "sets", average="samples"),
    "hamming_loss": Metric(formulas.hamming_loss, "sets", False, average="micro"),
    "ranking_average_precision": Metric(formulas.ranking_average_precision, "scores"),
    "ranking_loss": Metric(formulas.ranking_loss, "scores", False),
    "coverage_error": Metric(formulas.coverage_error, "scores", False),
    "one_error": Metric(formulas.one_error, "scores", False),
    "log_loss": Metric(probabilities.log_loss, "probabilities", False),
    "brier_score": Metric(probabilities.brier_score, "probabilities", False),
    "calibration_error": Metric(probabilities.calibration_error, "probabilities", False),
}
_OVERLAPS = {
    "precision": formulas.PRECISION,
    "recall": formulas.RECALL,
    "jaccard": formulas.JACCARD,
}
_AREAS = {"roc_auc": formulas.roc_auc, "average_precision": formulas.average_precision}
# scikit-learn's names for the same things.
_ALIASES = {
    "accuracy": "subset_accuracy",
    "roc_auc": "roc_auc_macro",
    "average_precision": "average_precision_macro",
}


def get_scorer_names() -> list[str]:
    """List the names that `get_scorer` and `evaluate` take.

    Any other number may stand for the 5 of ``_at_5`` and the 1 of ``f1_``. With rules such as
    ``parents=``, they also take ``broken_rules``, and ``hierarchical_`` before the name of a
    precision, recall or F-measure.

    Examples
    --------
    >>> "f1_micro" in get_scorer_names()
    True
    """
    averaged = [f"{m}_{a}" for m in ("f1", *_OVERLAPS, *_AREAS) for a in formulas.AVERAGES]
    at_k = [f"{ps}{m}_at_5" for ps in ("", "ps_") for m in ("precision", "recall", "ndcg")]
    return sorted([*_PLAIN, *averaged, *at_k])


def find_metric(name: str) -> Metric:
    """Return the metric that `name` stands for."""
    return _find(name)._replace(name=name)


def _find(name: str) -> Metric:
    text = _ALIASES.get(name, name) if isinstance(name, str) else ""
    if text in _PLAIN:
        return _PLAIN[text]
    if text == "broken_rules":
        return Metric(_broken_rules, "sets", False, needs_rules=True)
    if text in ("hierarchical_precision", "hierarchical_recall", "hierarchical_f1"):
        text += "_micro"
    if match := re.fullmatch(r"hierarchical_((precision|recall|f[\d.]+)_[a-z]+)", text):
        flat = _find(match[1])
        return flat._replace(compute=partial(_hierarchical, flat.compute), needs_rules=True)
    measure, _, average = text.rpartition("_")
    if average in formulas.AVERAGES:
        if measure in _AREAS:
            return Metric(partial(_AREAS[measure], average=average), "scores", average=average)
        is_f = re.fullmatch(r"f\d+(\.\d+)?", measure)
        if kind := formulas.f_beta(float(measure[1:])) if is_f else _OVERLAPS.get(measure):
            compute = partial(formulas.overlap, kind=kind, average=average)
            return Metric(compute, "sets", overlap=kind, average=average)
    if match := re.fullmatch(r"(ps_)?(precision|recall|ndcg)_at_([1-9]\d*)", text):
        compute = partial(formulas.at_k, measure=match[2], k=int(match[3]))
        return Metric(compute, "scores", k=int(match[3]), needs_propensity=bool(match[1]))
    close = get_close_matches(text, get_scorer_names())
    hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
    raise ValueError(
        f"There is no metric named {name!r}. {hint}skmlx.metrics.get_scorer_names() lists them."
    )


def _broken_rules(c: Comparison, rules: LabelRules) -> int:
    return count_broken(Labels(c.truth.space, c.predicted, c.truth.missing), rules)


def _hierarchical(flat: Callable[[Comparison], float], c: Comparison, rules: LabelRules) -> float:
    return flat(with_ancestors(c, rules))


def check_rules(metric: Metric, rules: LabelRules | None) -> None:
    if metric.needs_rules and not (rules and (rules.parents or metric.overlap is None)):
        raise ValueError(
            f"{metric.name} needs parents=, which only get_scorer and evaluate take. A model that "
            "is given the parents breaks no rule, and its hierarchical scores are its plain ones."
        )


def measure(
    name: str, c: Comparison, propensity: Any = None, rules: LabelRules | None = None
) -> float:
    """Compute one named metric."""
    metric = find_metric(name)
    if (c.predicted if metric.needs == "sets" else c.scores) is None:
        raise ValueError(f"{name} needs {'Y_pred' if metric.needs == 'sets' else 'Y_score'}.")
    check_rules(metric, rules)
    if metric.needs_rules:
        return metric.compute(c, rules)
    if not metric.needs_propensity:
        return metric.compute(c)
    if propensity is None:
        raise ValueError(f"{name} needs propensity=label_propensity(Y_train).")
    return metric.compute(c, propensity=read_propensity(propensity, c))


def jackknife_error(partial_scores: np.ndarray) -> float:
    """The standard error of a score, from its values with one block of rows left out."""
    return float(np.sqrt(np.var(partial_scores) * (len(partial_scores) - 1)))


def read_propensity(propensity: Any, c: Comparison) -> np.ndarray:
    """Return one propensity per label; a Series is matched by name, if the labels have names."""
    space = c.truth.space
    if hasattr(propensity, "reindex") and space.named and propensity.index.isin(space.names).any():
        # A label that training never saw is as rare as the rarest.
        propensity = propensity.reindex(space.names, fill_value=propensity.min())
    values = np.asarray(propensity, dtype=np.float64)
    if values.shape != space.names.shape or not ((values > 0) & (values <= 1)).all():
        raise ValueError(
            f"propensity must hold a number in (0, 1] for each of the {len(space.names)} labels. "
            "Compute it with label_propensity(Y_train)."
        )
    return values


def evaluate(
    Y_true: Any,
    Y_pred: Any = None,
    Y_score: Any = None,
    metrics: str | Iterable[str] | None = None,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    propensity: Any = None,
    parents: Any = None,
    exclusive: Any = None,
    exactly_one: Any = None,
    none_label: Any = None,
) -> dict[str, float]:
    """Compute many metrics, reading, counting and sorting only once.

    Parameters
    ----------
    Y_true : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        The truth. Cells with NaN are left out.
    Y_pred : 0/1 matrix, tag collections or class vector, default=None
        Predicted sets.
    Y_score : array, frame or sparse matrix of shape (n_rows, n_labels), default=None
        Probabilities or margins. What a sparse matrix does not store ranks last.
    metrics : list of str, default=None
        Names from `get_scorer_names`. The default is the usual ones for the inputs given.
    sample_weight : array of shape (n_rows,), default=None
        Weight of each row.
    labels : array of shape (n_labels,), default=None
        Names of the columns of `Y_pred` and `Y_score`, such as ``model.label_names_``. True
        tags that are not among them count as misses, with an `UnseenLabelsWarning`.
    propensity : array of shape (n_labels,), default=None
        From `label_propensity`, for the metrics named ``ps_...``.
    parents, exclusive, exactly_one, none_label : default=None
        Rules as in `ConstrainedClassifier`, for ``hierarchical_...`` and ``broken_rules``.

    Returns
    -------
    dict
        The value of each metric. Losses keep their sign: lower is better.

    Examples
    --------
    >>> evaluate([[1, 0], [1, 1]], [[1, 0], [1, 0]], metrics=["f1_micro", "hamming_loss"])
    {'f1_micro': 0.8, 'hamming_loss': 0.25}
    """
    if Y_pred is None and Y_score is None:
        raise ValueError("evaluate needs Y_pred, Y_score or both.")
    rules = LabelRules.read(parents, exclusive, exactly_one, none_label)
    if metrics is None:
        metrics = SET_METRICS * (Y_pred is not None) + SCORE_METRICS * (Y_score is not None)
        if rules and Y_pred is not None:
            metrics += (*(HIERARCHICAL_METRICS if rules.parents else ()), "broken_rules")
    c = compare(Y_true, Y_pred, Y_score, sample_weight, labels)
    names = [metrics] if isinstance(metrics, str) else metrics
    return {name: measure(name, c, propensity, rules) for name in names}
