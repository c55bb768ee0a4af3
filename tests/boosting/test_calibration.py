"""Probabilities are made honest on folds, or on the rows that early stopping holds out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skmlx import BoostedTreesClassifier, ClassifierChain
from skmlx.boosting._shrinkage import fit_lines


def logistic_table(n_rows, strength):
    """Label j has the log odds ``strength[j] * x[j] - 1``. The last 2,000 rows are for testing."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 2000, 20))
    Y = (rng.logistic(size=(len(X), 6)) < np.multiply(strength, X[:, :6]) - 1).astype(int)
    return X[:n_rows], Y[:n_rows], X[n_rows:], Y[n_rows:]


def excess_losses(model, Y, X_test, Y_test):
    """Each label's test log loss, less that of its share of the training rows."""
    proba = model.predict_proba(X_test)
    prior = np.broadcast_to(np.nanmean(Y, axis=0), proba.shape)
    ours, theirs = (-np.log(np.where(Y_test, p, 1 - p)).mean(axis=0) for p in (proba, prior))
    return ours - theirs


@pytest.mark.parametrize("n_rows", [60, 300, 2000])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_noise_is_predicted_no_worse_than_by_the_prior(n_rows, form):
    X, Y, X_test, Y_test = logistic_table(n_rows, 0)
    model = BoostedTreesClassifier().fit(form(X), Y)
    assert excess_losses(model, Y, form(X_test), Y_test).mean() < 0.01


@pytest.mark.parametrize("n_blocks", [1, 3])
def test_trees_that_stopped_early_on_noise_are_shrunk_towards_the_prior(n_blocks):
    X, Y, X_test, Y_test = logistic_table(2500, 0)
    raw, shrunk = (
        BoostedTreesClassifier(n_blocks=n_blocks, calibrate=each).fit(X, Y)
        for each in (False, True)
    )
    before, after = (excess_losses(model, Y, X_test, Y_test).mean() for model in (raw, shrunk))
    assert after < 0.5 * before


def test_trees_that_clearly_beat_the_prior_on_held_out_rows_are_not_shrunk():
    X, Y, X_test, _ = logistic_table(2500, 1)
    raw, default = (BoostedTreesClassifier(calibrate=each).fit(X, Y) for each in (False, True))
    assert_array_equal(raw.decision_function(X_test), default.decision_function(X_test))


def test_a_weak_signal_beats_the_prior_without_overconfidence():
    X, Y, X_test, Y_test = logistic_table(300, 1)
    model = BoostedTreesClassifier().fit(X, Y)
    assert excess_losses(model, Y, X_test, Y_test).mean() < -0.025
    margins = model.decision_function(X_test).reshape(-1, 1)
    assert 0.85 < LogisticRegression().fit(margins, Y_test.ravel()).coef_[0, 0] < 1.4


@pytest.mark.parametrize(
    "model",
    [
        BoostedTreesClassifier(),
        BoostedTreesClassifier(n_blocks=4),
        ClassifierChain(BoostedTreesClassifier()),
    ],
)
def test_noisy_labels_are_shrunk_beside_clear_ones(model):
    X, Y, X_test, Y_test = logistic_table(300, [8, 0] * 3)
    excess = excess_losses(model.fit(X, Y), Y, X_test, Y_test)
    assert excess[::2].max() < -0.4
    assert excess[1::2].mean() < 0.02


@pytest.mark.parametrize("n_classes", [2, 5])
def test_random_classes_get_their_shares(n_classes):
    X, _, X_test, _ = logistic_table(300, 0)
    y = np.arange(2300) % n_classes
    proba = BoostedTreesClassifier().fit(X, y[:300]).predict_proba(X_test)
    assert log_loss(y[300:], proba) < np.log(n_classes) + 0.01


def test_unannotated_cells_do_not_count_as_off():
    X, Y, X_test, _ = logistic_table(400, 0)
    Y = np.where(np.random.default_rng(1).random(Y.shape) < 0.5, np.nan, Y)
    proba = BoostedTreesClassifier().fit(X, Y).predict_proba(X_test)
    assert_allclose(proba.mean(axis=0), np.nanmean(Y, axis=0), atol=0.02)


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_and_groups_do_not_make_noise_look_learnable(jitter):
    X, Y, X_test, Y_test = logistic_table(100, 0)
    groups = np.arange(500) % 100
    X = X[groups] + np.random.default_rng(1).normal(0, jitter, (500, 20))
    model = BoostedTreesClassifier().fit(X, Y[groups], groups=groups if jitter else None)
    assert excess_losses(model, Y, X_test, Y_test).mean() < 0.02


def test_calibration_is_a_rising_line_for_each_label():
    X, Y, X_test, _ = logistic_table(300, [8, 1, 0] * 2)
    raw, shrunk = (
        BoostedTreesClassifier(calibrate=calibrate).fit(X, Y).decision_function(X_test)
        for calibrate in (False, True)
    )
    for before, after in zip(raw.T, shrunk.T, strict=True):
        assert np.corrcoef(before, after)[0, 1] > 0.99999
        assert after.std() < 1.0001 * before.std()
    plain = BoostedTreesClassifier(early_stopping=False).fit(X, Y)
    assert_array_equal(plain.decision_function(X_test), raw)


def test_the_line_of_one_label_is_that_of_logistic_regression():
    rng = np.random.default_rng(0)
    sums = rng.normal(-1, 3, (2000, 1))
    on = rng.random(sums.shape) < expit(0.3 * sums - 0.5)
    weights = rng.uniform(0.5, 1.5, sums.shape)
    slope, baseline = fit_lines(sums, on, weights, np.array([-1.0]), softmax=False)
    expected = LogisticRegression(C=1e6).fit(sums, on[:, 0], sample_weight=weights[:, 0])
    assert_allclose([slope, baseline], [expected.coef_[0], expected.intercept_], atol=0.005)
