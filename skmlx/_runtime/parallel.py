"""Run independent tasks on threads or under joblib, with one BLAS thread each."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from multiprocessing.pool import ThreadPool
from typing import Any, Literal, TypeVar

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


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
    may_use_threads = getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
    if on == "local threads" or (on == "threads" and may_use_threads):
        return _on_threads(task, items, shared, min(len(items), effective_n_jobs(n_jobs)))
    shared = tuple(map(send_once, shared))
    can_stream = get_active_backend()[0].supports_return_generator
    parallel = Parallel(n_jobs=n_jobs, return_as="generator" if can_stream else "list")
    return iter(parallel(delayed(_run)(task, item, *shared) for item in items))


def _on_threads(
    task: Callable[..., Result], items: list[Any], shared: tuple[Any, ...], n_threads: int
) -> Iterator[Result]:
    # joblib looks for results every 10 ms, which is longer than many of these jobs take.
    settings = get_config()

    def run(item: Any) -> Future[Result]:
        outcome: Future[Result] = Future()
        try:
            with config_context(**settings), parallel_config(backend="threading"):
                outcome.set_result(_run(task, item, *shared))
        except BaseException as error:  # the pool would wait for ever after a KeyboardInterrupt
            outcome.set_exception(error)
        return outcome

    # Unlike an executor's threads, these do not hold up the exit after Ctrl-C.
    with ThreadPool(n_threads) as pool:
        yield from map(Future.result, pool.imap(run, items))


def send_once(value: Any) -> Any:
    """Under Dask, upload `value` and return what stands for it in a task's arguments."""
    client = getattr(get_active_backend()[0], "client", None)
    if client is None:
        return value
    # Scattered data dies with its worker, whereas the scheduler can run a task again.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(partial(_itself, value), pure=False)


def _itself(value: Any) -> Any:
    return value


def one_blas_thread() -> AbstractContextManager[None]:
    """Keep BLAS to one thread. On small matrices, more only wait for each other."""
    return _BLAS.single_threaded()


def _run(task: Callable[..., Result], *arguments: Any) -> Result:
    # Also in a serial run: BLAS rounds differently on more threads, and n_jobs must not matter.
    with one_blas_thread():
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
