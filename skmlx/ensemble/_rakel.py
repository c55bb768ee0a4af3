"""Random k-labelsets."""

from math import ceil, comb
from typing import Any

import numpy as np

from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel
from skmlx._runtime.checks import Seed, check_integer, check_option
from skmlx.ensemble._subsets import SubsetEnsemble
from skmlx.linear import LinearClassifier, linear_margins
from skmlx.strategies import LabelPowerset, decode_margins


class RAkEL(SubsetEnsemble):
    """Label powersets on small random subsets of the labels (Tsoumakas et al., 2011).

    A label's probability is the mean of its marginals in the members that have it, and it is on
    above one half. With a base model that has no probabilities the members vote, and
    `decision_function` is the share of the vote less one half. Without overlap, each member
    predicts its likeliest set.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        Any multiclass model. None means `LinearClassifier`.
    labelset_size : int, default=3
        Labels in each subset, or all if there are fewer.
    n_estimators : int, default=None
        Number of subsets, enough to cover the labels. None means twice the number of labels,
        and without overlap as many as it takes. No subset is drawn twice.
    overlap : bool, default=True
        Whether a label may be in several subsets. If so, all are in about equally many.
    n_jobs : int, default=None
        Members fitted at once.
    random_state : int, Generator, RandomState or None, default=None
        Draws the subsets, and the base model's unset seeds.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    subsets_ : list of ndarray
        The columns of each member.
    estimators_ : list of LabelPowerset
        The members.
    coverage_ : ndarray of shape (n_labels,)
        How many members have each label.

    Examples
    --------
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(200, n_labels=6, random_state=0)
    >>> model = RAkEL(random_state=0).fit(X, Y)
    >>> len(model.estimators_), model.predict_proba(X).shape
    (12, (200, 6))
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        labelset_size: int = 3,
        n_estimators: int | None = None,
        overlap: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.labelset_size = labelset_size
        self.n_estimators = n_estimators
        self.overlap = overlap
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _member(self, base: Any) -> Any:
        return LabelPowerset(base)

    def _member_scores(self, member: FittedModel, X: Any, method: str) -> np.ndarray:
        linear = member.model.estimator_
        is_plain = type(linear) is LinearClassifier and not self.label_space_.is_classes
        if not is_plain or method == "decision_function":
            return member.scores(X, method)
        # X is checked already, and a member's own checks take longer than a few rows do.
        margins = linear_margins(X, linear.coef_, linear.intercept_)
        return decode_margins(margins, member.model.label_sets_, best_only=method == "predict")

    def _choose_subsets(self, data: TrainingSet, rng: np.random.Generator) -> list[np.ndarray]:
        check_integer("labelset_size", self.labelset_size)
        check_option("overlap", self.overlap, [True, False])
        n_labels = data.labels.shape[1]
        size = min(self.labelset_size, n_labels)
        fewest = ceil(n_labels / size)
        count = 2 * n_labels if self.overlap else fewest
        if self.n_estimators is not None:
            check_integer("n_estimators", self.n_estimators)
            count = self.n_estimators
        if count < fewest or (count > fewest and not self.overlap):
            needed = f"at least {fewest}" if self.overlap else f"exactly {fewest} disjoint"
            raise ValueError(
                f"n_estimators is {count}, but it takes {needed} subsets of {size} to cover "
                f"{n_labels} labels. Leave n_estimators at None."
            )
        if self.overlap:
            return _overlapping(n_labels, size, min(count, comb(n_labels, size)), rng)
        order = rng.permutation(n_labels)
        return [np.sort(subset) for subset in np.split(order, range(size, n_labels, size))]


def _overlapping(
    n_labels: int, size: int, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Deal out the shuffled labels again and again, so that the first deal covers them all."""
    subsets: dict[tuple[int, ...], np.ndarray] = {}
    while len(subsets) < count:
        hands = np.resize(rng.permutation(n_labels), (ceil(n_labels / size), size))
        subsets.update((tuple(hand), hand) for hand in np.sort(hands))
    return list(subsets.values())[:count]
