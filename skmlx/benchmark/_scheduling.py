"""Run cells here, in worker processes or on a Dask cluster."""

import math
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from skmlx._runtime.parallel import send_once
from skmlx.benchmark._cell import Job, run_cell
from skmlx.benchmark._clock import Clock
from skmlx.benchmark._data import Fold
from skmlx.benchmark._records import Cell
from skmlx.benchmark._worker import WorkerError, end_workers, run_in_worker


class Scheduler:
    """A context in which cells run under the user's joblib backend.

    One job with no timeout runs in this process. Otherwise each task hands its cell to a
    worker process, so that cells share no interpreter lock and a crash costs only that cell.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self._n_jobs = n_jobs
        self._client = getattr(get_active_backend()[0], "client", None)
        self._run = uuid.uuid4().hex
        self.n_workers = effective_n_jobs(n_jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        end_workers(self._run)

    def folds_at_once(self, n_entrants: int) -> int:
        """How many prepared folds must be in memory to keep every worker busy."""
        return 1 if self.n_workers <= 1 else math.ceil(4 * self.n_workers / n_entrants)

    def run(self, tasks: list[tuple[Job, Fold]]) -> Iterator[Cell]:
        """Yield each task's cell as soon as it is finished."""
        if self._client:
            yield from self._on_cluster(self._client, tasks)
        elif self.n_workers > 1:
            parallel = Parallel(
                self._n_jobs, prefer="threads", batch_size=1, return_as="generator_unordered"
            )
            calls = (delayed(_run_apart)(job, fold, self._run) for job, fold in tasks)
            with closing(parallel(calls)) as cells:
                yield from cells
        else:
            for job, fold in tasks:
                if job.settings.timeout is None:
                    yield run_cell(job, fold, Clock())
                else:
                    yield _run_apart(job, fold, self._run, run_cell)

    def _on_cluster(self, client: Any, tasks: list[tuple[Job, Fold]]) -> Iterator[Cell]:
        """Use the backend's client: with one worker left, joblib would run the tasks here."""
        from distributed import KilledWorker, as_completed

        sent = {fold: send_once(fold) for fold in {fold for _, fold in tasks}}
        jobs = {
            client.submit(_run_apart, job, sent[fold], self._run, pure=False): job
            for job, fold in tasks
        }
        try:
            for future in as_completed(list(jobs)):
                try:
                    yield future.result()
                except KilledWorker:
                    yield replace(jobs[future].cell, error="crashed: it took its Dask workers down")
        finally:
            client.cancel(list(jobs))


def _run_on_one_core(job: Job, fold: Fold, clock: Clock) -> Cell:
    # Boosters start an OpenMP thread per core, and crawl when several processes do so at once.
    with threadpool_limits(1, "openmp"):
        return run_cell(job, fold, clock)


def _run_apart(job: Job, fold: Fold, run: str, task: Any = _run_on_one_core) -> Cell:
    try:
        return run_in_worker(run, job.settings.timeout, task, job, fold)
    except WorkerError as error:
        return replace(job.cell, error=str(error))
