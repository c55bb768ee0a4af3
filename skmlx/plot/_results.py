"""What the figures read of a comparison, whose report in turn draws them."""

from typing import Any, Protocol, runtime_checkable

import pandas as pd


@runtime_checkable
class Results(Protocol):
    """See `skmlx.benchmark.Results`."""

    cells: list[Any]
    settings: Any

    def dataset(self, name: str | None = None) -> Any: ...
    def verdict(self, dataset: str | None = None, *, metric: str | None = None) -> Any: ...
    def to_frame(self, per_fold: bool = False) -> pd.DataFrame: ...
    def label_f1(self, dataset: str | None = None) -> pd.DataFrame: ...
