"""The classifier whose predictions keep a hierarchy and exclusions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skmlx._data.constraints import Constraints, LabelRules
from skmlx._data.features import Features
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, final_estimator, prepare_for, score_method
from skmlx._runtime.checks import check_option
from skmlx.decision import (
    Constraining,
    Decider,
    Output,
    chained,
    constraints_of,
    frozen_core,
)
from skmlx.structure._checking import checked_constraints
from skmlx.structure._conditional import given_parents
from skmlx.structure._listing import rule_table


class ConstrainedClassifier(Decider):
    """Make any multilabel model keep a hierarchy and exclusions among its labels.

    A parent scores at least as high as its children, and an exclusive group's probabilities sum to
    at most 1. A set that would break a rule is replaced by the allowed set with the highest sum of
    ``score - threshold``. Thresholds, calibration and set decoding keep the rules too, whether
    they wrap this classifier or it wraps them.

    Parameters
    ----------
    estimator : estimator, default=None
        Any multilabel classifier, which may be a ``FrozenEstimator``; None means
        `LinearClassifier`.
    parents : dict, default=None
        ``{child: parent}`` or ``{child: [parents]}``. A label is on only with all its parents.
        Labels go by their names, or by their positions if `Y` has no names.
    exclusive : list of lists, default=None
        Groups of labels of which at most one is on.
    exactly_one : list of lists, default=None
        Groups of which exactly one is on, wherever the ancestors that they all share are on.
    none_label : label or list, default=None
        A label such as "No Finding", which excludes all others. If every training row has a
        label, so does every prediction.
    conditional : bool, default=False
        Whether to train each child on its parents' rows only, and multiply probabilities down
        the hierarchy. The base model must take cells that are not annotated, as logistic
        regression, boosted trees and `BinaryRelevance` do.
    n_jobs : int, default=None
        Number of threads that decide batches of rows; also lent to a skmlx base model.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimator_ : estimator
        The fitted base model.
    rules_ : DataFrame
        The rules, one in a row.
    conditional_ : bool
        Whether the base model gives each label's probability given its parents.

    Examples
    --------
    >>> X, tags = [[2, 0], [0, 2], [0, 0]], [["pet", "cat"], ["pet", "dog"], []]
    >>> parents = {"cat": "pet", "dog": "pet"}
    >>> model = ConstrainedClassifier(parents=parents, exclusive=[["cat", "dog"]]).fit(X, tags)
    >>> model.label_names_.tolist(), model.predict([[3, 1]]).tolist()
    (['cat', 'dog', 'pet'], [[1, 0, 1]])
    """

    constraints_: Constraints | None
    conditional_: bool

    gives_only_scores = True

    def __init__(
        self,
        estimator: Any = None,
        parents: Any = None,
        exclusive: Any = None,
        *,
        exactly_one: Any = None,
        none_label: Any = None,
        conditional: bool = False,
        n_jobs: int | None = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.parents = parents
        self.exclusive = exclusive
        self.exactly_one = exactly_one
        self.none_label = none_label
        self.conditional = conditional
        self.n_jobs = n_jobs
        self.sparse_output = sparse_output

    @property
    def rules_(self) -> pd.DataFrame:
        return rule_table(self._given() if self.constraints_ else LabelRules(), LabelRules())

    def label_constraints(self) -> Constraints | None:
        return self.constraints_ or constraints_of(self.estimator_)

    def check_state(self) -> None:
        if self.constraints_ is not None:
            self.constraints_.check(self.label_space_.n_columns)

    def _given(self) -> LabelRules:
        """Our rules, and those of any classifier of this kind that we wrap."""
        rules = LabelRules.read(self.parents, self.exclusive, self.exactly_one, self.none_label)
        inner = final_estimator(self._base())
        while isinstance(inner, Decider) and not isinstance(inner, ConstrainedClassifier):
            inner = final_estimator(inner._base())
        return rules | inner._given() if isinstance(inner, ConstrainedClassifier) else rules

    def _fit(self, data: TrainingSet) -> None:
        check_option("conditional", self.conditional, [True, False])
        self.constraints_ = checked_constraints(self._given(), data.labels)
        base, self.conditional_ = self._multilabel_base(data), False
        if self.constraints_ is not None:
            hierarchy = self.constraints_.hierarchy
            data = replace(data, labels=hierarchy.completed(data.labels))
            if _decides(base):
                # Thresholds must be learnt from the coherent scores that they will cut.
                base.estimator = clone(self).set_params(estimator=base.estimator)
            elif hierarchy.parents.nnz and self.conditional:
                _check_conditional(base)
                data, self.conditional_ = prepare_for(base, data), True
                data = replace(data, labels=given_parents(hierarchy, data.labels))
        self.fitted_ = FittedModel.fit(base, data)

    def _output(self, X: Features) -> Output:
        fitted, constraints = self.fitted_, self.constraints_
        scores, are_margins = partial(self._base_scores, X), self._base_gives_margins()
        if constraints is None or _decides(self.estimator_):
            top_k = partial(fitted.top_k, X) if fitted.ranks_natively else None
            return Output(scores, are_margins, partial(fitted.sets, X), top_k)
        if self.conditional_:
            output = Output(lambda: chained(constraints, scores()), are_margins)
        else:
            output = Output(scores, are_margins, partial(fitted.sets, X))
        return Constraining(constraints).apply(output)

    def _has_margins(self) -> bool:
        return self._base_gives_margins()

    def _margins(self, X: Features) -> np.ndarray:
        return self._output(X).scores()


def _check_conditional(model: Any) -> None:
    if score_method(model) != "predict_proba" or frozen_core(model) is not None:
        raise ValueError(
            "conditional=True needs a base model that has predict_proba and is not frozen. "
            "Pass conditional=False."
        )


def _decides(model: Any) -> bool:
    """Whether `model` is one of our wrappers that learn or apply a way to turn scores into sets."""
    return isinstance(model, Decider) and not model.gives_only_scores
