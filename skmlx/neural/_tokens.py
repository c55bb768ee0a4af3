"""From tokens to the input of a network."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice

import numpy as np
from scipy import sparse

from skmlx._runtime.memory import check_memory
from skmlx.neural._architecture import Architecture


def learn_vocabulary(rows: Iterable[Sequence[str]], size: int | None) -> dict[str, int]:
    """Number the `size` tokens that occur in most rows, commonest first; ties go by alphabet."""
    counts = Counter(chain.from_iterable(map(set, rows)))
    ranked = sorted(counts, key=lambda token: (-counts[token], token))
    return {token: index for index, token in enumerate(ranked[:size])}


def as_bags(rows: Iterable[Sequence[str]], vocabulary: dict[str, int]) -> sparse.csr_array:
    """Mark the known tokens of each row."""
    bags = [sorted(map(vocabulary.__getitem__, vocabulary.keys() & set(row))) for row in rows]
    columns = np.fromiter(chain.from_iterable(bags), np.int64)
    starts = np.cumsum([0, *map(len, bags)])
    values = np.ones(len(columns), np.float32)
    return sparse.csr_array((values, columns, starts), (len(bags), len(vocabulary)))


def as_sequences(
    rows: Iterable[Sequence[str]], n_rows: int, vocabulary: dict[str, int], design: Architecture
) -> np.ndarray:
    """Number the first tokens of each row, and pad shorter rows in front."""
    length, first_number = design.input_shape[0], design.n_tokens - len(vocabulary)
    check_memory(
        n_rows * length * 4, f"{n_rows:,} sequences of {length:,} tokens", "Lower sequence_length."
    )
    sequences = np.zeros((n_rows, length), np.int32)
    for sequence, row in zip(sequences, rows, strict=True):
        numbers = [vocabulary.get(token, -1) + first_number for token in islice(row, length)]
        sequence[length - len(numbers) :] = numbers
    return sequences
