"""Run cells here, in worker processes or on a Dask cluster."""

import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from skmlx._runtime.parallel import send_once
from skmlx._runtime.workers import WorkerError, Workers
from skmlx.benchmark._cell import Job, run_cell
from skmlx.benchmark._data import Fold
from skmlx.benchmark._records import Cell


class Scheduler:
    """Runs cells on joblib's Dask cluster, if one is set, and otherwise on this machine.

    One job with no timeout runs in this process. Otherwise each cell goes to a worker process,
    so that cells share no interpreter lock and a crash costs only that cell.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.n_workers = max(1, effective_n_jobs(n_jobs))
        self._client: Any = getattr(get_active_backend()[0], "client", None)
        self._threads = ThreadPoolExecutor(self.n_workers)
        self._run = uuid.uuid4().hex

    def run(self, tasks: list[tuple[Job, Fold]]) -> Iterator[Cell]:
        """Yield each task's cell as soon as it is finished."""
        if self._client:
            yield from self._on_cluster(tasks)
        elif self.n_workers == 1 and tasks[0][0].settings.timeout is None:
            yield from (run_cell(job, fold) for job, fold in tasks)
        else:
            with warnings.catch_warnings():
                # loky renews a worker whose memory has grown, as it does by loading TensorFlow.
                warnings.filterwarnings("ignore", "A worker (stopped|was restarted)")
                where = self._run, self.n_workers > 1
                futures = [self._threads.submit(_run_apart, *task, *where) for task in tasks]
                yield from (future.result() for future in as_completed(futures))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        _end_workers(self._run)
        if self._client and self._client.status == "running":
            with suppress(OSError):
                self._client.run(_end_workers, self._run, on_error="ignore")

    def _on_cluster(self, tasks: list[tuple[Job, Fold]]) -> Iterator[Cell]:
        """Use the backend's client: with one worker left, joblib would run the tasks here."""
        import distributed

        sent = {fold: send_once(fold) for fold in {fold for _, fold in tasks}}
        jobs = {
            self._client.submit(_run_apart, job, sent[fold], self._run, True, pure=False): job
            for job, fold in tasks
        }
        try:
            for future in distributed.as_completed(list(jobs)):
                try:
                    yield future.result()
                except distributed.KilledWorker:
                    yield replace(jobs[future].cell, error="crashed: it took its Dask workers down")
        finally:
            self._client.cancel(list(jobs))


@cache
def _workers(run: str) -> Workers:
    return Workers()


def _end_workers(run: str) -> None:
    _workers(run).close()


def _run_apart(job: Job, fold: Fold, run: str, one_core: bool) -> Cell:
    timeout = job.settings.timeout
    try:
        cell = _workers(run).call(run_cell, job, fold, one_core)
        if timeout is None or cell.seconds <= timeout:
            return cell
    except WorkerError as error:
        return replace(job.cell, error=str(error))
    except TimeoutError:
        pass
    return replace(job.cell, error=f"timed out: one fold took more than {timeout:g} s")
