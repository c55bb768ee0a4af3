"""A forest of extremely randomised trees, each of which serves all labels."""

from dataclasses import dataclass
from math import ceil, log2, sqrt
from numbers import Integral
from typing import Any, Literal

import numpy as np
from scipy import sparse

from skmlx._data.training import TrainingSet
from skmlx._kernels.lanes import WIDTH, aligned_zeros
from skmlx._runtime.checks import Seed, check_integer, check_option, check_real
from skmlx._runtime.memory import BATCH_CELLS, check_memory
from skmlx._runtime.parallel import run_tasks
from skmlx.boosting._base import TreeEnsemble, rng_of, split_weights
from skmlx.boosting._binning import MOST_BINS
from skmlx.boosting._growing import Growth
from skmlx.boosting._random_trees import UNGROWN, Draws, grow_at_random
from skmlx.boosting._splitting import COUNT, HESSIAN, N_GRADIENTS, Search
from skmlx.boosting._table import Scratch, Table
from skmlx.boosting._trees import Tree, Trees, importances
from skmlx.boosting._votes import PRIOR_SHARE, Votes, distinct_targets

_TREES_PER_TASK = 5
# Two nodes and a vote, held twice while the trees are joined.
_BYTES_PER_LEAF = 80


class RandomizedForestClassifier(TreeEnsemble):
    """Extremely randomised trees (Geurts et al. 2006) on binned features, for all labels at once.

    Each node takes, of a few random splits, the one that most lowers the variance of the labels.
    With more than fourteen labels, each tree measures that on a random projection of them. A
    label's probability is its mean share in the leaves that a row reaches. Features need no
    scaling, and may have gaps.

    Parameters
    ----------
    n_estimators : int, default=100
        Number of trees.
    max_features : "auto", "sqrt", "log2", int, float or None, default="auto"
        How many features get a random split at each node: a number, a share, or None for all.
        "auto" is the root of their number, or a quarter of them up to sixteen if that is more.
    min_samples_leaf : int, default=1
        Fewest rows in a leaf, whatever their weights.
    max_depth : int, default=None
        Most splits on the way to a leaf.
    categorical_features : "from_dtype", list or boolean mask, default="from_dtype"
        As in `BoostedTreesClassifier`.
    class_weight : "balanced", dict or list of dicts, default=None
        As in `LinearClassifier`.
    n_jobs : int, default=None
        Threads.
    random_state : int, default=None
        Seed for the splits and the projections. Fits repeat exactly with None too.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain of all splits.

    Notes
    -----
    Leaves refer to the label sets of the training rows, so the model takes about 36 bytes per row
    and tree, whatever the number of labels.

    Examples
    --------
    >>> from skmlx import RandomizedForestClassifier
    >>> X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0], [1, 0], [1, 0], [0, 1]]
    >>> RandomizedForestClassifier().fit(X, Y).score(X, Y)
    1.0
    """

    votes_: Votes
    feature_importances_: np.ndarray

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: Literal["auto", "sqrt", "log2"] | float | None = "auto",
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def warm_up(self) -> None:
        type(self)(1).fit(np.eye(2), np.eye(2)).predict(np.eye(2))

    def check_state(self) -> None:
        self.binning_.check_state()
        self.votes_.check(len(self.binning_), self.label_space_.n_columns)

    def _fit(self, data: TrainingSet) -> None:
        check_integer("n_estimators", self.n_estimators)
        check_integer("min_samples_leaf", self.min_samples_leaf)
        if self.max_depth is not None:
            check_integer("max_depth", self.max_depth)
        data = data.counted()
        check_memory(
            _BYTES_PER_LEAF * self.n_estimators * self._most_leaves(len(data)),
            f"A forest of {self.n_estimators:,} trees on {len(data):,} rows",
            "Raise min_samples_leaf, or use BoostedTreesClassifier.",
        )
        binned = self._binned(data.X, data, MOST_BINS)
        weights = split_weights(self.class_weight, data, data)
        targets, target_of_row, weight = distinct_targets(data.labels, *weights)
        totals = np.bincount(target_of_row, weight) / weight.sum()
        on, unknown = np.split(totals @ targets, 2)
        prior = np.minimum(on / np.maximum(1 - unknown, 1e-12), 1)
        lacking = sparse.csc_array((targets[:, len(prior) :] == 1)[target_of_row])
        grower = _Grower(
            Table.of(binned), targets, target_of_row, weight / weight.mean(), prior, lacking,
            self._n_candidates(binned.shape[1]), self.min_samples_leaf, self.max_depth or len(data),
        )  # fmt: skip
        seeds = rng_of(self.random_state).integers(2**63, size=self.n_estimators)
        tasks = np.split(seeds, range(_TREES_PER_TASK, len(seeds), _TREES_PER_TASK))
        parts = list(run_tasks(grower.grow, tasks, n_jobs=self.n_jobs, on="local threads"))
        grown = [tree for trees, _ in parts for tree in trees]
        trees, leaves = Trees.of(grown), sparse.vstack([part for _, part in parts], format="csr")
        self.binning_ = binned.binning
        self.votes_ = Votes(trees, leaves, targets, prior, PRIOR_SHARE)
        gains = np.concatenate([tree.gains for tree in grown])
        self.feature_importances_ = binned.binning.columns.by_column(
            importances(trees.nodes, gains, binned.shape[1])
        )

    def _most_leaves(self, n_rows: int) -> float:
        return min(n_rows / self.min_samples_leaf, 2.0 ** min(self.max_depth or 64, 64))

    def _n_candidates(self, n_features: int) -> int:
        wanted = self.max_features
        if wanted is None:
            return n_features
        if isinstance(wanted, str):
            named = {"sqrt": int(sqrt(n_features)), "log2": max(1, int(log2(n_features)))}
            named["auto"] = max(named["sqrt"], min(WIDTH, n_features // 4))
            check_option("max_features", wanted, named)
            return named[wanted]
        if isinstance(wanted, Integral):
            check_integer("max_features", wanted)
            return min(int(wanted), n_features)
        check_real("max_features", wanted, 0, 1, ends="(]")
        return ceil(wanted * n_features)

    def _probabilities(self, X: Any) -> np.ndarray:
        return self._by_batch(self.votes_.probabilities, X)

    def _batch_rows(self) -> int:
        return min(super()._batch_rows(), BATCH_CELLS // len(self.votes_.trees))


@dataclass(frozen=True, eq=False)
class _Grower:
    """All that the trees of one forest are grown from."""

    table: Table
    targets: sparse.csr_array
    target_of_row: np.ndarray
    weight: np.ndarray
    prior: np.ndarray
    lacking: sparse.csc_array  # the cells that are not annotated
    n_candidates: int
    min_rows: int
    max_depth: int

    def grow(self, seeds: np.ndarray) -> tuple[list[Tree], sparse.csr_array]:
        """A tree for each seed, and the shares of the targets in all their leaves."""
        n_rows, n_features = len(self.weight), len(self.table.is_categorical)
        growth = Growth.of(n_rows, n_spare_rules=WIDTH + 1)
        search = Search.of(len(self.prior), 0, self.min_rows)
        scratch, leaf_of_row = Scratch.of(n_rows), np.empty(n_rows, np.int32)
        trees, all_rows, all_leaves, n_leaves = [], [], [], 0
        for seed in seeds:
            rng = np.random.default_rng(seed)
            rows = self._sample(rng)
            draws = Draws.of(n_rows, n_features, self.n_candidates, rng)
            vectors, (node, n_nodes, n_rules) = self._vectors(rng), UNGROWN
            while node < n_nodes:
                node, n_nodes, n_rules = grow_at_random(
                    self.table, draws, rows, vectors, self.target_of_row, int(self.max_depth),
                    growth, search, scratch, leaf_of_row, (node, n_nodes, n_rules),
                )  # fmt: skip
            trees.append(growth.tree(n_nodes, n_rules))
            all_rows.append(rows)
            all_leaves.append(leaf_of_row[rows] + n_leaves)
            n_leaves += (n_nodes + 1) // 2
        leaf, rows = np.concatenate(all_leaves), np.concatenate(all_rows)
        weight = self.weight[rows]
        shares = (weight / np.bincount(leaf, weight)[leaf]).astype(np.float32)
        cells = leaf, self.target_of_row[rows].astype(np.int32)
        return trees, sparse.csr_array((shares, cells), (n_leaves, self.targets.shape[0]))

    def _sample(self, rng: np.random.Generator) -> np.ndarray:
        """The rows that are annotated for some random labels, which are at least half of all.

        For other labels the tree takes a cell that is not annotated for the prior, and so
        splits less sharply.
        """
        lacking, is_in = self.lacking, np.ones(len(self.weight), bool)
        n_wanted = rng.uniform(0.5, 1) * len(is_in)
        for label in rng.permutation(np.flatnonzero(np.diff(lacking.indptr))):
            fewer = is_in.copy()
            fewer[lacking.indices[lacking.indptr[label] : lacking.indptr[label + 1]]] = False
            if np.count_nonzero(fewer) < n_wanted:
                break
            is_in = fewer
        return np.flatnonzero(is_in).astype(np.uint32)

    def _vectors(self, rng: np.random.Generator) -> np.ndarray:
        """Each row's weighted, projected residuals from the prior: a squared loss's gradients."""
        n_labels = len(self.prior)
        if n_labels <= N_GRADIENTS:
            projection = np.eye(n_labels, WIDTH, dtype=np.float32)
        else:
            projection = rng.standard_normal((n_labels, WIDTH), np.float32)
        at_prior = self.prior.astype(np.float32)[:, None] * projection
        residuals = self.targets @ np.vstack([projection, at_prior]) - at_prior.sum(axis=0)
        residuals[:, HESSIAN] = 1
        vectors = aligned_zeros(len(self.weight), WIDTH)
        np.multiply(residuals[self.target_of_row], self.weight[:, None], out=vectors)
        vectors[:, COUNT] = 1
        return vectors
