"""A multilabel model for each group of related labels."""

from typing import Any

import numpy as np

from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    JointLearner,
    final_estimator,
    takes_one_target,
)
from skmlx._meta import (
    fresh_copy,
)
from skmlx._runtime.checks import Seed, check_integer
from skmlx.ensemble import _groups
from skmlx.ensemble._subsets import SubsetEnsemble
from skmlx.strategies import LabelPowerset


class LabelPartitionClassifier(SubsetEnsemble):
    """Split the labels into groups that belong together, and fit one model to each group.

    Dependence is learnt within a group and ignored between groups, which keeps models such as
    the label powerset small (Szymanski, Kajdanowicz and Kersting, 2016).

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The model of a group, such as `ClassifierChain` or a forest. A classifier for a single
        target is put inside a `LabelPowerset`. So is `LinearClassifier`, which None means,
        since it would otherwise make no use of the groups.
    groups : "communities", clusterer or list of lists, default="communities"
        "communities" finds labels that often occur together, by the Louvain method. A
        scikit-learn clusterer gets each label's column of ``Y``, scaled to length 1. A list holds
        names or positions; if its groups overlap, they are averaged as in `RAkEL`. A label that
        is in no group forms its own.
    max_group_size : int or None, default=16
        Larger communities are split further. It does not apply to a clusterer or a list.
    n_jobs : int, default=None
        Groups fitted at once.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the search for communities, and fills the unset seeds of the models.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    subsets_ : list of ndarray
        The columns of each group; ``label_names_[subset]`` names them.
    estimators_ : list of classifiers
        The model of each group.

    Examples
    --------
    >>> X = [[0], [1], [2], [3]]
    >>> tags = [["cat", "dog"], ["cat", "dog"], ["bus", "van"], ["bus", "van"]]
    >>> model = LabelPartitionClassifier().fit(X, tags)
    >>> [model.label_names_[subset].tolist() for subset in model.subsets_]
    [['bus', 'van'], ['cat', 'dog']]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        groups: Any = "communities",
        max_group_size: int | None = 16,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.groups = groups
        self.max_group_size = max_group_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _member(self, base: Any) -> Any:
        fits_labels_apart = isinstance(final_estimator(base), JointLearner) or takes_one_target(
            base
        )
        return LabelPowerset(base) if fits_labels_apart else base

    def _choose_subsets(self, data: TrainingSet, rng: np.random.Generator) -> list[np.ndarray]:
        labels, sample_weight = data.labels, data.weight
        if self.max_group_size is not None:
            check_integer("max_group_size", self.max_group_size)
        if isinstance(self.groups, str) and self.groups == "communities":
            seed = int(rng.integers(2**31))
            groups = _groups.communities(labels, sample_weight, self.max_group_size, seed)
        elif hasattr(self.groups, "fit_predict"):
            groups = _groups.clusters(labels, sample_weight, fresh_copy(self.groups, rng))
        else:
            groups = _groups.listed(self.groups, labels.space)
        alone = np.setdiff1d(np.arange(labels.shape[1]), np.concatenate([[], *groups]))
        return [*groups, *alone[:, None]]
