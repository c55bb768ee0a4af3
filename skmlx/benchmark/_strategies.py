"""The strategies that can be asked for by name, and their settings."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn import ensemble, multiclass, multioutput
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skmlx
from skmlx._data.features import Features, is_sparse
from skmlx._data.labels import Labels, read_labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import check_option
from skmlx.preprocessing import TableEncoder

DEFAULT = ("relevance", "chain", "powerset", "output-code", "neural")
_ON_A_BASE = {
    "relevance": skmlx.BinaryRelevance,
    "chain": skmlx.ClassifierChain,
    "powerset": skmlx.LabelPowerset,
    "output-code": skmlx.OutputCodeClassifier,
    "chain-ensemble": skmlx.ChainEnsemble,
    "rakel": skmlx.RAkEL,
    "partition": skmlx.LabelPartitionClassifier,
    "stacking": skmlx.StackingClassifier,
}
_OURS: dict[str, Any] = _ON_A_BASE | {
    "neural": skmlx.NeuralClassifier,
    "voting": skmlx.VotingClassifier,
    "embedding": skmlx.LabelEmbeddingClassifier,
    "mlknn": skmlx.MLkNN,
    "brknn": skmlx.BRkNN,
    "label-tree": skmlx.LabelTreeClassifier,
    "boosted-trees": skmlx.BoostedTreesClassifier,
    "term-weighted": skmlx.TermWeightedClassifier,
    "label-text": skmlx.LabelTextClassifier,
    "auto": skmlx.AutoClassifier,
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

    @property
    def takes_raw_features(self) -> bool:
        return self.reads_table or (self.name in _OURS and self._ours().takes_raw_features)

    @property
    def reads_table(self) -> bool:
        """Whether it brings a `TableEncoder`, to keep the gaps and categories of its features."""
        return self.name == "boosted-trees"

    @property
    def reads_descriptions(self) -> bool:
        return self.name in _OURS and "descriptions" in self._ours().get_params(deep=False)

    def missing_extra(self) -> str | None:
        """Say how to install what the strategy needs, if that is not installed."""
        if self.name.startswith("skmultilearn") and not find_spec("skmultilearn"):
            return "it needs scikit-multilearn. Install it with: pip install 'skmlx[peers]'"
        return None

    def build(self, X: Features, Y: Any, scoring: str = "f1_micro", **columns: Any) -> Any:
        """Return the unfitted estimator for `X` and `Y`. `columns` are options for raw features."""
        labels = read_labels(Y)
        model = self._peer(X, labels) if self.name in _PEERS else self._ours()
        wanted: dict[str, Any] = {"scoring": scoring, "n_jobs": self.n_jobs, **columns}
        if self.name == "powerset":
            wanted["max_sets"] = self._max_sets(X, labels)
        taken = wanted.keys() & model.get_params(deep=False)
        model.set_params(**{name: wanted[name] for name in taken})
        return make_pipeline(self.table_encoder(columns), model) if self.reads_table else model

    def table_encoder(self, columns: dict[str, Any]) -> TableEncoder:
        return TableEncoder(
            keep=columns.get("keep"), day_first=columns.get("day_first")
        ).set_output(transform="default")

    def _ours(self) -> Any:
        return _OURS[self.name](self._base()) if self.name in _ON_A_BASE else _OURS[self.name]()

    def _base(self) -> Any:
        if self.base in _TREES:
            return _TREES[self.base]()
        return skmlx.LinearClassifier(loss="squared_hinge") if self.base == "svm" else None

    def _max_sets(self, X: Features, labels: Labels) -> int | None:
        affordable = _SET_WORK / max(1, len(X.data) if is_sparse(X) else math.prod(np.shape(X)))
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
        dense = self.base == "boosting" or not is_sparse(X)
        namesake = getattr(problem_transform, _OURS[strategy].__name__)
        return namesake(base, require_dense=[dense, True])

    def _peer_linear_model(self, X: Features, labels: Labels) -> Any:
        """Give a peer the C that skmlx's own models derive from the same rows."""
        ours = self._base() or skmlx.LinearClassifier()
        ours.prepare(TrainingSet(X, labels.model_columns()))
        C = float(f"{ours.C:.3g}")
        if self.base == "svm":
            return LinearSVC(C=C)
        if "alpha" in LogisticRegression().get_params():  # scikit-learn 1.10 deprecates C
            return LogisticRegression(alpha=1 / C, max_iter=1000)
        return LogisticRegression(C=C, max_iter=1000)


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
        "stacking", "voting", "embedding", "mlknn", "brknn", "label-tree", "boosted-trees",
        "term-weighted", "label-text" and "auto".
    base : {"logistic", "svm", "tree", "forest", "extra-trees", "boosting"}, default="logistic"
        The base model of the strategies that take one.
    peers : bool, default=False
        Add scikit-learn's and scikit-multilearn's own strategies, on the same kind of base model.
    n_jobs : int, default=None
        The cores that each fit may use.

    Notes
    -----
    `base` applies to "relevance", "chain", "powerset", "output-code", "chain-ensemble", "rakel",
    "partition", "stacking" and the peers. The peers' linear models get the ``C`` that ours derive
    from each fold, and scikit-multilearn's need the ``peers`` extra. "neural" needs the ``neural``
    extra only for about 2,000 or more dense features or labels. "boosted-trees" follows a
    ``TableEncoder``. On large inputs, "powerset" keeps only the commonest label sets.

    Examples
    --------
    >>> list(strategies("relevance,chain", base="svm"))
    ['relevance', 'chain']
    """
    check_option("base", base, BASES)
    ours = list(dict.fromkeys([*DEFAULT, *_OURS]))
    if isinstance(names, str):
        names = ours if names == "all" else [n.strip() for n in names.split(",") if n.strip()]
    chosen = list(DEFAULT if names is None else names)
    if peers:
        chosen += _PEERS
    for name in chosen:
        check_option("A strategy's name", name, [*ours, *_PEERS])
    return {name: Strategy(name, base, n_jobs) for name in chosen}
