"""A weighted mean of several multilabel models."""

from typing import Any

import numpy as np

from skmlx._data.features import Features
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_option, check_real, make_rng
from skmlx.decision import Output
from skmlx.ensemble._committee import Committee, Members, is_dropped
from skmlx.linear import LinearClassifier
from skmlx.neighbors import BRkNN


class VotingClassifier(Committee):
    """Average the probabilities, or the predictions, of several multilabel models.

    Parameters
    ----------
    estimators : list of (name, model), default=None
        Any multilabel classifiers or pipelines, scikit-learn's forests included. A classifier
        for a single target is wrapped in `BinaryRelevance`. A ``FrozenEstimator`` is used as it
        is, with its labels matched by name. None means a `LinearClassifier` named "linear" and
        a cosine `BRkNN` named "neighbors". Parameters nest under the names: ``linear__C``.
    voting : {"soft", "hard"}, default="soft"
        Average the members' probabilities, or their predictions. Either way a label is on above
        one half. Hard voting has no `predict_proba`; its `decision_function` is the share of
        the vote less one half.
    weights : list of float, default=None
        One for each pair in `estimators`. A member of weight 0 is not fitted.
    n_jobs : int, default=None
        Members fitted at once, on threads.
    random_state : int, Generator, RandomState or None, default=None
        Fills the members' unset seeds.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimators_ : list
        The fitted members, also in the dict `named_estimators_`.
    weights_ : ndarray
        Their weights.

    Notes
    -----
    ``set_params(name="drop")`` leaves a member out. Labels that a frozen member lacks count as 0.
    `sample_weight` goes to every member, or under metadata routing to those that request it.
    Label rules that all members keep also hold for the vote.

    Examples
    --------
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(200, random_state=0)
    >>> members = [("linear", LinearClassifier()), ("trees", ExtraTreesClassifier(20))]
    >>> VotingClassifier(members, weights=[2, 1]).fit(X, Y).predict_proba(X).shape
    (200, 12)
    """

    weights_: np.ndarray

    _members_parameter = "estimators"

    def __init__(
        self,
        estimators: Members | None = None,
        *,
        voting: str = "soft",
        weights: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimators = estimators
        self.voting = voting
        self.weights = weights
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _default_models(self) -> dict[str, Any]:
        # By Euclidean distance, short and empty rows would be everyone's neighbours.
        neighbors = BRkNN(weights="distance", metric="cosine")
        return {"estimators": [("linear", LinearClassifier()), ("neighbors", neighbors)]}

    @property
    def takes_missing_labels(self) -> bool:  # type: ignore[override]
        """The default members include neighbours; the user's own speak for themselves."""
        return self.estimators is not None

    def _fit(self, data: TrainingSet) -> None:
        check_option("voting", self.voting, ["soft", "hard"])
        members = self._new_members(data.labels, make_rng(self.random_state))
        weights = self._check_weights()
        members = [member for member, weight in zip(members, weights, strict=True) if weight]
        self.weights_ = weights[weights > 0]
        for name, model in members:
            if self.voting == "soft" and not hasattr(model, "predict_proba"):
                raise ValueError(
                    f"Soft voting needs probabilities, but member {name!r} has no predict_proba. "
                    'Wrap it in CalibratedClassifier, or use voting="hard".'
                )
        self._fit_members(members, data)

    def _check_weights(self) -> np.ndarray:
        """The weights of the members that are not dropped."""
        kept = [not is_dropped(model) for _, model in self._pairs()]
        weights = [1.0] * len(kept) if self.weights is None else self.weights
        if np.shape(weights) != (len(kept),):
            raise ValueError(
                f"weights must hold one number for each of the {len(kept)} members, "
                f"not {weights!r}."
            )
        for weight in weights:
            check_real("Each of weights", weight, ends="[)")
        weights = np.array(weights, dtype=np.float64)[kept]
        if not weights.any():
            raise ValueError("weights is zero for every member. Give at least one a weight.")
        return weights

    def _has_probabilities(self) -> bool:
        return self.voting != "hard"

    def _combined(self, X: Features) -> Output:
        if self._has_probabilities():
            return Output(lambda: self._mean(X, "predict_proba"), are_margins=False)
        return Output(lambda: self._combined_margins(X), are_margins=True)

    def _combined_margins(self, X: Features) -> np.ndarray:
        # Rounded, or an even split such as 0.1 + 0.2 against 0.3 would count as a majority.
        return np.round(self._mean(X, "predict") - 0.5, 12)

    def _mean(self, X: Features, method: str) -> np.ndarray:
        total: Any = 0
        for weight, member in zip(self.weights_, self.members_, strict=True):
            total += weight * member.scores(X, method).astype(np.float64, copy=False)
        return total / self.weights_.sum()
