import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from skmlx import LabelEmbeddingClassifier
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(150, 10, 8, random_state=0)


@given(n_components=st.integers(1, 8), alpha=st.sampled_from([0.1, 30.0]))
def test_plst_is_regression_on_principal_components(n_components, alpha):
    model = LabelEmbeddingClassifier(Ridge(alpha), n_components=n_components).fit(X, Y)
    pca = PCA(n_components).fit(Y)
    codes = Ridge(alpha).fit(X, pca.transform(Y)).predict(X).reshape(len(X), -1)
    expected = pca.inverse_transform(codes)
    assert_allclose(model.decision_function(X) + 0.5, expected, atol=1e-9)
    assert_allclose(model.predict_proba(X), expected.clip(0, 1), atol=6e-4)
    assert_array_equal(model.predict(X), expected > 0.5)


def test_cplst_keeps_the_top_eigenvectors_under_the_hat_matrix():
    model = LabelEmbeddingClassifier(n_components=3, method="cplst", alpha=5).fit(X, Y)
    A, Z = X - X.mean(axis=0), Y - Y.mean(axis=0)
    hat = A @ np.linalg.solve(A.T @ A + 5 * np.eye(10), A.T)
    expected = np.linalg.eigh(Z.T @ hat @ Z)[1][:, :-4:-1]
    assert_allclose(np.abs(model.components_ @ expected), np.eye(3), atol=1e-5)


def test_thousands_of_labels_give_the_same_components():
    X, Y = make_multilabel(300, 50, 1600, sparse=True, random_state=0)
    model = LabelEmbeddingClassifier(n_components=4).fit(X, Y)
    expected = PCA(4, svd_solver="full").fit(Y.toarray()).components_
    assert_allclose(np.abs(model.components_ @ expected.T), np.eye(4), atol=1e-6)


@pytest.mark.parametrize("method", ["plst", "cplst"])
def test_a_weight_counts_as_repeated_rows(method):
    weight, model = np.arange(150) % 4, LabelEmbeddingClassifier(n_components=3, method=method)
    repeated = model.fit(X.repeat(weight, axis=0), Y.repeat(weight, axis=0)).decision_function(X)
    assert_allclose(model.fit(X, Y, weight).decision_function(X), repeated, atol=1e-5)


def test_a_single_target_regressor_is_fitted_for_each_component():
    model = LabelEmbeddingClassifier(BayesianRidge(), n_components=3).fit(sparse.csr_array(X), Y)
    codes = (Y - model.mean_) @ model.components_.T
    expected = [BayesianRidge().fit(X, code).coef_ for code in codes.T]
    assert_allclose([regressor.coef_ for regressor in model.estimators_], expected, atol=1e-8)


def test_constant_and_repeated_labels_take_no_component():
    wide = np.column_stack([Y[:, :2], Y[:, 0], np.ones(150), np.zeros(150)])
    model = LabelEmbeddingClassifier(ExtraTreesRegressor(5), random_state=0).fit(X, wide)
    assert model.components_.shape == (2, 5)
    assert_array_equal(model.predict(X), wide)
    assert_allclose(model.predict_proba(X)[:, 3:], [[1, 0]] * 150, atol=1e-12)


def test_raw_text_reaches_a_pipeline_but_not_cplst():
    texts, tags = ["red apple", "green apple", "red car"], [["fruit", "red"], ["fruit"], ["red"]]
    model = LabelEmbeddingClassifier(make_pipeline(TfidfVectorizer(), Ridge(0.01)))
    assert model.fit(texts, tags).predict(texts).tolist() == [[1, 1], [1, 0], [0, 1]]
    with pytest.raises(ValueError, match="Put the vectoriser before this model"):
        model.set_params(method="cplst").fit(texts, tags)


def test_a_classifier_is_refused_as_the_regressor():
    with pytest.raises(TypeError, match="must be a regressor, not LogisticRegression"):
        LabelEmbeddingClassifier(LogisticRegression()).fit(X, Y)
