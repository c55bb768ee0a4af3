"""Fit and read any model alike, whoever made it."""

from skmlx._estimator._models import (
    acceptable_features,
    fit_model,
    is_ours,
    is_pairwise,
    label_scores,
    label_space,
    layers,
    missing_labels_error,
    releases_gil,
    score_method,
    take_params,
    unwrap,
)
from skmlx._estimator._protocols import JointLearner, Links, NativeModel
