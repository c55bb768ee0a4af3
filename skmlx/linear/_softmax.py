"""Solve softmax regression."""

from collections.abc import Iterator, Sequence

import numpy as np

from skmlx._data.labels import CONSTANT_MARGIN
from skmlx._kernels.lanes import WIDTH, aligned_parts, aligned_zeros, padded
from skmlx._runtime.memory import check_memory
from skmlx.linear._newton import Newton, softmax_loss
from skmlx.linear._problem import Problem, Solution
from skmlx.linear._schedule import Schedule
from skmlx.linear._softmax_sweep import Classes, ascend_softmax

_REMEDY = "Use fewer classes; in LabelPowerset, raise min_count or lower max_sets."


def softmax_path(problem: Problem, Cs: Sequence[float]) -> Iterator[Solution]:
    """Solve at ascending `Cs`, each run starting where the last one ended."""
    design, n_rows = problem.design, len(problem.labels)
    present = np.flatnonzero(problem.totals[0])
    totals, used = problem.totals[0, present], slice(len(present))
    row_weight = problem.class_weight[0, problem.labels.on.indices]
    if problem.sample_weight is not None:
        row_weight = row_weight * problem.sample_weight
    # A row of an absent class has no weight, so any class will do for it.
    classes = np.searchsorted(present, problem.labels.on.indices).clip(max=len(present) - 1)
    width = padded(len(present))
    what = f"Softmax regression with {len(present):,} classes on {n_rows:,} rows"
    check_memory(4 * width * (2 * n_rows + 3 * design.n_features), what, _REMEDY)

    size = design.n_features, len(present)
    whole, parts = aligned_parts(
        (n_rows, width), design.rows.weights_shape(*size), (width,), (width,), (width,)
    )
    state = Classes._make([*parts, aligned_zeros(4, width)])
    truth = np.arange(n_rows), classes
    state.duals[truth] = 1
    state.intercept[:] = -1e30  # lanes that only pad
    state.intercept[used] = np.log(totals / totals.max()) if problem.fit_intercept else 0
    weights = design.rows.by_feature(state.weights, *size)
    solution = Solution(weights, state.intercept[used], 0, False)
    ascending, previous_C = True, 0.0
    for C in Cs:
        costs = C * row_weight
        solution = solution._replace(n_iter=0, converged=False)
        ascending = ascending and problem.suits_ascent(C)
        if ascending:
            if previous_C:
                # Keep the alphas, C * (truth - duals), and so the weights.
                state.duals[:] *= previous_C / C
                state.duals[truth] += 1 - previous_C / C
            if problem.fit_intercept:
                state.step[used] = design.intercept_step(4 * C * totals)
            schedule = Schedule.new(whole, problem)
            for _ in schedule.kernel_calls(design.rows.n_values * width // WIDTH):
                ascend_softmax(design.rows, design.squared_norms, classes, costs, state, schedule)
            ascending, previous_C = schedule.converged, C
            intercept = design.unshift(weights, state.intercept[used])
            solution = Solution(weights, intercept, schedule.n_sweeps, schedule.meets(problem.tol))
        if not solution.converged:
            check_memory(80 * width * (n_rows + design.n_features), what, _REMEDY)
            free = np.append(np.ones(design.n_features), problem.fit_intercept)[:, None]
            newton = Newton(design.X, softmax_loss, (classes, costs), free, 0.0, coupled=True)
            solution = newton.improve(solution, problem)
        problem.warn_unless(solution.converged)
        yield _for_all_classes(solution, present, problem.labels.shape[1], problem.dtype(C))


def _for_all_classes(
    solution: Solution, present: np.ndarray, n_classes: int, dtype: np.dtype
) -> Solution:
    """Give absent classes a column too, and make the intercepts sum to 0 as scikit-learn's do."""
    weights = np.zeros((len(solution.weights), n_classes), dtype)
    # A slice is far faster to write to than a list of columns.
    weights[:, present if len(present) < n_classes else slice(None)] = solution.weights
    centred = solution.intercept - solution.intercept.mean()
    intercept = np.full(n_classes, centred.min() - CONSTANT_MARGIN)
    intercept[present] = centred
    return solution._replace(weights=weights, intercept=intercept)
