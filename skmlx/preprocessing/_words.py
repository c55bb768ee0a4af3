"""The words of texts as numbers, by which texts can be compared without splitting strings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx.preprocessing._scanning import Chunk, chunk_slices, hash_spans

_ANY_WIDTH = 2**40


class Words(NamedTuple):
    """What stands between white space in each text, whatever its case."""

    present: sparse.csr_array  # (n_texts, n_words), boolean
    hashes: np.ndarray  # equal for texts that have the same words in the same order
    lengths: np.ndarray  # in characters, with one space between words


def find_words(texts: Sequence[str]) -> Words:
    parts = [_words_of(Chunk(list(map(str.casefold, texts[rows])))) for rows in chunk_slices(texts)]
    own_numbers, vocabularies, sizes, hashes, lengths = zip(*parts, strict=True)
    numbers, vocabulary = pd.factorize(np.concatenate(vocabularies))
    by_chunk = np.split(numbers.astype(np.int32), np.cumsum(list(map(len, vocabularies)))[:-1])
    columns = np.concatenate([new[own] for new, own in zip(by_chunk, own_numbers, strict=True)])
    cells = np.ones(len(columns), bool), columns, np.cumsum(np.concatenate([[0], *sizes]))
    present = sparse.csr_array(cells, (len(texts), len(vocabulary)))
    return Words(present, np.concatenate(hashes), np.concatenate(lengths))


def _words_of(chunk: Chunk) -> tuple[np.ndarray, ...]:
    words, (starts, stops, bounds) = chunk.tokens(None, _ANY_WIDTH)
    hashes = hash_spans(words.keys.view(np.uint32), 2 * bounds[:-1], 2 * bounds[1:])
    with_spaces = np.diff(np.append(0, np.cumsum(stops - starts + 1))[bounds])
    numbers, vocabulary = words.numbered()
    present = numbers.without_repeats(len(vocabulary))
    lengths = np.maximum(with_spaces - 1, 0)
    return present.keys.astype(np.int32), vocabulary, np.diff(present.bounds), hashes, lengths
