"""The order of rows in dual coordinate ascent, its momentum, and when to stop.

Slow sweeps get Nesterov momentum: sweep k + 1 starts from ``s_k + momentum * (s_k - s_(k-1))``,
where s is the dual variables together with the weights, which are linear in them.

With rare labels, a few rows near the boundary do much of the moving. Those whose dual variables
moved most in a sweep are then revisited before the next, which saves a third of the work.

The gap that a sweep sums up belongs to weights that changed on the way. So once it promises to
be small enough, a sweep that moves nothing measures the gap of the weights as they stand.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from skmlx._runtime.jit import routine
from skmlx.linear._problem import FINEST_ASCENT, Problem

# Beyond this many sweeps, Newton's method is the quicker way to the optimum.
_PATIENCE = 800
# Multiply-adds of whole lanes between two returns to Python, where Ctrl-C is heard.
_WORK_PER_CALL = 50_000_000
# Momentum costs a copy of the state, and pays only if a sweep leaves this share of the gap.
_SLOW = 0.5
_NO_MOMENTUM = -1.0
_FEWEST_RUNS, _LONGEST_RUN = 2**15, 16
# A row is hard if it moved twice as far as the mean. Revisiting hard rows pays if they did
# a fifth of the moving.
_HARD, _HARD_SHARE, _REVISITS = 2.0, 0.2, 2
_DONE, _PAUSE_AT, _LIMIT, _STATE, _N_HARD, _REVISITS_LEFT = range(6)
_MOVING, _CHECKING, _CONVERGED = range(3)


class Schedule(NamedTuple):
    order: np.ndarray
    seed: np.ndarray  # the whole state of a linear congruential generator
    counters: np.ndarray
    gaps: np.ndarray  # the relative duality gap of each sweep so far
    tol: float
    momentum: np.ndarray
    state: np.ndarray  # all that a sweep changes, as one vector
    earlier: np.ndarray  # the same after the sweep before, once there is momentum
    moves: np.ndarray  # how far each row's dual variables moved at its last visit
    hard: np.ndarray  # begins with the rows to revisit

    @classmethod
    def new(cls, state: np.ndarray, problem: Problem) -> Self:
        limit = min(problem.max_iter, _PATIENCE)
        return cls(
            order=np.arange(len(problem.labels)),
            seed=np.array([problem.seed], np.uint64),
            counters=np.array([0, 0, limit, _MOVING, 0, 0]),
            gaps=np.empty(limit),
            tol=max(float(problem.tol), FINEST_ASCENT),
            momentum=np.array([_NO_MOMENTUM]),
            state=state,
            earlier=np.zeros(len(state), np.float32),
            moves=np.zeros(len(problem.labels), np.float32),
            hard=np.zeros(len(problem.labels), np.int64),
        )

    def begin_with(self, rows: np.ndarray) -> None:
        """Visit these rows before the first sweep, if they are few."""
        if _HARD * len(rows) <= len(self.order):
            self.hard[: len(rows)] = rows
            self.counters[[_N_HARD, _REVISITS_LEFT]] = len(rows), 1

    @property
    def n_sweeps(self) -> int:
        return int(self.counters[_DONE])

    @property
    def converged(self) -> bool:
        return bool(self.counters[_STATE] == _CONVERGED)

    def meets(self, tol: float) -> bool:
        """Whether the gap is shown to be within `tol`, which may be finer than float32 can show."""
        return self.converged and self.tol <= tol

    def kernel_calls(self, work_per_sweep: int) -> Iterator[None]:
        """Yield once for each call that the kernel needs, after setting where it must pause."""
        while self.n_sweeps < self.counters[_LIMIT]:
            self.counters[_PAUSE_AT] += 1 + _WORK_PER_CALL // (work_per_sweep + 1)
            yield


@routine
def next_sweep(schedule: Schedule) -> bool:
    """Say whether to sweep now, and prepare a sweep that moves."""
    counters = schedule.counters
    if counters[_DONE] >= counters[_PAUSE_AT] or counters[_DONE] >= counters[_LIMIT]:
        return False
    if counters[_STATE] == _MOVING:
        _shuffle(schedule.order, schedule.seed)
        if schedule.momentum[0] != _NO_MOMENTUM:
            _extrapolate(schedule.state, schedule.earlier, np.float32(schedule.momentum[0]))
    return True


@routine
def next_revisit(schedule: Schedule) -> int:
    """Prepare a pass over the hard rows and return their number, or 0 if none is due."""
    counters = schedule.counters
    if counters[_REVISITS_LEFT] == 0 or counters[_DONE] >= counters[_LIMIT]:
        return 0
    counters[_REVISITS_LEFT] -= 1
    _shuffle(schedule.hard[: counters[_N_HARD]], schedule.seed)
    return counters[_N_HARD]


@routine
def plan_revisits(schedule: Schedule) -> None:
    """Find the hard rows of the sweep that has just ended."""
    moves, moved, by_hard, n_hard = schedule.moves, 0.0, 0.0, 0
    for row in range(len(moves)):
        moved += moves[row]
    least = _HARD * moved / len(moves)
    for row in range(len(moves)):
        # Written for every row and kept for some, because a branch would be mispredicted.
        schedule.hard[n_hard] = row
        n_hard += 1 if moves[row] > least else 0
        by_hard += moves[row] if moves[row] > least else 0.0
    schedule.counters[_N_HARD] = n_hard
    schedule.counters[_REVISITS_LEFT] = _REVISITS if by_hard > _HARD_SHARE * moved else 0


@routine
def _extrapolate(state: np.ndarray, earlier: np.ndarray, momentum: float) -> None:
    for at in range(len(state)):
        state[at], earlier[at] = state[at] + momentum * (state[at] - earlier[at]), state[at]


@routine
def _shuffle(order: np.ndarray, seed: np.ndarray) -> None:
    """Shuffle whole runs of rows: among many rows, single ones would wait for memory."""
    state, run = seed[0], min(1 + len(order) // _FEWEST_RUNS, _LONGEST_RUN)
    for last in range(len(order) // run - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64(((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32))
        for offset in range(run):
            here, there = last * run + offset, other * run + offset
            order[here], order[there] = order[there], order[here]
    seed[0] = state


@routine
def is_moving(schedule: Schedule) -> bool:
    return schedule.counters[_STATE] == _MOVING


@routine
def record_gap(schedule: Schedule, gap: float) -> None:
    """End the schedule if the gap is small enough, or is falling too slowly to get there."""
    counters, gaps, tol = schedule.counters, schedule.gaps, schedule.tol
    done = counters[_DONE]
    if counters[_STATE] == _CHECKING:
        counters[_STATE] = _CONVERGED if gap <= tol else _MOVING
        if gap <= tol:
            counters[_LIMIT] = done
        return
    gaps[done] = gap
    counters[_DONE] += 1
    if done == 0:
        return
    share_left = gap / max(gaps[done - 1], 1e-30)
    schedule.momentum[0] = _next_momentum(schedule.momentum[0], share_left)
    # The sum is half a sweep behind the weights, and a whole one after the revisits.
    lag = 1.0 if counters[_REVISITS_LEFT] else 0.5
    if gap * min(share_left, 1.0) ** lag <= tol:
        counters[_STATE] = _CHECKING
    elif done >= 32 and done % 16 == 0:
        rate = (gap / gaps[done // 2]) ** (2 / done)
        if not gap * rate ** (_PATIENCE - done) <= tol:
            counters[_LIMIT] = counters[_DONE]


@routine
def _next_momentum(momentum: float, share_left: float) -> float:
    if momentum == _NO_MOMENTUM:
        return 0.0 if share_left > _SLOW else momentum
    if not share_left < 1:
        return 0.0
    # The best momentum m shrinks the error by 2m / (1 + m) a sweep. The gap goes with the
    # square of the error; the exponent is above 1/2 because too much momentum oscillates.
    rate = share_left**0.75
    return (momentum + rate / (2 - rate)) / 2
