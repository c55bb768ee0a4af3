"""Work through the cells of a comparison, a few folds at a time."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from skmlx._runtime.display import printable
from skmlx._runtime.parallel import run_tasks
from skmlx.benchmark._cell import Job
from skmlx.benchmark._data import Fold, Problem
from skmlx.benchmark._fingerprint import fingerprint
from skmlx.benchmark._records import Cell
from skmlx.benchmark._scheduling import Scheduler
from skmlx.benchmark._store import check_free, read_cell, write_cell

Place = tuple[str, int, str]


class Run:
    """The cells of one comparison, to do and done."""

    def __init__(self, problems: list[Problem], jobs: list[Job]) -> None:
        self._problems = {problem.summary.name: problem for problem in problems}
        self._jobs = {_place(job.cell): job for job in jobs}
        self._strategies = list(dict.fromkeys(job.cell.strategy for job in jobs))
        self._done: dict[Place, Cell] = {}
        self._folder: Path | None = None
        self._keys: dict[Place, str] = {}
        self.n_reused = 0

    def store_in(self, folder: Path, versions: dict[str, str], overwrite: bool) -> str:
        """Take over the cells that `folder` has, keep new ones there, and identify the run."""
        data = {name: problem.digest() for name, problem in self._problems.items()}
        for place, job in self._jobs.items():
            # A cell that finished in time is the same under any timeout.
            settings = replace(job.settings, timeout=None, notes=[])
            model = [job.entrant, job.view, job.preprocessor]
            self._keys[place] = fingerprint([place, data[place[0]], model, settings, versions])
        timeout = job.settings.timeout
        whole = fingerprint([list(self._keys.values()), timeout])
        if not overwrite:
            check_free(folder, whole)
        (folder / "cells").mkdir(parents=True, exist_ok=True)
        for place, key in self._keys.items():
            cell = read_cell(folder, key)
            if cell and (timeout is None or cell.seconds <= timeout):
                self._done[place] = cell
        self._folder, self.n_reused = folder, len(self._done)
        return whole

    def finish(self, n_jobs: int | None, verbose: bool) -> list[Cell]:
        """Run what is left. An entrant that fails is spared the later folds of that data set."""
        with Scheduler(n_jobs) as scheduler, _progress(verbose) as progress:
            bar = progress.add_task("", total=len(self._jobs))
            while left := self._left():
                folds = list(dict.fromkeys(place[:2] for place in left))
                folds = folds[: scheduler.folds_at_once(len(self._strategies))]
                title = f"{printable(folds[0][0], 30)}, fold {folds[0][1] + 1}"
                progress.update(bar, description=title, completed=len(self._jobs) - len(left))
                jobs = [[self._jobs[place] for place in left if place[:2] == at] for at in folds]
                prepared = run_tasks(self._with_data, jobs, n_jobs=n_jobs, on="local threads")
                tasks = self._slowest_first([task for tasks in prepared for task in tasks])
                for cell in scheduler.run(tasks):
                    self._keep(cell)
                    progress.advance(bar)
                del tasks  # before the next folds are prepared
        return [self._done[place] for place in self._jobs if place in self._done]

    def _left(self) -> list[Place]:
        failed = {(cell.dataset, cell.strategy) for cell in self._done.values() if cell.error}
        return [
            place
            for place, job in self._jobs.items()
            if place not in self._done and (job.cell.dataset, job.cell.strategy) not in failed
        ]

    def _slowest_first(self, tasks: list[tuple[Job, Fold]]) -> list[tuple[Job, Fold]]:
        """Order tasks so that workers finish together; untimed ones go strategy by strategy."""
        seconds = {cell.strategy: cell.seconds for cell in self._done.values()}
        names = sorted(self._strategies, key=lambda name: -seconds.get(name, 0))
        return sorted(tasks, key=lambda task: names.index(task[0].cell.strategy))

    def _with_data(self, jobs: list[Job]) -> list[tuple[Job, Fold]]:
        """Prepare the one fold that `jobs` share."""
        first, views = jobs[0], {job.view for job in jobs}
        fold = self._problems[first.cell.dataset].prepare(
            first.cell.fold, views, first.preprocessor
        )
        return [(job, fold[job.view]) for job in jobs]

    def _keep(self, cell: Cell) -> None:
        self._done[_place(cell)] = cell
        # A failure may be the machine's fault, so the next run tries again.
        if self._folder and not cell.error:
            write_cell(self._folder, self._keys[_place(cell)], cell)


def _place(cell: Cell) -> Place:
    return cell.dataset, cell.fold, cell.strategy


def _progress(verbose: bool) -> Progress:
    console = Console(stderr=True)
    columns: list[Any] = [TextColumn("{task.description}", markup=False), BarColumn()]
    return Progress(
        *columns,
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not (verbose and (console.is_terminal or console.is_jupyter)),
    )
