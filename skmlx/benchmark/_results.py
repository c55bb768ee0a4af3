"""The outcome of a comparison."""

import json
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skmlx._runtime.display import spreadsheet_text
from skmlx.benchmark._format1 import migrate
from skmlx.benchmark._latex import latex_table
from skmlx.benchmark._records import BASELINE, Cell, DataSummary, Settings
from skmlx.benchmark._report import render
from skmlx.benchmark._store import check_free, write_text
from skmlx.benchmark._table import overview, terminal_text, terminal_view
from skmlx.benchmark._verdict import Verdict, judge_one, judge_several
from skmlx.metrics import find_metric, jackknife_error

FORMAT = "skmlx-results"
FORMAT_VERSION = 2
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
        deviation. With one test set, its standard error stands there instead.
        A strategy that failed on any fold has no scores, and the reason under ``error``.
        Each fold has a ``threshold``, which is NaN where the strategy kept its own rule.
        """
        metrics = self.settings.metrics
        if per_fold:
            numbers = [*metrics, *_COSTS, "threshold"]
            columns = ["dataset", "strategy", "fold", *numbers, "error"]
            frame = pd.DataFrame([vars(cell) | cell.scores for cell in self.cells], columns=columns)
            return frame.astype(dict.fromkeys(numbers, float))
        rows = []
        for dataset in self.datasets:
            groups = self._by_strategy(dataset)
            ranked = dict.fromkeys([*self.verdict(dataset).standing.index, *groups])
            rows += [self._summary(groups[name]) for name in ranked]
        scores = [name for metric in metrics for name in (metric, f"{metric}_std")]
        return pd.DataFrame(rows, columns=["dataset", "strategy", *scores, *_COSTS, "error"])

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Return the mean of `metric`, by default the deciding one, by data set and strategy."""
        table = self.to_frame().pivot(
            index="dataset", columns="strategy", values=self._metric(metric)
        )
        strategies = dict.fromkeys(cell.strategy for cell in self.cells)
        return table.loc[list(self.datasets), list(strategies)].astype(float)

    def to_latex(self, metric: str | None = None) -> str:
        """Return `table` as a LaTeX ``tabular``, with the best in bold and the mean ranks."""
        return latex_table(self._metric(metric), *overview(self, metric))

    def verdict(self, dataset: str | None = None, *, metric: str | None = None) -> Verdict:
        """Test who is best on `dataset`, by default over all, in any `metric` of the run."""
        metric, settings = self._metric(metric), self.settings
        if dataset is None and len(self.datasets) > 1:
            verdict = judge_several(list(map(self._finished, self.datasets)), settings, metric)
        else:
            data = self.dataset(dataset)
            verdict = judge_one(self._finished(data.name), data, settings, metric)
        if (
            settings.tune_thresholds
            and metric != settings.scoring
            and find_metric(metric).needs == "sets"
        ):
            caveat = f"Thresholds were tuned for {settings.scoring}, not for {metric}."
            return replace(verdict, detail=f"{verdict.detail} {caveat}")
        return verdict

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
        # Of folds with different thresholds, the middle one stands for all.
        cells = sorted(finished[strategy], key=lambda c: (c.threshold is None, c.threshold or 0))
        return cells[(len(cells) - 1) // 2].code

    def notes(self) -> list[str]:
        """Return what a reader of the scores should know: method, caveats and warnings."""
        notes = [self._threshold_note(), *self.settings.notes]
        notes += [f"{name}: {note}" for name, data in self.datasets.items() for note in data.notes]
        for cell in self.cells:
            notes += [f"{cell.strategy} warned: {text}" for text in cell.warnings]
        return list(dict.fromkeys(notes))

    def to_html(self) -> str:
        """Return the report: one page that needs no other file and runs no script."""
        return render("report.html", self)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write ``results.json``, ``results.csv``, ``results.tex`` and ``report.html``."""
        folder = Path(folder)
        check_free(folder, self.settings.fingerprint, overwrite)
        content = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(self)}
        # This file goes first, as it tells a resumed run that the others are its own.
        write_text(folder / "results.json", json.dumps(content, allow_nan=False))
        table = self.to_frame().map(lambda v: spreadsheet_text(v) if isinstance(v, str) else v)
        write_text(folder / "results.csv", table.to_csv(index=False))
        write_text(folder / "results.tex", self.to_latex())
        write_text(folder / "report.html", self.to_html())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Results":
        """Read a ``results.json``, or the folder that holds one."""
        path = Path(path, "results.json") if Path(path).is_dir() else Path(path)
        try:
            content = json.loads(path.read_bytes())
            if content["format"] != FORMAT:
                raise KeyError("format")
            if content["format_version"] == 1:
                migrate(content)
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

    def _metric(self, name: str | None) -> str:
        if name is not None and name not in self.settings.metrics:
            raise ValueError(f"metric must be one of {self.settings.metrics}, not {name!r}.")
        return name or self.settings.scoring

    def _threshold_note(self) -> str:
        scoring, mode = self.settings.scoring, self.settings.tune_thresholds
        if not mode:
            return "No thresholds were tuned: each strategy decides by its own rule."
        if mode != "auto":
            return f"Thresholds were tuned for {scoring} inside the training rows, alike for all."
        folds = self.to_frame(per_fold=True)
        folds = folds[folds["error"].isna() & (folds["strategy"] != BASELINE)]
        counts = folds.groupby("strategy", sort=False)["threshold"].agg(["count", "size"])
        tuned = ", ".join(f"{name} {n} of {total}" for name, n, total in counts.itertuples())
        return (
            f"Each strategy has the better of its own rule and a threshold tuned for {scoring}, "
            f"chosen on training rows. Folds with a tuned threshold: {tuned or 'none'}. "
            "--tune-thresholds tunes one for each label, which can narrow the gaps further."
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
        for metric, partial in first.partial_scores.items():
            if len(partial) > 1:
                row[f"{metric}_std"] = jackknife_error(np.array(partial, dtype=float))
        costs = np.array([[getattr(cell, name) for name in _COSTS] for cell in cells], dtype=float)
        return row | dict(zip(_COSTS, costs.mean(axis=0), strict=True))

    def __repr__(self) -> str:
        return terminal_text(self)

    def __rich__(self) -> Any:
        return terminal_view(self)

    def _repr_html_(self) -> str:
        return render("notebook.html", self)
