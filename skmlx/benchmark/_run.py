"""Work through the cells of a comparison, a few folds at a time."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import joblib
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from skmlx._runtime.display import printable
from skmlx._runtime.parallel import run_tasks
from skmlx._runtime.progress import step
from skmlx.benchmark._cell import Job
from skmlx.benchmark._data import Fold, Problem
from skmlx.benchmark._fingerprint import fingerprint
from skmlx.benchmark._records import Cell
from skmlx.benchmark._scheduling import Scheduler
from skmlx.benchmark._store import check_free, read_cell, write_cell

_CELLS_PER_WORKER = 4


class Run:
    """The cells of one comparison, to do and done."""

    def __init__(self, problems: dict[str, Problem], jobs: list[Job]) -> None:
        self._problems = problems
        self._jobs = jobs
        self._done: dict[tuple[str, int, str], Cell] = {}
        self._keys: dict[tuple[str, int, str], str] = {}
        self._folder: Path | None = None
        self.n_reused = 0

    def store_in(self, folder: Path, versions: dict[str, str], overwrite: bool) -> str:
        """Take over the cells that `folder` has, keep new ones there, and identify the run."""
        data = {name: problem.digest() for name, problem in self._problems.items()}
        timeout = self._jobs[0].settings.timeout
        # A cell that finished in time is the same under any timeout.
        shared = joblib.hash([replace(self._jobs[0].settings, timeout=None, notes=[]), versions])
        for job in self._jobs:
            model = fingerprint([job.entrant, job.view, job.preprocessor, job.columns])
            place = job.cell.place
            self._keys[place] = joblib.hash([place, data[job.cell.dataset], model, shared])
        whole = joblib.hash([self._keys, timeout])
        check_free(folder, whole, overwrite)
        (folder / "cells").mkdir(parents=True, exist_ok=True)
        for place, key in self._keys.items():
            cell = read_cell(folder, key)
            if cell and (timeout is None or cell.seconds <= timeout):
                self._done[place] = cell
        self._folder, self.n_reused = folder, len(self._done)
        return whole

    def finish(self, n_jobs: int | None, verbose: bool) -> None:
        """Run what is left. An entrant that fails is spared the later folds of that data set."""
        with (
            closing(Scheduler(n_jobs)) as scheduler,
            _progress(verbose) as progress,
            step("Comparing", len(self._jobs)) as cells,
        ):
            cells.advance(self.n_reused)
            bar = progress.add_task("", total=len(self._jobs), completed=self.n_reused)
            while folds := self._next_folds(scheduler.n_workers):
                first = folds[0][0].cell
                title = f"{printable(first.dataset, 30)}, fold {first.fold + 1}"
                progress.update(bar, description=title)
                prepared = run_tasks(self._with_data, folds, n_jobs=n_jobs, on="local threads")
                tasks = [task for fold in prepared for task in fold]
                if scheduler.n_workers > 1:
                    tasks = self._slowest_first(tasks)
                for cell in scheduler.run(tasks):
                    self._keep(cell)
                    progress.advance(bar)
                    cells.advance()
                del tasks  # before the next folds are prepared

    def cells(self) -> list[Cell]:
        return [self._done[job.cell.place] for job in self._jobs if job.cell.place in self._done]

    def _next_folds(self, n_workers: int) -> list[list[Job]]:
        """The jobs left in as many folds as must be in memory to keep every worker busy."""
        failed = {(cell.dataset, cell.strategy) for cell in self._done.values() if cell.error}
        folds: dict[tuple[str, int], list[Job]] = {}
        for job in self._jobs:
            dataset, fold, strategy = job.cell.place
            if job.cell.place not in self._done and (dataset, strategy) not in failed:
                folds.setdefault((dataset, fold), []).append(job)
        n_entrants = len({job.cell.strategy for job in self._jobs})
        n_folds = 1 if n_workers == 1 else math.ceil(_CELLS_PER_WORKER * n_workers / n_entrants)
        return list(folds.values())[:n_folds]

    def _slowest_first(self, tasks: list[tuple[Job, Fold]]) -> list[tuple[Job, Fold]]:
        """Order tasks so that workers finish together. Untimed, the last named go first."""
        seconds = {cell.strategy: cell.seconds for cell in self._done.values()}
        names = list(dict.fromkeys(job.cell.strategy for job, _ in tasks))
        names.sort(key=lambda name: seconds.get(name, 0))
        return sorted(tasks, key=lambda task: -names.index(task[0].cell.strategy))

    def _with_data(self, jobs: list[Job]) -> list[tuple[Job, Fold]]:
        """Prepare the one fold that `jobs` share."""
        cell, views = jobs[0].cell, {job.view for job in jobs}
        fold = self._problems[cell.dataset].prepare(cell.fold, views, jobs[0].preprocessor)
        return [(job, fold[job.view]) for job in jobs]

    def _keep(self, cell: Cell) -> None:
        self._done[cell.place] = cell
        # A failure may be the machine's fault, so the next run tries again.
        if self._folder and not cell.error:
            write_cell(self._folder, self._keys[cell.place], cell)


def _progress(verbose: bool) -> Progress:
    console = Console(stderr=True)
    shown = verbose and (console.is_terminal or console.is_jupyter)
    title = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not shown
    )
