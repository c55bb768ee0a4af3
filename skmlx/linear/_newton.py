"""Preconditioned Newton-CG in float64, for what coordinate ascent cannot finish.

That is unscaled or strongly correlated features, a very large ``C`` and a very small ``tol``.
A solution is a matrix with a row for each feature and a last row for the intercept.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logsumexp

from skmlx._data.features import Matrix
from skmlx._kernels.product import affine
from skmlx.linear._problem import Problem, Solution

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


def softmax_loss(margins: np.ndarray, targets: tuple[np.ndarray, np.ndarray]) -> Loss:
    classes, costs = targets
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

    Entries of the solution where `free` is 0 stay as they are. `targets` is what the loss needs
    to know of each column. Each column is a problem of its own with its own step lengths,
    unless they are `coupled`.
    """

    X: Matrix
    loss: Callable[[np.ndarray, Any], Loss]
    targets: Any
    free: np.ndarray
    intercept_penalty: float
    coupled: bool = False

    def __post_init__(self) -> None:
        self.X = self.X.astype(np.float64, copy=False)
        self.penalty = np.append(np.ones(self.X.shape[1]), self.intercept_penalty)[:, None]
        self.factorise = not sparse.issparse(self.X) and self.X.shape[1] <= _FACTORISE_UP_TO
        if sparse.issparse(self.X):
            self.transposed = sparse.csr_array(self.X.T)
            self.transposed.sum_duplicates()
            self.squares = self.transposed**2
        else:
            self.transposed = self.X.T
            self.squares = None if self.factorise else self.transposed**2

    def improve(self, start: Solution, problem: Problem) -> Solution:
        """Go on from `start`, with the iterations that it has left."""
        stacked = np.vstack([start.weights, start.intercept], dtype=np.float64)
        with np.errstate(all="ignore"):  # overflow ends as a failure to converge
            n_steps, converged = self._minimise(
                stacked, problem.tol, problem.max_iter - start.n_iter
            )
        return Solution(stacked[:-1], stacked[-1], start.n_iter + n_steps, converged)

    def _minimise(self, solution: np.ndarray, tol: float, max_iter: int) -> tuple[int, bool]:
        """Improve `solution` in place; return the number of steps and whether they sufficed."""
        margins = self._forward(solution)
        loss = self.loss(margins, self.targets)
        for n_steps in range(1, max_iter + 1):
            gradient = self.free * (self._backward(loss.slope) + self.penalty * solution)
            direction, n_cg_steps = self._direction(loss, gradient)
            decrease = -self._dot(gradient, direction)
            if not np.isfinite(decrease).all():
                return n_steps, False
            # Half the Newton decrement estimates the distance to the optimum. CG stops early
            # and so understates it, hence the margin of safety.
            objective = loss.value + self._dot(solution, self.penalty * solution) / 2
            unfinished = decrease > max(tol / 200, 1e-13) * objective
            moved = self._forward(direction)
            length, loss = self._line_search(solution, direction, margins, moved, decrease)
            solution += length * direction
            margins += length * moved
            if not unfinished.any():
                return n_steps, True
            if len(unfinished) > 1:
                # A shared Hessian that fits its columns badly costs more than one for each.
                stiff = self.factorise and n_cg_steps > 10 + len(solution) // 10
                left = np.flatnonzero(unfinished)
                if stiff or 2 * len(left) <= len(unfinished):
                    groups = left[:, None] if stiff else [left]
                    rest = [self._go_on(solution, g, tol, max_iter - n_steps) for g in groups]
                    return n_steps + max(more for more, _ in rest), all(done for _, done in rest)
        return max_iter, False

    def _go_on(
        self, solution: np.ndarray, columns: np.ndarray, tol: float, max_iter: int
    ) -> tuple[int, bool]:
        part, own = copy(self), solution[:, columns]
        part.targets, part.free = self.targets[:, columns], self.free[:, columns]
        outcome = part._minimise(own, tol, max_iter)
        solution[:, columns] = own
        return outcome

    def _line_search(
        self,
        solution: np.ndarray,
        direction: np.ndarray,
        margins: np.ndarray,
        moved: np.ndarray,
        decrease: np.ndarray,
    ) -> tuple[np.ndarray, Loss]:
        """Find where the objective stops falling, by Newton steps within a shrinking bracket."""
        bend = self._dot(direction, self.penalty * direction)
        start_slope = self._dot(solution, self.penalty * direction)
        low, high = np.zeros_like(decrease), np.full_like(decrease, np.inf)
        length = np.ones_like(decrease)
        for attempts_left in range(30, -1, -1):
            loss = self.loss(margins + length * moved, self.targets)
            slope = self._dot(loss.slope, moved) + start_slope + length * bend
            settled = (np.abs(slope) <= 0.2 * decrease) | (decrease <= 1e-14 * loss.value)
            if settled.all() or attempts_left == 0:
                break
            low, high = np.where(slope < 0, length, low), np.where(slope < 0, high, length)
            guess = length - slope / (self._dot(moved, loss.hessian_times(moved)) + bend)
            inside = (low < guess) & (guess < np.minimum(high, 4 * length))
            halfway = np.minimum((low + high) / 2, 4 * length)
            length = np.where(settled, length, np.where(inside, guess, halfway))
        return length, loss

    def _direction(self, loss: Loss, gradient: np.ndarray) -> tuple[np.ndarray, int]:
        precondition = self._preconditioner(loss.curvature)
        direction, residual = np.zeros_like(gradient), -gradient
        search = precondition(residual)
        size = self._dot(residual, search)
        small_enough, n_steps = 3e-3 * size, 0
        while (going := size > small_enough).any() and n_steps < _MAX_CG_STEPS:
            curved = self._backward(loss.hessian_times(self._forward(search)))
            curved = self.free * (curved + self.penalty * search)
            length = _ratio(size, self._dot(search, curved), going)
            direction += length * search
            residual -= length * curved
            conditioned = precondition(residual)
            size, before = self._dot(residual, conditioned), size
            search = conditioned + _ratio(size, before, going) * search
            n_steps += 1
        return direction, n_steps

    def _preconditioner(self, curvature: np.ndarray) -> Linear:
        """Invert a Hessian roughly: eliminate the intercept, which centres the features, then
        solve with the columns' mean Hessian if it is small, and else with each one's diagonal."""
        if self.factorise:
            curvature = curvature.mean(axis=1, keepdims=True)
        sums = self._backward(curvature)
        mass = sums[-1] + self.intercept_penalty + 1e-12
        fixed = self.free.max(axis=1) == 0
        mean = np.where(fixed[:-1, None] | fixed[-1], 0, sums[:-1] / mass)
        if self.factorise:
            curved = np.flatnonzero(curvature > 1e-9 * curvature.max())
            centred = (self.X[curved] - mean.T) * np.sqrt(curvature[curved])
            hessian = centred.T @ centred + self.intercept_penalty * mean * mean.T
            # The relative term keeps huge, duplicated features from making it singular.
            np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-12) + 1)
            idle = np.flatnonzero(fixed[:-1])
            hessian[idle], hessian[:, idle], hessian[idle, idle] = 0, 0, 1
            factor = linalg.cho_factor(hessian.T, overwrite_a=True, check_finite=False)
        else:
            squares = affine(self.squares, curvature, np.zeros(1))
            diagonal = 1 + np.maximum(squares - mass * mean**2, 1e-12 * squares)

        def precondition(residual: np.ndarray) -> np.ndarray:
            reduced = residual[:-1] - mean * residual[-1]
            if self.factorise:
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

    def _dot(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        products = np.einsum("jk,jk->k", left, right)
        return products.sum(keepdims=True) if self.coupled else products


def _ratio(above: np.ndarray, below: np.ndarray, going: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=going & (below > 0))
