"""Logistic regression on a few features, with a Gaussian prior and lower bounds."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from skmlx._kernels.product import sigmoid

_PRIOR_PRECISION = 1.0

# The values of a feature, and the prior mean of its weight.
Feature = tuple[np.ndarray | np.float32, float]


def fit_logistic(
    features: np.ndarray,
    is_on: np.ndarray,
    weight: np.ndarray,
    prior: np.ndarray,
    least: np.ndarray,
) -> np.ndarray:
    """Minimise the weighted log loss plus ``|w - prior|^2 / 2`` over ``w >= least``.

    `features` has the shape (n_features, n_cells). Each Newton step is a bounded least-squares
    problem, and is halved until the objective falls.
    """

    def objective(w: np.ndarray) -> tuple[float, np.ndarray]:
        logits = w.astype(np.float32) @ features
        against = np.where(is_on, -logits, logits)
        losses = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
        return float(weight @ losses + _PRIOR_PRECISION * ((w - prior) ** 2).sum() / 2), logits

    w = np.maximum(prior, least)
    loss, logits = objective(w)
    for _ in range(50):
        proba = sigmoid(logits)
        residuals = (weight * (proba - is_on)).astype(np.float32)
        gradient = features @ residuals + _PRIOR_PRECISION * (w - prior)
        scaled = features * np.sqrt(weight * proba * (1 - proba)).astype(np.float32)
        hessian = (scaled @ scaled.T).astype(np.float64)
        # The float32 sums are not exact, and features may be collinear.
        hessian += np.diag(_PRIOR_PRECISION + 1e-5 * hessian.diagonal())
        root = cholesky(hessian)
        target = -solve_triangular(root, gradient, trans="T")
        step = lsq_linear(root, target, (least - w, np.inf), method="bvls").x
        if -gradient @ step < 1e-5 * loss:
            break
        for length in 0.5 ** np.arange(20):
            new_loss, new_logits = objective(w + length * step)
            if new_loss < loss:
                break
        else:
            break
        w, loss, logits = w + length * step, new_loss, new_logits
    return w
