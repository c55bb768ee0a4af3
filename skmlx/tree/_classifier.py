"""Probabilistic label trees (Jasinska et al. 2016; Prabhu et al. 2018)."""

from typing import Literal

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, rows_of
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_integer, check_real, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.base import MultilabelClassifier
from skmlx.linear import Design, LinearClassifier, clip_wild_cells
from skmlx.tree._clustering import cluster_labels, label_profiles
from skmlx.tree._training import NodeTrainer
from skmlx.tree._tree import Tree


class LabelTreeClassifier(MultilabelClassifier):
    """A tree of linear models over the labels, for thousands to millions of them.

    Labels are clustered into a balanced tree. Each node learns, from the rows that have a label
    under it, which of its children they have one under; a label's probability is the product
    along its path. Training and search take time in the logarithm of the number of labels.

    `predict_top_k` searches with a beam, and `predict` follows only likely nodes; set
    ``sparse_output=True`` to keep its result small. `predict_proba` visits every node.

    Parameters
    ----------
    n_estimators : int, default=1
        Trees, each with its own clustering, whose probabilities are averaged.
    n_children : int, default=128
        Most children of a node. Wider trees are more accurate and slower; multiples of 16 use
        the solver fully.
    beam_width : int, default=10
        Nodes that `predict_top_k` keeps at each level, or k if that is more.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        Of the nodes. The squared hinge, whose margins are rescaled to log-odds, ranks labels
        better; "log" gives a slightly lower log loss.
    C : float or "auto", default="auto"
        As in `LinearClassifier`; "auto" is worked out once, from all rows.
    prune : float, default=0.3
        For rows of unit length, weights smaller than this are dropped. The bound follows each
        feature's scale. 0 keeps all.
    tol : float, default=0.01
        As in `LinearClassifier`.
    n_jobs : int, default=None
        Threads.
    random_state : int, default=None
        Seed for the clustering.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    trees_ : list
        The fitted trees. Each has `weights`, a sparse matrix with a row per node.
    C_ : float
        The value of `C` that was used.
    floor_ : float
        `predict` does not follow a node whose probability in its tree is below this.

    Notes
    -----
    With several trees, `predict_top_k` counts a label that one tree's beam missed as 0 in that
    tree. If a training row is over 30 times as long as the median, outliers are first winsorised.

    Examples
    --------
    >>> from skmlx import LabelTreeClassifier
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(2000, 5000, 300, sparse=True, random_state=0)
    >>> indices, scores = LabelTreeClassifier(random_state=0).fit(X, Y).predict_top_k(X, 5)
    >>> indices.shape
    (2000, 5)
    """

    trees_: list[Tree]
    C_: float
    floor_: float

    def __init__(
        self,
        n_estimators: int = 1,
        *,
        n_children: int = 128,
        beam_width: int = 10,
        loss: Literal["squared_hinge", "log"] = "squared_hinge",
        C: float | Literal["auto"] = "auto",
        prune: float = 0.3,
        tol: float = 0.01,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_children = n_children
        self.beam_width = beam_width
        self.loss = loss
        self.C = C
        self.prune = prune
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _fit(self, data: TrainingSet[Matrix]) -> None:
        check_integer("n_estimators", self.n_estimators)
        check_integer("n_children", self.n_children, minimum=2)
        check_integer("beam_width", self.beam_width)
        check_real("prune", self.prune, ends="[)")
        data = data.counted()
        X = sparse.csr_array(clip_wild_cells(data.X, data.weight), dtype=np.float32)
        solver = LinearClassifier(self.loss, C=self.C, tol=self.tol, n_jobs=1)
        solver.prepare(data.with_features(X))
        rows_of_label = sparse.csr_array(data.labels.on.T)
        smallest_weight = self._smallest_weight(Design(X, False, data.weight))
        trainer = NodeTrainer(X, rows_of_label, data.weight, solver, smallest_weight)
        profiles, rng = label_profiles(X, rows_of_label, data.weight), make_rng(self.random_state)
        self.trees_ = [
            trainer.fit(cluster_labels(profiles, self.n_children, rng, self.n_jobs), self.n_jobs)
            for _ in range(self.n_estimators)
        ]
        self.C_ = float(solver.C)
        # Among several trees, one's low probability can still lift the mean above one half.
        self.floor_ = 0.5 if self.n_estimators == 1 else 0.01

    def _smallest_weight(self, design: Design) -> np.ndarray:
        # A feature's typical value where it is present, times the root of a row's count of
        # those, is about 1 in rows of unit length.
        typical_square = design.mean_squares / np.maximum(design.presence, 1e-300)
        scale = np.sqrt(typical_square * design.presence.sum())
        return (self.prune / np.maximum(scale, 1e-30)).astype(np.float32)

    def check_state(self) -> None:
        if {len(tree.leaves) for tree in self.trees_} != {self.label_space_.n_columns}:
            raise ValueError("The label trees do not have one leaf for each label.")

    def _search(self, X: Matrix, beam_width: int | None, floor: float = -0.5) -> sparse.csr_array:
        """The default `floor` is below every probability, and above the -1 that pads them."""
        first, *others = (tree.search(X, beam_width, floor) for tree in self.trees_)
        if not others:
            return first
        # Adding sparse matrices would drop a label whose probability underflowed to 0.
        for reached in (first, *others):
            np.maximum(reached.data / len(self.trees_), 1e-37, out=reached.data)
        return sum(others, first)

    def _probabilities(self, X: Matrix) -> np.ndarray:
        step = BATCH_CELLS // self.n_labels_
        parts = self._batches(X, lambda rows: self._search(rows, None).toarray(), step)
        return np.concatenate(list(parts))

    def _sets(self, X: Matrix) -> sparse.csr_array:
        return self._search(X, None, self.floor_) > 0.5

    def _top_k(self, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self.label_space_.is_classes:
            return super()._top_k(X, k)
        reached = self._search(X, max(k, self.beam_width))
        best = reached.indptr[:-1, None] + np.arange(k)
        if len(self.trees_) > 1:  # one tree's beam is sorted already
            best = np.lexsort((-reached.data, rows_of(reached)))[best]
        return reached.indices[best], self.label_space_.probabilities(reached.data[best])

    def _batch_rows(self) -> int:
        # Classes are normalised over all of them, so their scores are dense.
        return super()._batch_rows() if self.label_space_.is_classes else 4096
