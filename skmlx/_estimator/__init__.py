"""Fit and read any model alike, whoever made it."""

from skmlx._estimator._adapter import FittedModel, rearranged, score_method
from skmlx._estimator._fitting import (
    as_requested,
    fit_arguments,
    fit_model,
    missing_labels_error,
    prepare_for,
    share_for,
)
from skmlx._estimator._nesting import (
    acceptable_features,
    final_estimator,
    is_pairwise,
    layers,
    reads_raw_rows,
    releases_gil,
    tags_of,
    takes_one_target,
    transformers,
    unwrap,
)
from skmlx._estimator._protocols import AdditiveModel, JointLearner, Links, NativeModel
