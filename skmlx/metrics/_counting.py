"""Kernels that count how many scores beat each true cell's. NaN marks a cell to leave out."""

import numpy as np

from skmlx._runtime.jit import kernel

# A row with more true labels than this is quicker to sort than to scan once for each.
MOST_SCANS = 512


@kernel
def scan_rows(scores: np.ndarray, starts: np.ndarray, own: np.ndarray) -> np.ndarray:
    """For each `own` score of each row: the scores above it, as high, and its own as high."""
    counts = np.zeros((3, len(own)), np.int64)
    for row in range(len(scores)):
        first, n_own = starts[row], starts[row + 1] - starts[row]
        if n_own > MOST_SCANS:
            continue
        line, own_line = scores[row], own[first : first + n_own]
        for cell in range(n_own):
            value, above, as_high, own_as_high = own_line[cell], 0, 0, 0
            for at in range(len(line)):
                above += line[at] > value
                as_high += line[at] >= value
            for at in range(n_own):
                own_as_high += own_line[at] >= value
            counts[0, first + cell] = above
            counts[1, first + cell] = as_high
            counts[2, first + cell] = own_as_high
    return counts


@kernel
def tally(
    scores: np.ndarray, weight: np.ndarray, edges: np.ndarray, total: np.ndarray, top: np.ndarray
) -> None:
    """Add each score's weight (1 if there are none) to its bin, and keep each bin's top score.

    `edges` rise and end in NaN. Bin 2j + 1 holds the scores equal to edge j, and bin 2j those
    between it and the edge before.
    """
    places = np.zeros(256, np.uint64)
    for start in range(0, len(scores), 256):
        values = scores[start : start + 256]
        # Bisecting many scores in step lets their loads overlap, and needs no branch.
        places[:] = 0
        length = len(edges)
        while length > 1:
            half = np.uint64(length // 2)
            for at in range(len(values)):
                places[at] += half * np.uint64(edges[places[at] + half - np.uint64(1)] < values[at])
            length -= length // 2
        for at in range(len(values)):
            value = values[at]
            if value == value:
                place = np.uint64(2) * places[at] + np.uint64(edges[places[at]] == value)
                total[place] += weight[start + at] if len(weight) else 1.0
                top[place] = max(top[place], value)
