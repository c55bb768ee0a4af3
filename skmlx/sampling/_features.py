"""Features as MLSMOTE sees them: numbers to interpolate, and nominal values to vote on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from skmlx._data.features import Features, Matrix, check_numeric, is_sparse, is_text


@dataclass(frozen=True, eq=False)
class MixedFeatures:
    """`frame` is there if `X` had named columns; `nominal` holds codes, by column position."""

    numbers: Matrix
    nominal: dict[int, np.ndarray]
    frame: pd.DataFrame | None

    @classmethod
    def of(cls, X: Features) -> Self:
        if is_text(X):
            raise ValueError(
                "X is raw text, between which MLSMOTE cannot interpolate. Put a vectoriser before "
                "it, or use RandomOverSampler."
            )
        if not hasattr(X, "columns"):
            return cls(check_numeric(X), {}, None)
        frame = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
        is_number = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
        nominal = {
            at: pd.factorize(frame.iloc[:, at], use_na_sentinel=False)[0]
            for at in np.flatnonzero(~is_number).tolist()
        }
        if not is_number.any():
            return cls(np.zeros((len(frame), 0)), nominal, frame)
        return cls(check_numeric(frame.loc[:, is_number]), nominal, frame)

    def neighbours(self, bag: np.ndarray, k: int) -> np.ndarray:
        """For each of a label's rows, the `k` nearest others, or all if there are fewer."""
        if len(bag) == 1:
            return np.zeros((1, 0), np.intp)
        points = self.numbers[bag]
        for codes in self.nominal.values():
            # The value difference metric: |P(on | a) - P(on | b)| + |P(off | a) - P(off | b)|.
            share = np.bincount(codes[bag])[codes[bag]] / np.bincount(codes)[codes[bag]]
            points = np.column_stack([points, 2 * share])
        search = NearestNeighbors(n_neighbors=min(k, len(bag) - 1)).fit(points)
        return bag[search.kneighbors(return_distance=False)]

    def extended(
        self,
        seeds: np.ndarray,
        partners: np.ndarray,
        voters: np.ndarray,
        rng: np.random.Generator,
    ) -> Any:
        """All rows, then one for each seed. A row of `voters` is its seed, neighbours, and -1s."""
        start = self.numbers[seeds]
        steps = self.numbers[partners] - start
        # Each feature has a step of its own. Both forms draw the same numbers.
        if is_sparse(self.numbers):
            steps.sort_indices()
            steps.data *= rng.random(steps.nnz)
            return sparse.vstack([self.numbers, start + steps], format="csr")
        steps[steps != 0] *= rng.random(np.count_nonzero(steps))
        numbers = np.concatenate([self.numbers, start + steps])
        if self.frame is None:
            return numbers
        given, numeric, columns = np.arange(len(self.frame)), iter(numbers.T), []
        for at in range(self.frame.shape[1]):
            if at in self.nominal:
                rows = np.concatenate([given, _commonest(self.nominal[at], voters)])
                columns.append(self.frame.iloc[rows, at].reset_index(drop=True))
            else:
                columns.append(pd.Series(next(numeric)))
        return pd.concat(columns, axis=1).set_axis(self.frame.columns, axis=1)


def _commonest(codes: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """A row with the commonest value among each seed's neighbours; in a tie, the seed's own."""
    values = np.where(voters < 0, -1, codes[voters])
    votes = (values[:, :, None] == values[:, None, 1:]).sum(axis=2)
    votes[voters < 0] = -1
    # A value that only one neighbour has, such as a text, would be a copy from another fold.
    votes[:, 0] = np.maximum(votes[:, 0], 1)
    return voters[np.arange(len(voters)), votes.argmax(axis=1)]
