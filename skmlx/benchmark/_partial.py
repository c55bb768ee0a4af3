"""What can be shown of a run that was interrupted."""

from collections import Counter
from dataclasses import replace

from skmlx.benchmark._records import Cell
from skmlx.benchmark._results import Results


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped `compare` after it had finished some cells.

    Attributes
    ----------
    results : Results
        The folds that were finished.
    """

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.results = results

    def __str__(self) -> str:
        return f"The results so far:\n{self.results}"


def comparable_part(results: Results, strategies: list[str]) -> Results:
    """Keep the folds that all scored strategies have, as means of different folds would mislead."""
    cells: list[Cell] = []
    datasets = {}
    for name, data in results.datasets.items():
        done = [cell for cell in results.cells if cell.dataset == name]
        failures = {cell.strategy: cell for cell in done if cell.error}
        scored = [cell for cell in done if cell.strategy not in failures]
        if not scored:
            continue
        ((fullest, n_started),) = Counter(cell.fold for cell in scored).most_common(1)
        started = {cell.strategy for cell in scored if cell.fold == fullest}
        scored = [cell for cell in scored if cell.strategy in started]
        counts = Counter(cell.fold for cell in scored)
        folds = {fold for fold, count in counts.items() if count == n_started}
        cells += [cell for cell in scored if cell.fold in folds]
        for strategy in strategies:
            if strategy not in started:
                unfinished = Cell(name, strategy, fullest, "interrupted: it has no score yet")
                cells.append(failures.get(strategy, unfinished))
        if len(folds) < data.n_folds:
            splitting = f"{data.splitting}, interrupted after {len(folds)}"
            data = replace(data, n_folds=len(folds), splitting=splitting)
        datasets[name] = data
    return replace(results, cells=cells, datasets=datasets)
