"""What a comparison records, in built-in types that survive JSON."""

from dataclasses import dataclass, field
from typing import Literal

BASELINE = "baseline"


@dataclass(frozen=True)
class Cell:
    """One strategy on one fold of one data set. A score that is undefined there is None."""

    dataset: str
    strategy: str
    fold: int
    error: str | None = None
    scores: dict[str, float | None] = field(default_factory=dict)
    # With one test set: each score with each block of test rows left out in turn.
    partial_scores: dict[str, list[float | None]] = field(default_factory=dict)
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    model_bytes: int | None = None
    # For each label: true positives, and false positives plus false negatives.
    hits: list[int] = field(default_factory=list)
    mistakes: list[int] = field(default_factory=list)
    code: str = ""
    warnings: list[str] = field(default_factory=list)
    # What took the place of the strategy's own decision rule, if anything did.
    threshold: float | None = None

    @property
    def place(self) -> tuple[str, int, str]:
        return self.dataset, self.fold, self.strategy

    @property
    def seconds(self) -> float:
        return (self.fit_seconds or 0) + (self.predict_seconds or 0)


@dataclass(frozen=True)
class DataSummary:
    """A data set and its folds. Label counts cover training and test rows."""

    name: str
    n_rows: int
    n_features: int
    n_folds: int
    # Test rows per training row, averaged over the folds.
    test_ratio: float
    splitting: str
    label_names: list[str]
    label_counts: list[int]
    # Positions of the commonest labels, and how many rows each pair of them shares.
    common_labels: list[int]
    shared_rows: list[list[int]]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    """How a comparison was run."""

    scoring: str
    metrics: list[str]
    lower_is_better: list[str]
    tune_thresholds: bool | Literal["auto"]
    timeout: float | None
    random_state: int
    # A digest of the data, the folds and the entrants, if the run was stored.
    fingerprint: str | None = None
    notes: list[str] = field(default_factory=list)
