"""Synthetic rows for rare labels."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._runtime.checks import Seed, check_integer, check_option
from skmlx.sampling._base import OverSampler, minority_bags
from skmlx.sampling._families import Families
from skmlx.sampling._features import MixedFeatures
from skmlx.sampling._forms import with_labels


class MLSMOTE(OverSampler):
    """Add rows between those of a minority label and their neighbours (Charte et al. 2015).

    Minority labels are as in `RandomOverSampler`. Each of their rows seeds one new row. Its
    numbers lie at random between the seed's and those of one of the seed's nearest neighbours
    with that label. Other columns of a frame take the neighbours' commonest value, and the seed
    and its neighbours vote on the labels. Distances are Euclidean, so scale the features first.

    A new row must stay in one fold with both rows that it lies between. Unlike the paper, the
    choice therefore passes over a neighbour that would link more than a third of a label's rows,
    or a tenth of all rows. A seed that has no other neighbour keeps its own numbers.

    Parameters
    ----------
    n_neighbors : int, default=5
        Number of neighbours; fewer for a label that has too few rows.
    strategy : {"ranking", "union", "intersection"}, default="ranking"
        A new row gets the labels that more than half, any, or all of the voters have. A voter
        whose cell is not annotated abstains.
    random_state : int, Generator or RandomState, default=None
        Seed of the choice of neighbours and of the steps towards them.

    Attributes
    ----------
    minority_labels_ : ndarray
        Names of the labels that were oversampled.
    sample_indices_ : ndarray of shape (n_resampled,)
        For each row returned, its position among the rows given, or that of its seed.
    groups_ : ndarray of shape (n_resampled,)
        Rows with the same number must stay on one side of a split.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [8], [9]]
    >>> X_new, tags = MLSMOTE(random_state=0).fit_resample(X, [["low"]] * 4 + [["high"]] * 2)
    >>> tags[6:], bool(8 < X_new[6, 0] < 9)
    ([['high'], ['high']], True)
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        strategy: Literal["ranking", "union", "intersection"] = "ranking",
        random_state: Seed = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.strategy = strategy
        self.random_state = random_state

    def _resample(
        self, X: Features, y: Any, labels: Labels, groups: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, Any, np.ndarray, np.ndarray]:
        check_integer("n_neighbors", self.n_neighbors)
        check_option("strategy", self.strategy, ("ranking", "union", "intersection"))
        features, bags = MixedFeatures.of(X), minority_bags(labels)
        voters = self._voters(features, bags)
        seeds, families = voters[:, 0], Families(groups, bags)
        partners = seeds.copy()
        candidates = rng.permuted(voters[:, 1:], axis=1)
        for at in rng.permutation(len(seeds)):
            partners[at] = families.pair(seeds[at], candidates[at][candidates[at] >= 0].tolist())
        extended = features.extended(seeds, partners, voters, rng)
        if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):
            polars_frame: Any = type(X)
            extended = polars_frame(extended)
        return extended, with_labels(y, self._vote(labels, voters), seeds), seeds, families.groups()

    def _voters(self, features: MixedFeatures, bags: dict[int, np.ndarray]) -> np.ndarray:
        """For each new row its seed, then the seed's neighbours, padded with -1."""
        k = min(self.n_neighbors, max(map(len, bags.values()), default=1) - 1)
        voters, start = np.full((sum(map(len, bags.values())), 1 + k), -1), 0
        for bag in bags.values():
            found = np.column_stack([bag, features.neighbours(bag, k)])
            voters[start : start + len(bag), : found.shape[1]] = found
            start += len(bag)
        return voters

    def _vote(self, labels: Labels, voters: np.ndarray) -> Labels:
        row, place = np.nonzero(voters >= 0)
        cells = np.ones(len(row), np.int32), (row, voters[row, place])
        members = sparse.csr_array(cells, (len(voters), len(labels)))
        n_voters, votes = members.sum(axis=1), (members @ labels.on).tocoo()
        n_annotated, unknown = n_voters[votes.row], None
        if labels.missing is not None and len(voters):
            abstentions = members @ labels.missing
            n_annotated = n_annotated - abstentions[votes.row, votes.col]
            unknown = abstentions.tocoo()
            unknown.data = unknown.data == n_voters[unknown.row]
        if self.strategy == "ranking":
            votes.data = votes.data > n_annotated / 2
        elif self.strategy == "intersection":
            votes.data = votes.data == n_annotated
        return replace(Labels.unnamed(votes, unknown), space=labels.space)
