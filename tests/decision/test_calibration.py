import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.isotonic import IsotonicRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from skmlx import CalibratedClassifier
from skmlx.datasets import make_multilabel
from skmlx.metrics import get_scorer, log_loss
from tests.decision.models import echo
from tests.metrics.cases import problem, seeds, with_holes


def cells(seed):
    Y, scores, weight = problem(seed, n_rows=80, n_labels=3)
    return with_holes(Y, seed), scores, np.ones(80) if weight is None else weight + 1


def platt(z, y, weight):
    n_on, n_off = weight @ y, weight @ (1 - y)
    target = np.where(y == 1, (n_on + 1) / (n_on + 2), 1 / (n_off + 2))

    def loss(line):
        u = line[0] * z + line[1]
        return weight @ (np.logaddexp(0, u) - target * u)

    return minimize(loss, [0, 0]).x


@given(seeds)
def test_the_sigmoid_minimises_platts_loss(seed):
    Y, scores, weight = cells(seed)
    margins = seed % 2 == 0
    z = 1000 * scores - 300 if margins else logit(scores)
    model = CalibratedClassifier(echo(margins), min_count=1).fit(
        z if margins else scores, Y, weight
    )
    for label, known in enumerate(~np.isnan(Y.T)):
        unit = z[known, label] / z.std()
        slope, intercept = platt(unit, Y[known, label], weight[known])
        found = model.predict_proba(z if margins else scores)[known, label]
        assert_allclose(found, expit(slope * unit + intercept), atol=1e-4)


@given(seeds)
def test_isotonic_equals_scikit_learns_but_for_steps_of_zero_and_one(seed):
    Y, scores, weight = cells(seed)
    model = CalibratedClassifier(echo(), method="isotonic", min_count=1).fit(scores, Y, weight)
    grid = np.linspace(0, 1, 101)
    for label, known in enumerate(~np.isnan(Y.T)):
        y, w = Y[known, label], weight[known]
        peer = IsotonicRegression(out_of_bounds="clip").fit(scores[known, label], y, w)
        steps = np.clip(peer.y_thresholds_, 1 / (w @ (1 - y) + 2), (w @ y + 1) / (w @ y + 2))
        found = model.predict_proba(np.tile(grid, (3, 1)).T)[:, label]
        assert_allclose(found, np.interp(grid, peer.X_thresholds_, steps))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_rare_labels_share_a_map_that_is_near_the_truth(method):
    rng = np.random.default_rng(0)
    true = rng.normal([0] + [-6] * 300, 2, (200, 301))
    Y = rng.random(true.shape) < expit(true)
    model = CalibratedClassifier(echo(True), method=method).fit(3 * true + 5, Y)
    assert 0 not in model.pooled_labels_
    assert len(model.pooled_labels_) > 290
    new = rng.random(true.shape) < expit(true)
    assert log_loss(new, model.predict_proba(3 * true + 5)) < 1.05 * log_loss(new, expit(true))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("scores", [[-1, 1], [0, 0], [1e6, 1e6 + 1], [-np.inf, np.inf]])
def test_separable_and_constant_scores_give_sane_probabilities(method, scores):
    Y = np.tile([[0], [1]], (20, 1))
    margins = np.array(scores, dtype=float)[Y]
    proba = CalibratedClassifier(echo(True), method=method).fit(margins, Y).predict_proba(margins)
    expected = [0.5, 0.5] if scores[0] == scores[1] else [1 / 22, 21 / 22]
    assert_allclose(proba[:2, 0], expected, atol=1e-3)


@pytest.mark.parametrize(
    "base",
    [
        OneVsRestClassifier(LinearSVC()),
        OneVsRestClassifier(GaussianNB()),
        RandomForestClassifier(8, random_state=0),
    ],
)
def test_any_model_gets_good_probabilities_on_new_rows(base):
    X, Y = map(np.asarray, make_multilabel(2000, 10, n_labels=4, cardinality=1.5, random_state=0))
    model = CalibratedClassifier(base).fit(X[:800], Y[:800])
    assert get_scorer("calibration_error")(model, X[800:], Y[800:]) > -0.06
    assert log_loss(Y, model.predict_proba(X)) < 0.9 * log_loss(Y, np.tile(Y.mean(0), (2000, 1)))
