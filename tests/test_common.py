"""scikit-learn's own checks, on every estimator."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from skmlx import all_estimators
from tests.estimators import HAS_TENSORFLOW, default

WEIGHT_EQUIVALENCE = [
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
]
TUNED = "a tuned threshold is by design not 0.5"


def expected_failures(model):
    name = type(model).__name__
    if name.endswith("kNN"):
        reason = "a repeated row takes several of the neighbours' places, a weighted row one"
    elif name.startswith("Neural"):
        reason = "repeating rows changes the mini-batches"
    else:
        reason = "the check wants 7 equal digits, and the solver stops at a relative gap of 1e-3"
    failures = dict.fromkeys(WEIGHT_EQUIVALENCE, reason)
    if name.startswith(("LabelPartition", "LabelPowerset", "OutputCode", "RAkEL", "SetDecoding")):
        failures["check_classifier_multioutput"] = "the best set is not the rounded marginals"
    if name == "AutoClassifier":
        failures = dict.fromkeys(WEIGHT_EQUIVALENCE, "repeating rows changes the folds")
        failures["check_classifier_multioutput"] = TUNED
    if name == "TunedThresholdClassifier":
        failures = dict.fromkeys(["check_classifier_multioutput", "check_classifiers_train"], TUNED)
    return failures


def instance(cls):
    # With the solver's default tolerance, the tuner would fail a fourth check by rounding alone.
    exact = {"estimator__C": 0.01, "estimator__tol": 1e-14}
    return default(cls).set_params(**exact if cls.__name__ == "TunedThresholdClassifier" else {})


ESTIMATORS = [
    instance(cls) for name, cls in all_estimators() if HAS_TENSORFLOW or "Neural" not in name
]


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_check(estimator, check):
    check(estimator)
