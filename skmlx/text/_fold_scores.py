"""What a stack needs to know about held-out rows, besides their scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skmlx._data.features import Matrix, take_rows
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet, as_row_counts
from skmlx._runtime.checks import make_rng
from skmlx.model_selection import Split
from skmlx.text._evidence import LabelEvidence
from skmlx.text._stack_features import row_blocks

_MEASURED_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class FoldScores:
    """Held-out rows with the evidence for them, and what the model that scored each had seen.

    Models are numbered: 0 is the final one, and those of the folds follow. The final model's
    `counts` are scaled down to the size of a fold's training rows. Else each label would seem
    commoner than any that the stack has seen, and its weights would be extrapolated.
    """

    truth: Labels
    weight: np.ndarray | None
    fold: np.ndarray  # (n_rows,): the model that scored each row
    counts: np.ndarray  # (n_models, n_labels): the training rows that have each label
    is_always_on: np.ndarray
    is_new: np.ndarray  # the labels that no row is annotated for
    evidence: LabelEvidence | None
    measures: np.ndarray  # (n_measures, n_rows, n_labels)

    @classmethod
    def of(
        cls, data: TrainingSet[Matrix], folds: list[Split], evidence: LabelEvidence | None
    ) -> Self:
        """The test rows of `folds`, one fold after the other."""
        rows, row_counts = np.concatenate([test for _, test in folds]), data.row_counts
        labels = data.labels.named_columns()
        on, off = labels.counts(row_counts)
        fold_counts = [labels[train].counts(row_counts[train])[0] for train, _ in folds]
        fold_share = np.mean([row_counts[train].sum() for train, _ in folds]) / row_counts.sum()
        measures = np.empty((0, len(rows), len(on)), np.float32)
        if evidence is not None:
            blocks = row_blocks(len(rows), len(on), _MEASURED_CELLS)
            parts = [evidence.measure(take_rows(data.X, rows[block])) for block in blocks]
            measures = np.concatenate(parts, axis=1)
        return cls(
            truth=labels[rows],
            weight=None if data.weight is None else as_row_counts(row_counts[rows]),
            fold=np.repeat(1 + np.arange(len(folds)), [len(test) for _, test in folds]),
            counts=np.array([on * fold_share, *fold_counts]),
            is_always_on=(on > 0) & (off == 0),
            is_new=(on == 0) & (off == 0),
            evidence=evidence,
            measures=measures,
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            truth=self.truth[rows],
            weight=None if self.weight is None else self.weight[rows],
            fold=self.fold[rows],
            measures=self.measures[:, rows],
        )

    def rowless(self) -> np.ndarray:
        """For each model, mark the labels without rows that it may predict.

        Those are the described ones, or all if the held-out rows show that such labels occur. A
        fold gets as many as the final model has. With more, it would be credited for labels that
        are known only because they occur in its test rows. New labels earn it none: no held-out
        row can show whether they occur.
        """
        rowless = self.counts == 0
        if self.evidence is None:
            return np.zeros_like(rowless)
        occurs = self.truth.on.tocoo()
        if not rowless[self.fold[occurs.row], occurs.col].any():
            return rowless & rowless[0] & self.evidence.is_described
        rng = make_rng(0)
        n_allowed = np.count_nonzero(rowless[0] & ~self.is_new)
        for own in rowless[1:]:
            own[rng.permutation(np.flatnonzero(own & ~self.is_new))[n_allowed:]] = False
        return rowless
