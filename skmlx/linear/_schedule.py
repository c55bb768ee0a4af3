"""The order of rows in dual coordinate ascent, and when to stop."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skmlx._jit import kernel

# Beyond this many sweeps, Newton's method is the quicker way to the optimum.
_PATIENCE = 800
# Multiply-adds of whole lanes between two returns to Python, where Ctrl-C is heard.
_WORK_PER_CALL = 50_000_000
_DONE, _PAUSE_AT, _LIMIT = range(3)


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
        return cls(order, state, np.array([0, 0, limit]), np.full(limit, np.inf), float(tol))

    @property
    def n_sweeps(self) -> int:
        return int(self.counters[_DONE])

    @property
    def converged(self) -> bool:
        return bool(self.gaps[self.n_sweeps - 1] <= self.tol)

    def stretches(self, work_per_sweep: int) -> Iterator[None]:
        """Yield once for each call that the kernel needs."""
        while self.n_sweeps < self.counters[_LIMIT]:
            self.counters[_PAUSE_AT] += 1 + _WORK_PER_CALL // (work_per_sweep + 1)
            yield


@kernel
def next_sweep(schedule: Schedule) -> bool:
    """Say whether to sweep now, and if so shuffle the rows."""
    order, seed, counters, _, _ = schedule
    if counters[_DONE] >= counters[_PAUSE_AT] or counters[_DONE] >= counters[_LIMIT]:
        return False
    state = seed[0]
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]
    seed[0] = state
    return True


@kernel
def record_gap(schedule: Schedule, gap: float) -> None:
    """End the schedule if the gap is small enough, or is falling too slowly to get there."""
    _, _, counters, gaps, tol = schedule
    done = counters[_DONE]
    gaps[done] = gap
    counters[_DONE] += 1
    hopeless = False
    if done >= 32 and done % 16 == 0:
        rate = (gap / gaps[done // 2]) ** (2 / done)
        hopeless = not gap * rate ** (_PATIENCE - done) <= tol
    if gap <= tol or hopeless:
        counters[_LIMIT] = counters[_DONE]
