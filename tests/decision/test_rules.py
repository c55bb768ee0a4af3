"""Rules on their own, and what they mean for two classes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as sk

from skmlx import CalibratedClassifier, SetDecodingClassifier, TunedThresholdClassifier
from skmlx._data.labels import read_labels
from skmlx.datasets import make_multilabel
from skmlx.decision import Calibration, Decoding, HeldOut, fit_calibration
from skmlx.linear import LinearClassifier
from skmlx.metrics import get_scorer, parse_scoring
from skmlx.model_selection import cross_val_predict


def test_composed_rules_equal_nested_wrappers():
    X, Y = make_multilabel(300, noise=3, random_state=0)
    svm = LinearClassifier("squared_hinge", C=0.1)
    margins = cross_val_predict(svm, X, Y, cv=3, method="decision_function")
    mapping, _ = fit_calibration(HeldOut(margins, read_labels(Y), are_margins=True))
    new = HeldOut(svm.fit(X, Y).decision_function(X), read_labels(Y), are_margins=True)
    output = Decoding(parse_scoring("f1_samples").overlap).apply(new.apply(Calibration(mapping)))
    nested = SetDecodingClassifier(CalibratedClassifier(svm)).fit(X, Y)
    assert_allclose(output.scores(), nested.predict_proba(X))
    assert_array_equal(output.sets(), nested.predict(X))


@given(n_rows=st.integers(2, 40), seed=st.integers(0, 999), are_margins=st.booleans())
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_never_reverses_an_order(method, n_rows, seed, are_margins):
    rng = np.random.default_rng(seed)
    Y = rng.integers(2, size=(n_rows, 3))
    misleading = 0.1 + 0.4 * (1 - Y) + 0.4 * rng.random(Y.shape)
    mapping, _ = fit_calibration(HeldOut(misleading, read_labels(Y), None, are_margins), method)
    steps = np.diff(mapping(np.linspace(0.1, 0.9, 9)[:, None].repeat(3, axis=1)), axis=0)
    assert (steps > 0).all() if method == "sigmoid" else (steps >= 0).all()


@pytest.mark.parametrize(
    "scoring", ["f1_micro", "f1_macro", "f1_weighted", "recall_macro", "jaccard_micro", "accuracy"]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_two_classes_are_tuned_for_scikit_learns_metric_of_that_name(scoring, weighted):
    rng = np.random.default_rng(0)
    y = (rng.random(150) < 0.2).astype(int)
    scores = (0.2 * y + 0.7 * rng.random(150)).round(2)
    weight = rng.integers(1, 4, 150) if weighted else None
    model = TunedThresholdClassifier(scoring=scoring)
    model.fit(scores[:, None], y, weight, held_out=(np.arange(150), scores[:, None]))
    name, _, average = scoring.partition("_")
    options = {"sample_weight": weight} | ({"average": average} if average else {})

    def value(threshold):
        return getattr(sk, f"{name}_score")(y, scores > threshold, **options)

    assert value(model.thresholds_[0]) == pytest.approx(max(map(value, [-1, *np.unique(scores)])))
    assert model.best_score_ == pytest.approx(value(model.thresholds_[0]))


@pytest.mark.parametrize("scoring", ["neg_hamming_loss", get_scorer("hamming_loss")], ids=str)
@pytest.mark.parametrize("kind", [TunedThresholdClassifier, SetDecodingClassifier])
def test_every_spelling_of_scoring_means_the_same(kind, scoring):
    X, Y = make_multilabel(100, random_state=0)
    plain, other = (kind(scoring=each).fit(X, Y) for each in ("hamming_loss", scoring))
    assert_array_equal(plain.predict(X), other.predict(X))
