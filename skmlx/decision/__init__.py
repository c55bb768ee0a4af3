"""From scores to good decisions: thresholds, calibration and set decoding."""

from skmlx.decision._calibrated import CalibratedClassifier
from skmlx.decision._set_decoding import SetDecodingClassifier
from skmlx.decision._threshold import ThresholdClassifier, TunedThresholdClassifier

__all__ = [
    "CalibratedClassifier",
    "SetDecodingClassifier",
    "ThresholdClassifier",
    "TunedThresholdClassifier",
]
