"""Scorers for searches and cross-validation, which match labels by name."""

from dataclasses import astuple
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metadata_routing import MetadataRequest

from skmlx._data.constraints import LabelRules
from skmlx._data.features import Features
from skmlx._data.labels import read_labels
from skmlx._estimator import FittedModel
from skmlx.metrics._comparison import compare
from skmlx.metrics._names import Metric, check_rules, find_metric, measure

# Beyond this many cells, a metric at k asks for the top k alone.
_DENSE_CELLS = 2**26


class Scorer:
    """Scores a fitted model by one named metric; made by `get_scorer`."""

    def __init__(self, name: str, propensity: Any = None, rules: LabelRules | None = None) -> None:
        self.name = name
        self.propensity = propensity
        self.parents, self.exclusive, self.exactly_one, self.none_label = astuple(
            rules or LabelRules()
        )
        self._weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Features, y: Any, sample_weight: Any = None) -> float:
        metric, truth = find_metric(self.name), read_labels(y)
        fitted = FittedModel.of(estimator, truth.space)
        is_wide = len(truth) * len(fitted.space.names) > _DENSE_CELLS
        sets = scores = None
        if metric.needs == "sets":
            sets = fitted.predicted(X)
        elif metric.k and is_wide and fitted.ranks_natively and truth.missing is None:
            scores = top_scores(fitted, X, metric.k)
        else:
            method = "predict_proba" if metric.needs == "probabilities" else None
            scores = fitted.named_scores(X, method)
        if np.ndim(sample_weight) == 2:  # a search passes on the weights of cells that fit took
            sample_weight = np.mean(sample_weight, axis=1)
        c = compare(truth, sets, scores, sample_weight, fitted.space)
        rules = LabelRules(self.parents, self.exclusive, self.exactly_one, self.none_label)
        return metric.merit(measure(self.name, c, self.propensity, rules))

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether, or under what name, metadata routing passes on weights. It does at first."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Describe the metadata that this scorer takes."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # A weighted search with several metrics asks this of each scorer, and fails without it.
        return True

    def __repr__(self) -> str:
        return f"get_scorer({self.name!r})"


def get_scorer(
    name: str,
    *,
    propensity: Any = None,
    parents: Any = None,
    exclusive: Any = None,
    exactly_one: Any = None,
    none_label: Any = None,
) -> Scorer:
    """Return a scorer for ``GridSearchCV`` and its kin, for any multilabel model and target.

    Labels are matched by name where both sides have names. Tags that the model never saw count
    as misses, with an `UnseenLabelsWarning`.

    Parameters
    ----------
    name : str
        One of `get_scorer_names`. Greater is always better, so losses are negated, whether or
        not their name is given scikit-learn's prefix ``neg_``.
    propensity : array of shape (n_labels,), default=None
        From `label_propensity`, for the metrics named ``ps_...``.
    parents, exclusive, exactly_one, none_label : default=None
        Rules as in `ConstrainedClassifier`, for ``hierarchical_...`` and ``broken_rules``.

    Returns
    -------
    callable
        ``scorer(model, X, y, sample_weight=None)``, which returns a float.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, Y = [[0], [1]], [[1, 0], [1, 1]]
    >>> get_scorer("f1_macro")(DecisionTreeClassifier().fit(X, Y), X, Y)
    1.0
    """
    rules = LabelRules.read(parents, exclusive, exactly_one, none_label)
    return Scorer(parse_scoring(name, propensity=propensity, rules=rules).name, propensity, rules)


def parse_scoring(
    scoring: Any, *, propensity: Any = None, rules: LabelRules | None = None
) -> Metric:
    """What a `scoring` parameter means, everywhere in skmlx: a name, or one of our scorers."""
    name = scoring.name if isinstance(scoring, Scorer) else scoring
    if not isinstance(name, str):
        raise ValueError(
            f"scoring must be the name of a metric, such as 'f1_macro', not {scoring!r}. "
            "skmlx.metrics.get_scorer_names() lists them."
        )
    if name.startswith("neg_") and not find_metric(name[4:]).greater_is_better:
        name = name[4:]
    metric = find_metric(name)
    check_rules(metric, rules)
    if metric.needs_propensity and propensity is None:
        raise ValueError(
            f"{name} needs propensity=label_propensity(Y_train), which only get_scorer and "
            "evaluate take. Elsewhere, drop the 'ps_'."
        )
    return metric


def top_scores(fitted: FittedModel, X: Features, k: int) -> sparse.csr_array:
    """The scores of each row's `k` best labels, and no others."""
    n_labels = len(fitted.space.names)
    columns, scores = fitted.top_k(X, min(k, n_labels))
    starts = np.arange(len(scores) + 1) * scores.shape[1]
    return sparse.csr_array((scores.ravel(), columns.ravel(), starts), (len(scores), n_labels))
