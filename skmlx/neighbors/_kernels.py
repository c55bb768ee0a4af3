"""The inner loops of the neighbour search. A sparse matrix is (indptr, indices, data)."""

import numpy as np

from skmlx._runtime.jit import kernel

Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]


@kernel
def _scaled(value: float, scale: float) -> float:
    # A query that is clipped here is so long that its bounds rule nothing out.
    return min(max(value * scale, -1e20), 1e20)


@kernel
def _squared_length(values: np.ndarray) -> float:
    total = 0.0
    for at in range(len(values)):
        total += np.float64(values[at]) ** 2
    return total


@kernel
def centre_dense(X: np.ndarray, scale: float, centre: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Write ``X * scale - centre`` into `block`, and return the squared lengths of its rows."""
    lengths = np.empty(len(block))
    for row in range(len(block)):
        for feature in range(len(centre)):
            block[row, feature] = _scaled(X[row, feature], scale) - centre[feature]
        lengths[row] = _squared_length(block[row])
    return lengths


@kernel
def centre_sparse(
    X: Compressed, scale: float, centre: np.ndarray, slots: np.ndarray, block: np.ndarray
) -> np.ndarray:
    """`centre_dense` for the features that have a slot. The others, at -1, add to the lengths."""
    starts, features, values = X
    lengths = np.empty(len(block))
    # Which features are rare cannot be predicted, so they go to a spare last slot without a branch.
    common = np.zeros(len(centre) + 1)
    for row in range(len(block)):
        rare = 0.0
        for entry in range(starts[row], starts[row + 1]):
            slot, value = slots[features[entry]], _scaled(values[entry], scale)
            common[slot] = value
            rare += (slot < 0) * value**2
        for slot in range(len(centre)):
            block[row, slot] = common[slot] - centre[slot]
            common[slot] = 0
        lengths[row] = rare + _squared_length(block[row])
    return lengths


@kernel
def transpose(X: Compressed, scale: float, places: np.ndarray, postings: Compressed) -> None:
    """Write each feature's rows and scaled values into `postings`, from its place on.

    The last cell is spare: it takes all that is written from there on.
    """
    starts, features, values = X
    _, rows, row_values = postings
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            at = places[features[entry]]
            rows[at], row_values[at] = row, values[entry] * scale
            places[features[entry]] = min(at + 1, len(rows) - 1)


@kernel
def add_products(
    products: np.ndarray, queries: Compressed, scale: float, postings: Compressed
) -> None:
    """Add ``(queries * scale) @ postings`` to `products`."""
    starts, features, values = queries
    posting_starts, rows, row_values = postings
    for query in range(len(products)):
        out = products[query]
        for entry in range(starts[query], starts[query + 1]):
            value = np.float32(_scaled(values[entry], scale))
            first, last = posting_starts[features[entry]], posting_starts[features[entry] + 1]
            # Unsigned positions spare the check for negative ones.
            for at in range(np.uint64(first), np.uint64(last)):
                out[rows[at]] += value * row_values[at]


@kernel
def shortlist(
    products: np.ndarray,
    lengths: np.ndarray,
    query_lengths: np.ndarray,
    error: float,
    k: int,
    starts: np.ndarray,
) -> np.ndarray:
    """List every row that may be among each query's `k` nearest, and note where each list starts.

    The estimate ``|x|^2 - 2 q.x`` is within ``error * (|x|^2 + |q|^2)`` of the truth, so a row
    is out once its lower bound exceeds the upper bounds of `k` others.
    """
    n_queries, n_rows = products.shape
    listed = np.empty(n_queries * n_rows, np.uint32)
    lower = np.empty(n_rows, np.float32)
    upper, owners = np.empty(k), np.empty(k, np.int64)
    shrunk = (lengths * (1 - error)).astype(np.float32)
    for query in range(n_queries):
        product = products[query]
        for row in range(n_rows):
            lower[row] = shrunk[row] - np.float32(2) * product[row]
        upper[:] = np.inf
        limit, end = np.inf, starts[query]
        for row in range(n_rows):
            if lower[row] <= limit:
                listed[end] = row
                end += 1
                bound = lower[row] + 2 * error * (lengths[row] + query_lengths[query])
                if bound < limit:
                    _insert(upper, owners, k - 1, bound, row)
                    limit = upper[k - 1]
        kept = starts[query]
        for at in range(kept, end):
            listed[kept] = listed[at]
            kept += 1 if lower[listed[at]] <= limit else 0
        starts[query + 1] = kept
    return listed[: starts[-1]]


@kernel
def dense_distances(
    queries: np.ndarray, X: np.ndarray, starts: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """Squared distance from each query to each of its listed rows."""
    distances = np.empty(len(listed))
    for query in range(len(queries)):
        for at in range(starts[query], starts[query + 1]):
            total = 0.0
            for feature in range(X.shape[1]):
                total += (queries[query, feature] - X[listed[at], feature]) ** 2
            distances[at] = total
    return distances


@kernel
def sparse_distances(
    queries: Compressed, X: Compressed, starts: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """`dense_distances` for matrices with sorted indices."""
    query_starts, query_features, query_values = queries
    row_starts, features, values = X
    distances = np.empty(len(listed))
    for query in range(len(starts) - 1):
        for at in range(starts[query], starts[query + 1]):
            i, i_end = query_starts[query], query_starts[query + 1]
            j, j_end = row_starts[listed[at]], row_starts[listed[at] + 1]
            total = 0.0
            while i < i_end and j < j_end:
                # Which side is next cannot be predicted, so the merge has no branch.
                left, right = query_features[i] <= features[j], features[j] <= query_features[i]
                total += (left * query_values[i] - right * values[j]) ** 2
                i += left
                j += right
            for rest in range(i, i_end):
                total += query_values[rest] ** 2
            for rest in range(j, j_end):
                total += values[rest] ** 2
            distances[at] = total
    return distances


@kernel
def smallest(distances: np.ndarray, starts: np.ndarray, k: int) -> np.ndarray:
    """Positions of the `k` smallest distances of each query, which has at least `k`."""
    positions, best = np.empty((len(starts) - 1, k), np.int64), np.empty(k)
    for query in range(len(positions)):
        for at in range(starts[query], starts[query + 1]):
            seen = at - starts[query]
            if seen < k or distances[at] < best[k - 1]:
                _insert(best, positions[query], min(seen, k - 1), distances[at], at)
    return positions


@kernel
def _insert(keys: np.ndarray, items: np.ndarray, slot: int, key: float, item: int) -> None:
    """Overwrite `slot` and move it forward, past larger keys but not past equal ones."""
    while slot > 0 and keys[slot - 1] > key:
        keys[slot], items[slot] = keys[slot - 1], items[slot - 1]
        slot -= 1
    keys[slot], items[slot] = key, item
