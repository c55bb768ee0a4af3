import numpy as np
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import skmlx
from skmlx.preprocessing import encode_labels
from skmlx.structure import DiscriminantMap
from tests.structure.rules import PARENTS, animals

X, TAGS = animals()


def test_the_principal_components_are_those_of_scikit_learn():
    found = DiscriminantMap(0, n_principal=3).fit_transform(X, TAGS)
    expected = PCA(3).fit_transform(X)
    assert_allclose(abs(found), abs(expected / expected.std(axis=0)), atol=1e-8)


def test_the_discriminants_keep_the_distances_between_the_labels_that_ridge_regression_fits():
    alpha = 0.5 * X.var(axis=0).mean() * len(X)
    fitted = Ridge(alpha).fit(X, encode_labels(TAGS)).predict(X)
    fitted = (fitted - fitted.mean(axis=0)) / np.sqrt(fitted.var(axis=0).sum())
    found = DiscriminantMap().fit_transform(X, TAGS)
    assert_allclose(found @ found.T, fitted @ fitted.T, atol=1e-8)


def test_auto_tries_them_for_a_hierarchy_and_saves_the_result(tmp_path):
    model = skmlx.AutoClassifier(parents=PARENTS, n_jobs=1, random_state=0).fit(X, TAGS)
    board = model.leaderboard_.set_index("model")["weight"]
    assert board.filter(regex="discriminants|by parent").sum() > 0
    skmlx.save(model, tmp_path / "model.skmlx")
    assert_allclose(skmlx.load(tmp_path / "model.skmlx").predict_proba(X), model.predict_proba(X))


@parametrize_with_checks([DiscriminantMap()])
def test_scikit_learn_check(estimator, check):
    check(estimator)
