"""Histogram gradient boosting whose trees serve many labels."""

from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from skmlx._data.features import Features
from skmlx._data.labels import LabelSpace
from skmlx._data.training import TrainingSet
from skmlx._estimator import AdditiveModel, JointLearner, Links
from skmlx._runtime.checks import Seed
from skmlx.boosting._base import TreeEnsemble
from skmlx.boosting._binning import Binned
from skmlx.boosting._columns import check_table
from skmlx.boosting._model import TreeSum
from skmlx.boosting._settings import bin_count
from skmlx.boosting._training import train
from skmlx.boosting._trees import importances

Auto = Literal["auto"]


class BoostedTreesClassifier(TreeEnsemble, JointLearner, AdditiveModel):
    """Gradient-boosted trees on binned features, in which one tree serves many labels.

    It minimises the log loss of every label, or that of the softmax for three or more classes.
    Splits are chosen on a sketch of the labels' gradients, and each leaf takes a Newton step for
    every label (Iosipoi and Vakhrushev 2022). Features need no scaling, and may have gaps.

    ``fit`` also takes ``X_val``, ``y_val`` and ``sample_weight_val``, rows on which to stop early.
    Every "auto" follows the size of the table.

    Parameters
    ----------
    learning_rate : float or "auto", default="auto"
        Factor on the values of the leaves.
    max_iter : int or "auto", default="auto"
        Most rounds, each of which adds a tree to each block of labels. "auto" is inversely
        proportional to the learning rate, and leaves the end to early stopping where that is on.
    max_leaf_nodes : int, "auto" or None, default="auto"
        Most leaves of a tree. "auto" gives it 24, and up to 127 while its splits gain clearly
        more than random ones would.
    max_depth : int, default=None
        Most splits on the way to a leaf.
    min_samples_leaf : int or "auto", default="auto"
        Fewest rows of a tree's sample in a leaf, whatever their weights.
    l2_regularization : float, default=1.0
        Penalty that draws the values of a node towards those of its parent.
    max_features : float or "auto", default="auto"
        Share of the features that each tree may split on.
    subsample : float or "auto", default="auto"
        Share of the rows on which each tree chooses its splits. All rows set its values.
    max_bins : int or "auto", default="auto"
        Most bins of a numeric feature, up to 255. Gaps have one more.
    n_blocks : int or "auto", default="auto"
        Into how many blocks of correlated labels, each with trees of its own, to divide the
        labels. More blocks are slower, and better where labels follow different rules.
    categorical_features : "from_dtype", list or boolean mask, default="from_dtype"
        Positions or names of numeric columns that hold categories. A frame's strings and
        categorical columns always do, but strings that look like text or hardly repeat are
        refused unless they are listed.
    early_stopping : bool or "auto", default="auto"
        Whether a block stops when its validation loss stalls. "auto" means yes for more than
        2,000 rows, or given ``X_val``.
    calibrate : bool, default=True
        Whether to shrink the trees where ``early_stopping="auto"`` finds too few rows to stop on.
        Three folds, which keep groups and copies whole, give each label a slope and an intercept.
        That corrects overconfident probabilities, and keeps each label's order of the rows. With
        more rows, a block is shrunk if its held-out loss is not 2% below the prior's.
    validation_fraction : float, default=0.1
        Share of the rows to hold out, by labels, groups and copies, if no ``X_val`` is given. A
        few last rounds then learn from these rows too.
    n_iter_no_change : int or "auto", default="auto"
        The loss has stalled when so many rounds have not lowered it by `tol`. "auto" is 2 over
        the learning rate, and at least 10.
    tol : float, default=1e-3
        That fall, as a fraction of the loss.
    class_weight : "balanced", dict or list of dicts, default=None
        As in `LinearClassifier`.
    n_jobs : int, default=None
        Threads. A fit can use two for each block.
    verbose : int, default=0
        Whether to show a progress bar.
    random_state : int, default=None
        Seed for the samples, the sketches and the split. Fits repeat exactly with None too.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    n_iter_ : int
        Rounds of the block that had most.
    history_ : dict of list
        The mean log loss after each round: "loss" on a sample of the training rows, and
        "val_loss" for as long as rows were held out. Both are taken before calibration.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain of all splits.

    Notes
    -----
    A split that saw no missing value sends such values to its larger side. The 255 commonest
    categories of a column are told apart, or up to 4,080 if each has five rows; the others count as
    missing. Dates and durations are read as seconds. Absent cells of a sparse matrix are zeros. A
    column whose type changes after fitting is refused. The rows of ``X_val`` are never learnt from.

    ``n_blocks="auto"`` allows a block for every 12,000 rows, with at least fourteen labels in each.
    In a larger block, the gradients are added into fourteen sums with random signs, which keeps the
    expected gain of every split. With a Hessian and a count they fill one vector of sixteen
    numbers, so adding a row to a histogram is one instruction.

    Examples
    --------
    >>> import pandas as pd
    >>> from skmlx import BoostedTreesClassifier
    >>> X = pd.DataFrame({"sky": ["clear", "grey"] * 20, "degrees": [30, 25, None, 5] * 10})
    >>> tags = [["sun", "warm"], ["warm"], ["sun"], []] * 10
    >>> BoostedTreesClassifier().fit(X, tags).predict(X[:4]).tolist()
    [[1, 1], [0, 1], [1, 0], [0, 0]]
    """

    sum_: TreeSum
    n_iter_: int
    history_: dict[str, list[float]]

    fit_arguments = ("X_val", "y_val", "sample_weight_val", "binned")

    __metadata_request__fit: ClassVar = dict.fromkeys(fit_arguments, True)

    def __init__(
        self,
        learning_rate: float | Auto = "auto",
        *,
        max_iter: int | Auto = "auto",
        max_leaf_nodes: int | Auto | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | Auto = "auto",
        l2_regularization: float = 1.0,
        max_features: float | Auto = "auto",
        subsample: float | Auto = "auto",
        max_bins: int | Auto = "auto",
        n_blocks: int | Auto = "auto",
        categorical_features: Any = "from_dtype",
        early_stopping: bool | Auto = "auto",
        calibrate: bool = True,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | Auto = "auto",
        tol: float = 1e-3,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.subsample = subsample
        self.max_bins = max_bins
        self.n_blocks = n_blocks
        self.categorical_features = categorical_features
        self.early_stopping = early_stopping
        self.calibrate = calibrate
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.sparse_output = sparse_output

    @property
    def feature_importances_(self) -> np.ndarray:
        shares = importances(self.sum_.trees.nodes, self.sum_.gains, len(self.binning_))
        return self.binning_.columns.by_column(shares)

    def share(self, data: TrainingSet) -> TrainingSet:
        """Bin the features, unless that has been done."""
        if "binned" in data.params:
            return data
        return replace(data, params=data.params | {"binned": self._bin(data)})

    def fit_columns(self, data: TrainingSet, links: Links | None = None) -> None:
        self._remember_labels(data.labels.independent().space)
        self._learn(data, links)
        n_links = 0 if links is None else len(links.sources)
        self.n_features_in_ = self.binning_.columns.n_columns - n_links

    def column_model(self, column: int, visible: np.ndarray) -> Self:
        is_seen = np.ones(len(self.binning_), bool)
        is_seen[self.binning_.columns.sources >= self.n_features_in_] = visible
        single = copy(self)
        single._remember_labels(LabelSpace(np.array([0, 1]), "classes"))
        single.binning_ = self.binning_.select(is_seen)
        single.sum_ = self.sum_.column(column, np.cumsum(is_seen) - 1)
        single.n_features_in_ = single.binning_.columns.n_columns
        return single

    def contributions(self, X: Features, column: int) -> tuple[np.ndarray, float]:
        [columns] = self.binning_.batches(self._check_prediction_data(X))
        parts, rest = self.sum_.contributions(columns[:, 0], column)
        return self.binning_.columns.by_column(parts), rest

    def warm_up(self) -> None:
        type(self)(max_iter=1).fit(np.eye(2), np.eye(2)).predict(np.eye(2))

    def check_state(self) -> None:
        self.binning_.check_state()
        self.sum_.check(len(self.binning_), self.label_space_.n_columns)

    def _fit(self, data: TrainingSet) -> None:
        self._learn(data, None)

    def _bin(self, data: TrainingSet) -> Binned:
        table, weight = check_table(data.X), data.row_weight
        n_rows = len(data) if weight is None else np.count_nonzero(weight)
        return self._binned(table, data, bin_count(self, int(n_rows), table.shape[1]))

    def _learn(self, data: TrainingSet, links: Links | None) -> None:
        binned = self.share(data).params["binned"]
        softmax = self.label_space_.exclusive
        self.binning_, self.sum_, self.history_ = train(self, data, binned, links, softmax)
        self.n_iter_ = len(self.history_["loss"])

    def _has_margins(self) -> bool:
        return True

    def _margins(self, X: Any) -> np.ndarray:
        return self._by_batch(self.sum_.margins, X)

    def _sets(self, X: Any) -> np.ndarray:
        return self._margins(X) > 0
