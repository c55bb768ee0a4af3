"""Solve many binary problems, sixteen to a block."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, append_columns
from skmlx._data.labels import CONSTANT_MARGIN
from skmlx._kernels.lanes import WIDTH
from skmlx._kernels.product import affine
from skmlx._kernels.rows import Rows
from skmlx._runtime.parallel import run_tasks
from skmlx.linear._newton import Newton, log_loss, squared_hinge_loss
from skmlx.linear._problem import Problem, Solution
from skmlx.linear._pruning import Pruner, Rated
from skmlx.linear._schedule import Schedule
from skmlx.linear._sweep import INTERCEPT, STEP, Block, ascend

# Lane operations in one sweep of all blocks, below which starting threads does not pay.
_WORTH_THREADS = 1_000_000
_NO_LINKS = Rows.of_sparse(sparse.csr_array((1, 1)))


def solve_binary(problem: Problem, C: float, n_jobs: int | None) -> Solution:
    blocks = _Blocks.of(problem)
    weights = np.zeros((problem.n_weights, problem.labels.shape[1]), problem.dtype(C))
    intercept, n_iter, converged = _constant_margins(problem), 1, True
    for start, part in blocks.run(_solve_block, C, n_jobs=n_jobs):
        weights[:, start : start + len(part.intercept)] = part.weights
        intercept[blocks.varied[start : start + WIDTH]] = part.intercept
        n_iter, converged = max(n_iter, part.n_iter), converged and part.converged
    problem.warn_unless(converged)
    _restore_order(weights, blocks.varied)
    return Solution(weights, intercept, n_iter, converged)


def _restore_order(weights: np.ndarray, varied: np.ndarray) -> None:
    """Move column i to ``varied[i]``. The other columns get the zeros that follow those.

    Writing blocks side by side and then sorting a few rows at a time stays in the cache.
    """
    n_columns = weights.shape[1]
    place = np.full(n_columns, len(varied))
    place[varied] = np.arange(len(varied))
    step = 1 + 2**16 // n_columns
    for start in range(0, len(weights), step):
        weights[start : start + step] = weights[start : start + step].take(place, axis=1)


def solve_pruned(problem: Problem, C: float, pruner: Pruner, n_jobs: int | None) -> Solution:
    """Prune each block as soon as it is solved, so that no matrix of all weights is formed."""
    parts = _Blocks.of(problem).run(_rate_block, C, pruner, n_jobs=n_jobs)
    solution = pruner.keep_best((rated for _, rated in parts), _constant_margins(problem))
    problem.warn_unless(solution.converged)
    return solution


def binary_path(problem: Problem, Cs: Sequence[float], X: Matrix, n_jobs: int | None) -> np.ndarray:
    """Return the margins of `X` at each of the ascending `Cs`: (n_Cs, n_rows, n_columns)."""
    blocks = _Blocks.of(problem)
    margins = np.empty((len(Cs), problem.labels.shape[1], X.shape[0]), np.float32)
    margins[:] = _constant_margins(problem)[:, None]
    for start, (part, converged) in blocks.run(_block_margins, Cs, X, n_jobs=n_jobs):
        problem.warn_unless(converged)
        margins[:, blocks.varied[start : start + WIDTH]] = part
    return margins.transpose(0, 2, 1)


def _constant_margins(problem: Problem) -> np.ndarray:
    return np.where(problem.totals[0] > 0, CONSTANT_MARGIN, -CONSTANT_MARGIN)


@dataclass(frozen=True)
class _Blocks:
    """The columns that vary, in the order in which they are dealt into blocks."""

    problem: Problem
    varied: np.ndarray
    on: sparse.csc_array
    missing: sparse.csc_array | None
    links: Rows

    @classmethod
    def of(cls, problem: Problem) -> "_Blocks":
        # Labels of like frequency converge alike, and the slow blocks should start first.
        rarer_side = problem.totals.min(axis=0)
        varied = np.argsort(-rarer_side, kind="stable")[: np.count_nonzero(rarer_side)]
        labels = problem.labels
        missing = None if labels.missing is None else labels.missing.tocsc()
        links = _NO_LINKS if problem.links is None else Rows.of_sparse(problem.links.values)
        return cls(problem, varied, labels.on.tocsc(), missing, links)

    @property
    def work_per_sweep(self) -> int:
        problem = self.problem
        values = problem.design.rows.n_values + self.links.n_values
        return values + 16 * len(problem.labels) + problem.n_weights

    def run(self, task: Callable[..., Any], *shared: Any, n_jobs: int | None) -> Iterator[Any]:
        starts = range(0, len(self.varied), WIDTH)
        if self.work_per_sweep * len(starts) < _WORTH_THREADS:
            n_jobs = 1
        results = run_tasks(task, starts, self, *shared, n_jobs=n_jobs, on="threads")
        return zip(starts, results, strict=True)

    def rows_with(self, columns: np.ndarray) -> np.ndarray:
        """The rows in which any of these columns is on."""
        has_any = np.zeros(self.on.shape[0], bool)
        for column in columns.tolist():
            has_any[_rows_of(self.on, column)] = True
        return np.flatnonzero(has_any)

    def fill_costs(self, columns: np.ndarray, C: float, costs: np.ndarray) -> None:
        """Write the cost of an error in each cell: negative if it is off, and 0 if missing."""
        on_cost, off_cost = C * self.problem.class_weight[:, columns]
        costs[:] = -off_cost.astype(costs.dtype)
        for lane, column in enumerate(columns.tolist()):
            costs[_rows_of(self.on, column), lane] = on_cost[lane]
            if self.missing is not None:
                costs[_rows_of(self.missing, column), lane] = 0
        if (weight := self.problem.sample_weight) is not None:
            costs *= weight[:, None] if weight.ndim == 1 else weight[:, columns]


def _rows_of(cells: sparse.csc_array, column: int) -> np.ndarray:
    return cells.indices[cells.indptr[column] : cells.indptr[column + 1]]


def _solve_block(start: int, blocks: _Blocks, C: float) -> Solution:
    return next(_block_path(start, blocks, [C]))


def _rate_block(start: int, blocks: _Blocks, C: float, pruner: Pruner) -> Rated:
    return pruner.rate(blocks.varied[start : start + WIDTH], _solve_block(start, blocks, C))


def _block_margins(
    start: int, blocks: _Blocks, Cs: Sequence[float], X: Matrix
) -> tuple[np.ndarray, bool]:
    margins, converged = [], True
    for part in _block_path(start, blocks, Cs):
        margins.append(affine(X, part.weights, part.intercept).T)
        converged = converged and part.converged
    return np.array(margins, np.float32), converged


def _block_path(start: int, blocks: _Blocks, Cs: Sequence[float]) -> Iterator[Solution]:
    """Solve one block at ascending `Cs`. Alphas stay feasible as C grows, so each run is warm."""
    problem, columns = blocks.problem, blocks.varied[start : start + WIDTH]
    design, n_rows, used = problem.design, len(problem.labels), slice(len(columns))
    size, n_links = (design.n_features, len(columns)), problem.n_weights - design.n_features
    state, block = Block.new(n_rows, design.rows.weights_shape(*size), n_links)

    def weights() -> np.ndarray:
        own = design.rows.by_feature(block.weights, *size)
        return np.vstack([own, block.link_weights[:, used]]) if n_links else own

    if problem.links is not None:
        block.visible[:, used] = problem.links.visible[:, columns]
    on, off = problem.totals[:, columns]
    if problem.fit_intercept:
        best_constant = (on - off) / (on + off) if problem.hinge else np.log(on / off)
        block.summary[INTERCEPT, used] = best_constant
    solution = Solution(weights(), block.summary[INTERCEPT, used], 0, False)
    ascending = True
    for C in Cs:
        solution = solution._replace(n_iter=0, converged=False)
        ascending = ascending and problem.suits_ascent(C)
        if ascending:
            blocks.fill_costs(columns, C, block.cells[:, 0, used])
            if problem.fit_intercept:
                step = design.intercept_step(C * on * off / (on + off))
                block.summary[STEP, used] = step / (1 + problem.intercept_penalty * step)
            schedule = Schedule.new(state, problem)
            if Cs[0] == C:
                schedule.begin_with(blocks.rows_with(columns))
            for _ in schedule.kernel_calls(blocks.work_per_sweep):
                ascend(
                    design.rows, design.squared_norms, blocks.links, block, problem.hinge,
                    problem.intercept_penalty, schedule,
                )  # fmt: skip
            found, ascending = weights(), schedule.converged
            intercept = design.unshift(found, block.summary[INTERCEPT, used])
            solution = Solution(found, intercept, schedule.n_sweeps, schedule.meets(problem.tol))
        if not solution.converged:
            solution = _finish_by_newton(blocks, columns, C, solution)
        yield solution


def _finish_by_newton(blocks: _Blocks, columns: np.ndarray, C: float, start: Solution) -> Solution:
    problem, X = blocks.problem, blocks.problem.design.X
    costs = np.empty((X.shape[0], len(columns)))
    blocks.fill_costs(columns, C, costs)
    free = np.ones((problem.n_weights + 1, len(columns)))
    free[-1] = problem.fit_intercept
    if (links := problem.links) is not None:
        free[X.shape[1] : -1] = links.visible[:, columns]
        X = cast(Matrix, append_columns(X, links.values))
    loss = squared_hinge_loss if problem.hinge else log_loss
    return Newton(X, loss, costs, free, problem.intercept_penalty).improve(start, problem)
