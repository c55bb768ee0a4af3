"""Preconditioned Newton-CG in float64, for what coordinate ascent cannot finish.

That is unscaled or strongly correlated features, a very large ``C`` and a very small ``tol``.
A solution is a matrix with a row for each feature and a last row for the intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logsumexp

from skmlx._validation import Matrix
from skmlx.linear._problem import Problem, Solution
from skmlx.linear._product import affine

Linear = Callable[[np.ndarray], np.ndarray]

# Up to this many dense features, factorising a Hessian costs less than the CG steps it saves.
_FACTORISE_UP_TO = 1024
_MAX_CG_STEPS = 250


class Loss(NamedTuple):
    """A loss at some margins: its value for each problem, and its derivatives in the margins."""

    value: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray
    hessian_times: Linear


def log_loss(margins: np.ndarray, signed_costs: np.ndarray) -> Loss:
    costs, against = np.abs(signed_costs), -np.sign(signed_costs) * margins
    wrong = expit(against)
    curvature = costs * wrong * (1 - wrong)
    value = (costs * np.logaddexp(0, against)).sum(axis=0)
    return Loss(value, -signed_costs * wrong, curvature, curvature.__mul__)


def squared_hinge_loss(margins: np.ndarray, signed_costs: np.ndarray) -> Loss:
    costs, shortfall = np.abs(signed_costs), np.maximum(1 - np.sign(signed_costs) * margins, 0)
    curvature = 2 * costs * (shortfall > 0)
    value = (costs * shortfall**2).sum(axis=0)
    return Loss(value, -2 * signed_costs * shortfall, curvature, curvature.__mul__)


def softmax_loss(margins: np.ndarray, classes: np.ndarray, costs: np.ndarray) -> Loss:
    truth = np.arange(len(classes)), classes
    log_proba = margins - logsumexp(margins, axis=1, keepdims=True)
    proba = np.exp(log_proba)
    weighted = costs[:, None] * proba
    slope = weighted.copy()
    slope[truth] -= costs

    def hessian_times(moved: np.ndarray) -> np.ndarray:
        return weighted * (moved - np.einsum("ik,ik->i", proba, moved)[:, None])

    value = np.array([-costs @ log_proba[truth]])
    return Loss(value, slope, weighted * (1 - proba), hessian_times)


@dataclass
class Newton:
    """Minimises ``loss(margins) + |weights|^2 / 2 + intercept_penalty * intercept^2 / 2``.

    Entries of the solution where `free` is 0 stay as they are. Each column is a problem of its
    own with its own step lengths, unless the loss has just one value.
    """

    X: Matrix
    loss: Callable[[np.ndarray], Loss]
    free: np.ndarray
    intercept_penalty: float

    def __post_init__(self) -> None:
        self.X = self.X.astype(np.float64, copy=False)
        self.penalty = np.append(np.ones(self.X.shape[1]), self.intercept_penalty)[:, None]
        if sparse.issparse(self.X):
            self.transposed = sparse.csr_array(self.X.T)
            self.transposed.sum_duplicates()
        else:
            self.transposed = self.X.T

    def improve(self, start: Solution, problem: Problem) -> Solution:
        """Go on from `start`, with the iterations that it has left."""
        stacked = np.vstack([start.weights, start.intercept], dtype=np.float64)
        stacked, n_steps, converged = self._minimise(
            stacked, problem.tol, problem.max_iter - start.n_iter
        )
        return Solution(stacked[:-1], stacked[-1], start.n_iter + n_steps, converged)

    def _minimise(
        self, solution: np.ndarray, tol: float, max_iter: int
    ) -> tuple[np.ndarray, int, bool]:
        """Return the solution, the number of steps, and whether it is within `tol`."""
        margins = self._forward(solution)
        loss = self.loss(margins)
        self.coupled = len(loss.value) < solution.shape[1]
        objective = self._objective(loss, solution)
        for n_steps in range(1, max_iter + 1):
            gradient = self.free * (self._backward(loss.slope) + self.penalty * solution)
            direction = self._direction(loss, gradient)
            decrease = -self._dot(gradient, direction)
            # Half the Newton decrement estimates the distance to the optimum. CG stops early
            # and so understates it, hence the margin of safety.
            unfinished = decrease > max(tol / 100, 1e-14) * objective
            moved, length = self._forward(direction), np.ones_like(objective)
            for _ in range(40):
                loss = self.loss(margins + length * moved)
                reached = self._objective(loss, solution + length * direction)
                too_long = ~(reached <= objective * (1 + 1e-14) - 1e-2 * length * decrease)
                if not too_long.any():
                    break
                length[too_long] /= 2
            else:
                return solution, n_steps, not unfinished.any()
            solution, margins = solution + length * direction, margins + length * moved
            objective = reached
            if not unfinished.any():
                return solution, n_steps, True
        return solution, max_iter, False

    def _direction(self, loss: Loss, gradient: np.ndarray) -> np.ndarray:
        precondition = self._preconditioner(loss.curvature)
        direction, residual = np.zeros_like(gradient), -gradient
        search = precondition(residual)
        size = self._dot(residual, search)
        small_enough = 3e-3 * size
        for _ in range(_MAX_CG_STEPS):
            going = size > small_enough
            if not going.any():
                break
            curved = self._backward(loss.hessian_times(self._forward(search)))
            curved = self.free * (curved + self.penalty * search)
            length = _ratio(size, self._dot(search, curved), going)
            direction += length * search
            residual -= length * curved
            conditioned = precondition(residual)
            size, before = self._dot(residual, conditioned), size
            search = conditioned + _ratio(size, before, going) * search
        return direction

    def _preconditioner(self, curvature: np.ndarray) -> Linear:
        """Invert a Hessian roughly: eliminate the intercept, which centres the features, then
        solve with the columns' mean Hessian if it is small, and else with each one's diagonal."""
        X = self.X
        factorise = not sparse.issparse(X) and X.shape[1] <= _FACTORISE_UP_TO
        if factorise:
            curvature = curvature.mean(axis=1, keepdims=True)
        sums = self._backward(curvature)
        mass = sums[-1] + self.intercept_penalty + 1e-12
        mean = sums[:-1] / mass * self.free[-1].max()
        if factorise:
            centred = (X - mean.T) * np.sqrt(curvature)
            hessian = centred.T @ centred + self.intercept_penalty * mean * mean.T
            # The relative term keeps huge, duplicated features from making it singular.
            np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-12) + 1)
            factor = linalg.cho_factor(hessian, check_finite=False)
        else:
            squares = affine(self.transposed**2, curvature, np.zeros(1))
            diagonal = 1 + np.maximum(squares - mass * mean**2, 1e-12 * squares)

        def precondition(residual: np.ndarray) -> np.ndarray:
            reduced = residual[:-1] - mean * residual[-1]
            if factorise:
                weights = linalg.cho_solve(factor, reduced, check_finite=False)
            else:
                weights = reduced / diagonal
            intercept = residual[-1] / mass - (mean * weights).sum(axis=0)
            return self.free * np.vstack([weights, intercept])

        return precondition

    def _forward(self, solution: np.ndarray) -> np.ndarray:
        return affine(self.X, solution[:-1], solution[-1])

    def _backward(self, per_row: np.ndarray) -> np.ndarray:
        return np.vstack([affine(self.transposed, per_row, np.zeros(1)), per_row.sum(axis=0)])

    def _objective(self, loss: Loss, solution: np.ndarray) -> np.ndarray:
        return loss.value + self._dot(solution, self.penalty * solution) / 2

    def _dot(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        products = np.einsum("jk,jk->k", left, right)
        return products.sum(keepdims=True) if self.coupled else products


def _ratio(above: np.ndarray, below: np.ndarray, going: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=going & (below > 0))
