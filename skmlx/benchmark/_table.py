"""The table of scores, and its view in a terminal."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console, ConsoleOptions, Group
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from skmlx._runtime.display import printable
from skmlx.benchmark._records import DataSummary

if TYPE_CHECKING:
    from skmlx.benchmark._results import Results

_TITLES = {
    "f1_micro": "micro F1",
    "f1_macro": "macro F1",
    "f1_samples": "sample F1",
    "subset_accuracy": "subset acc.",
    "hamming_loss": "Hamming loss",
    "ranking_average_precision": "ranking AP",
}


class Entry(NamedTuple):
    text: str
    spread: str = ""
    best: bool = False


class Row(NamedTuple):
    name: str
    entries: list[Entry]
    error: str | None


def score_table(results: "Results", dataset: str) -> tuple[list[str], list[Row]]:
    """Return the column titles and formatted rows, which the terminal and the page share."""
    frame = results.to_frame()
    frame = frame[frame["dataset"] == dataset]
    metrics, lower = results.settings.metrics, results.settings.lower_is_better
    best = {name: frame[name].min() if name in lower else frame[name].max() for name in metrics}
    rows = []
    for row in frame.to_dict("records"):
        if not pd.isna(row["error"]):
            rows.append(Row(printable(row["strategy"]), [], printable(row["error"])))
            continue
        entries = [_score(row[name], row[f"{name}_std"], best[name]) for name in metrics]
        costs = [_seconds(row["fit_seconds"]), _seconds(row["predict_seconds"])]
        costs.append(_size(row["model_bytes"]))
        rows.append(Row(printable(row["strategy"]), [*entries, *map(Entry, costs)], None))
    titles = [_TITLES.get(name, name.replace("_", " ")) for name in metrics]
    return [*titles, "fit", "predict", "size"], rows


def overview(results: "Results", metric: str | None = None) -> tuple[list[str], list[Row]]:
    """Return the titles and formatted rows of the table of data sets and strategies."""
    table = results.table(metric)
    lower_is_better = (metric or results.settings.scoring) in results.settings.lower_is_better
    rows = []
    for name, scores in table.iterrows():
        best = scores.min() if lower_is_better else scores.max()
        rows.append(Row(printable(name), [_score(mean, np.nan, best) for mean in scores], None))
    if len(table) > 1:
        ranks = results.verdict(metric=metric).standing
        entries = [
            Entry(f"{rank:.2f}", "", rank == ranks.min()) if pd.notna(rank) else Entry("")
            for rank in ranks.reindex(table.columns)
        ]
        rows.append(Row("mean rank", entries, None))
    return list(map(printable, table.columns)), rows


def caption(data: DataSummary) -> str:
    spread = "standard deviation over folds" if data.n_folds > 1 else "standard error"
    features = "1 feature" if data.n_features == 1 else f"{data.n_features:,} features"
    size = f"{data.n_rows:,} rows, {features}, {len(data.label_names):,} labels"
    return f"{size}; {data.splitting}; ± is the {spread}"


def terminal_view(results: "Results") -> Group:
    parts: list[Any] = []
    for name, data in results.datasets.items():
        titles, rows = score_table(results, name)
        parts.append(Text.assemble((printable(name), "bold"), f": {caption(data)}"))
        parts.append(_Scores("strategy", titles, rows))
        parts += [Text(f"{row.name}: {row.error}", "red") for row in rows if row.error]
        if len(results.datasets) > 1:
            parts += [Text(printable(results.verdict(name))), Text()]
    if len(results.datasets) > 1:
        parts.append(Text.assemble(("All data sets", "bold"), f": {results.settings.scoring}"))
        parts.append(_Scores("data set", *overview(results)))
    verdict = results.verdict()
    parts += [Text.assemble((printable(verdict.headline), "bold"), " ", printable(verdict.detail))]
    parts += [Text(printable(note), "dim") for note in [verdict.method, *results.notes()]]
    return Group(*parts)


def terminal_text(results: "Results") -> str:
    text = io.StringIO()
    Console(file=text, width=100, color_system=None, force_jupyter=False).print(results)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


class _Scores(NamedTuple):
    """Spreads stand beside their scores, or beneath them where the terminal is narrow."""

    corner: str
    titles: list[str]
    rows: list[Row]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Table]:
        beside = self._table(" ")
        fits = console.measure(beside, options=options.update_width(10_000)).maximum
        yield beside if fits <= options.max_width else self._table("\n")

    def _table(self, gap: str) -> Table:
        table = Table(box=box.SIMPLE_HEAD, padding=0 if gap == "\n" else (0, 1), pad_edge=False)
        table.add_column(self.corner, overflow="fold")
        for title in self.titles:
            table.add_column(Text(title.replace(" ", "\n", 1)), justify="right", overflow="fold")
        for row in self.rows:
            entries = [
                Text.assemble((text, "bold" if best else ""), ((gap + spread).rstrip(), "dim"))
                for text, spread, best in row.entries
            ]
            if row.error:
                entries = [Text(row.error.partition(":")[0], "red")]
            table.add_row(Text(row.name), *entries)
        return table


def _score(mean: float, spread: float, best: float) -> Entry:
    if pd.isna(mean):
        return Entry("n/a")
    # Hamming loss over thousands of labels is a few in ten thousand.
    digits = 3 if best == 0 or abs(best) >= 0.1 else 4 if abs(best) >= 0.001 else 5
    shown = "" if pd.isna(spread) else f"±{spread:.{digits}f}"
    return Entry(f"{mean:.{digits}f}", shown, bool(mean == best))


def _seconds(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.1f} s" if seconds < 100 else f"{seconds:.0f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"


def _size(n_bytes: float) -> str:
    return "n/a" if pd.isna(n_bytes) else decimal(int(n_bytes), precision=0).replace("bytes", "B")
