from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skmlx import (
    CalibratedClassifier,
    ClassifierChain,
    LabelPowerset,
    LinearClassifier,
    OutputCodeClassifier,
    SetDecodingClassifier,
)
from skmlx.datasets import make_multilabel
from skmlx.decision._decoding import decode_joint, decode_marginals
from skmlx.metrics import get_scorer
from skmlx.metrics._formulas import JACCARD, f_beta
from tests.decision.models import echo
from tests.metrics.cases import seeds

ALL_SETS = np.array(list(product([0, 1], repeat=5)))
X, Y = map(np.asarray, make_multilabel(400, n_labels=5, noise=3, random_state=0))
SCORE = {
    "f1_samples": lambda hits, t, p: 2 * hits / (t + p),
    "f2_samples": lambda hits, t, p: 5 * hits / (4 * t + p),
    "jaccard_samples": lambda hits, t, p: hits / (t + p - hits),
    "subset_accuracy": lambda hits, t, p: 1.0 * (t + p == 2 * hits),
    "hamming_loss": lambda hits, t, p: 2 * hits - t - p,
}


def expected_scores(scoring, truths, proba, predictions):
    with np.errstate(invalid="ignore"):
        table = SCORE[scoring](truths @ predictions.T, truths.sum(1)[:, None], predictions.sum(1))
    return proba @ np.nan_to_num(table, nan=1)


def regret(scoring, truths, proba, predicted):
    best = expected_scores(scoring, truths, proba, ALL_SETS).max(axis=1)
    return best - expected_scores(scoring, truths, proba, predicted.astype(int)).diagonal()


@given(seeds, st.sampled_from(list(SCORE)))
def test_decoding_marginals_equals_brute_force(seed, scoring):
    rng = np.random.default_rng(seed)
    marginals = (rng.random((20, 5)) ** rng.integers(1, 5)).round(rng.choice([1, 8]))
    joint = np.where(ALL_SETS, marginals[:, None], 1 - marginals[:, None]).prod(axis=2)
    model = SetDecodingClassifier(echo(), scoring=scoring).fit(marginals, Y[:20])
    assert_allclose(regret(scoring, ALL_SETS, joint, model.predict(marginals)), 0, atol=1e-9)


def test_many_labels_are_decoded_as_simulation_says():
    rng = np.random.default_rng(0)
    proba = np.sort(rng.random(400) ** 12)[::-1]
    truths = rng.random((4000, 400)) < proba
    by_size = np.mean(2 * truths.cumsum(1) / (truths.sum(1)[:, None] + np.arange(1, 401)), axis=0)
    assert by_size[decode_marginals(proba[None], f_beta(1)).sum() - 1] > by_size.max() - 1e-3


@given(seeds)
def test_decoding_a_joint_distribution_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    truths = ALL_SETS[rng.choice(32, 8, replace=False)]
    proba = rng.dirichlet(np.full(8, 0.5), 20)
    given = sparse.csr_array(truths > 0), sparse.csr_array(proba)
    for scoring, overlap in (("f1_samples", f_beta(1)), ("f2_samples", f_beta(2))):
        assert_allclose(regret(scoring, truths, proba, decode_joint(*given, overlap)), 0, atol=1e-9)
    assert regret("jaccard_samples", truths, proba, decode_joint(*given, JACCARD)).mean() < 0.005


@pytest.mark.parametrize("scoring", ["f1_samples", "subset_accuracy"])
@pytest.mark.parametrize("base", [LabelPowerset, OutputCodeClassifier, ClassifierChain])
def test_a_models_joint_distribution_is_used_through_a_pipeline(base, scoring):
    model = SetDecodingClassifier(make_pipeline(StandardScaler(), base()), scoring=scoring).fit(
        X, Y
    )
    scaler, inner = model.estimator_
    truths, proba = (part.toarray() for part in inner.predict_set_proba(scaler.transform(X)))
    assert_allclose(regret(scoring, truths.astype(int), proba, model.predict(X)), 0, atol=1e-6)


def test_margins_are_calibrated_first():
    base = LinearClassifier("squared_hinge")
    decoded, plain = (m.fit(X[:250], Y[:250]) for m in (SetDecodingClassifier(base), base))
    scorer = get_scorer("f1_samples")
    assert scorer(decoded, X[250:], Y[250:]) > scorer(plain, X[250:], Y[250:])


def test_the_default_model_is_calibrated_and_keeps_its_parameters_and_attributes():
    model = SetDecodingClassifier().set_params(estimator__C=0.001).fit(X, Y)
    timid = LinearClassifier(C=0.001).fit(X, Y)
    assert_allclose(model.predict_proba(X), CalibratedClassifier(timid).fit(X, Y).predict_proba(X))
    assert_allclose(model.estimator_.coef_, timid.coef_)


def test_weights_for_single_cells_reach_the_default_model():
    weight = np.random.default_rng(0).random(Y.shape)
    model = SetDecodingClassifier().fit(X, Y, sample_weight=weight)
    assert_allclose(model.estimator_.coef_, LinearClassifier().fit(X, Y, weight).coef_)


@pytest.mark.parametrize("scoring", ["f1_macro", "recall_samples"])
def test_other_metrics_are_refused(scoring):
    with pytest.raises(ValueError, match="use TunedThresholdClassifier"):
        SetDecodingClassifier(scoring=scoring).fit(X, Y)
