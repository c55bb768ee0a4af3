"""Preconditioned Newton-CG in float64, for what coordinate ascent cannot finish.

That is unscaled or strongly correlated features, a very large ``C`` and a very small ``tol``.
It stops on the duality gap, since the Newton decrement can be tiny far from the optimum: one
wild cell makes the objective very curved at the start, and flat a little further on.

A solution is a matrix with a row for each feature and a last row for the intercept.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logsumexp

from skmlx._data.features import Matrix, is_sparse, parts_of
from skmlx._kernels.product import affine
from skmlx.linear._problem import Problem, Solution

Linear = Callable[[np.ndarray], np.ndarray]

# Up to this many dense features, factorising a Hessian costs less than the CG steps it saves.
_FACTORISE_UP_TO = 1024
_MAX_CG_STEPS = 250
# After this many steps that improve neither the objective nor the gap, only rounding is left.
_PATIENCE = 10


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
    slope[truth] = 0
    slope[truth] = -slope.sum(axis=1)
    likeliest = proba.argmax(axis=1)[:, None]

    def hessian_times(moved: np.ndarray) -> np.ndarray:
        # Measured from the likeliest class, so that a probability near 1 cancels no digits.
        moved = moved - np.take_along_axis(moved, likeliest, axis=1)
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
        self.factorise = not is_sparse(self.X) and self.X.shape[1] <= _FACTORISE_UP_TO
        self.transposed = [_transpose(part) for part in parts_of(self.X)]
        if self.factorise:
            self.squared_norms = np.einsum("ji,ji->i", self.transposed[0], self.transposed[0])
        else:
            self.squares = [part**2 for part in self.transposed]

    def improve(self, start: Solution, problem: Problem) -> Solution:
        """Go on from `start`, with the iterations that it has left."""
        stacked = np.vstack([start.weights, start.intercept], dtype=np.float64)
        with np.errstate(all="ignore"):  # overflow ends as a failure to converge
            # An ascent that failed may have ended worse off than with no weights at all.
            at_start, at_zero = (
                self._objective(point, self.loss(self._forward(point), self.targets))
                for point in (stacked, np.zeros_like(stacked))
            )
            stacked = np.where(at_start <= at_zero, stacked, 0.0)
            steps_left = problem.max_iter - start.n_iter
            n_steps, converged = self._minimise(stacked, problem.tol, steps_left)
        return Solution(stacked[:-1], stacked[-1], start.n_iter + n_steps, converged)

    def _minimise(self, solution: np.ndarray, tol: float, max_iter: int) -> tuple[int, bool]:
        """Improve `solution` in place; return the number of steps and whether they sufficed."""
        # The weights have half the digits of the objective, so a tight tol is taken further.
        aim = np.clip(1e4 * tol**2, 1e-22, tol)
        margins = self._forward(solution)
        loss = self.loss(margins, self.targets)
        last_objective, lowest_gap, last_progress = np.array(np.inf), np.array(np.inf), 0
        for n_steps in range(max_iter + 1):
            objective = self._objective(solution, loss)
            gap = self._duality_gap(solution, loss)
            unfinished = ~(gap <= aim * objective)
            has_improved = (objective < (1 - 1e-9) * last_objective) | (gap < 0.9 * lowest_gap)
            if (unfinished & has_improved).any():
                last_progress = n_steps
            last_objective, lowest_gap = objective, np.fmin(lowest_gap, gap)
            if not unfinished.any() or n_steps in (max_iter, last_progress + _PATIENCE):
                break
            gradient = self._gradient(solution, loss.slope)
            direction, n_cg_steps = self._direction(loss, gradient * unfinished)
            decrease = -self._dot(gradient, direction)
            if not np.isfinite(decrease).all():
                break
            moved = self._forward(direction)
            length, loss = self._line_search(solution, direction, margins, moved, decrease)
            solution += length * direction
            margins += length * moved
            if groups := self._regrouped(unfinished, n_cg_steps):
                taken = n_steps + 1
                rest = [self._minimise_some(solution, g, tol, max_iter - taken) for g in groups]
                return taken + max(more for more, _ in rest), all(done for _, done in rest)
        return n_steps, bool((gap <= tol * objective).all())

    def _regrouped(self, unfinished: np.ndarray, n_cg_steps: int) -> list[np.ndarray]:
        """The groups of columns to finish apart, or none if all should go on together."""
        if len(unfinished) == 1:
            return []
        left = np.flatnonzero(unfinished)
        # A shared Hessian that fits its columns badly costs more than one for each.
        if self.factorise and n_cg_steps > 10 + len(self.penalty) // 10:
            return list(left[:, None])
        return [left] if 2 * len(left) <= len(unfinished) else []

    def _duality_gap(self, solution: np.ndarray, loss: Loss) -> np.ndarray:
        """Bound how far each objective is above its minimum.

        With the loss's slopes as the dual variables, the gap is ``|gradient|^2 / 2``. A free
        intercept needs slopes that sum to 0, and gets them from its own Newton step t. While
        ``|t| < 1/2`` they stay feasible, and add at most ``t' H t``, a chi-squared divergence.
        """
        slope, divergence = loss.slope, np.zeros(1)
        if not self.intercept_penalty and self.free[-1].all():

            def change(step: np.ndarray) -> np.ndarray:
                return loss.hessian_times(np.broadcast_to(step, loss.slope.shape))

            imbalance = slope.sum(axis=0, keepdims=True)
            mass = loss.curvature.sum(axis=0) + 1e-300
            if self.coupled:  # the classes' imbalances sum to 0 but for rounding
                imbalance -= imbalance.sum() * mass / mass.sum()
            step, _ = self._conjugate_gradient(
                lambda step: change(step).sum(axis=0)[None], lambda r: r / mass, -imbalance, 1e-20
            )
            slope = slope + change(step)
            is_balanced = np.abs(slope.sum(axis=0)) <= 1e-10 * np.abs(slope).sum(axis=0)
            is_feasible = is_balanced & (np.abs(step[0]) < 0.5)
            is_feasible = is_feasible.all() if self.coupled else is_feasible
            divergence = np.where(is_feasible, -self._dot(step, imbalance), np.inf)
        gradient = self._gradient(solution, slope)
        return divergence + self._dot(gradient, gradient) / 2

    def _objective(self, solution: np.ndarray, loss: Loss) -> np.ndarray:
        return loss.value + self._dot(solution, self.penalty * solution) / 2

    def _gradient(self, solution: np.ndarray, slope: np.ndarray) -> np.ndarray:
        return self.free * (self._backward(slope) + self.penalty * solution)

    def _minimise_some(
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
        for _ in range(60):
            loss = self.loss(margins + length * moved, self.targets)
            slope = self._dot(loss.slope, moved) + start_slope + length * bend
            settled = np.abs(slope) <= 0.2 * decrease
            if settled.all():
                return length, loss
            low, high = np.where(slope < 0, length, low), np.where(slope < 0, high, length)
            guess = length - slope / (self._dot(moved, loss.hessian_times(moved)) + bend)
            inside = (low < guess) & (guess < np.minimum(high, 4 * length))
            halfway = np.minimum((low + high) / 2, 4 * length)
            length = np.where(settled, length, np.where(inside, guess, halfway))
        length = np.where(settled, length, low)
        return length, self.loss(margins + length * moved, self.targets)

    def _direction(self, loss: Loss, gradient: np.ndarray) -> tuple[np.ndarray, int]:
        def hessian_times(search: np.ndarray) -> np.ndarray:
            return self._gradient(search, loss.hessian_times(self._forward(search)))

        precondition = self._preconditioner(loss.curvature)
        return self._conjugate_gradient(hessian_times, precondition, -gradient, 3e-3)

    def _conjugate_gradient(
        self, times: Linear, precondition: Linear, residual: np.ndarray, share_left: float
    ) -> tuple[np.ndarray, int]:
        """Solve ``times(x) = residual`` until this share of the squared residual is left."""
        direction, search = np.zeros_like(residual), precondition(residual)
        size = self._dot(residual, search)
        small_enough, n_steps = share_left * size, 0
        while (going := size > small_enough).any() and n_steps < _MAX_CG_STEPS:
            curved = times(search)
            length = _ratio(size, self._dot(search, curved), going)
            direction += length * search
            residual = residual - length * curved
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
        mass = sums[-1] + self.intercept_penalty + 1e-300
        fixed = self.free.max(axis=1) == 0
        mean = np.where(fixed[:-1, None] | fixed[-1], 0, sums[:-1] / mass)
        if self.factorise:
            solve = self._cholesky_solver(curvature, mean, np.flatnonzero(fixed[:-1]))
        else:
            solve = self._diagonal_solver(curvature, mean, mass)

        def precondition(residual: np.ndarray) -> np.ndarray:
            weights = solve(residual[:-1] - mean * residual[-1])
            intercept = residual[-1] / mass - (mean * weights).sum(axis=0)
            return self.free * np.vstack([weights, intercept])

        return precondition

    def _cholesky_solver(
        self, curvature: np.ndarray, mean: np.ndarray, fixed: np.ndarray
    ) -> Linear:
        # Leave out the rows that add next to nothing to the penalty's unit Hessian.
        curved = np.flatnonzero(curvature[:, 0] * self.squared_norms > 1e-6)
        centred = (self.X[curved] - mean.T) * np.sqrt(curvature[curved])
        hessian = centred.T @ centred + self.intercept_penalty * mean * mean.T
        # The relative term keeps huge, duplicated features from making it singular.
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-12) + 1)
        hessian[fixed], hessian[:, fixed], hessian[fixed, fixed] = 0, 0, 1
        factor = linalg.cho_factor(hessian.T, overwrite_a=True, check_finite=False)
        return lambda residual: linalg.cho_solve(factor, residual, check_finite=False)

    def _diagonal_solver(self, curvature: np.ndarray, mean: np.ndarray, mass: np.ndarray) -> Linear:
        squares = np.vstack(_products(self.squares, curvature))
        diagonal = 1 + np.maximum(squares - mass * mean**2, 1e-12 * squares)
        return lambda residual: residual / diagonal

    def _forward(self, solution: np.ndarray) -> np.ndarray:
        return affine(self.X, solution[:-1], solution[-1])

    def _backward(self, per_row: np.ndarray) -> np.ndarray:
        return np.vstack([*_products(self.transposed, per_row), per_row.sum(axis=0)])

    def _dot(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        products = np.einsum("jk,jk->k", left, right)
        return products.sum(keepdims=True) if self.coupled else products


def _transpose(X: Matrix) -> Any:
    if not is_sparse(X):
        return X.T
    transposed = sparse.csr_array(X.T)
    transposed.sum_duplicates()
    return transposed


def _products(parts: list[Matrix], per_row: np.ndarray) -> list[np.ndarray]:
    return [affine(part, per_row, np.zeros(1)) for part in parts]


def _ratio(above: np.ndarray, below: np.ndarray, going: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=going & (below > 0))
