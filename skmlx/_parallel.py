"""Run independent tasks under joblib, with one BLAS thread each."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, Literal, TypeVar

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_HINTS: dict[str, dict[str, str]] = {
    "processes": {},
    "threads": {"prefer": "threads"},
    "local threads": {"require": "sharedmem"},
}


def run_tasks(
    task: Callable[..., Result],
    items: Iterable[Any],
    *shared: Any,
    n_jobs: int | None,
    on: Literal["processes", "threads", "local threads"],
) -> Iterator[Result]:
    """Yield ``task(item, *shared)`` for each item, in order.

    The user's joblib backend overrides "processes" and "threads", so a task must return its
    result and never write into an argument. Pass large data in `shared`, not in a closure:
    Dask then sends it once. "local threads" never leave this process.
    """
    items = list(items)
    if len(items) < 2 or effective_n_jobs(n_jobs) == 1:
        return (_run(task, item, *shared) for item in items)
    parallel = Parallel(n_jobs=n_jobs, return_as="generator", **_HINTS[on])
    return parallel(delayed(_run)(task, item, *shared) for item in items)


def _run(task: Callable[..., Result], *arguments: Any) -> Result:
    # Also in a serial run: BLAS rounds differently on more threads, and n_jobs must not matter.
    with _BLAS.single_threaded():
        return task(*arguments)


class _Blas:
    """The thread limit is process-wide, so the first task in sets it and the last out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks = 0
        self._limit = ExitStack()

    @contextmanager
    def single_threaded(self) -> Iterator[None]:
        with self._lock:
            if self._tasks == 0:
                self._limit.enter_context(_blas_libraries().limit(limits=1))
            self._tasks += 1
        try:
            yield
        finally:
            with self._lock:
                self._tasks -= 1
                if self._tasks == 0:
                    self._limit.close()


@cache
def _blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


_BLAS = _Blas()
