"""From scores to good decisions: thresholds, calibration, set decoding and promises."""

from skmlx.decision._allowed import allowed_top_k, repaired
from skmlx.decision._base import Decider, constraints_of, frozen_core
from skmlx.decision._calibrated import CalibratedClassifier
from skmlx.decision._calibration import Calibration, fit_calibration
from skmlx.decision._coherence import chained
from skmlx.decision._decoding import Decoding, is_decodable
from skmlx.decision._promise import rows_needed, what_would_do
from skmlx.decision._rules import Constraining, HeldOut, Output, Rule
from skmlx.decision._selective import SelectiveClassifier
from skmlx.decision._set_decoding import SetDecodingClassifier
from skmlx.decision._sets import Thresholds
from skmlx.decision._threshold import ThresholdClassifier, TunedThresholdClassifier
from skmlx.decision._tuning import tune_thresholds

__all__ = [
    "CalibratedClassifier",
    "SelectiveClassifier",
    "SetDecodingClassifier",
    "ThresholdClassifier",
    "TunedThresholdClassifier",
]
