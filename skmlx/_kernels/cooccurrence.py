"""Which labels are common, and how often they go together."""

import numpy as np
from scipy import sparse

from skmlx._kernels.ranking import top_k


def shared_rows(on: sparse.csr_array, max_labels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the commonest columns of `on`, and the number of rows that each pair shares."""
    common = commonest(np.bincount(on.indices, minlength=on.shape[1]), max_labels)
    columns = on[:, common].astype(np.int64)
    return common, (columns.T @ columns).toarray()


def commonest(counts: np.ndarray, max_labels: int) -> np.ndarray:
    return top_k(counts[None], min(max_labels, len(counts)))[0][0]
