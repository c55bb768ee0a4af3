"""Give no credit for labels whose names a model knows only because the test rows have them.

Every fold is shown all the columns of Y. A model that reads their names could predict a tag that
no training row has, which it could never do for the new tags of future rows.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.labels import Labels, marks
from skmlx._estimator import NativeModel, final_estimator


def without_unseen(
    model: Any, is_unseen: np.ndarray, predicted: Labels, scores: Any
) -> tuple[Labels, Any]:
    """Turn off the unseen labels in the output of a fitted `model`, unless they were described."""
    inner = final_estimator(model)
    rowless = inner.labels_without_rows() if isinstance(inner, NativeModel) else None
    if rowless is None or not rowless.any() or not is_unseen.any():
        return predicted, scores
    described = _described(model)
    is_kept = ~is_unseen | [name in described for name in predicted.space.names.tolist()]
    if sparse.issparse(scores):
        scores = sparse.csr_array(scores.multiply(is_kept))
    elif scores is not None:
        scores = np.where(is_kept, scores, 0)
    return replace(predicted, on=marks(predicted.on.multiply(is_kept))), scores


def _described(model: Any) -> set[Any]:
    """The labels that are described by name. A list of texts only follows the columns of Y."""
    names: set[Any] = set()
    for parameter, value in model.get_params().items():
        if parameter.endswith("descriptions") and isinstance(value, Mapping | pd.Series):
            names.update(value.keys())
    return names
