"""scikit-learn's own checks, on every estimator."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from skmlx import all_estimators
from tests.estimators import HAS_TENSORFLOW, UNLIKE_REPEATED_ROWS, default, solved_tightly

WEIGHT_EQUIVALENCE = [
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
]
TUNED = "a tuned threshold is by design not 0.5"


BEST_SETS = ("LabelPartition", "LabelPowerset", "OutputCode", "RAkEL", "SetDecoding")


def expected_failures(model):
    name, failures = type(model).__name__, {}
    for family, reason in UNLIKE_REPEATED_ROWS.items():
        if family in name:
            failures |= dict.fromkeys(WEIGHT_EQUIVALENCE, reason)
    if name == "LabelTextClassifier":
        failures |= dict.fromkeys(WEIGHT_EQUIVALENCE, "float32 has fewer than seven sure digits")
    if name.startswith(BEST_SETS):
        failures["check_classifier_multioutput"] = "the best set is not the rounded marginals"
    if name in ("AutoClassifier", "TunedThresholdClassifier"):
        failures["check_classifier_multioutput"] = TUNED
    if name == "TunedThresholdClassifier":
        failures["check_classifiers_train"] = TUNED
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
    # That check wants seven equal digits.
    check(solved_tightly(estimator) if check.func.__name__ in WEIGHT_EQUIVALENCE else estimator)
