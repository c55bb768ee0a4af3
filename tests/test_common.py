"""scikit-learn's own checks, on every estimator."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from skmlx import all_estimators
from tests.estimators import HAS_TENSORFLOW, default

WEIGHT_EQUIVALENCE = [
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
]


def expected_failures(model):
    name = type(model).__name__
    if name.endswith("kNN"):
        reason = "a repeated row takes several of the neighbours' places, a weighted row one"
    elif name.startswith("Neural"):
        reason = "repeating rows changes the mini-batches"
    else:
        reason = "the check wants 7 equal digits, and the solver stops at a relative gap of 1e-3"
    failures = dict.fromkeys(WEIGHT_EQUIVALENCE, reason)
    if name in ("LabelPowerset", "OutputCodeClassifier"):
        failures["check_classifier_multioutput"] = "the likeliest set is not the rounded marginals"
    return failures


ESTIMATORS = [
    default(cls) for name, cls in all_estimators() if HAS_TENSORFLOW or "Neural" not in name
]


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_check(estimator, check):
    check(estimator)
