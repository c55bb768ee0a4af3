"""What a model can declare about itself, so that other parts need not guess."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from skmlx._data.constraints import Constraints
from skmlx._data.features import Features
from skmlx._data.labels import Labels, LabelSpace
from skmlx._data.training import TrainingSet


class NativeModel:
    """A model that keeps skmlx's contract: it takes `Labels`, and its outputs need no repair."""

    # What `fit` can take: cells that are not annotated, weights of shape (n_rows, n_labels), raw
    # text or a mixed frame, and which further arguments.
    takes_missing_labels = False
    takes_cell_weights = False
    takes_raw_features = False
    fit_arguments: ClassVar[tuple[str, ...]] = ()

    label_space_: LabelSpace
    fit: Callable[..., Any]
    get_params: Callable[..., dict[str, Any]]
    sets_and_scores: Callable[..., Any]

    def warm_up(self) -> None:
        """Pay the costs that only the first fit in a process has, so that a fit can be timed."""

    def label_constraints(self) -> Constraints | None:
        """The rules that the fitted model keeps, and that any decision from its scores must too."""
        return None

    def with_own_labels(self, labels: Labels) -> Labels:
        """The target, with a column for each label that the model's parameters add to it."""
        return labels

    def labels_without_rows(self) -> np.ndarray | None:
        """Mark the columns that the fitted model predicts although no training row has them."""
        return None

    def check_fit_arguments(self, method: str, params: dict[str, Any]) -> None:
        for name in params:
            if name not in self.fit_arguments:
                is_parameter = name in self.get_params(deep=False)
                remedy = "Give it to the constructor." if is_parameter else "Leave it out."
                raise TypeError(
                    f"{type(self).__name__}.{method} takes no argument {name!r}. {remedy}"
                )


@dataclass(frozen=True)
class Links:
    """Extra features of which each column of the target sees its own subset, as in a chain."""

    values: sparse.csr_array  # (n_rows, n_links)
    visible: np.ndarray  # (n_links, n_columns), boolean
    sources: np.ndarray  # (n_links,): the column of the target that each link carries


class JointLearner(NativeModel):
    """A learner that fits many binary columns together faster than a clone could fit each."""

    # Whether the margins are ``[X, links] @ coef_.T + intercept_``.
    is_linear = False

    def prepare(self, data: TrainingSet) -> TrainingSet:
        """Do once what all fits of this unfitted model's clones on `data` can share.

        Return the rows in the form to pass on. Parameters that are derived from the labels are
        set here, before a strategy recodes the labels or splits the rows.
        """
        return self.share(data)

    def share(self, data: TrainingSet) -> TrainingSet:
        """The part of `prepare` that reads no label and leaves `X` as it is, so folds can share it.

        The work comes back among the fit parameters, with an entry for each row.
        """
        return data

    def fit_columns(self, data: TrainingSet, links: Links | None = None) -> None:
        """Fit each column of the labels as a binary problem on `X` and the links that it sees."""
        raise NotImplementedError

    def column_model(self, column: int, visible: np.ndarray) -> Any:
        """The fitted binary classifier of one column, which takes `X` and its `visible` links."""
        raise NotImplementedError


class AdditiveModel(NativeModel):
    """A model that is not linear, but can divide a margin among the features."""

    def contributions(self, X: Features, column: int) -> tuple[np.ndarray, float]:
        """Each feature's part in a column's margin for the one row of `X`, and what is left."""
        raise NotImplementedError
