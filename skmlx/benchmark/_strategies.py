"""The strategies that can be asked for by name, and their settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble, multiclass, multioutput
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skmlx
from skmlx._data.features import Features
from skmlx._data.labels import Labels, read_labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import check_option

DEFAULT = ("relevance", "chain", "powerset", "output-code", "neural")
_ON_A_BASE = {
    "relevance": "BinaryRelevance",
    "chain": "ClassifierChain",
    "powerset": "LabelPowerset",
    "output-code": "OutputCodeClassifier",
    "chain-ensemble": "ChainEnsemble",
    "rakel": "RAkEL",
    "partition": "LabelPartitionClassifier",
    "stacking": "StackingClassifier",
}
_OTHERS = {
    "neural": "NeuralClassifier",
    "voting": "VotingClassifier",
    "embedding": "LabelEmbeddingClassifier",
    "mlknn": "MLkNN",
    "brknn": "BRkNN",
    "label-tree": "LabelTreeClassifier",
    "auto": "AutoClassifier",
}
_PEERS = (
    "sklearn-relevance",
    "sklearn-chain",
    "skmultilearn-relevance",
    "skmultilearn-chain",
    "skmultilearn-powerset",
)
_TREES = {
    "tree": DecisionTreeClassifier,
    "forest": ensemble.RandomForestClassifier,
    "extra-trees": ensemble.ExtraTreesClassifier,
    "boosting": ensemble.HistGradientBoostingClassifier,
}
BASES = ("logistic", "svm", *_TREES)

# A powerset's work grows with non-zeros times sets, and a forest's size with rows times sets.
_SET_WORK = 2e9
_FOREST_CELLS = 5e5
_LEAST_SETS = 100


@dataclass(frozen=True)
class Strategy:
    """A named strategy. `build` makes its estimator to suit the training rows of a fold."""

    name: str
    base: str
    n_jobs: int | None

    def missing_extra(self) -> str | None:
        """Say how to install what the strategy needs, if that is not installed."""
        if self.name == "neural" and not (find_spec("tensorflow") and find_spec("keras")):
            return "it needs TensorFlow. Install it with: pip install 'skmlx[neural]'"
        if self.name.startswith("skmultilearn") and not find_spec("skmultilearn"):
            return "it needs scikit-multilearn. Install it with: pip install 'skmlx[peers]'"
        return None

    def build(self, X: Features, Y: Any, scoring: str = "f1_micro") -> Any:
        """Return the unfitted estimator for training data `X` and `Y`."""
        labels = read_labels(Y)
        model = self._peer(X, labels) if self.name in _PEERS else self._ours()
        if self.name == "auto":
            model.set_params(scoring=scoring)
        if self.name == "powerset":
            model.set_params(max_sets=self._max_sets(X, labels))
        if "n_jobs" in model.get_params(deep=False):
            model.set_params(n_jobs=self.n_jobs)
        return model

    def _ours(self) -> Any:
        if self.name in _ON_A_BASE:
            return getattr(skmlx, _ON_A_BASE[self.name])(self._base())
        return getattr(skmlx, _OTHERS[self.name])()

    def _base(self) -> Any:
        if self.base in _TREES:
            return _TREES[self.base]()
        return skmlx.LinearClassifier(loss="squared_hinge") if self.base == "svm" else None

    def _max_sets(self, X: Features, labels: Labels) -> int | None:
        affordable = _SET_WORK / max(1, X.nnz if sparse.issparse(X) else np.size(X))
        if self.base in _TREES and self.base != "tree":
            affordable = _FOREST_CELLS / len(labels)
        limit = max(_LEAST_SETS, int(affordable))
        return limit if labels.distinct()[0].shape[0] > limit else None

    def _peer(self, X: Features, labels: Labels) -> Any:
        base = self._base() if self.base in _TREES else self._peer_linear_model(X, labels)
        library, strategy = self.name.split("-")
        if library == "sklearn":
            if strategy == "chain":
                return multioutput.ClassifierChain(base)
            return multiclass.OneVsRestClassifier(base)
        from skmultilearn import problem_transform

        # Its default makes sparse features dense, which only boosting needs.
        dense = self.base == "boosting" or not sparse.issparse(X)
        return getattr(problem_transform, _ON_A_BASE[strategy])(base, require_dense=[dense, True])

    def _peer_linear_model(self, X: Features, labels: Labels) -> Any:
        """Give a peer the C that skmlx's own models derive from the same rows."""
        ours = self._base() or skmlx.LinearClassifier()
        ours.prepare(TrainingSet(X, labels.model_columns()))
        C = float(f"{ours.C:.3g}")
        return LinearSVC(C=C) if self.base == "svm" else LogisticRegression(C=C, max_iter=1000)


def strategies(
    names: str | Iterable[str] | None = None,
    *,
    base: str = "logistic",
    peers: bool = False,
    n_jobs: int | None = None,
) -> dict[str, Strategy]:
    """Return entrants for `compare`, by name. Add your own estimators to the dict.

    Parameters
    ----------
    names : list of str, str or None, default=None
        A list, names joined by commas, or "all". None means "relevance", "chain", "powerset",
        "output-code" and "neural". The others are "chain-ensemble", "rakel", "partition",
        "stacking", "voting", "embedding", "mlknn", "brknn", "label-tree" and "auto".
    base : {"logistic", "svm", "tree", "forest", "extra-trees", "boosting"}, default="logistic"
        The base model of the strategies that take one.
    peers : bool, default=False
        Add scikit-learn's and scikit-multilearn's own strategies, on the same kind of base model.
    n_jobs : int, default=None
        The cores that each fit may use.

    Examples
    --------
    >>> list(strategies("relevance,chain", base="svm"))
    ['relevance', 'chain']
    """
    check_option("base", base, BASES)
    ours = list(dict.fromkeys([*DEFAULT, *_ON_A_BASE, *_OTHERS]))
    if isinstance(names, str):
        names = ours if names == "all" else [n.strip() for n in names.split(",") if n.strip()]
    chosen = [*(DEFAULT if names is None else names), *_PEERS * bool(peers)]
    for name in chosen:
        check_option("A strategy's name", name, [*ours, *_PEERS])
    return {name: Strategy(name, base, n_jobs) for name in chosen}
