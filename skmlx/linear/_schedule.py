"""The order of rows in dual coordinate ascent, and when to stop.

The gap that a sweep sums up belongs to weights that changed on the way. So once it promises to
be small enough, a sweep that moves nothing measures the gap of the weights as they stand.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skmlx._jit import kernel

# Beyond this many sweeps, Newton's method is the quicker way to the optimum.
_PATIENCE = 800
# Multiply-adds of whole lanes between two returns to Python, where Ctrl-C is heard.
_WORK_PER_CALL = 50_000_000
_DONE, _PAUSE_AT, _LIMIT, _STATE = range(4)
_MOVING, _CHECKING, _CONVERGED = range(3)


class Schedule(NamedTuple):
    order: np.ndarray
    seed: np.ndarray  # the whole state of a linear congruential generator
    counters: np.ndarray
    gaps: np.ndarray  # the relative duality gap of each sweep so far
    tol: float

    @classmethod
    def new(cls, n_rows: int, seed: int, tol: float, max_iter: int) -> "Schedule":
        limit = min(max_iter, _PATIENCE)
        order, state = np.arange(n_rows), np.array([seed], np.uint64)
        return cls(
            order, state, np.array([0, 0, limit, _MOVING]), np.full(limit, np.inf), float(tol)
        )

    @property
    def n_sweeps(self) -> int:
        return int(self.counters[_DONE])

    @property
    def converged(self) -> bool:
        return bool(self.counters[_STATE] == _CONVERGED)

    def stretches(self, work_per_sweep: int) -> Iterator[None]:
        """Yield once for each call that the kernel needs."""
        while self.n_sweeps < self.counters[_LIMIT]:
            self.counters[_PAUSE_AT] += 1 + _WORK_PER_CALL // (work_per_sweep + 1)
            yield


@kernel
def next_sweep(schedule: Schedule) -> bool:
    """Say whether to sweep now, and shuffle the rows for a sweep that moves."""
    order, seed, counters, _, _ = schedule
    if counters[_DONE] >= counters[_PAUSE_AT] or counters[_DONE] >= counters[_LIMIT]:
        return False
    if counters[_STATE] == _CHECKING:
        return True
    state = seed[0]
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]
    seed[0] = state
    return True


@kernel
def is_moving(schedule: Schedule) -> bool:
    return schedule.counters[_STATE] == _MOVING


@kernel
def record_gap(schedule: Schedule, gap: float) -> None:
    """End the schedule if the gap is small enough, or is falling too slowly to get there."""
    _, _, counters, gaps, tol = schedule
    done = counters[_DONE]
    if counters[_STATE] == _CHECKING:
        counters[_STATE] = _CONVERGED if gap <= tol else _MOVING
        if gap <= tol:
            counters[_LIMIT] = done
        return
    gaps[done] = gap
    counters[_DONE] += 1
    # The sum is half a sweep behind the weights.
    if done > 0 and gap * np.sqrt(min(gap / max(gaps[done - 1], 1e-30), 1)) <= tol:
        counters[_STATE] = _CHECKING
    elif done >= 32 and done % 16 == 0:
        rate = (gap / gaps[done // 2]) ** (2 / done)
        if not gap * rate ** (_PATIENCE - done) <= tol:
            counters[_LIMIT] = counters[_DONE]
