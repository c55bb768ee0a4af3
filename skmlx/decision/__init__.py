"""From scores to good decisions: thresholds, calibration and set decoding."""

from skmlx.decision._calibrated import CalibratedClassifier
from skmlx.decision._calibration import fit_calibration
from skmlx.decision._decoding import decode_marginals
from skmlx.decision._set_decoding import SetDecodingClassifier
from skmlx.decision._sets import apply_thresholds
from skmlx.decision._threshold import ThresholdClassifier, TunedThresholdClassifier
from skmlx.decision._tuning import tune_thresholds

__all__ = [
    "CalibratedClassifier",
    "SetDecodingClassifier",
    "ThresholdClassifier",
    "TunedThresholdClassifier",
]
