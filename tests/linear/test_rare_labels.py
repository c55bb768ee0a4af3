"""Rare labels, for which the solver revisits a few hard rows between sweeps."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from skmlx import LinearClassifier

X = sparse.random(400, 300, 0.03, "csr", random_state=0)
SIGNAL = X @ np.random.default_rng(0).normal(size=(300, 18))
RARE = (np.quantile(SIGNAL, 0.985, axis=0) < SIGNAL).astype(int)


@pytest.mark.parametrize("tol", [0.1, 0.01, 0.001])
def test_rare_labels_end_within_tol_of_the_optimum(tol):
    def objective(coef, intercept):
        margins = (2 * RARE - 1) * (X @ coef.T + intercept)
        return 10 * np.logaddexp(0, -margins).sum(axis=0) + np.square(coef).sum(axis=1) / 2

    peers = [LogisticRegression(C=10, tol=1e-9, max_iter=1000).fit(X, y) for y in RARE.T]
    best = objective(np.vstack([p.coef_ for p in peers]), np.hstack([p.intercept_ for p in peers]))
    model = LinearClassifier(C=10, tol=tol).fit(X, RARE)
    assert (objective(model.coef_, model.intercept_) * (1 - tol) <= best).all()
