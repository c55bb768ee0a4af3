"""Blocks of labels that share their trees, and the place of each label in a block's vectors."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform

from skmlx._data.features import rows_of
from skmlx._data.labels import CONSTANT_MARGIN, Labels
from skmlx._kernels.lanes import WIDTH, aligned_zeros
from skmlx.boosting._loss import Cells
from skmlx.boosting._splitting import N_GRADIENTS

_CORRELATION_ROWS = 10_000
_MOST_CLUSTERED = 2_000


def lanes_of(n_labels: int) -> np.ndarray:
    """Where the labels of a block stand: the last two lanes of each vector stay free."""
    vector, lane = np.divmod(np.arange(n_labels), N_GRADIENTS)
    return WIDTH * vector + lane


def width_of(n_labels: int) -> int:
    return WIDTH * -(-n_labels // N_GRADIENTS)


def like_labels(labels: Labels, columns: np.ndarray, n_blocks: int) -> list[np.ndarray]:
    """Cut `columns` into equal blocks, along a dendrogram of their correlations."""
    if 1 < n_blocks < len(columns) <= _MOST_CLUSTERED:
        from scipy.cluster import hierarchy  # slow to import, and not needed to predict

        on = labels.on[:_CORRELATION_ROWS][:, columns].astype(np.float32)
        mean = on.mean(axis=0)
        covariance = (on.T @ on).toarray() / on.shape[0] - np.outer(mean, mean)
        spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
        distance = np.maximum(1 - np.abs(covariance) / np.outer(spread, spread), 0)
        links = hierarchy.linkage(squareform(distance, checks=False), "average")
        columns = columns[hierarchy.leaves_list(links)]
    return np.array_split(columns, n_blocks)


def prior_margins(on: np.ndarray, off: np.ndarray, softmax: bool) -> np.ndarray:
    """The best constant margins, from each column's weight of rows that are on and off."""
    with np.errstate(divide="ignore", invalid="ignore"):
        margins = np.log(on / (on.sum() if softmax else off))
    return np.clip(np.nan_to_num(margins, nan=-np.inf), -CONSTANT_MARGIN, CONSTANT_MARGIN)


def block_cells(
    labels: Labels,
    weight: np.ndarray | None,
    class_weights: np.ndarray,
    baseline: np.ndarray,
    columns: np.ndarray,
    width: int,
) -> Cells:
    """Lay out some columns of the labels, with margins that start at the `baseline`."""
    n_rows, lanes = len(labels), lanes_of(len(columns))
    used = _bits(sparse.csr_array(np.ones((1, len(columns)))), lanes, width)
    known = np.repeat(used, n_rows, axis=0)
    if labels.missing is not None:
        known &= ~_bits(labels.missing[:, columns], lanes, width)
    per_cell = weight is not None and weight.ndim == 2
    row_weights, cell_weights = np.ones(n_rows, np.float32), aligned_zeros(0, width)
    if weight is not None and per_cell:
        cell_weights = aligned_zeros(n_rows, width)
        cell_weights[:, lanes] = weight[:, columns]
    elif weight is not None:
        row_weights[:] = weight
    by_class = aligned_zeros(2, width)
    by_class[:, lanes] = class_weights[:, columns]
    # In a softmax, the free lanes must have no probability.
    start = np.full(width, -1e4, np.float32)
    start[lanes] = baseline[columns]
    margins = aligned_zeros(n_rows, width)
    margins[:] = start
    log_totals = np.zeros(n_rows if labels.space.exclusive else 0, np.float32)
    on = _bits(labels.on[:, columns], lanes, width)
    return Cells(on, known, row_weights, cell_weights, by_class, margins, log_totals)


def _bits(cells: sparse.csr_array, lanes: np.ndarray, width: int) -> np.ndarray:
    n_rows, n_vectors = cells.shape[0], width // WIDTH
    words = rows_of(cells) * n_vectors + (lanes // WIDTH)[cells.indices]
    bits = np.bincount(words, (2.0 ** (lanes % WIDTH))[cells.indices], n_rows * n_vectors)
    return bits.astype(np.uint16).reshape(n_rows, n_vectors)
