import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skmlx import (
    CalibratedClassifier,
    LinearClassifier,
    SetDecodingClassifier,
    ThresholdClassifier,
    TunedThresholdClassifier,
)
from skmlx.metrics import UnseenLabelsWarning, get_scorer
from skmlx.preprocessing import encode_labels
from tests.estimators import learnable

X, Y = learnable(None, n_labels=3)
NAMES = np.array(["a", "b", "c"])
TAGS = [list(NAMES[row > 0]) for row in Y]
WEIGHT = np.linspace(0.5, 3, len(Y))
each_wrapper = pytest.mark.parametrize(
    "wrapper",
    [ThresholdClassifier, TunedThresholdClassifier, CalibratedClassifier, SetDecodingClassifier],
)


@each_wrapper
@pytest.mark.parametrize(
    "base",
    [
        RandomForestClassifier(5, random_state=0),
        OneVsRestClassifier(LinearSVC()),
        MultiOutputClassifier(LogisticRegression()),
    ],
)
def test_scikit_learns_models_work_with_one_label_and_with_constant_ones(wrapper, base):
    wide = np.column_stack([np.ones(len(Y), int), Y, np.zeros(len(Y), int)])
    for target in (wide, wide[:, :2], wide[:, :1], Y[:, :2], Y[:, :1]):
        assert wrapper(base).fit(X, target).score(X, target) > 0.9


@each_wrapper
def test_a_frozen_model_is_not_refitted_and_keeps_its_columns(wrapper):
    base = LinearClassifier().fit(X, pd.DataFrame(Y, columns=NAMES)[["c", "a", "b"]])
    weights, rows = base.coef_.copy(), np.flatnonzero(Y[:, 2] == 0)
    tags = [[*TAGS[row], "new"] for row in rows]
    for inner in (FrozenEstimator(base), CalibratedClassifier(FrozenEstimator(base))):
        with pytest.warns(UnseenLabelsWarning, match="'new'"):
            model = wrapper(inner).fit(X[rows], tags, WEIGHT[rows])
        assert model.label_names_.tolist() == ["c", "a", "b"]
        assert model.score(X, TAGS) > 0.9
    assert_array_equal(base.coef_, weights)


@each_wrapper
def test_a_frozen_forest_or_binary_model_is_taken(wrapper):
    forest = FrozenEstimator(RandomForestClassifier(5, random_state=0).fit(X, Y))
    assert wrapper(forest).fit(X, encode_labels(TAGS)).score(X, TAGS) > 0.9
    y = NAMES[Y[:, 0]]
    assert wrapper(FrozenEstimator(LinearSVC().fit(X, y))).fit(X, y).score(X, y) > 0.9


@each_wrapper
def test_raw_text_reaches_a_pipeline(wrapper):
    texts = [" ".join(f"word{tag}" for tag in tags) + " text" for tags in TAGS]
    model = wrapper(make_pipeline(TfidfVectorizer(), LinearClassifier())).fit(texts, TAGS)
    assert model.score(texts, TAGS) > 0.9


@each_wrapper
@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_base_model(wrapper, routing):
    with config_context(enable_metadata_routing=routing):
        scaler = StandardScaler()
        scaler = scaler.set_fit_request(sample_weight=False) if routing else scaler
        model = wrapper(make_pipeline(scaler, LinearClassifier())).fit(X, Y, list(WEIGHT))
    expected = LinearClassifier().fit(StandardScaler().fit_transform(X), Y, WEIGHT)
    assert_allclose(model.estimator_[-1].coef_, expected.coef_)


def test_groups_keep_twin_rows_from_flattering_the_model():
    groups = np.arange(240) // 2
    rng = np.random.default_rng(0)
    noise = rng.random((120, 5))[groups] + rng.normal(scale=1e-3, size=(240, 5))
    model = TunedThresholdClassifier(KNeighborsClassifier(1), scoring="hamming_loss")
    assert model.fit(noise, Y[groups]).best_score_ > -0.25
    assert model.fit(noise, Y[groups], groups=groups).best_score_ < -0.3


def test_tuning_over_calibration_beats_the_default_cut_off():
    rng = np.random.default_rng(0)
    Y = (rng.random((1500, 5)) < 0.1).astype(int)
    X = Y + rng.normal(size=Y.shape)
    base = LinearClassifier("squared_hinge")
    nested = TunedThresholdClassifier(CalibratedClassifier(base), scoring="f1_macro")
    tuned, plain = (
        get_scorer("f1_macro")(m.fit(X[:700], Y[:700]), X[700:], Y[700:]) for m in (nested, base)
    )
    assert tuned > plain + 0.05
