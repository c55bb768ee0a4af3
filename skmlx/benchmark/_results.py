"""The outcome of a comparison."""

import json
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skmlx._runtime.display import spreadsheet_text
from skmlx.benchmark._records import BASELINE, Cell, DataSummary, Settings
from skmlx.benchmark._report import render
from skmlx.benchmark._statistics import jackknife_error
from skmlx.benchmark._store import check_free, write_text
from skmlx.benchmark._table import terminal_text, terminal_view
from skmlx.benchmark._verdict import Verdict, judge_one, judge_several

FORMAT = "skmlx-results"
FORMAT_VERSION = 1
_COSTS = ["fit_seconds", "predict_seconds", "model_bytes"]


@dataclass(repr=False)
class Results:
    """What `compare` measured. Print it for the table and the verdict.

    Attributes
    ----------
    cells : list
        One record for each strategy, data set and fold.
    datasets : dict
        Size, labels and splitting of each data set, by name.
    settings : object
        The metrics, the seed and the other settings of the run.
    versions : dict
        Versions of Python and of the libraries.
    n_reused : int
        How many cells came from an earlier run.
    """

    cells: list[Cell]
    datasets: dict[str, DataSummary]
    settings: Settings
    versions: dict[str, str]
    n_reused: int = 0

    def to_frame(self, per_fold: bool = False) -> pd.DataFrame:
        """Return a row for each data set and strategy, best first, or one for each fold.

        Each metric has its mean over the folds, and in ``<metric>_std`` their standard
        deviation. With one test set, the deciding metric has its standard error there instead.
        A strategy that failed on any fold has no scores, and the reason under ``error``.
        """
        metrics = self.settings.metrics
        if per_fold:
            columns = ["dataset", "strategy", "fold", *metrics, *_COSTS, "error"]
            frame = pd.DataFrame([vars(cell) | cell.scores for cell in self.cells], columns=columns)
            return frame.astype(dict.fromkeys([*metrics, *_COSTS], float))
        rows = []
        for dataset in self.datasets:
            groups = self._by_strategy(dataset)
            ranked = dict.fromkeys([*self.verdict(dataset).standing.index, *groups])
            rows += [self._summary(groups[name]) for name in ranked]
        scores = [name for metric in metrics for name in (metric, f"{metric}_std")]
        return pd.DataFrame(rows, columns=["dataset", "strategy", *scores, *_COSTS, "error"])

    def verdict(self, dataset: str | None = None) -> Verdict:
        """Test who is best on `dataset`; by default, over all data sets."""
        if dataset is None and len(self.datasets) > 1:
            return judge_several([self._finished(name) for name in self.datasets], self.settings)
        data = self.dataset(dataset)
        return judge_one(self._finished(data.name), data, self.settings)

    def dataset(self, name: str | None = None) -> DataSummary:
        """Return the summary of the named data set, or of the only one."""
        if name is None and len(self.datasets) == 1:
            return next(iter(self.datasets.values()))
        if name not in self.datasets:
            raise ValueError(f"dataset must be one of {list(self.datasets)}, not {name!r}.")
        return self.datasets[name]

    def label_f1(self, dataset: str | None = None) -> pd.DataFrame:
        """Return F1 by label (rows) and strategy (columns), pooled over all test rows.

        It is NaN for a label that was neither true nor predicted in any of them.
        """
        data, columns = self.dataset(dataset), {}
        for name, cells in self._finished(data.name).items():
            hits = 2 * pd.Series(np.sum([cell.hits for cell in cells], axis=0))
            columns[name] = hits / (hits + np.sum([cell.mistakes for cell in cells], axis=0))
        return pd.DataFrame(columns, range(len(data.label_names))).set_axis(data.label_names)

    def code(self, strategy: str | None = None, dataset: str | None = None) -> str:
        """Return the Python lines that build a strategy as it was run; by default, the best."""
        standing = self.verdict(dataset).standing.index
        strategy = strategy or next((name for name in standing if name != BASELINE), None)
        finished = self._finished(self.dataset(dataset or next(iter(self.datasets))).name)
        if strategy not in finished:
            raise ValueError(f"strategy must be one that finished, {list(finished)}: {strategy!r}.")
        return finished[strategy][0].code

    def notes(self) -> list[str]:
        """Return what a reader of the scores should know: method, caveats and warnings."""
        notes = [
            f"Thresholds were tuned for {self.settings.scoring} inside the training rows, alike "
            "for all strategies."
            if self.settings.tune_thresholds
            else "No thresholds were tuned by the comparison: each strategy decides by its own "
            "rule (--tune-thresholds tunes them alike for all).",
            *self.settings.notes,
        ]
        notes += [f"{name}: {note}" for name, data in self.datasets.items() for note in data.notes]
        for cell in self.cells:
            notes += [f"{cell.strategy} warned: {text}" for text in cell.warnings]
        return list(dict.fromkeys(notes))

    def to_html(self) -> str:
        """Return the report: one page that needs no other file and runs no script."""
        return render("report.html", self)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write ``results.json``, ``results.csv`` and ``report.html`` into `folder`."""
        folder = Path(folder)
        if not overwrite:
            check_free(folder, self.settings.fingerprint)
        content = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(self)}
        # This file goes first, as it tells a resumed run that the other two are its own.
        write_text(folder / "results.json", json.dumps(content, allow_nan=False))
        table = self.to_frame().map(lambda v: spreadsheet_text(v) if isinstance(v, str) else v)
        write_text(folder / "results.csv", table.to_csv(index=False))
        write_text(folder / "report.html", self.to_html())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Results":
        """Read a ``results.json``, or the folder that holds one."""
        path = Path(path, "results.json") if Path(path).is_dir() else Path(path)
        try:
            content = json.loads(path.read_bytes())
            if content["format"] != FORMAT:
                raise KeyError("format")
            if content["format_version"] <= FORMAT_VERSION:
                return cls(
                    [Cell(**cell) for cell in content["cells"]],
                    {name: DataSummary(**data) for name, data in content["datasets"].items()},
                    Settings(**content["settings"]),
                    content["versions"],
                    content["n_reused"],
                )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is damaged, or not a results file of skmlx.") from error
        raise ValueError(
            f"{path} has format version {content['format_version']}, and this skmlx reads up to "
            f"{FORMAT_VERSION}. Upgrade skmlx."
        )

    def _by_strategy(self, dataset: str) -> dict[str, list[Cell]]:
        groups: dict[str, list[Cell]] = {}
        for cell in self.cells:
            if cell.dataset == dataset:
                groups.setdefault(cell.strategy, []).append(cell)
        return groups

    def _finished(self, dataset: str) -> dict[str, list[Cell]]:
        groups = self._by_strategy(dataset).items()
        return {name: cells for name, cells in groups if not any(cell.error for cell in cells)}

    def _summary(self, cells: list[Cell]) -> dict[str, Any]:
        first, error = cells[0], next((cell.error for cell in cells if cell.error), None)
        row: dict[str, Any] = {"dataset": first.dataset, "strategy": first.strategy, "error": error}
        if error:
            return row
        scores = pd.DataFrame([cell.scores for cell in cells], dtype=float)
        row |= scores.mean().to_dict() | scores.std().add_suffix("_std").to_dict()
        if len(first.partial_scores) > 1:
            partial = np.array(first.partial_scores, dtype=float)
            row[f"{self.settings.scoring}_std"] = jackknife_error(partial)
        costs = np.array([[getattr(cell, name) for name in _COSTS] for cell in cells], dtype=float)
        return row | dict(zip(_COSTS, costs.mean(axis=0), strict=True))

    def __repr__(self) -> str:
        return terminal_text(self)

    def __rich__(self) -> Any:
        return terminal_view(self)

    def _repr_html_(self) -> str:
        return render("notebook.html", self)
